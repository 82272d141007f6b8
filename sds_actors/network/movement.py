"""Generated movement in the unit square. Every engine runs `Mobile`.

A path is made of straight legs, and depends on the seed and the agent alone. Only each agent's
present leg is kept. The next is worked out from it when it is needed.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from sds_actors.agents.messages import FIRST_BEAT
from sds_actors.core.fields import Reals, noinline, table
from sds_actors.core.randomness import derive, scatter
from sds_actors.network.contacts import FOREVER
from sds_actors.network.draws import Draws
from sds_actors.network.grid import MASK, WHOLE, InRange, Places, plan_grid
from sds_actors.scenario.network_settings import Moving
from sds_actors.scenario.timing import Timing

MEAN_LEG = 0.5  # under random direction; about that of waypoints

# x and y as they would be at tick 0, their change in a tick, the last tick, and the leg's number.
Leg = tuple[float, float, float, float, float, float]
LEG = 6
X, Y, EAST, NORTH, END, NUMBER = range(LEG)


@dataclass(frozen=True, slots=True, kw_only=True)
class Mobile(InRange):
    """Everybody goes at one speed, in random directions or to random waypoints."""

    key: int  # the seed of the turns
    has_waypoints: bool
    legs: Reals  # each agent's present leg

    def fresh(self) -> Self:
        return replace(InRange.fresh(self), legs=np.array(self.legs).data)

    def moment(self, tick: int) -> int:
        return self.elapsed(tick)

    def rough(self, coordinate: float) -> int:
        return min(int(coordinate * WHOLE), MASK)

    def place(self, agent: int, moment: int) -> tuple[float, float]:
        legs, at = self.legs, agent * LEG
        if moment <= legs[at + END]:
            x, y, east, north = legs[at + X], legs[at + Y], legs[at + EAST], legs[at + NORTH]
        else:
            x, y, east, north, _, _ = self.leg(agent, moment)
        x, y = x + east * moment, y + north * moment
        # A path runs on over the whole plane, which is folded onto the square.
        if self.wraps:
            return x - math.floor(x), y - math.floor(y)
        return abs(x - 2 * math.floor(0.5 * x + 0.5)), abs(y - 2 * math.floor(0.5 * y + 0.5))

    @noinline
    def leg(self, agent: int, moment: int) -> Leg:
        """The leg that the agent is on at this moment."""
        legs, at, speed = self.legs, agent * LEG, self.top_speed
        x, y, east, north = legs[at + X], legs[at + Y], legs[at + EAST], legs[at + NORTH]
        end, number = legs[at + END], legs[at + NUMBER]
        while end < moment:
            x, y, number = x + east * end, y + north * end, number + 1
            draw = scatter(scatter(self.key, agent), int(number))
            one, other = (draw + 0.5) * 2.0**-32, (scatter(draw, agent) + 0.5) * 2.0**-32
            if self.has_waypoints:
                east, north = one - x, other - y
                length = math.sqrt(east * east + north * north)
                east, north = east / length, north / length
            else:
                east, north = math.cos(math.tau * one), math.sin(math.tau * one)
                length = -MEAN_LEG * math.log(other)
            east, north = east * speed, north * speed
            x, y, end = x - east * end, y - north * end, end + length / speed
        return x, y, east, north, end, number

    def catch_up(self, agent: int, moment: int) -> None:
        legs, at = self.legs, agent * LEG
        if legs[at + END] < moment:
            x, y, east, north, legs[at + END], legs[at + NUMBER] = self.leg(agent, moment)
            legs[at + X], legs[at + Y], legs[at + EAST], legs[at + NORTH] = x, y, east, north

    def positions(self, ticks: Iterable[int]) -> Iterator[Places]:
        walking, last = self.fresh(), 0
        for moment in map(self.moment, ticks):
            if moment < last:
                walking = self.fresh()
            legs, last = np.asarray(walking.legs).reshape(-1, LEG), moment
            for agent in np.flatnonzero(legs[:, END] < moment).tolist():
                walking.catch_up(agent, moment)
            plane = legs[:, [X, Y]] + legs[:, [EAST, NORTH]] * moment
            yield plane % 1 if self.wraps else np.abs(plane - 2 * np.floor(0.5 * plane + 0.5))

    def bounds(self) -> tuple[float, float, float, float]:
        return 0.0, 0.0, 1.0, 1.0


def set_moving(settings: Moving, agents: int, seed: int, timing: Timing) -> Mobile:
    speed, has_waypoints = settings.speed / timing.per_unit, settings.movement == "waypoint"
    side, epoch = plan_grid(settings.range, settings.speed, agents, timing.per_unit)
    return Mobile(
        agents=agents,
        range=settings.range,
        mean_speed=speed,
        wraps=settings.wraps,
        silent_from=FOREVER,
        shift=FIRST_BEAT if timing.lockstep else 0,
        step=timing.per_unit if timing.lockstep else 1,
        reach=settings.range,
        top_speed=speed,
        epoch=epoch,
        side=side,
        key=derive(seed, "turns", 32),
        has_waypoints=has_waypoints,
        legs=table(_first_legs(agents, speed, has_waypoints, seed), np.float64),
    )


def _first_legs(agents: int, speed: float, has_waypoints: bool, seed: int) -> NDArray[np.float64]:
    """The steady state. Under random direction the first leg is empty, so each turns at once."""
    uniforms, legs = Draws(derive(seed, "places", 32)).uniforms, np.zeros((agents, LEG))
    legs[:, [X, Y]], legs[:, END] = uniforms((agents, 2)), 0 if speed else math.inf
    waiting = np.arange(agents if has_waypoints else 0)
    while len(waiting):  # an agent is found on a leg in proportion to its length
        start, goal, (luck, done) = uniforms((3, 2, len(waiting)))
        length = np.sqrt(((goal - start) ** 2).sum(0))
        legs[waiting, X : Y + 1] = (start + (goal - start) * done).T
        if speed:
            legs[waiting, EAST : NORTH + 1] = ((goal - start) * speed / length).T
            legs[waiting, END] = length * (1 - done) / speed
        waiting = waiting[luck * math.sqrt(2) > length]
    return legs
