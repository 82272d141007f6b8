"""From a `[problem]` table to a problem. Runs that share one load it once."""

from collections.abc import Callable
from copy import copy
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from sds_actors.core.files import MAX_INPUT_BYTES, digest
from sds_actors.problems.continuous import Continuous
from sds_actors.problems.custom import Custom
from sds_actors.problems.genome import load_fasta
from sds_actors.problems.problem import Problem, Truth
from sds_actors.problems.synthetic import Synthetic
from sds_actors.problems.text import MAX_TEXT_BYTES, Text
from sds_actors.readers import fasta
from sds_actors.scenario.problem_settings import (
    CustomProblem,
    FastaProblem,
    ImageProblem,
    ProblemSettings,
    SyntheticProblem,
    TextProblem,
)

_KEPT = 4
_LIMITS = {"text": MAX_TEXT_BYTES, "fasta": fasta.MAX_BYTES}  # refused before any hashing


def load_problem(settings: ProblemSettings) -> Problem:
    """A problem that the caller may change, and must close."""
    return loader(settings)()


def loader(settings: ProblemSettings) -> Callable[[], Problem]:
    """For many runs: each call gives such a problem, from the files as they are now."""
    contents = _contents(settings)
    if contents is None:
        return partial(_load, settings)
    return partial(copy, _load_once(settings, contents))


def scan_problem(settings: ProblemSettings) -> Truth:
    """The top of the problem as it first is."""
    contents = _contents(settings)
    return _load(settings).scan() if contents is None else _scan_once(settings, contents)


def _contents(settings: ProblemSettings) -> tuple[str, ...] | None:
    """The digests of its files, or None if it holds objects that may change unseen."""
    if isinstance(settings, CustomProblem):
        return None
    digests, limit = [], _LIMITS.get(settings.kind, MAX_INPUT_BYTES)
    for key in ("file", "target"):
        source = getattr(settings, key, None)
        if isinstance(source, np.ndarray):
            return None
        if isinstance(source, Path):
            is_folder = key == "file" and settings.kind == "video" and source.is_dir()
            files = sorted(filter(Path.is_file, source.iterdir())) if is_folder else [source]
            digests += [
                f"{each.absolute()} {digest(each, f'problem.{key}', limit)}" for each in files
            ]
    return tuple(digests)


@lru_cache(_KEPT)
def _load_once(settings: ProblemSettings, contents: tuple[str, ...]) -> Problem:
    return _load(settings)


@lru_cache(64)
def _scan_once(settings: ProblemSettings, contents: tuple[str, ...]) -> Truth:
    return _load_once(settings, contents).scan()


def _load(settings: ProblemSettings) -> Problem:
    match settings:
        case TextProblem():
            return Text(settings)
        case FastaProblem():
            return load_fasta(settings)
        case SyntheticProblem():
            return Synthetic(settings)
        case CustomProblem():
            return Continuous(settings) if settings.bounds else Custom(settings)
    from sds_actors.problems.picture import Image, Video

    return Image(settings) if isinstance(settings, ImageProblem) else Video(settings)
