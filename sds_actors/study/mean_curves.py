"""A cell's mean activation, largest cluster and best's share over time, with a band for each."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from sds_actors.result import Trace
from sds_actors.study.statistics import TAIL, Floats

_CURVES = ("activation", "cluster", "best")  # only a study with terms has the last
COLUMNS = [name + end for name in _CURVES for end in ("", "_low", "_high")]
_SCALE = 60_000  # a share fits two bytes, and most swarms' shares exactly
# The samples that are kept: the first 128, and then 64 for each doubling of the time.
_KEPT = np.concatenate([np.arange(64), *(np.arange(64, 128) << power for power in range(24))])


def pack(trace: Trace, *best: Floats) -> bytes:
    """A run's activation, largest cluster and, if given, best's share, as the store keeps them."""
    count, time = len(trace.time), trace.time
    halted_between_samples = count > 2 and not math.isclose(
        time[-1] - time[-2], time[1], rel_tol=1e-6
    )
    if halted_between_samples:
        count -= 1
    kept = _KEPT[: _KEPT.searchsorted(count)]
    shares = np.array([each[kept] for each in (trace.activation, trace.largest_cluster, *best)]).T
    return bytes((shares * _SCALE).round().astype("<u2").tobytes())


def mean_curve(
    runs: Iterable[tuple[bytes, tuple[float, float] | None]], step: float, has_best: bool = False
) -> Iterator[list[float | None]]:
    """Rows of a time and `COLUMNS`, from each run's packed curve and the plateau it converged to.

    Such a run stays on its plateau. Any other ends the curve, since a mean over the runs that are
    left would be a mean of the slow ones.
    """
    width = 3 if has_best else 2
    curves = [
        (np.frombuffer(each, "<u2").reshape(-1, width) / _SCALE, after) for each, after in runs
    ]
    if not curves:
        return
    longest = max(len(curve) for curve, _ in curves)
    length = min(longest if after else len(curve) for curve, after in curves)
    shares = np.empty((len(curves), length, width))
    for run, (curve, after) in zip(shares, curves, strict=True):
        run[:] = after or 0
        run[: len(curve)] = curve[:length]
    samples = _KEPT[:length]
    steps = np.diff(np.unique(np.concatenate([curve[:, 1] for curve, _ in curves])))
    band = _band(shares, samples, grain=steps.min() if len(steps) else 0)  # one agent's share
    table = np.stack([shares.mean(axis=0), *band], axis=2).reshape(length, -1)
    for sample, row in zip(samples.tolist(), table.tolist(), strict=True):
        yield [sample * step, *row, *[None] * (len(COLUMNS) - len(row))]


def _band(shares: np.ndarray, samples: np.ndarray, grain: float) -> Iterator[np.ndarray]:
    """Student's bounds, each with one run added: earlier or later than any, and a `grain` beyond.

    While few runs have found the match, or few have not, a sample may hold none of them.
    """
    from scipy.special import stdtrit

    factor = max(2, 40 / len(shares))  # the fewer the runs, the more they can have missed
    starts = samples.searchsorted(samples / factor)
    ends = samples.searchsorted(samples * factor, "right")
    for extreme, side in ((np.min, -1), (np.max, 1)):
        at_each = extreme(shares, axis=0)
        nearby = [extreme(at_each[a:b], axis=0) for a, b in zip(starts, ends, strict=True)]
        padded = np.concatenate([shares, [np.add(nearby, side * grain)]])
        error = padded.std(axis=0, ddof=1) / np.sqrt(len(padded))
        bound = padded.mean(axis=0) + side * stdtrit(len(shares) - 1, 1 - TAIL) * error
        yield bound.clip(0, 1)
