"""Texts and pictures that stand in for real ones."""

import numpy as np
from scipy.ndimage import gaussian_filter

from sds_actors import Scenario
from sds_actors.problems.loading import load_problem
from tests.benchmarks.search_targets import LETTERS, letters


def problem(**settings):
    return load_problem(Scenario(problem=settings).problem)


def prose(seed, words=4000):
    """A few short words are common, as in a language."""
    rng = np.random.default_rng(seed)
    own = np.random.default_rng(0)
    vocabulary = [letters(own, LETTERS, 2 + int(np.log(rank))) for rank in range(1, 501)]
    often = 1 / np.arange(1, 501)
    return " ".join(rng.choice(vocabulary, words, p=often / often.sum()))


def landscape(seed, side=120, channels=3):
    """Textured ground under a sky that nearly matches itself everywhere."""
    rng = np.random.default_rng(seed)
    shape = (side, side, channels)
    hills = gaussian_filter(rng.normal(0, 300, shape), (4, 4, 0))
    pixels = 120 + hills + gaussian_filter(rng.normal(0, 60, (side, side, 1)), (1, 1, 0))
    pixels[: side // 4] = 200 + rng.integers(-1, 2, shape)[: side // 4]
    return pixels.clip(0, 255).astype(np.uint8).squeeze()
