"""Each value of a setting against the first, on the seeds that they share, and that in words."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from sds_actors.study import statistics
from sds_actors.study.measures import HALTED, Kind, Measure
from sds_actors.study.series import Series
from sds_actors.study.statistics import Estimate


class Pairs(NamedTuple):
    """One measure of two cells, over the replicates in which both have it."""

    measure: Measure
    first: Series
    other: Series

    @property
    def kind(self) -> Kind:
        """A user's measure may be a share in one cell only."""
        return self.first.kind if self.first.kind is self.other.kind else self.measure.kind

    @property
    def is_tied(self) -> bool:
        return np.array_equal(self.first.values, self.other.values)

    def compared(self) -> "Pairs":
        """Times and messages are compared only where both runs got there."""
        if self.kind is not Kind.MEDIAN:
            return self
        both = np.flatnonzero(self.first.converged & self.other.converged)
        return Pairs(self.measure, self.first.at(both), self.other.at(both))

    def difference(self, tail: float) -> Estimate:
        """How much higher the measure is in the other cell, on average."""
        pairs = self.compared()
        first, other = pairs.first.values, pairs.other.values
        if self.kind is Kind.MEDIAN and len(first) < statistics.FEWEST_PAIRS:
            return Estimate()
        if self.kind is Kind.SHARE:
            return statistics.share_difference(other - first, tail)
        if self.kind is Kind.LEVEL:  # a stray pair is one in which either run has nothing
            return statistics.mean_with_strays(other - first, (-first.mean(), other.mean()), tail)
        if pairs.is_tied:  # that says nothing of how far a rare pair may differ
            return Estimate(0.0)
        if self.kind is Kind.FRACTION:
            return statistics.mean_of_shares(other - first, tail, least=-1.0)
        return statistics.mean(other - first, tail)

    def ratio(self, tail: float) -> Estimate:
        """How many times as much the other cell needs. Only times and messages have one."""
        if self.kind is not Kind.MEDIAN:
            return Estimate()
        pairs = self.compared()
        return statistics.ratio(pairs.first.values, pairs.other.values, tail)

    def verdict(self, tail: float) -> str:
        """`higher`, `lower` or `unclear`: by the ratio where there is one, or by the difference."""
        is_ratio = self.kind is Kind.MEDIAN
        (_, low, high), even = (self.ratio(tail), 1) if is_ratio else (self.difference(tail), 0)
        if low is not None and low > even:
            return "higher"
        return "lower" if high is not None and high < even else "unclear"


def pair(
    measures: Mapping[str, Measure],
    first: Mapping[str, Series],
    other: Mapping[str, Series],
    is_timed: bool = False,
) -> Iterator[Pairs]:
    """What two cells can be compared in. If either `is_timed`, it is not meant to converge."""
    count = min(len(first[HALTED].values), len(other[HALTED].values))
    limit = min(_time_limit(first), _time_limit(other))
    for name, measure in measures.items():
        is_of_converging = name == "converged" or measure.kind is Kind.MEDIAN
        if not measure.is_compared or (is_timed and is_of_converging):
            continue
        sides = [first[name], other[name]]
        if (is_of_converging or name == "right") and not is_timed:
            sides = [_halted_by(limit, first, name), _halted_by(limit, other, name)]
        both = np.flatnonzero(~np.isnan(sides[0].values[:count] + sides[1].values[:count]))
        pairs = Pairs(measure, sides[0].at(both), sides[1].at(both))
        if len(both) and not (measure.may_be_set and pairs.is_tied):
            yield pairs


def _time_limit(cell: Mapping[str, Series]) -> float:
    """The earliest time at which one of its runs was cut off."""
    halts = cell[HALTED].known()
    return float(halts.values[~halts.converged].min(initial=math.inf))


def _halted_by(limit: float, cell: Mapping[str, Series], name: str) -> Series:
    """A cell gains nothing from a longer time limit than the one that cut the other off."""
    (kind, values, converged), in_time = cell[name], cell[HALTED].values <= limit
    return Series(kind, values if kind is Kind.MEDIAN else values * in_time, converged & in_time)


def phrases_of(measure: Measure) -> tuple[str, str, str]:
    """What a higher value does, what a lower one does, and what is compared."""
    label = measure.label
    return measure.phrases or (f"has a higher {label}", f"has a lower {label}", label)


def sentence(subject: str, against: str, pairs: Pairs, tail: float) -> str:
    """Such as "A is right less often than B, by 9 percentage points (7 to 12)."."""
    if pairs.kind is Kind.MEDIAN:
        return _of_ratio(subject, against, pairs, tail)
    higher, lower, noun = phrases_of(pairs.measure)
    scale, unit = 1, f" {pairs.measure.unit}".rstrip()
    if pairs.kind is Kind.SHARE or pairs.measure.is_share:
        scale, unit = 100, " percentage points"
    value, low, high = pairs.difference(tail)
    start = f"{subject} does not clearly differ from {against} in {noun}"
    if value is None or low is None or high is None:
        return f"{start}: {_why_unbounded(pairs)}."
    if (side := pairs.verdict(tail)) == "unclear":
        span = f"{_figure(scale * low)} to {_figure(scale * high)}{unit}"
        return f"{start}: the difference is from {span}."
    near, by, far = map(_figure, sorted(scale * abs(each) for each in (low, value, high)))
    does = higher if side == "higher" else lower
    return f"{subject} {does} than {against}, by {by}{unit} ({near} to {far})."


def _of_ratio(subject: str, against: str, pairs: Pairs, tail: float) -> str:
    """Such as "A takes 1.4 times as long as B (1.2 to 1.6)."."""
    (value, low, high), noun = pairs.ratio(tail), phrases_of(pairs.measure)[2]
    count, both = len(pairs.first.values), len(pairs.compared().first.values)
    unclear = f"{subject} does not clearly differ from {against} in {noun}"
    if value is None or low is None or high is None:
        words = f"{unclear}: it is the same in every pair of runs"
        if both < statistics.FEWEST_PAIRS:
            words = f"{subject} cannot be compared with {against} in {noun}"
    elif pairs.verdict(tail) == "unclear":
        words = f"{unclear}: the ratio is from {_times(low)} to {_times(high)}"
    else:
        words = pairs.measure.ratio.format(subject=subject, against=against, times=_times(value))
        words += f" ({_times(low)} to {_times(high)})"
    if both == count:
        return (
            f"{words}."
            if both >= statistics.FEWEST_PAIRS
            else f"{words}: there are too few pairs of runs."
        )
    return (
        f"{words}, over the {both:,} of {count:,} pairs in which both got there: it did in "
        f"{pairs.other.converged.sum():,} runs, and the other in {pairs.first.converged.sum():,}."
    )


def _why_unbounded(pairs: Pairs) -> str:
    if pairs.is_tied:
        return "it is the same in every pair of runs"
    return "too few pairs of runs have it to bound the difference"


def caveats(found: Mapping[str, Pairs], afters: tuple[float, float]) -> Iterator[str]:
    """What else may explain a difference in time, as sentences. `afters` are the `halt.after`.

    Each is judged by itself at 95%, since it claims nothing and a missing one would mislead.
    """
    has_halted = found["median_time"].measure.has_own_level
    for name, words in {
        "right": "But it is right in {} of runs against {}, and a wrong answer may come sooner.",
        "level": "But it reaches a level of {} against {}, and a lower level is reached sooner.",
    }.items():
        if has_halted and name in found and found[name].verdict(statistics.TAIL) != "unclear":
            sides = found[name].other, found[name].first
            yield words.format(*(_percent(each.values.mean()) for each in sides))
    if afters[0] != afters[1]:
        yield (
            f"Convergence counts only from time {afters[1]:g} against {afters[0]:g} (halt.after), "
            "which can make a difference by itself."
        )


def _percent(share: float) -> str:
    """Only the whole is 100%."""
    return f"{min(share, 0.999):.1%}" if 0.99 < share < 1 else f"{share:.0%}"


def _times(ratio: float) -> str:
    """To two digits, or as many more as it takes to tell it from 1."""
    texts = (f"{float(f'{ratio:.{digits}g}'):,g}" for digits in range(2, 7))
    return next((text for text in texts if text != "1"), "1")


def _figure(value: float) -> str:
    return f"{value:,.0f}" if 100 <= abs(value) < 1e15 else f"{value + 0.0:.3g}"
