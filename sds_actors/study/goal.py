"""What `sweep.rare` asks of a cell: that a cluster's share falls or rises to some level."""

from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import model_validator

from sds_actors.assembly import Setup
from sds_actors.assembly.defaults import MAX_SAMPLES
from sds_actors.assembly.placements import located
from sds_actors.errors import InputError
from sds_actors.scenario import Scenario
from sds_actors.scenario.settings import Mistake, Settings
from sds_actors.scenario.swarm_settings import Place
from sds_actors.scenario.timing import Timing
from sds_actors.scenario.values import Share, whole
from sds_actors.study.statistics import Floats
from sds_actors.truth import best_mappings

_MOST_COUNTED = 200_000_000  # agents, over all the looks of one run


class Rare(Settings):
    """How likely is it that the share on `mapping`, by default the best, gets there in time?"""

    falls_to: Share | None = None
    rises_to: Share | None = None
    mapping: Place | None = None
    particles: Annotated[int, whole(2, 100_000)] = 200

    @model_validator(mode="after")
    def _has_one_goal(self) -> Self:
        if (self.falls_to is None) == (self.rises_to is None):
            raise Mistake("falls_to", "or rises_to says where the share is to get. Give one.")
        return self


class Goal(NamedTuple):
    """A `Rare`, as a cell's runs have it."""

    share: float
    is_above: bool
    mapping: int | None  # as the log numbers it
    particles: int

    @classmethod
    def of(cls, rare: Rare, setup: Setup) -> "Goal":
        """Raises InputError if splitting cannot serve this cell."""
        mapping = (
            None if rare.mapping is None else located(setup.problem, rare.mapping, "sweep.rare")
        )
        goal = cls(
            rare.rises_to or rare.falls_to or 0, rare.falls_to is None, mapping, rare.particles
        )
        looks = setup.last_tick / setup.timing.per_unit / _look_every(setup.timing)
        if looks > (most := min(MAX_SAMPLES, _MOST_COUNTED // setup.agents)):
            raise InputError(
                f"sweep.rare counts the swarm at every tick, which makes {looks:,.0f} counts, but "
                f"the limit is {most:,}. Lower sweep.deadline or agents, or raise clock.tick."
            )
        start = _share_at_start(setup, mapping)
        if goal.distances(np.array([start]))[0] <= 0:
            key, repair = "rises_to", "Raise it."
            if not goal.is_above:
                key, repair = "falls_to", "Give the swarm a larger cluster to lose, with [start]."
            raise InputError(
                f"sweep.rare.{key} is {goal.share:g}, but the share is {start:.3g} at time 0, so "
                f"the swarm is there already. {repair}"
            )
        return goal

    def distances(self, shares: Floats) -> Floats:
        """How far each share is from the goal. 0 or less is there."""
        return (self.share - shares if self.is_above else shares - self.share) - 1e-9


def at_every_tick(scenario: Scenario) -> Scenario:
    """With the finest looks that there are.

    Coarser ones would miss a brief visit to the goal. They would also let a cluster jump several
    levels at once, which makes the estimates too skewed for an interval.
    """
    return scenario.replace({"halt.sample_every": _look_every(Timing.of(scenario))})


def _look_every(timing: Timing) -> float:
    return 1 if timing.lockstep else 1 / timing.per_unit


def _share_at_start(setup: Setup, mapping: int | None) -> float:
    state = setup.initial_state()
    held = state["mapping"][state["active"]]
    if mapping is not None:
        held = held[held == mapping]
    elif len(held) and (truth := best_mappings(setup.scenario)):
        held = held[np.isin(held, truth.mappings)]
    return int(np.unique(held, return_counts=True)[1].max(initial=0)) / setup.agents
