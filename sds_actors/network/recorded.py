"""Movement that a file records. Every engine runs `Recorded`."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from sds_actors.agents.messages import FIRST_BEAT
from sds_actors.core.fields import Float64s, Int64s, table
from sds_actors.network.contacts import FOREVER, check_duration
from sds_actors.network.grid import MASK, WHOLE, InRange, Places, plan_grid
from sds_actors.scenario.network_settings import PositionFile
from sds_actors.scenario.timing import Timing

if TYPE_CHECKING:
    from sds_actors.readers.fixes import Fixes


@dataclass(frozen=True, slots=True, kw_only=True)
class Recorded(InRange):
    """Agents go straight from each fix to the next, and are absent outside them unless they stay.

    The grid covers most of the fixes. Those beyond it wrap round onto it, so a stray fix far away
    does not crowd everybody else into one cell.
    """

    first_fix: Int64s  # agent `i` has the fixes from `first_fix[i]` up to `first_fix[i + 1]`
    ticks: Float64s  # of each fix; not whole
    x: Float64s
    y: Float64s
    arrives: Int64s  # the first moment at which each agent is present
    leaves: Int64s  # the last
    width: float  # of the grid
    duration: int  # ticks
    repeats: bool

    def moment(self, tick: int) -> int:
        moment = self.elapsed(tick)
        if self.repeats and moment > self.duration:
            return (moment - 1) % self.duration + 1
        return moment

    def place(self, agent: int, moment: int) -> tuple[float, float]:
        low, high = self.first_fix[agent], self.first_fix[agent + 1]
        after = bisect_right(self.ticks, float(moment), low, high)
        if after == low or after == high:
            nearest = min(after, high - 1)
            return self.x[nearest], self.y[nearest]
        before = after - 1
        share = (moment - self.ticks[before]) / (self.ticks[after] - self.ticks[before])
        x, y = self.x[before], self.y[before]
        return x + (self.x[after] - x) * share, y + (self.y[after] - y) * share

    def is_present(self, agent: int, moment: int) -> bool:
        return self.arrives[agent] <= moment <= self.leaves[agent]

    def presence(self, tick: int) -> NDArray[np.bool_]:
        moment = self.moment(tick)
        return (np.asarray(self.arrives) <= moment) & (moment <= np.asarray(self.leaves))

    def rough(self, coordinate: float) -> int:
        return int(coordinate / self.width % 1.0 * WHOLE) & MASK

    def positions(self, ticks: Iterable[int]) -> Iterator[Places]:
        first, times = np.asarray(self.first_fix), np.asarray(self.ticks)
        fixes = np.column_stack([self.x, self.y])
        # Each agent gets a range of ticks of its own, so one search finds everybody's fix.
        zeros = np.arange(self.agents) * (self.duration + 1)
        keys = np.repeat(zeros, np.diff(first)) + np.ceil(times).astype(np.int64)
        for tick in ticks:
            moment = min(self.moment(tick), self.duration)
            after = keys.searchsorted(zeros + moment, "right")
            before, after = np.maximum(after - 1, first[:-1]), np.minimum(after, first[1:] - 1)
            between = np.where(after > before, times[after] - times[before], np.inf)
            share = (moment - times[before]) / between
            yield fixes[before] + (fixes[after] - fixes[before]) * share[:, None]

    def bounds(self) -> tuple[float, float, float, float]:
        x, y = np.asarray(self.x), np.asarray(self.y)
        return float(x.min()), float(y.min()), float(x.max()), float(y.max())


def replay_fixes(fixes: "Fixes", settings: PositionFile, timing: Timing) -> Recorded:
    agents, x, y = len(fixes.labels), fixes.x, fixes.y
    check_duration(float(fixes.times.max()), agents + 1, settings, timing)
    # Rounding keeps a time that is a whole tick from landing just past it.
    ticks = np.round(fixes.times / settings.time_scale * timing.per_unit, 6)
    step = timing.per_unit if timing.lockstep else 1
    duration = int(np.ceil(ticks.max() / step)) * step or timing.per_unit
    low, high = np.quantile([x, y], [0.02, 0.98], axis=1)
    width = max(float((high - low).max()), settings.range)
    is_leg = np.diff(fixes.agents) == 0
    ways, times = np.hypot(np.diff(x), np.diff(y))[is_leg], np.diff(ticks)[is_leg]
    top_speed = float((ways / np.maximum(times, 1e-7)).max(initial=0)) / width
    reach = settings.range / width
    side, epoch = plan_grid(reach, top_speed * timing.per_unit, agents, timing.per_unit)
    first_fix = fixes.agents.searchsorted(np.arange(agents + 1))
    arrives = np.where(fixes.stays, 0, np.ceil(ticks[first_fix[:-1]]).astype(np.int64))
    leaves = np.where(fixes.stays, FOREVER, ticks[first_fix[1:] - 1].astype(np.int64))
    ticks_present = float((np.minimum(leaves, duration) - arrives).clip(0).mean())
    return Recorded(
        agents=agents,
        range=settings.range,
        wraps=False,
        silent_from=duration + 1 if settings.at_end == "silence" else FOREVER,
        shift=FIRST_BEAT if timing.lockstep else 0,
        step=step,
        reach=reach,
        top_speed=top_speed,
        mean_speed=float(ways.sum()) / agents / max(ticks_present, 1),
        epoch=epoch,
        side=side,
        first_fix=table(first_fix, np.int64),
        ticks=table(ticks, np.float64),
        x=table(x, np.float64),
        y=table(y, np.float64),
        arrives=table(arrives, np.int64),
        leaves=table(leaves, np.int64),
        width=width,
        duration=duration,
        repeats=settings.at_end == "repeat",
    )
