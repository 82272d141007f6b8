"""Which variables may hold a simpler number than their type says.

After `x = 0` and `x = 0.5`, compiled code has one float, but Python has whichever came last. The
same goes for a boolean among whole numbers. Those act alike, except in the cases that these
sets serve to find.

Private to numba: the statements and expressions of `numba.core.ir`, and a pipeline's `typemap`.
"""

import operator
from collections.abc import Collection, Iterator
from typing import NamedTuple

from numba import types
from numba.core import ir
from numba.core.compiler import StateDict

from sds_actors.agents.variant import Variant
from sds_actors.core.code import is_ours
from sds_actors.engines.compiled.compiler.inference import function_of
from sds_actors.engines.compiled.compiler.numbers import ARITHMETIC, FLOAT, plain_operator
from sds_actors.engines.compiled.compiler.types import Items, Routine, View

_KEEPING_WHOLE = ARITHMETIC - {operator.truediv}


def may_be_boolean(state: StateDict) -> set[str]:
    """NumPy's booleans do not count as Python's do."""
    booleans = _holding(state, types.Boolean)
    return _reached(state, booleans, (operator.and_, operator.or_, operator.xor))


class Wholes(NamedTuple):
    """The floats that a function computes where Python may compute whole numbers.

    Whole numbers stay exact beyond 2**53, and floats do not.
    """

    own: set[str]
    if_given: set[str]  # those that may be so if the program holds any whole number as a float
    are_held: bool  # may this function hold one?


def may_be_whole(state: StateDict) -> Wholes:
    steps = [each for each in statements(state) if isinstance(each, ir.Assign)]
    own = _reached(state, _holding(state, (types.Boolean, types.Integer)), _KEEPING_WHOLE)
    given = {each.target.name for each in steps if _is_given(state, each.value)}
    floats = _holding(state, types.Float)
    computed = floats & {
        each.target.name for each in steps if applied(state, each)[0] in _KEEPING_WHOLE
    }
    stores = (each for each in statements(state) if isinstance(each, ir.SetAttr))
    are_held = (
        bool(own & floats)
        or any(each.value.name in own and _field(state, each) == FLOAT for each in stores)
        or any(_is_list(each) and each.dtype == FLOAT for each in state.typemap.values())
    )
    return Wholes(own & computed, _reached(state, own | given, _KEEPING_WHOLE) & computed, are_held)


def _is_given(state: StateDict, source: object) -> bool:
    """Is it an argument, an agent's field, an item, or what a user's function returns?"""
    if not isinstance(source, ir.Expr):
        return isinstance(source, ir.Arg)
    if source.op == "call":
        function = function_of(callee := state.typemap[source.func.name])
        if isinstance(callee, Routine):
            return getattr(Variant, callee.name, None) is not function
        return function in (min, max, sum, divmod, "list.pop")
    if source.op not in ("getattr", "getitem", "static_getitem", "iternext"):
        return False
    holder = state.typemap[source.value.name]
    if source.op == "iternext":
        return not isinstance(holder, types.ArrayIterator) or _is_list(holder.array_type)
    if isinstance(holder, View):
        return is_ours(holder.shape.cls)
    return _is_list(holder) or isinstance(holder, types.BaseTuple)


def _is_list(kind: types.Type) -> bool:
    return isinstance(kind, types.List | Items)


def _field(state: StateDict, store: ir.SetAttr) -> types.Type:
    return state.typingctx.resolve_getattr(state.typemap[store.target.name], store.attr)


def _holding(state: StateDict, kinds: type | tuple[type, ...]) -> set[str]:
    """The variables of these types, and the tuples with such an item."""
    return {
        name
        for name, kind in state.typemap.items()
        for each in (kind if isinstance(kind, types.BaseTuple) else [kind])
        if isinstance(each, kinds)
    }


def statements(state: StateDict) -> Iterator[ir.Stmt]:
    for _, block in sorted(state.func_ir.blocks.items()):
        yield from block.body


def applied(state: StateDict, statement: ir.Stmt) -> tuple[object, list[ir.Var]]:
    """The function or operator that a statement applies, or None, and its arguments."""
    step = statement.value if isinstance(statement, ir.Assign) else None
    if not isinstance(step, ir.Expr):
        return None, []
    if step.op in ("binop", "inplace_binop"):
        return plain_operator(step.fn), [step.lhs, step.rhs]
    if step.op == "unary":
        return step.fn, [step.value]
    if step.op == "call":
        args = [*step.args, *(value for _, value in step.kws)]
        return plain_operator(function_of(state.typemap[step.func.name])), args
    return None, []


def _reached(state: StateDict, names: set[str], keeping: Collection[object]) -> set[str]:
    """These variables, and all that their values may be passed on to.

    Each operator in `keeping` gives such a value if all of its operands are such values.
    """
    found = set(names)

    def is_given_one(statement: ir.Assign) -> bool:
        (function, args), source = applied(state, statement), statement.value
        if function in keeping:
            return all(each.name in found for each in args)
        if function not in (min, max):
            is_passing = isinstance(source, ir.Expr) and source.op in ("phi", "cast", "pair_first")
            args = source.list_vars() if is_passing else [source]
        return any(isinstance(each, ir.Var) and each.name in found for each in args)

    assignments = [each for each in statements(state) if isinstance(each, ir.Assign)]
    while more := {each.target.name for each in assignments if is_given_one(each)} - found:
        found |= more
    return found
