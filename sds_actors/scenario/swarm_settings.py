"""The tables that set the swarm's rules: start, protocol, clock, halt and verify."""

import math
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, ConfigDict, RootModel, model_validator

from sds_actors.halting import RULES
from sds_actors.scenario.latency import Latency
from sds_actors.scenario.network_settings import MAX_AGENTS
from sds_actors.scenario.settings import Mistake, Settings
from sds_actors.scenario.values import (
    MAX_INTEGER,
    Duration,
    Flag,
    Items,
    Name,
    Share,
    Time,
    number,
    one_of,
    whole,
)
from sds_actors.scenario.variant_settings import Variants

_INDEX: Any = whole(0, MAX_INTEGER - 1).func


def _to_place(value: Any) -> object:
    if isinstance(value, list | tuple) and len(value) == 2:
        return _INDEX(value[0]), _INDEX(value[1])
    return _INDEX(value)


Place = Annotated[int | tuple[int, int], BeforeValidator(_to_place)]


class Start(Settings):
    """A group of agents that become active on one mapping: a number, a share, or named ones."""

    active: Annotated[int, whole(0, MAX_AGENTS)] = 0
    share: Share | None = None
    agents: Items[Name] | None = None
    mapping: Place = 0
    time: Time = 0.0

    @model_validator(mode="after")
    def _says_who_once(self) -> Self:
        if self.agents is not None and (self.active or self.share is not None):
            raise Mistake("agents", "lists who starts, so leave out active and share.")
        return self

    def size(self, agents: int) -> int:
        """How many agents it has, in a swarm of so many."""
        if self.agents is not None:
            return len(self.agents)
        return self.active if self.share is None else math.floor(self.share * agents + 0.5)


class _Groups(RootModel[tuple[Start, ...]]):
    model_config = ConfigDict(defer_build=True)


def _to_start(value: object) -> Start | tuple[Start, ...]:
    if isinstance(value, list | tuple):
        groups = _Groups.model_validate(value).root
        for index, group in enumerate(groups):
            if not group.model_fields_set & {"active", "share", "agents"}:
                raise Mistake(index, "names nobody. Give it share, active or agents.")
        return groups
    return Start.model_validate(value)


Starts = Annotated[Start | tuple[Start, ...], BeforeValidator(_to_start)]


def start_groups(start: Start | tuple[Start, ...]) -> dict[str, Start]:
    """Each group, by the name that messages give it."""
    if isinstance(start, Start):
        return {"start": start}
    return {f"start[{index}]": group for index, group in enumerate(start)}


class Reseed(Settings):
    """From the tick after `time`, every agent draws from a new stream of random numbers."""

    time: Time
    seed: Annotated[int, whole(0, MAX_INTEGER - 1)]


def _to_noise(value: Any) -> float | tuple[float, float]:
    share: Any = number(
        0, 1, "a share of each axis from 0 to 1, or a pair such as [0.001, 0.05]"
    ).func
    if not isinstance(value, list | tuple):
        return float(share(value))
    if len(value) != 2 or not 0 < share(value[0]) <= share(value[1]):
        raise ValueError("a pair has the least and the most noise, both above 0.")
    return float(value[0]), float(value[1])


class ProtocolSettings(Settings):
    relate: Annotated[str, one_of("none", "context-free", "context-sensitive")] = "none"
    folded: Flag = False
    timeout: Duration | None = None
    on_timeout: Annotated[str, one_of("explore", "stay")] = "explore"
    tests: Annotated[int, whole(1, 1000)] = 1
    combine: Annotated[str, one_of("all", "any")] = "all"
    near_miss: Annotated[int, whole(0, 100)] | None = None
    crowd: Annotated[int, whole(0, 10_000)] = 1
    two_way: Flag = False
    noise: Annotated[Any, BeforeValidator(_to_noise)] | None = None
    test_time: Latency | None = None
    variant: Variants = None


class ClockSettings(Settings):
    kind: Annotated[str, one_of("poisson", "periodic", "lockstep")] = "poisson"
    tick: Annotated[float, number(1e-6, 0.1, "a time from 0.000001 to 0.1")] | None = None
    spread: Annotated[float, number(0, 0.9)] = 0.0
    stragglers: Share = 0.0
    slowdown: Annotated[float, number(1, 1000)] = 10.0

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if self.tick and not math.isclose(1 / self.tick, round(1 / self.tick)):
            fit = 10 ** math.floor(math.log10(self.tick))
            raise Mistake("tick", f"is {self.tick:g}, which does not divide 1. Write {fit:g}.")
        if self.kind == "lockstep" and (self.spread or self.stragglers):
            key = "spread" if self.spread else "stragglers"
            raise Mistake(key, 'makes clocks uneven, which lockstep is not. Use "periodic".')
        return self


class Halt(Settings):
    rule: Annotated[str, one_of(*RULES)] | None = None
    threshold: Share | None = None
    hold: Time = 10.0
    after: Time | None = None
    band: Share | None = None
    radius: (
        Annotated[float, number(1e-9, 1, "a share of each axis, above 0 and up to 1")] | None
    ) = None
    min_cluster: Share = 0.02
    sample_every: Duration = 1.0
    max_time: Duration | None = None


class Verify(Settings):
    agents: Annotated[int, whole(1, MAX_AGENTS)] = 10
    hold: Time = 0.0
    release: Flag = True
    refine: Flag = False
    patience: Annotated[float, number(0.001, 1e6)] | None = None
    vouch: Annotated[float, number(0.01, 1)] | None = None
