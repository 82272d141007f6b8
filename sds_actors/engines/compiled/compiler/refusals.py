"""What a user's code may not do when compiled, because the result would not be Python's.

Private to numba: the statements and expressions of `numba.core.ir`, and a pipeline's state, with
its `typemap`.
"""

import dis
import inspect
import operator
from types import FunctionType

from numba import types
from numba.core import ir
from numba.core.compiler import StateDict

from sds_actors.core.code import is_ours
from sds_actors.engines.compiled.compiler.complaints import NO_NONE, ONE_WORD, TOO_WIDE, Complaint
from sds_actors.engines.compiled.compiler.intrinsics import fits
from sds_actors.engines.compiled.compiler.numbers import (
    ARITHMETIC,
    BOOL,
    INT,
    UNSIGNED,
    is_number,
    is_pythons,
)
from sds_actors.engines.compiled.compiler.origins import applied, may_be_boolean, statements
from sds_actors.engines.compiled.compiler.spans import Span
from sds_actors.engines.compiled.compiler.types import Choice, Routine, View
from sds_actors.engines.compiled.compiler.views import attribute_of, no_field, stored_type
from sds_actors.engines.compiled.layout import Constant

_CONVERT = "Convert it with int(...) or float(...)"


def check_bytecode(function: FunctionType) -> None:
    """Raises a Complaint for a kind of statement that numba would compile, but not faithfully."""
    code = function.__code__
    if code.co_flags & inspect.CO_GENERATOR:
        raise Complaint("A generator does not compile. Return a tuple or an array")
    # numba's `except` catches every exception, and so would catch the checks in `numbers.py`.
    if any(step.opname == "PUSH_EXC_INFO" for step in dis.get_instructions(code)):
        raise Complaint("`try` and `with` do not compile. Test for the case with `if`")


def check_types(state: StateDict) -> None:
    """Raises a Complaint, with the line, for the first thing that a typed function may not do."""
    function = _Function(state)
    for statement in statements(state):
        try:
            function.check(statement)
        except Complaint as complaint:
            raise Complaint(str(complaint), statement.loc) from None


class _Function:
    def __init__(self, state: StateDict) -> None:
        self._code, self._types = state.func_ir, state.typemap
        self._state, self._booleans = state, may_be_boolean(state)

    def _type(self, variable: ir.Var) -> types.Type:
        return self._types[variable.name]

    def check(self, statement: ir.Stmt) -> None:
        step = statement.value if isinstance(statement, ir.Assign) else None
        function, args = applied(self._state, statement)
        if function != UNSIGNED:
            written = [statement.target] if isinstance(statement, ir.Assign) else []
            for variable in statement.list_vars():
                number = getattr(self._types.get(variable.name), "literal_value", None)
                if isinstance(number, int) and number > INT.maxval and variable not in written:
                    raise Complaint(TOO_WIDE)
        if isinstance(statement, ir.Assign):
            _check_type(self._type(statement.target))
        if isinstance(statement, ir.SetAttr) and isinstance(self._type(statement.target), View):
            self._check_field(statement)
        if isinstance(statement, ir.SetItem | ir.StaticSetItem):
            self._check_item(self._type(statement.target), self._type(statement.value))
        if isinstance(step, ir.Expr) and function is not None:
            self._check_operator(function, args)
            self._check_call(step, function, [self._type(each) for each in args])

    def _check_field(self, store: ir.SetAttr) -> None:
        view, given, name = self._type(store.target), self._type(store.value), store.attr
        if not is_ours(view.shape.cls):
            raise Complaint("A problem keeps no state. Use a local variable")
        attribute = attribute_of(view, name)
        if isinstance(attribute.kind, Constant):
            raise Complaint(no_field(name))
        wanted = stored_type(view, attribute)
        if isinstance(wanted, types.Array):
            if not self._is_update(store):
                raise Complaint(
                    f"An agent keeps its array. To fill it, write `self.{name}[:] = ...`"
                )
        elif isinstance(wanted, Choice):
            if given != wanted and getattr(given, "literal_value", None) not in wanted.options:
                words = ", ".join(map(repr, wanted.options))
                raise Complaint(f"self.{name} is one of {words}. {ONE_WORD}")
        elif not fits(given, wanted):
            convert = {BOOL: "bool", INT: "int"}.get(wanted, "float")
            is_convertible = is_number(given) or isinstance(given, types.IntEnumMember)
            advice = f"Convert it with {convert}(...)" if is_convertible else "Give it a number"
            if isinstance(given, types.NoneType | types.Optional):
                advice = NO_NONE
            raise Complaint(
                f"self.{name} holds {wanted}, but is given {types.unliteral(given)}. {advice}"
            )

    def _is_update(self, store: ir.SetAttr) -> bool:
        """Does it end `self.trust *= 0.9`, and so store the array that is there already?"""
        try:
            value = self._code.get_definition(store.value)
            updated = self._code.get_definition(value.lhs) if value.op == "inplace_binop" else None
            return bool(updated and updated.op == "getattr" and updated.attr == store.attr)
        except (KeyError, AttributeError):  # it has several definitions, or is no expression
            return False

    def _check_item(self, target: types.Type, given: types.Type) -> None:
        if isinstance(target, Span):
            raise Complaint("This array is the engine's. Keep a copy in a field")
        if isinstance(target, types.List) and not fits(given, target.dtype):
            raise Complaint(
                f"A list of {target.dtype} is given {types.unliteral(given)}. {_CONVERT}"
            )

    def _check_operator(self, function: object, args: list[ir.Var]) -> None:
        if function in (operator.is_, operator.is_not):
            if not any(self._type(each) == types.none for each in args):
                raise Complaint("In compiled code, `is` only compares with None. Use == or !=")
        elif function in ARITHMETIC and all(each.name in self._booleans for each in args):
            raise Complaint(
                "Python counts with booleans, but NumPy does not: for it, True + True is True. "
                "Convert one with int(...), or use `and`, `or` and `not`"
            )

    def _check_call(self, step: ir.Expr, function: object, kinds: list[types.Type]) -> None:
        callee = self._type(step.func) if step.op == "call" else None
        owner = callee.this if isinstance(callee, types.BoundFunction) else None
        if isinstance(callee, Routine):
            is_engines = isinstance(function, FunctionType) and is_ours(function)
            if is_engines and not is_ours(self._code.func_id.func):
                for kind in filter(is_number, kinds):
                    if not is_pythons(kind):
                        raise Complaint(f"{callee.name} is given a {kind}. {_CONVERT}")
        elif isinstance(owner, types.List):
            for kind in filter(is_number, kinds[-1:]):
                if function != "list.pop":
                    self._check_item(owner, kind)
        elif function is range and any(isinstance(each, types.Float) for each in kinds):
            raise Complaint("A range takes whole numbers. Convert with int(...)")
        elif function is str and not all(map(_is_printable, kinds)):
            raise Complaint(f"Only a word or a number can be put in a text. {_CONVERT}")


def _check_type(kind: types.Type) -> None:
    if isinstance(kind, types.Set | types.DictType | types.LiteralStrKeyDict):
        raise Complaint("A set or a dict does not compile. Use a tuple or a NumPy array")
    if isinstance(kind, types.Complex):
        raise Complaint("A complex number does not compile. Use two floats")
    if isinstance(kind, types.List | types.Optional):
        inner = kind.dtype if isinstance(kind, types.List) else kind.type
        if is_number(inner) and not is_pythons(inner):
            raise Complaint(f"A {inner} is kept with other values. {_CONVERT}")


def _is_printable(kind: types.Type) -> bool:
    return is_pythons(kind) or isinstance(
        kind, types.Integer | types.UnicodeType | types.StringLiteral
    )
