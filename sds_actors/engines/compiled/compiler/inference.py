"""What each name, attribute and call in a function means, for numba's type inference.

Private to numba: inference asks a typing context through the methods that `Inference`
overrides, and a context's whole state is in its `__dict__`. A function's type has a `typing_key`.
`fold_arguments` matches arguments to parameters.
"""

import inspect
import operator
import random
from collections.abc import Callable, Mapping
from types import BuiltinFunctionType, FunctionType
from typing import Any, Protocol

import numpy as np
from numba import types
from numba.core.errors import TypingError
from numba.core.registry import CPUDispatcher, cpu_target
from numba.core.typing import Context, Signature, fold_arguments, signature

from sds_actors.agents.variant import declared
from sds_actors.core.code import is_library, is_ours
from sds_actors.engines.compiled.compiler import numbers
from sds_actors.engines.compiled.compiler.bodies import body_for
from sds_actors.engines.compiled.compiler.complaints import ONE_WORD, PLAIN, TOO_WIDE, Complaint
from sds_actors.engines.compiled.compiler.exact import ATTRIBUTES, is_exact
from sds_actors.engines.compiled.compiler.intrinsics import INTRINSICS
from sds_actors.engines.compiled.compiler.numbers import FLOAT, INT, Kinds, Operation
from sds_actors.engines.compiled.compiler.reuse import Linked, Questions
from sds_actors.engines.compiled.compiler.spans import span_operation
from sds_actors.engines.compiled.compiler.through import is_numpys, through_numpy, uses_numpy
from sds_actors.engines.compiled.compiler.types import (
    Choice,
    Dialect,
    Items,
    PeerItems,
    Routine,
    View,
)
from sds_actors.engines.compiled.compiler.views import attribute_of, no_field, stored_type
from sds_actors.engines.compiled.layout import Constant, Shape
from sds_actors.engines.compiled.program_digest import users_packages

Function = Callable[..., object]

_NOT_AN_ARRAY = (
    "In compiled code, a problem's list or tuple can only be indexed, searched and looped over. "
    "Make it a NumPy array"
)
_ALIKE_FOR_LISTS = (len, enumerate, zip, operator.contains, "getiter", "static_getitem")


class Build(Protocol):
    """The program that is being built."""

    root: Shape
    questions: Questions  # of the function in hand
    holds_wholes: bool  # may a user's code hold a whole number as a float?

    def compiled(self, function: Function, args: Kinds, caller: Dialect) -> Linked:
        """The function for these types, compiled now unless it has been."""


class Inference(Context):
    """numba's typing context, as the functions of one dialect see it."""

    def __init__(self, program: Build, dialect: Dialect) -> None:
        self.__dict__ = dict(vars(cpu_target.typing_context))
        self.usual = cpu_target.typing_context
        self.program, self.dialect = program, dialect
        self._built_ins: dict[object, types.Type] = {}
        self._with_numpy: dict[object, Operation | None] = {}

    def resolve_value_type(self, value: object) -> types.Type:
        """The type of a global or a constant."""
        if isinstance(value, BuiltinFunctionType | type) and value in self._built_ins:
            return self._built_ins[value]
        if self._is_routine(value):
            assert callable(value)
            return Routine(value)
        if self.dialect is Dialect.PYTHON:
            check_constant(value)
        try:
            kind = self.usual.resolve_value_type(value)
        except ValueError:
            if not isinstance(value, FunctionType | BuiltinFunctionType):
                raise
            kind = Routine(value)
        if isinstance(value, BuiltinFunctionType | type):
            self._built_ins[value] = kind
        return kind

    def _is_routine(self, value: object) -> bool:
        if isinstance(value, CPUDispatcher):
            return not (value.py_func.__module__ or "").startswith("numba.")
        if isinstance(value, FunctionType) and self.dialect is not Dialect.NUMBA:
            return is_ours(value) or not is_library(value, users_packages(self.program.root))
        return isinstance(value, type) and value in INTRINSICS

    def resolve_getattr(self, owner: types.Type, name: str) -> types.Type | None:
        if isinstance(owner, Items):
            raise Complaint(_NOT_AN_ARRAY)
        if isinstance(owner, types.Module) and hasattr(owner.pymod, name):
            member = getattr(owner.pymod, name)
            check_constant(member)
            if self._is_routine(member) or isinstance(member, BuiltinFunctionType):
                return self.resolve_value_type(member)
        if not isinstance(owner, View):
            found = self.usual.resolve_getattr(owner, name)
            is_data = found is not None and not isinstance(found, types.BoundFunction)
            is_array = isinstance(plain_type(owner), types.Array) and self.dialect is Dialect.PYTHON
            if is_array and is_data and name not in ATTRIBUTES:
                raise Complaint(
                    f"An array's .{name} does not compile. "
                    "Use its .shape or .size, or a method such as .ravel()"
                )
            return found
        attribute = attribute_of(owner, name)
        if not isinstance(attribute.kind, Constant):
            return stored_type(owner, attribute)
        value = attribute.kind.value
        if attribute.is_method:
            assert callable(value)
            return Routine(value, owner)
        if value is None and is_ours(owner.shape.cls) and self.dialect is Dialect.PYTHON:
            raise Complaint(no_field(name))
        try:
            return self.resolve_value_type_prefer_literal(value)
        except (ValueError, TypingError):
            raise Complaint(no_field(name)) from None

    def resolve_setattr(self, owner: types.Type, name: str, given: types.Type) -> Signature | None:
        """Any value passes here. `refusals.py` checks a user's once its type is final."""
        if isinstance(owner, View):
            return signature(types.none, owner, given)
        return self.usual.resolve_setattr(owner, name, given)

    def resolve_setitem(self, *args: types.Type) -> Signature | None:
        """`args` are the target, the index and the value."""
        return self.resolve_function_type(self.resolve_value_type(operator.setitem), args, {})

    def unify_pairs(self, first: types.Type, second: types.Type) -> types.Type | None:
        """The type of a variable that is given both, or None."""
        if first != second and self.dialect is not Dialect.NUMBA:
            if isinstance(first, Items) != isinstance(second, Items) and first.is_precise():
                return None
            if isinstance(first, Choice) or isinstance(second, Choice):
                raise Complaint(f"A Literal field is mixed with other values. {ONE_WORD}")
            are_arrays = isinstance(first, types.Array) and isinstance(second, types.Array)
            if are_arrays and isinstance(first, PeerItems) != isinstance(second, PeerItems):
                raise Complaint(
                    "A variable holds a PerPeer field or another array. Write [:] after the field"
                )
            are_numbers = numbers.is_number(first) and numbers.is_number(second)
            if are_numbers and self.dialect is Dialect.PYTHON:
                return numbers.common_type([first, second])
        return super().unify_pairs(first, second)

    def resolve_function_type(
        self, callee: types.Type | str, args: Kinds, named: Mapping[str, types.Type]
    ) -> Signature | None:
        """The signature of a call or an operator."""
        function = function_of(callee)
        owner, named = owner_of(callee), dict(named)  # numba may give an empty tuple
        if operation := self.operation(function, [*owner, *args, *named.values()], tuple(named)):
            return signature(operation.result, *operation.operands[len(owner) :])
        if not isinstance(callee, types.BoundFunction) and (
            routine := self.routine(callee, args, named)
        ):
            return self._routine_type(routine, args, named)
        if any(isinstance(each, Items) for each in args):
            args = _with_lists(function, args)
        if function is range:  # or its items would be as narrow as its ends
            args = [INT if isinstance(each, types.Integer) else each for each in args]
        return self.usual.resolve_function_type(callee, tuple(args), named)

    def operation(
        self, function: object, args: Kinds, names: tuple[str, ...] = ()
    ) -> Operation | None:
        """The instructions for this call, if we write them ourselves.

        An array's method has the array first in `args`, and `names` belong to the last of them.
        """
        if self.dialect is Dialect.PYTHON:
            key = function, names, *args
            if uses_numpy(function, [*map(plain_type, args)]):
                if key not in self._with_numpy:
                    self._with_numpy[key] = _with_numpy(function, args, names)
                return self._with_numpy[key]
        if names:
            return None
        if function in INTRINSICS:
            general = [general_type(each) for each in args]
            if function is declared:  # the one intrinsic that reads an attribute
                self.program.questions.attributes.append((args[0], "declarations"))
            return Operation(general, *INTRINSICS[function](self.program.root, *general))
        if found := span_operation(function, args):
            return found
        if self.dialect is Dialect.ENGINE:
            return numbers.engines_operation(function, args)
        return numbers.users_operation(function, args) if self.dialect is Dialect.PYTHON else None

    def routine(self, callee: object, args: Kinds, named: object) -> Routine | None:
        """The Python function that is compiled for this call, if there is one."""
        if not named and self.dialect is not Dialect.NUMBA:
            kinds = [*owner_of(callee), *args]
            if body := body_for(function_of(callee), kinds):
                return Routine(body)
        return callee if isinstance(callee, Routine) else None

    def _routine_type(
        self, routine: Routine, args: Kinds, named: Mapping[str, types.Type]
    ) -> Signature:
        function = getattr(routine.function, "py_func", routine.function)
        if not isinstance(function, FunctionType):
            raise Complaint(f"{routine.name} does not compile with these arguments. {PLAIN}")
        owner = [routine.owner] if routine.owner else []
        declared = inspect.signature(function, follow_wrapped=False)
        declared = declared.replace(parameters=[*declared.parameters.values()][len(owner) :])
        args = fold_arguments(
            declared,
            args,
            named,
            lambda _, __, given: general_type(given),
            lambda _, __, default: general_type(self.resolve_value_type_prefer_literal(default)),
            lambda _, __, rest: types.StarArgTuple(tuple(map(general_type, rest))),
        )
        done = self.program.compiled(routine.function, [*owner, *args], self.dialect)
        result = done.signature.return_type
        if function is not routine.function and self.dialect is not Dialect.NUMBA:
            result = _as_pythons(result)
        return signature(result, *args).replace(pysig=declared)


def function_of(callee: object) -> object:
    """What is called: a function, an array's method, a type of number, or numba's name for it."""
    if isinstance(callee, Routine):
        return callee.function
    if isinstance(callee, types.NumberClass):
        return callee.instance_type
    key: Any = getattr(callee, "typing_key", callee)
    if owner_of(callee):
        return getattr(np.ndarray, key[-1] if isinstance(key, tuple) else key.partition(".")[2])
    return key


def owner_of(callee: object) -> Kinds:
    """The array whose method this is, if it is one."""
    is_bound = isinstance(callee, types.BoundFunction)
    return [callee.this] if is_bound and isinstance(callee.this, types.Array) else []  # type: ignore[attr-defined]


def _with_numpy(function: object, args: Kinds, names: tuple[str, ...]) -> Operation | None:
    """None leaves it to a body or to numba."""
    kinds = [*map(plain_type, args)]
    if not names and (found := numbers.users_operation(function, args)):
        return found  # as np.int64(x)
    if not all(each.is_precise() for each in kinds) or (not names and body_for(function, args)):
        return None
    if any(isinstance(each, Items) for each in kinds):
        kinds = list(_with_lists(function, kinds))
    return None if is_exact(function, kinds, names) else through_numpy(function, kinds, names)


def plain_type(kind: types.Type) -> types.Type:
    """The type that a value has when it is used."""
    if isinstance(kind, types.Optional):
        return kind.type
    return kind.dtype if isinstance(kind, types.IntEnumMember) else kind


def general_type(kind: types.Type) -> types.Type:
    """One compile serves every number. A name stays known, since it may decide a type."""
    if isinstance(kind, types.BaseAnonymousTuple):
        return types.BaseTuple.from_types([types.unliteral(each) for each in kind])
    return kind if isinstance(kind, types.StringLiteral) else types.unliteral(kind)


def _as_pythons(kind: types.Type) -> types.Type:
    """Python gets its own numbers from a function under `@njit`, however narrow they were."""
    if isinstance(kind, types.BaseTuple):
        cls = getattr(kind, "instance_class", None)
        return types.BaseTuple.from_types([_as_pythons(each) for each in kind], cls)
    if isinstance(kind, types.Integer):
        return INT
    return FLOAT if isinstance(kind, types.Float) else kind


def _with_lists(function: object, args: Kinds) -> Kinds:
    """The arguments of a call in which lists take part. NumPy makes arrays of them itself."""
    if function in _ALIKE_FOR_LISTS:
        return args
    if function is operator.getitem:
        if isinstance(args[1], types.Integer | types.SliceType):
            return args
        raise Complaint(_NOT_AN_ARRAY)
    has_array = any(isinstance(each, types.Array) and not isinstance(each, Items) for each in args)
    is_index = function is operator.setitem and isinstance(args[1], Items)
    if is_index or not (has_array or is_numpys(function)):
        raise Complaint(_NOT_AN_ARRAY)
    return [each.as_array if isinstance(each, Items) else each for each in args]


def check_constant(value: object) -> None:
    """Raises a Complaint for a global that a user's code cannot use."""
    owner = getattr(value, "__self__", None)
    if (
        value is random
        or value is np.random
        or isinstance(owner, random.Random | np.random.RandomState)
    ):
        raise Complaint("Such random numbers do not repeat. Use self.random(), or `chance`")
    if value is print:
        raise Complaint("Compiled code cannot print. Use self.log_event, or a field")
    if isinstance(value, list | set | dict):
        raise Complaint(
            f"This reads a {type(value).__name__} from outside. For a constant, use a tuple or a "
            "NumPy array. For what changes, use a field"
        )
    if isinstance(value, tuple):
        for item in value:
            check_constant(item)
            if isinstance(item, int) and item > INT.maxval:
                raise Complaint(TOO_WIDE)
