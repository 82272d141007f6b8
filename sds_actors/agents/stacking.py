"""Several variants as one class, which every agent of a run is an instance of.

The class inherits from all the variants, outermost first, so `super()` in one leads to the next.
Where a variant is only for some agents, a *gate* stands before its class in that order. The gate
has a method for each of the class's own. It calls the class's if the agent has the variant, which
a bit of `roles` says, and otherwise the next one in the order:

    Stack -> Guarded -> gate -> Liar -> gate -> Hermit -> Variant -> Agent
                          '--------------^ '-----------------^

A hook that is a coroutine has a gate too, which begins it. `awaiting.py` then runs it.

What must stay true: an agent behaves as if its class had only its own variants. One class serves
all, so that one compiled program does, whatever the shares are. `mixing.py` chooses the order.
"""

import inspect
from collections import defaultdict
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from functools import lru_cache
from types import FunctionType
from typing import Annotated, Any, NamedTuple

import numpy as np

from sds_actors.agents.awaiting import Awaiting, Listener, Responder
from sds_actors.agents.cycle import Agent
from sds_actors.agents.messages import OWN, decode
from sds_actors.agents.traits import PHASE_HOOKS, Traits, lineage
from sds_actors.agents.variant import HEARS_IN, Variant
from sds_actors.core.code import methods
from sds_actors.core.fields import Int16, Owned

EVERYONE = 0  # in place of bits of `roles`


class Layer(NamedTuple):
    traits: Traits
    role: int = EVERYONE  # or its bit of `roles`

    @property
    def cls(self) -> type[Variant]:
        return self.traits.cls


class OwnMessage(NamedTuple):
    """A message, timer, call or reply that variants declare."""

    name: str
    prototype: Any  # a value of its content's type


@dataclass(frozen=True)
class Stack:
    cls: type[Agent]
    messages: tuple[OwnMessage, ...] = ()  # by kind, from OWN up
    events: tuple[str, ...] = ()
    untyped: tuple[str, ...] = ()  # fields to which two variants give different types

    @property
    def width(self) -> int:
        """The most numbers in any message or event of the variants' own."""
        prototypes = (message.prototype for message in self.messages)
        sizes = [len(each) if isinstance(each, tuple) else 1 for each in prototypes]
        return max(sizes, default=1 if self.events else 0)


@lru_cache(256)
def stack(layers: tuple[Layer, ...]) -> Stack:
    """`layers` go outermost first."""
    if not layers:
        return Stack(Agent)
    hints: dict[str, Any] = {}
    untyped = []
    for layer in layers:
        for name, hint in _hints(layer.traits).items():
            if hints.setdefault(name, hint) != hint:
                untyped.append(name)
    if any(layer.role for layer in layers):
        hints["roles"] = Int16
    cls = _gated_class(_classes(layers), hints)
    _share_nothing(cls, [name for layer in layers for name in layer.traits.objects])

    # Variants that declare the same name share its kind, and so hear each other's messages.
    messages = {
        (group, name): OwnMessage(name, prototype)
        for group in ("messages", "timers")
        for layer in layers
        for name, prototype in layer.traits.declared[group].items()
    }
    routed = dict(messages)
    for layer in layers:
        for name, prototype in layer.traits.declared["calls"].items():
            messages["calls", name] = OwnMessage(name, prototype)
            messages["replies", name] = OwnMessage(f"{name}-reply", 0.0)  # the next kind
    events = {name: None for layer in layers for name in layer.traits.declared["events"]}
    cls.declarations = {("events", name): (at, 0.0) for at, name in enumerate(events)} | {
        key: (kind, message.prototype) for kind, (key, message) in enumerate(messages.items(), OWN)
    }
    if routed:
        cls.receive_own = _router(routed, layers)
    if issubclass(cls, Awaiting):
        cls._responders, cls._listeners = _responders(cls, layers), _listeners(layers)
    return Stack(cls, tuple(messages.values()), tuple(events), tuple(untyped))


def _classes(layers: tuple[Layer, ...]) -> dict[type, int]:
    """The variants and their bases in the order of calls, each with the roles that have it."""
    roles: dict[type, int] = {}
    for layer in layers:
        mro = layer.cls.__mro__
        for cls in mro[: mro.index(Variant)]:
            earlier = roles.pop(cls, layer.role)  # a shared base goes after the last that has it
            roles[cls] = earlier | layer.role if earlier and layer.role else EVERYONE
    return roles


def _gated_class(classes: dict[type, int], hints: dict[str, Any]) -> Any:
    gates = {
        cls: type(f"Gate{roles}", (Variant,), {"__module__": __name__})
        for cls, roles in classes.items()
        if roles != EVERYONE or _coroutine_hooks(cls)
    }
    bases = tuple(each for cls in classes for each in (gates.get(cls), cls) if each)
    stacked = type("Stack", bases, {"__module__": __name__, "__annotations__": hints})
    for cls in reversed(gates):  # innermost first, since a gate may lead to the next gate
        below = stacked.__mro__[stacked.__mro__.index(cls) + 1 :]
        for name, within in methods(cls).items():
            others = [each for each in below if name in methods(each)]
            # A method of the variant's own needs no gate, unless other agents have one so named.
            is_shared = any(classes.get(each, classes[cls]) != classes[cls] for each in others)
            if name in _coroutine_hooks(cls):
                setattr(
                    gates[cls], name, _starter(cls, name, classes[cls], methods(others[0])[name])
                )
            elif classes[cls] != EVERYONE and (is_shared or hasattr(Variant, name)):
                beneath = methods(others[0])[name]
                setattr(gates[cls], name, _gate(name, classes[cls], within, beneath))
    return stacked


def _hints(variant: Traits) -> dict[str, Any]:
    """The annotations by which the compiled engine lays out a variant's fields."""
    hints = {}
    for name, field in variant.fields.items():
        if field.is_per_peer:
            hints[name] = Annotated[np.ndarray, Owned(np.dtype(field.hint), 1, is_per_peer=True)]
        else:
            hints[name] = field.hint
    for name, array in variant.arrays.items():
        hints[name] = Annotated[np.ndarray, Owned(array.dtype, array.ndim)]
    return hints


def _share_nothing(cls: Any, objects: list[str]) -> None:
    """Each agent gets a copy of `objects`. An array with no annotation cannot be written."""

    def create(agent: Agent, *state: Any) -> None:
        Agent.__init__(agent, *state)
        vars(agent).update(deepcopy({name: getattr(cls, name) for name in objects}))

    annotated = {name for base in lineage(cls) for name in inspect.get_annotations(base)}
    if objects:
        cls.__init__ = create
    for name in {name for base in lineage(cls) for name in vars(base)} - annotated:
        if isinstance(array := getattr(cls, name), np.ndarray):
            setattr(cls, name, np.broadcast_to(array, array.shape))


def _gate(name: str, roles: int, within: FunctionType, beneath: FunctionType) -> FunctionType:
    """A method that calls `within` for agents with one of these roles, and else `beneath`."""
    usual = getattr(Variant, name, within)
    given = ", ".join(inspect.signature(usual).parameters)
    line = f"return within({given}) if self.roles & {roles} else beneath({given})"
    gate = _function(name, given, [line], {"within": within, "beneath": beneath})
    gate.__defaults__ = usual.__defaults__
    return gate


def _coroutine_hooks(cls: type) -> list[str]:
    return [name for name in PHASE_HOOKS if inspect.iscoroutinefunction(vars(cls).get(name))]


def _starter(cls: type, name: str, roles: int, beneath: FunctionType) -> Callable[..., Any]:
    """The gate of a coroutine. The cycle calls it with `now`, and `await super()...` without."""
    within = vars(cls)[name]

    def gate(self: Any, *now: int) -> Any:
        if roles and not self.roles & roles:
            return beneath(self, *now)
        return self._begin(within, cls, name) if now else within(self)

    return gate


def _responders(cls: type[Awaiting], layers: tuple[Layer, ...]) -> dict[int, list[Responder]]:
    found = defaultdict(list)
    for layer in layers:
        for name in layer.traits.declared["calls"]:
            kind, _ = cls.declarations["calls", name]
            found[kind].append(Responder(layer.role, name, layer.cls.on_call))  # type: ignore[attr-defined]
    return found


def _listeners(layers: tuple[Layer, ...]) -> dict[str, list[Listener]]:
    found: dict[str, list[Listener]] = {hook: [] for hook in PHASE_HOOKS}
    for layer in layers:
        for base in lineage(layer.cls):
            has_hook = {"on_hint", "on_timeout"} & vars(base).keys()
            for hook in HEARS_IN.get(base, PHASE_HOOKS if has_hook else ()):
                found[hook].append(Listener(layer.cls, layer.role))
    return found


def _router(messages: dict[tuple[str, str], OwnMessage], layers: tuple[Layer, ...]) -> FunctionType:
    """`receive_own`: it passes each message or timer to the agent's variant that declares it.

    Each name is written out in its source, so that the compiler knows the type of the content.
    """
    scope: dict[str, Any] = {"decode": decode}
    lines = []
    for kind, ((group, name), message) in enumerate(messages.items(), OWN):
        scope[f"prototype{kind}"] = message.prototype
        for place, layer in enumerate(layers):
            if name not in layer.traits.declared[group]:
                continue
            if group == "messages":
                scope[f"hook{kind}_{place}"] = layer.cls.on_message
                rest = f"message.sender, {name!r}, decode(message.content, prototype{kind})"
            else:
                scope[f"hook{kind}_{place}"], rest = layer.cls.on_timer, repr(name)
            has_role = f" and self.roles & {layer.role}" if layer.role else ""
            lines.append(f"if message.kind == {kind}{has_role}:")
            lines.append(f"    hook{kind}_{place}(self, message.tick, {rest})")
    return _function("receive_own", "self, message", lines, scope)


def _function(name: str, parameters: str, lines: list[str], scope: dict[str, Any]) -> FunctionType:
    scope = scope | {"__name__": __name__}
    exec("\n    ".join([f"def {name}({parameters}):", *lines]), scope)
    made: FunctionType = scope[name]
    return made
