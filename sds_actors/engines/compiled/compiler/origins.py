"""Which variables may hold a simpler number than their type says.

After `x = 0` and `x = 0.5`, compiled code has one float, but Python has whichever came last. The
same goes for a boolean among whole numbers. Those act alike, except in the cases that these two
sets serve to find.

Private to numba: the statements and expressions of `numba.core.ir`, and a pipeline's `typemap`.
"""

import operator
from collections.abc import Collection, Iterator

from numba import types
from numba.core import ir
from numba.core.compiler import StateDict

from sds_actors.engines.compiled.compiler.inference import function_of
from sds_actors.engines.compiled.compiler.numbers import ARITHMETIC, plain_operator


def may_be_boolean(state: StateDict) -> set[str]:
    """NumPy's booleans do not count as Python's do."""
    return _reached(state, types.Boolean, (operator.and_, operator.or_, operator.xor))


def may_be_whole(state: StateDict) -> set[str]:
    """Whole numbers stay exact beyond 2**53, and floats do not."""
    return _reached(state, (types.Boolean, types.Integer), ARITHMETIC - {operator.truediv})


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


def _reached(
    state: StateDict, kinds: type | tuple[type, ...], keeping: Collection[object]
) -> set[str]:
    """The variables of these types, and all that their values may be passed on to.

    Each operator in `keeping` gives such a value if all of its operands are such values.
    """
    found = {name for name, kind in state.typemap.items() if isinstance(kind, kinds)}

    def is_given_one(statement: ir.Assign) -> bool:
        (function, args), source = applied(state, statement), statement.value
        if function in keeping:
            return all(each.name in found for each in args)
        if function not in (min, max):
            is_phi = isinstance(source, ir.Expr) and source.op == "phi"
            args = source.incoming_values if is_phi else [source]
        return any(isinstance(each, ir.Var) and each.name in found for each in args)

    assignments = [each for each in statements(state) if isinstance(each, ir.Assign)]
    while more := {each.target.name for each in assignments if is_given_one(each)} - found:
        found |= more
    return found
