"""Which class the agents are, and who has which role."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sds_actors.agents.awaiting import Awaiting
from sds_actors.agents.guards import Guarded
from sds_actors.agents.messages import NONE
from sds_actors.agents.mixing import Mixture, check_coroutines, check_stack, mix
from sds_actors.agents.stacking import EVERYONE, Layer, Stack, stack
from sds_actors.agents.traits import traits
from sds_actors.agents.variant import Variant
from sds_actors.agents.variants.landing import NearMiss
from sds_actors.agents.variants.relate import Folded, Relate
from sds_actors.agents.variants.rivals import Majority
from sds_actors.agents.variants.testing import SeveralTests, SlowTest, TwoWay
from sds_actors.assembly.placements import located
from sds_actors.assembly.shares import dealt
from sds_actors.core.fields import Bytes, table
from sds_actors.core.per_peer import PeerArray
from sds_actors.core.randomness import pick
from sds_actors.errors import InputError
from sds_actors.network.build import agent_lookup
from sds_actors.network.topology import Wiring
from sds_actors.problems.problem import Problem
from sds_actors.scenario.swarm_settings import ProtocolSettings
from sds_actors.scenario.variant_settings import Role, labels

MAX_ARRAY_BYTES = 2 * 10**9  # of all agents' arrays together

Column = tuple[NDArray[Any], NDArray[np.bool_] | None]  # values, and which agents have one


def _refinements(protocol: ProtocolSettings) -> dict[type[Variant], object]:
    """Each with whether it is on. They lie beneath all other variants, in this order."""
    return {
        SlowTest: protocol.test_time,
        SeveralTests: protocol.tests > 1,
        TwoWay: protocol.two_way,
        NearMiss: protocol.near_miss,
        Folded: protocol.folded and protocol.relate != "none",
        Relate: protocol.relate != "none",
    }


@dataclass(frozen=True)
class Population:
    protocol: ProtocolSettings
    roles: tuple[Role, ...]
    layers: tuple[Layer, ...]  # of the roles and the problem, outermost first
    bits: NDArray[np.int16]  # by agent: bit `i` says that it has role `i`
    faulty: NDArray[np.bool_]
    honest: int
    fields: tuple[dict[str, Any], ...]  # by role: its starting values
    arrays: tuple[dict[str, NDArray[Any]], ...]  # and those that are arrays, as one agent has them

    @cached_property
    def refinements(self) -> dict[type[Variant], object]:
        return _refinements(self.protocol)

    @cached_property
    def actors(self) -> Stack:
        used = (Layer(traits(cls)) for cls, is_on in self.refinements.items() if is_on)
        return stack((*self.layers, *used))

    @cached_property
    def compiled(self) -> Stack:
        """A refinement that is off does nothing, so one compile serves every mixture of them."""
        refinements = self.refinements
        used = (Layer(traits(cls)) for cls in refinements if any(refinements.values()))
        return stack((*self.layers, *used))

    @cached_property
    def labels(self) -> list[str]:
        """What tables and the log call each role."""
        return labels(self.roles)

    @cached_property
    def faulty_table(self) -> Bytes:
        faulty: Bytes = table(self.faulty, np.uint8)
        return faulty

    @cached_property
    def decides(self) -> bool:
        return any(layer.traits.decides for layer in self.layers)

    @cached_property
    def waits(self) -> bool:
        """Has any variant a coroutine or calls?"""
        return any(layer.traits.waits for layer in self.layers)

    @property
    def deciders(self) -> int:
        """How many honest agents have a variant that decides."""
        return _deciders(self.roles, self.bits)

    def starts(self) -> dict[str, Any]:
        """The fields that variants add: a value for all, or an array of each agent's own."""
        found: dict[str, Any] = {"decided_at": float(NONE)} if self.layers else {}
        for place, fields in enumerate(self.fields):
            for name, value in fields.items():
                if name in found:  # an earlier role has it, for other agents
                    value = np.where(self.members(place), np.array(value, object), found[name])
                found[name] = value
        is_mixed = any(layer.role for layer in self.layers)
        return found | {"roles": self.bits} if is_mixed else found

    def new_arrays(self, first: int, count: int) -> dict[str, NDArray[Any]]:
        """For each field that is an array, a new one with a row for each of these agents."""
        found: dict[str, NDArray[Any]] = {}
        for place, arrays in enumerate(self.arrays):
            for name, start in arrays.items():
                if name in found:
                    found[name][self.members(place)[first : first + count]] = start
                else:
                    found[name] = np.repeat(start[None], count, axis=0)
        return found

    def set_fields(self, agents: Sequence[object]) -> None:
        """Give Python's agents those fields."""
        for name, values in self.starts().items():
            own = values.tolist() if isinstance(values, np.ndarray) else [values] * len(agents)
            for agent, value in zip(agents, own, strict=True):
                setattr(agent, name, value)
        fields = (each for layer in self.layers for each in layer.traits.fields.items())
        per_peer = {name for name, field in fields if field.is_per_peer}
        for name, rows in self.new_arrays(0, len(agents)).items():
            for agent, row in zip(agents, rows, strict=True):
                setattr(agent, name, PeerArray.field(row) if name in per_peer else row)

    def columns(self, column: Callable[[str], NDArray[Any]]) -> dict[str, Column]:
        """Every agent's state, given a way to read one field of all."""
        found: dict[str, Column] = {
            name: (column(name), None) for name in ("active", "mapping", "down")
        }
        if self.decides:
            found["decided_at"] = column("decided_at"), column("has_decided")
        for place, label in enumerate(self.labels):
            members = self.members(place)
            if self.is_for_some(place):
                found.setdefault(label.replace("-", "_"), (members, None))
            for name in (*self.fields[place], *self.arrays[place]):
                values, earlier = found.get(name) or (column(name), None)
                found[name] = values, members if earlier is None else members | earlier
        return found

    def is_for_some(self, place: int) -> bool:
        """Is the role at this place of `protocol.variant` not for all agents?"""
        return any(layer.role == 1 << place for layer in self.layers)

    def members(self, place: int) -> NDArray[np.bool_]:
        return (self.bits >> place & 1).astype(bool)


def column_of(values: Sequence[object]) -> NDArray[Any]:
    """One field of Python's agents as a column, whatever their variant has put in it."""
    if all(isinstance(each, int | float | str | np.generic) for each in values):
        return np.array(values)
    arrays = [each for each in values if isinstance(each, np.ndarray)]
    if len(arrays) < len(values):
        return np.array(list(map(repr, values)))
    if len({each.shape for each in arrays}) == 1:
        return np.array(arrays)
    return np.fromiter(arrays, object)


def population(
    protocol: ProtocolSettings, problem: Problem, wiring: Wiring, seed: int
) -> Population:
    """Raises InputError if the variants do not go with each other or with the problem."""
    roles: tuple[Role, ...] = protocol.variant or ()
    known, agents = [traits(role.at_hand()) for role in roles], wiring.agents
    # Zeros take no memory until they are written, so theory need not wait for a large swarm's.
    bits = _bits(roles, wiring, seed) if roles else np.zeros(agents, np.int16)
    faulty = bits & _faults(roles) != 0 if roles else np.zeros(agents, bool)
    kinds = np.unique(bits).tolist() if len(roles) > 1 else [1]  # of agent, by their roles
    pairs = combinations(range(len(roles)), 2)
    overlapping = {(a, b) for a, b in pairs if any(k >> a & k >> b & 1 for k in kinds)}
    try:
        mixture = _mixture(roles, overlapping)
    except InputError as error:  # their shares alone were checked with the scenario
        raise InputError(
            "protocol.variant gives one agent two variants, since its lists of agents overlap or "
            f"leave its shares too little room. {error}"
        ) from None
    outer: tuple[type[Variant], ...] = (*([Guarded] if roles else []), *problem.variants)
    for each in known:
        for beside in (*outer, *_refinements(protocol)):
            check_stack(each, traits(beside))
        if not problem.has_fixed_mappings and issubclass(each.cls, Majority):
            raise InputError("The variant majority counts equal mappings, and a box has none.")
    layers = [Layer(traits(cls)) for cls in outer]
    for place in mixture.order:
        is_displaced = any(place == general for general, _ in mixture.displaced)
        is_for_some = roles[place].share < 1 or is_displaced
        layers.append(Layer(known[place], 1 << place if is_for_some else EVERYONE))
    if any(each.waits for each in known):
        for kind in kinds:
            check_coroutines([each.traits for each in layers if not each.role or each.role & kind])
        layers.append(Layer(traits(Awaiting)))
    values = [
        _starting_values(role, label, problem, agents)
        for role, label in zip(roles, labels(roles), strict=True)
    ]
    fields, arrays = tuple(each[0] for each in values), tuple(each[1] for each in values)
    _check_memory({name: start for own in arrays for name, start in own.items()}, agents)
    count = _honest(faulty) if roles else agents
    return Population(protocol, roles, tuple(layers), bits, faulty, count, fields, arrays)


def _starting_values(
    role: Role, label: str, problem: Problem, agents: int
) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """Of its plain fields, and of those that are arrays."""
    own = traits(role.at_hand())
    fields, arrays = {}, dict(own.arrays)
    for (name, field), (key, value) in zip(own.fields.items(), role.settings, strict=True):
        if field.is_per_peer:
            arrays[name] = np.broadcast_to(field.hint(value), agents)
        elif key == "mapping" and value != NONE:
            fields[name] = located(problem, value, f"protocol.variant.{label}")
        else:
            fields[name] = value
    return fields, arrays


def _check_memory(arrays: dict[str, NDArray[Any]], agents: int) -> None:
    needed = agents * sum(each.nbytes for each in arrays.values())
    if needed > MAX_ARRAY_BYTES:
        largest = max(arrays, key=lambda name: arrays[name].nbytes)
        raise InputError(
            f"protocol.variant needs {needed / 1e9:,.2f} GB for the arrays of {agents:,} agents, "
            f"but the limit is {MAX_ARRAY_BYTES / 1e9:g} GB. The largest is {largest}. "
            "Lower agents, or keep fewer numbers in it."
        )


def decides(protocol: ProtocolSettings) -> bool:
    return bool(_deciding(protocol.variant or ()))


def deciders(protocol: ProtocolSettings, wiring: Wiring) -> int | None:
    """How many honest agents can decide, as `honest` counts. None if no variant decides."""
    roles = protocol.variant or ()
    return _deciders(roles, _bits(roles, wiring, 0)) if decides(protocol) else None


def _deciding(roles: tuple[Role, ...]) -> int:
    return sum(1 << at for at, role in enumerate(roles) if traits(role.at_hand()).decides)


def _deciders(roles: tuple[Role, ...], bits: NDArray[np.int16]) -> int:
    return int(np.count_nonzero((bits & _deciding(roles) != 0) & (bits & _faults(roles) == 0)))


def honest(protocol: ProtocolSettings, wiring: Wiring) -> int:
    """How many agents are, for defaults that must be the same for every seed."""
    faults = _faults(roles := protocol.variant or ())
    return _honest(_bits(roles, wiring, 0) & faults != 0) if faults else wiring.agents


def _honest(faulty: NDArray[np.bool_]) -> int:
    if faulty.all():
        raise InputError("protocol.variant leaves no honest agent. Give it a share, such as 0.1.")
    return int(np.count_nonzero(~faulty))


def _faults(roles: tuple[Role, ...]) -> int:
    return sum(1 << at for at, role in enumerate(roles) if not role.at_hand().honest)


def _mixture(roles: tuple[Role, ...], overlapping: Collection[tuple[int, int]] = ()) -> Mixture:
    return mix([(role.at_hand(), role.share) for role in roles], overlapping)


def _bits(roles: tuple[Role, ...], wiring: Wiring, seed: int) -> NDArray[np.int16]:
    """Shares are dealt along one shuffle. If they can, they leave out the agents that are named."""
    agents, mixture, lookup = wiring.agents, _mixture(roles), agent_lookup(wiring)
    bits = np.zeros(agents, np.int16)
    for place, (role, label) in enumerate(zip(roles, labels(roles), strict=True)):
        if role.agents:
            bits[lookup(role.agents, f"protocol.variant.{label}.agents")] |= 1 << place
    if shares := {place: role.share for place, role in enumerate(roles) if 0 < role.share < 1}:
        shuffled, dealing = (
            pick(seed, "roles", agents, agents),
            dealt(shares, mixture.apart, agents),
        )
        if 0 < np.count_nonzero(bits) <= np.count_nonzero(dealing == 0):
            shuffled = shuffled[np.argsort(bits[shuffled] != 0, kind="stable")]
        bits[shuffled] |= dealing
    bits |= sum(1 << place for place, role in enumerate(roles) if role.share == 1)
    for general, special in mixture.displaced:
        bits[bits >> special & 1 == 1] &= ~(1 << general)
    return bits
