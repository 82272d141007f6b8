"""Which variants can share a swarm, who gets which, and in what order they are called.

Two variants *stack* if some agent has both. Their names must then differ, since the agent is one
object. Two variants are *apart* if no agent has both. They may then have the same names, or be the
same class: each agent follows its own variant, and its fields start as that one says.
"""

import inspect
from collections.abc import Collection, Sequence
from itertools import combinations, pairwise
from typing import NamedTuple

from sds_actors.agents.traits import (
    GROUPS,
    HOOKS,
    PHASE_HOOKS,
    ROUTED,
    WAITING,
    Traits,
    lineage,
    traits,
)
from sds_actors.agents.variant import Variant
from sds_actors.core.code import assigned, names
from sds_actors.errors import InputError

MAX_VARIANTS = 15


class Mixture(NamedTuple):
    """Each variant goes by its place in `protocol.variant`."""

    order: list[int]  # outermost first
    apart: list[tuple[int, int]]  # the pairs that have a name in common
    displaced: list[tuple[int, int]]  # a variant for all agents, and one whose agents it leaves out


def mix(
    variants: Sequence[tuple[type[Variant], float]], overlapping: Collection[tuple[int, int]] = ()
) -> Mixture:
    """How these classes, with these shares, go together. Raises InputError if they do not.

    They keep their order, except that a variant which replaces a hook would hide those beneath
    it. So it goes inside those that extend the hook, unless it is faulty. `overlapping` are
    the pairs that have an agent in common although their shares need not.
    """
    if len(variants) > MAX_VARIANTS:
        raise InputError(f"protocol.variant has more than the limit of {MAX_VARIANTS} variants.")
    known = [traits(cls) for cls, _ in variants]
    shares = [share for _, share in variants]
    around: list[set[int]] = [set() for _ in known]  # for each, those that must be called first
    apart, displaced = [], []
    for a, b in combinations(range(len(known)), 2):
        is_apart = max(shares[a], shares[b]) < 1 and shares[a] + shares[b] <= 1 + 1e-9
        is_apart &= (a, b) not in overlapping
        if _common_names(known[a], known[b]):
            are_alternatives = known[a] is known[b] or known[a].replaced & known[b].replaced
            if are_alternatives and (shares[a] == 1) != (shares[b] == 1):
                displaced.append((a, b) if shares[a] == 1 else (b, a))
                is_apart = True
            if not is_apart:
                check_stack(known[a], known[b])
            _check_apart(known[a], known[b])
            apart.append((a, b))
        else:
            _check_constants(known[a], known[b])
        _check_waiting_names(known[a], known[b])
        if known[a].cls.honest != known[b].cls.honest:
            honest, faulty = (a, b) if known[a].cls.honest else (b, a)
            around[honest].add(faulty)
        elif not is_apart:
            for inner, outer in ((a, b), (b, a)):
                if _would_hide(known[inner], shares[inner], known[outer], shares[outer]):
                    around[inner].add(outer)
    return Mixture(_in_order(known, around), apart, displaced)


def check_stack(one: Traits, other: Traits) -> None:
    """Raise unless one agent can have both."""
    if one is other:
        raise InputError(
            f"It has {one.name} twice for the same agents. Remove one, or give them shares that "
            "add up to 1 at most."
        )
    common = _common_names(one, other)
    if common and (hooks := one.replaced & other.replaced):  # no renaming would help
        raise InputError(
            f"The variants {one.name} and {other.name} both replace {min(hooks)}, so no agent can "
            "have both. Give them shares that add up to 1 at most, or compare them in a study."
        )
    if common:
        raise InputError(
            f"The variants {one.name} and {other.name} both have {min(common)}, so no agent can "
            "have both. Rename it in one, or give them shares that add up to 1 at most."
        )


def check_coroutines(stacked: Sequence[Traits]) -> None:
    """Raise if, in one agent's variants, outermost first, a plain hook leads to a coroutine."""
    for hook in PHASE_HOOKS:
        chain = [
            (each.name, vars(base)[hook])
            for each in stacked
            for base in lineage(each.cls)
            if hook in vars(base)
        ]
        for (outer, first), (inner, second) in pairwise(chain):
            if hook not in names(first.__code__):  # it calls no super(), so the rest never run
                break
            if inspect.iscoroutinefunction(second) and not inspect.iscoroutinefunction(first):
                raise InputError(
                    f"The {hook} of the variant {outer} is a plain hook, but its super() leads to "
                    f"the coroutine of {inner}. Give the two to different agents, or write the "
                    f"first as `async def` too, with `await super().{hook}()`."
                )


def _check_waiting_names(one: Traits, other: Traits) -> None:
    """The agents are of one class, so what a coroutine uses must not be hidden by another's."""
    for waiting, plain in ((one, other), (other, one)):
        if waiting.waits and not plain.waits:
            stored = {name for each in plain.methods.values() for name in assigned(each.__code__)}
            for name in WAITING:
                if hasattr(plain.cls, name) or name in plain.fields or name in stored:
                    raise InputError(
                        f"The variant {plain.name} has a {name} of its own, but {waiting.name} "
                        "needs that name for its coroutines and calls. Rename it."
                    )


def _common_names(one: Traits, other: Traits) -> set[str]:
    def claims(each: Traits) -> set[str]:
        helpers = each.methods.keys() - {*HOOKS, *ROUTED}
        declared = (f"{name!r} in {group}" for group, own in each.declared.items() for name in own)
        bases = (f"the class {base.__name__}" for base in shared_bases)
        return {*each.fields, *each.arrays, *each.objects, *helpers, *declared, *bases}

    shared_bases = set(lineage(one.cls)) & set(lineage(other.cls))
    return claims(one) & claims(other)


def _check_apart(one: Traits, other: Traits) -> None:
    """What the two have in common must mean the same to one class, the log and the compiler."""
    _check_constants(one, other)
    forms = _forms(one), _forms(other)
    for name in sorted(forms[0].keys() & forms[1].keys()):
        if forms[0][name] != forms[1][name]:
            raise InputError(
                f"The variants {one.name} and {other.name} both have {name}, but as "
                f"{forms[0][name]} and as {forms[1][name]}. Rename it in one."
            )


def _forms(variant: Traits) -> dict[str, str]:
    """What kind of thing each of its names stands for, in words."""
    forms = dict.fromkeys(variant.objects, "an object")
    for name, field in variant.fields.items():
        forms[name] = f"PerPeer[{field.hint.__name__}]" if field.is_per_peer else "a field"
    for name, array in variant.arrays.items():
        forms[name] = f"an array of {array.dtype} with shape {array.shape}"
    for name in variant.methods.keys() - {*HOOKS, *ROUTED}:
        forms[name] = f"{name}({', '.join(inspect.signature(variant.methods[name]).parameters)})"
    for group in ("messages", "calls"):
        for name, prototype in variant.declared[group].items():
            forms[f"the {group[:-1]} {name!r}"] = repr(prototype)
    return forms


def _check_constants(one: Traits, other: Traits) -> None:
    """The agents are of one class, which can have only one value for each of its attributes."""

    def constants(each: Traits) -> set[str]:
        names = {name for base in lineage(each.cls) for name in vars(base) if name[:2] != "__"}
        own = {*each.fields, *each.arrays, *each.methods, *(("calls", "on_call") * each.waits)}
        return names - own - {*GROUPS, "honest", "check", "_abc_impl"}

    for name in sorted(constants(one) & constants(other)):
        values = (inspect.getattr_static(each.cls, name) for each in (one, other))
        if not _are_same(*values):
            raise InputError(
                f"The variants {one.name} and {other.name} have different values for {name}. "
                "Rename it in one."
            )


def _are_same(one: object, other: object) -> bool:
    is_plain = isinstance(one, int | float | str | tuple | list | dict | set)
    return one is other or (is_plain and repr(one) == repr(other))


def _would_hide(inner: Traits, share: float, outer: Traits, outer_share: float) -> bool:
    """Must `inner` be called after `outer`, because it never passes one of their hooks on?"""
    both = inner.replaced & outer.replaced
    if both and (share == 1) == (outer_share == 1):
        raise InputError(
            f"The variants {inner.name} and {outer.name} both replace {min(both)}. "
            "Have one call super(), or give them shares that add up to 1 at most."
        )
    hidden = inner.replaced & outer.methods.keys()
    return bool(hidden - both or (hidden and share == 1))


def _in_order(known: list[Traits], around: list[set[int]]) -> list[int]:
    order: list[int] = []
    while left := [at for at in range(len(known)) if at not in order]:
        ready = [at for at in left if around[at] <= set(order)]
        if not ready:
            raise InputError(
                f"The variants {' and '.join(known[at].name for at in left)} each replace a hook "
                "that another extends. Have one of them call super()."
            )
        order.append(ready[0])
    return order
