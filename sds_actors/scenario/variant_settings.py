"""`protocol.variant`: which variants a run stacks, their shares, and their starting values."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Self, get_args

from pydantic import BeforeValidator

from sds_actors.agents.mixing import mix
from sds_actors.agents.traits import Field, name_of, traits
from sds_actors.agents.variant import Variant
from sds_actors.agents.variants import LIBRARY, known
from sds_actors.core.code import is_ours
from sds_actors.errors import InputError
from sds_actors.scenario.settings import Mistake, respell, show
from sds_actors.scenario.values import (
    MAX_INTEGER,
    Flag,
    Items,
    Name,
    Share,
    choose,
    number,
    spelling,
    suggest,
    whole,
)


@dataclass(frozen=True)
class Role:
    """One variant in a scenario."""

    name: str
    kind: type[Variant] | None  # None where a log names one that this process lacks
    share: float  # 0 if it names its agents
    settings: tuple[tuple[str, Any], ...]  # every field's starting value, by its setting's name
    agents: tuple[int | str, ...] | None = None

    def table(self) -> dict[str, Any]:
        who = {"share": self.share} if self.agents is None else {"agents": list(self.agents)}
        return {"kind": self.kind or self.name, **who, **dict(self.settings)}

    def to_dict(self) -> dict[str, Any]:
        """A user's class that has a built-in's name must not pass for it."""
        is_namesake = LIBRARY.get(self.name, self.kind) is not self.kind
        return self.table() | {"kind": {"python": self.name} if is_namesake else self.name}

    def at_hand(self) -> type[Variant]:
        if self.kind is None:
            raise InputError(
                f"The variant {self.name} is not defined here, or no longer has these fields. "
                "Import its file first, on the command line with --import FILE.py."
            )
        return self.kind

    @property
    def is_users(self) -> bool:
        return not (self.kind and is_ours(self.kind))

    @classmethod
    def logged(cls, table: Mapping[str, Any]) -> Self:
        """A log opens whether or not its variants are at hand, or still have these fields."""
        try:
            return cls.of(table)
        except ValueError:
            kind, rest = table["kind"], {key: table[key] for key in table if key not in _KEYS}
            name = kind if isinstance(kind, str) else kind["python"]
            agents = None if "share" in table else tuple(rest.pop("agents"))
            return cls(str(name), None, float(table.get("share", 0)), tuple(rest.items()), agents)

    @classmethod
    def of(cls, table: Mapping[str, Any]) -> Self:
        kind = _kind(table.get("kind"))
        name = name_of(kind)
        try:
            declared = traits(kind).fields
        except InputError as error:
            raise Mistake(name, f"cannot be used: {error}") from None
        fields = {field.setting.name or key: field for key, field in declared.items()}
        spelt = {spelling(key): key for key in fields}
        if unknown := table.keys() - spelt.keys() - _KEYS - {"agents"}:
            key = min(unknown)
            repair = suggest(key, fields) or f" It has {', '.join([*fields, 'share'])}."
            raise Mistake(f"{name}.{key}", f"is not a setting.{repair}")
        values = {
            key: _checked(f"{name}.{key}", table.get(spelling(key), field.default), _check(field))
            for key, field in fields.items()
        }
        try:
            kind.check(values)
        except ValueError as error:
            raise Mistake(name, f"cannot be used: {error}") from None
        if "agents" not in spelt and table.get("agents") is not None:
            if table.get("share", 1) != 1:
                raise Mistake(f"{name}.agents", "lists who has it, so leave out share.")
            agents = _checked(f"{name}.agents", table["agents"], _to_names)
            return cls(name, kind, 0.0, tuple(values.items()), agents)
        share = _checked(f"{name}.share", table.get("share", 1), get_args(Share)[1].func)
        return cls(name, kind, share, tuple(values.items()))


_KEYS = {"kind", "share"}


def _to_names(value: Any) -> tuple[int | str, ...]:
    items = get_args(Items)[1].func(value)
    return tuple(map(get_args(Name)[1].func, items))


def labels(roles: Sequence[Role]) -> list[str]:
    return _numbered([role.name for role in roles], "-")


def _numbered(names: list[str], joint: str) -> list[str]:
    """A name that occurs more than once gets a number: zealot-1, zealot-2."""
    return [
        f"{name}{joint}{names[: at + 1].count(name)}" if names.count(name) > 1 else name
        for at, name in enumerate(names)
    ]


def _kind(value: Any) -> type[Variant]:
    if isinstance(value, type) and issubclass(value, Variant):
        return value
    if not isinstance(value, str):
        raise ValueError(
            "it is a subclass of Variant, a name, a table with kind, or a list of those."
        )
    try:
        return known()[choose(value, known())]
    except ValueError as error:
        raise Mistake(
            "kind", f"is {show(value)}, but {error} To use your own, add --import FILE.py."
        ) from None


def _check(field: Field) -> Any:
    low, high = field.setting.low, field.setting.high
    if field.hint is bool:
        return get_args(Flag)[1].func
    if field.hint is int:
        return whole(
            -MAX_INTEGER if low is None else int(low), MAX_INTEGER if high is None else int(high)
        ).func
    if field.hint is float:
        most = sys.float_info.max
        meaning = "a number" if low is None and high is None else ""
        usual: Any = number(
            -most if low is None else low, most if high is None else high, meaning
        ).func
        return lambda value: float(value) if value == field.default else usual(value)
    return lambda value: choose(value, get_args(field.hint))


def _checked(key: str, value: Any, check: Any) -> Any:
    try:
        return check(value)
    except ValueError as error:
        raise Mistake(key, f"is {show(value)}, but {error}") from None


def tables(value: Any) -> list[Any]:
    """Any of the forms that the setting takes, as a list of tables."""
    items = value if isinstance(value, list | tuple) else [value]
    kept = (each for each in items if each not in (None, Variant, "none", "standard"))
    return [
        each
        if isinstance(each, Role)
        else respell(each)
        if isinstance(each, Mapping)
        else {"kind": each}
        for each in kept
    ]


def with_field(value: Any, steps: list[str], new: Any, name: str) -> list[Any]:
    """`steps` are a field, after its variant's label or place unless there is only one."""
    given = [each.table() if isinstance(each, Role) else each for each in tables(value)]
    if steps == ["kind"] or (not given and len(steps) == 1):
        return [(given[0] if len(given) == 1 else {}) | {steps[0]: new}]
    kinds = (each.get("kind") for each in given)
    names = [spelling(name_of(kind) if isinstance(kind, type) else str(kind)) for kind in kinds]
    names = _numbered(names, "_")
    places = {each: at for at, own in enumerate(names) for each in (own, str(at))}
    at = 0 if len(steps) == len(given) == 1 else places.get(steps[0]) if len(steps) == 2 else None
    if at is None:
        have = ", ".join(each.replace("_", "-") for each in names) or "none"
        raise InputError(
            f"{name} names no field of one variant. Write protocol.variant.NAME.{steps[-1]}, "
            f"with a NAME from protocol.variant, which has {have}."
        )
    given[at] = given[at] | {steps[-1]: new}
    return given


def _to_roles(value: Any) -> tuple[Role, ...] | None:
    roles = tuple(each if isinstance(each, Role) else Role.of(each) for each in tables(value))
    try:
        mix([(role.kind, role.share) for role in roles if role.kind])
    except InputError as error:
        raise Mistake("", f"does not stack: {error}") from None
    return roles or None


Variants = Annotated[Any, BeforeValidator(_to_roles)]
