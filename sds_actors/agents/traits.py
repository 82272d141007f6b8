"""What a variant's class declares, checked: its name, fields, hooks and kinds of message."""

import difflib
import inspect
import re
from collections.abc import Mapping, MutableMapping, MutableSequence, MutableSet, Sequence
from dataclasses import dataclass
from operator import is_
from types import FunctionType
from typing import Annotated, Any, Literal, NamedTuple, get_args, get_origin, get_type_hints

from numpy.typing import NDArray

from sds_actors.agents.cycle import Agent
from sds_actors.agents.mistakes import place, place_of_store
from sds_actors.agents.variant import PER_PEER, PerPeer, Setting, Variant
from sds_actors.core.code import assigned, is_ours, methods, names, reads
from sds_actors.core.fields import is_numeric
from sds_actors.core.randomness import is_generator
from sds_actors.errors import InputError

# What a variant may override. An agent without the variant keeps what lies beneath.
HOOKS = (
    *("start", "diffuse", "on_hint", "on_timeout", "before_test", "test", "advertise", "relate"),
    *("on_test", "answers", "shows", "is_crowded", "on_release", "churn"),
    *("ask", "peer", "offset", "passes", "agrees", "explore", "adopt", "activate", "deactivate"),
)
ROUTED = ("on_message", "on_timer")  # called only on the variant that declares the name
GROUPS = ("messages", "timers", "events")
PHASE_HOOKS = ("diffuse", "before_test", "relate")  # which may be coroutines
WAITING = ("now", "hint", "call", "gather", "sleep")  # the names that a class which `waits` gets

_MUST_EXTEND = ("start", "churn", "activate", "deactivate")
_WRITABLE = {"mapping", "waiting"}
_YIELDING = ("position", "broadcast")  # a variant may use these names for things of its own
_OWN = {*dir(Variant), *Variant.__annotations__, "stream", "roles"}
_RESERVED = {name for name in _OWN if name[:2] != "__"} - {*GROUPS, "honest", "check", *_YIELDING}
_NUMBERS = (bool, int, float)


class Field(NamedTuple):
    """A value that each agent keeps, and whose start is a setting."""

    hint: Any  # bool, int, float, or a Literal of words
    default: Any
    setting: Setting
    is_per_peer: bool = False  # if so, `hint` and `default` are those of each item


@dataclass(frozen=True, eq=False)
class Traits:
    """What `traits` has read from a variant's class."""

    cls: type[Variant]
    name: str
    fields: dict[str, Field]
    arrays: dict[str, NDArray[Any]]  # the fields that are arrays of numbers, as they start
    objects: tuple[str, ...]  # the other annotated attributes, of which each agent gets a copy
    methods: dict[str, FunctionType]  # with those that it inherits from other variants
    replaced: frozenset[str]  # the hooks that never call super()
    declared: dict[str, dict[str, Any]]  # by group, each name's prototype content
    decides: bool
    waits: bool  # has it a coroutine or calls? Only then are "calls" among what it has `declared`


def name_of(cls: type) -> str:
    """What scenarios call it: `SlowLearner` is `slow-learner`."""
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "-", cls.__name__)
    return words.lower().replace("_", "-").strip("-")


def lineage(cls: type) -> list[type]:
    """The class and its bases, short of Variant."""
    return [each for each in cls.__mro__ if each not in Variant.__mro__]


def traits(cls: type[Variant]) -> Traits:
    """Raises InputError for the mistakes that would otherwise give a wrong run."""
    # A class can be changed after it was first read, as in a notebook.
    state = [each for base in lineage(cls) for each in vars(base).values()]
    was, found = _READ.get(cls, ((), None))
    if not (found and len(was) == len(state) and all(map(is_, was, state))):
        found = _traits(cls)
        _READ[cls] = state, found
    return found


_READ: dict[type, tuple[Sequence[Any], Traits | None]] = {}


def _traits(cls: type[Variant]) -> Traits:
    chain = lineage(cls)
    every = [each for base in chain for each in methods(base).items()]
    mentioned = {name for _, function in every for name in names(function.__code__)}
    waits = _waits(cls, every)
    reserved = _RESERVED | {*WAITING, "on_call"} if waits else _RESERVED
    for name, function in every:
        _check_method(name, function, mentioned, reserved)
    hints = {name: hint for base in chain for name, hint in inspect.get_annotations(base).items()}
    for base in chain:
        _check_attributes(base, hints, reserved)
    calls = _declared(cls, "calls") if waits else {}
    if bool(calls) != (waits and hasattr(cls, "on_call")):
        raise InputError(
            f'{cls.__name__} needs both `calls = ("name",)` and, to answer them, '
            "`def on_call(self, now, peer, call, content):`."
        )
    decides = any(_may_decide(function) for name, function in every if name != "decide")
    if waits:
        hints.pop("calls", None)
        every = [(name, function) for name, function in every if name != "on_call"]
    fields = {name: each for base in chain[::-1] for name, each in _fields(cls, base).items()}
    others = {
        name: getattr(cls, name)
        for name, hint in hints.items()
        if name not in fields and "ClassVar" not in str(hint) and hasattr(cls, name)
    }
    arrays = {name: value for name, value in others.items() if is_numeric(value) and value.ndim}
    for name in (*fields, *arrays):
        if name in ("kind", "share", "agent"):
            raise InputError(f"{cls.__name__}.{name} is a name that tables use. Choose another.")
    replaced = {name for name, function in every if name in HOOKS and not _extends(name, function)}
    if broken := replaced.intersection(_MUST_EXTEND):
        name = min(broken)
        raise InputError(f"{cls.__name__}.{name} never calls super().{name}(...). Add that.")
    return Traits(
        cls=cls,
        name=name_of(cls),
        fields=fields,
        arrays=arrays,
        objects=tuple(name for name in others if name not in arrays),
        methods=dict(every[::-1]),
        replaced=frozenset(replaced),
        declared={group: _declared(cls, group) for group in GROUPS} | {"calls": calls},
        decides=decides,
        waits=waits,
    )


def _waits(cls: type, every: list[tuple[str, FunctionType]]) -> bool:
    """Any other class may use `calls`, `on_call` and WAITING for things of its own."""
    if any(name in PHASE_HOOKS and inspect.iscoroutinefunction(each) for name, each in every):
        return True
    calls = getattr(cls, "calls", None)
    return (
        hasattr(cls, "on_call") and isinstance(calls, str | tuple | list | Mapping) and bool(calls)
    )


def _may_decide(function: FunctionType) -> bool:
    helpers = (value for *_, value in reads(function) if inspect.isfunction(value))
    return any("decide" in names(each.__code__) for each in (function, *helpers))


def _extends(name: str, function: FunctionType) -> bool:
    return name in names(function.__code__)


def _check_attributes(cls: type, hints: Mapping[str, Any], reserved: set[str]) -> None:
    """Refuse what would hide a part of the agent, or be shared by all agents."""
    if is_ours(cls):
        return
    for name, value in (dict.fromkeys(hints) | vars(cls)).items():
        where, is_method = f"{cls.__name__}.{name}", inspect.isfunction(getattr(cls, name, None))
        if name == "__init__":
            raise InputError(f"{where} is the engine's. Annotate fields, or set them in start().")
        if name in reserved and not (is_method and name in (*HOOKS, *ROUTED, "on_call")):
            raise InputError(f"{where} is one of the agent's own. Choose another name.")
        is_mutable = isinstance(value, MutableSequence | MutableMapping | MutableSet)
        is_group = name in GROUPS or (name == "calls" and "on_call" in reserved)
        if is_mutable and not is_group and name not in hints and name[:2] != "__":
            raise InputError(
                f"{where} would be shared by all agents and runs. To give each agent its own, "
                f"write `{name}: {type(value).__name__} = ...`. For a constant, use a tuple."
            )


def _check_method(
    name: str, function: FunctionType, mentioned: set[str], reserved: set[str]
) -> None:
    """Refuse a method that breaks the machine, draws its own numbers, or is a misspelt hook."""
    if is_ours(function):
        return
    code = function.__code__
    if forbidden := assigned(code) & (reserved - _WRITABLE):
        attribute = min(forbidden)
        raise InputError(
            f"{place_of_store(code, attribute)}, sets self.{attribute}, which is one of the "
            "agent's own. Choose another name, or change it through the agent's methods."
        )
    for inner, line, value in reads(function):
        if is_generator(value):
            raise InputError(
                f"{place(inner, line)}, draws numbers that no run could repeat. Use self.random()."
            )
    if name in (*HOOKS, *ROUTED):
        _check_signature(function, name, list(inspect.signature(getattr(Variant, name)).parameters))
    elif name == "on_call" and name in reserved:
        _check_signature(function, name, ["self", "now", "peer", "call", "content"])
    elif name not in mentioned and name not in vars(Agent):
        if inspect.iscoroutinefunction(function):
            raise InputError(
                f"{place(code)}, is async, but is no hook, and nothing awaits it. The engine runs "
                "the cycle: write its phases as `async def diffuse`, `before_test` or `relate`."
            )
        bare = re.sub("^(on|before|after)_", "", name.lower())
        cutoff = 0.75 if bare == name.lower() else 0  # with such a start, it is meant as a hook
        near = difflib.get_close_matches(name.lower(), (*HOOKS, *ROUTED), n=1, cutoff=cutoff)
        if bare in HOOKS or near:
            hook = bare if bare in HOOKS else near[0]
            raise InputError(
                f"{place(code)}, is no hook, and nothing calls it. Did you mean {hook}?"
            )


def _check_signature(function: FunctionType, name: str, usual: list[str]) -> None:
    code = function.__code__
    is_async = bool(code.co_flags & (inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR))
    if is_async and name not in PHASE_HOOKS:
        raise InputError(
            f"{place(code)}, is a hook that cannot wait, as only diffuse, before_test and relate "
            f"can. Write `def {name}({', '.join(usual)}):`."
        )
    given = ["self"] if is_async else usual
    most = float("inf") if code.co_flags & inspect.CO_VARARGS else code.co_argcount
    fits = code.co_argcount - len(function.__defaults__ or ()) <= len(given) <= most
    if not fits or code.co_flags & (inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR):
        repair = f"`def {name}({', '.join(usual)}):`"
        if is_async:
            repair = f"`async def {name}(self):`, and read self.now"
        raise InputError(f"{place(code)}, is a hook. Write {repair}{', with no yield' * fits}.")


def _fields(cls: type, base: type) -> dict[str, Field]:
    found = {}
    for name, written in inspect.get_annotations(base).items():
        hint = _evaluated(base, written)
        hint, *marks = get_args(hint) if get_origin(hint) is Annotated else (hint,)
        setting = next((mark for mark in marks if isinstance(mark, Setting)), Setting())
        is_choice = get_origin(hint) is Literal
        if PER_PEER in marks and (hint not in _NUMBERS or getattr(cls, name, 0) is None):
            raise InputError(
                f"{cls.__name__}.{name} holds an int, a float or a bool for each peer. "
                f"Say which, as in `{name}: PerPeer[float] = 1.0`."
            )
        if name == "honest" or not (hint in _NUMBERS or is_choice):
            continue  # an array, or an ordinary attribute which does not compile
        default = getattr(cls, name, get_args(hint)[0] if is_choice else hint())
        if default is not None:
            found[name] = Field(hint, default, setting, PER_PEER in marks)
    return found


def _evaluated(base: type, hint: Any) -> Any:
    """Under `from __future__ import annotations` a hint is text."""
    if not isinstance(hint, str):
        return hint
    holder = type("Holder", (), {"__annotations__": {"it": hint}, "__module__": base.__module__})
    known = {"Annotated": Annotated, "Literal": Literal, "PerPeer": PerPeer, "Setting": Setting}
    try:
        return get_type_hints(holder, localns=known, include_extras=True)["it"]
    except NameError:
        return None


def _declared(cls: type, group: str) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for base in lineage(cls):
        given = vars(base).get(group, ())
        if not isinstance(given, tuple | list | Mapping) or not all(
            isinstance(name, str) and name for name in given
        ):
            raise InputError(
                f'{cls.__name__}.{group} is a tuple of names. Write one name as ("name",).'
            )
        for name in given:
            kind = given[name] if isinstance(given, Mapping) else int
            found.setdefault(name, _blank(kind, f"{cls.__name__}.{group}[{name!r}]"))
    return found


def _blank(kind: Any, where: str) -> Any:
    if kind in _NUMBERS:
        return kind()
    if isinstance(kind, type) and issubclass(kind, tuple) and getattr(kind, "_fields", None):
        hints = get_type_hints(kind).values()
        if len(hints) == len(kind._fields) and all(each in _NUMBERS for each in hints):  # type: ignore[attr-defined]
            return kind(*(each() for each in hints))
    raise InputError(f"{where} is int, float, bool, or a NamedTuple whose fields are those.")
