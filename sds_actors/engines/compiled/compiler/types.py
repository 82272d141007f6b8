"""numba's types for our objects, functions, choices and lists.

Private to numba: `types.Callable`'s three methods, and `types.Array.copy`, through which numba
makes the type of a row or a slice.
"""

import operator
from collections.abc import Callable, Sequence
from enum import Enum, auto

from llvmlite import ir
from numba import extending, types
from numba.core.base import BaseContext
from numba.core.imputils import lower_constant
from numba.core.typing import Signature

from sds_actors.engines.compiled.compiler.complaints import Complaint
from sds_actors.engines.compiled.layout import Shape


class Dialect(Enum):
    """The rules under which a function is compiled."""

    ENGINE = auto()  # our own code, which has no checks
    PYTHON = auto()  # a user's code, which must do as Python does
    NUMBA = auto()  # a user's helper under `@njit`, in which only indices are checked


class View(types.Type):
    """An object: a pointer to its record, and one to the loop's. Nothing is reference-counted."""

    def __init__(self, shape: Shape, root: Shape) -> None:
        self.shape, self.root = shape, root
        super().__init__(shape.cls.__name__)

    @property
    def key(self) -> tuple[Shape, Shape]:
        return self.shape, self.root


class Routine(types.Callable):
    """A function that we compile when it is called, or a method of the view `owner`."""

    def __init__(self, function: Callable[..., object], owner: View | None = None) -> None:
        self.function, self.owner = function, owner
        super().__init__(getattr(function, "__name__", "function"))

    @property
    def key(self) -> tuple[object, View | None]:
        return self.function, self.owner

    def get_call_type(self, *_: object) -> Signature:
        """`inference.py` types our calls, so only one of numba's own functions can come here."""
        raise Complaint(f"{self.name} is handed to a library's function. Call it in a loop")

    def get_call_signatures(self) -> tuple[Sequence[Signature], bool]:
        return (), False

    def get_impl_key(self, signature: Signature) -> object:
        return self.function


class Choice(types.Type):
    """A field that holds one of a few words, as that word's index."""

    def __init__(self, options: tuple[object, ...]) -> None:
        self.options = options
        super().__init__(f"Literal{list(options)}")


class Items(types.Array):
    """A problem's list, tuple or range. It lies in memory as an array, but does not act as one."""

    def __init__(self, dtype: types.Type, ndim: int, layout: str) -> None:
        super().__init__(
            dtype, ndim, layout, readonly=True, name=f"list({dtype}, {ndim}d, {layout})"
        )

    def copy(self, *args: object, **changes: object) -> "Items":
        array = super().copy(*args, **changes)
        return Items(array.dtype, array.ndim, array.layout)

    @property
    def as_array(self) -> types.Array:
        return super().copy()


class PeerItems(types.Array):
    """A `PerPeer` field, in which the index NONE is an error. A part or a copy is a plain array."""

    def __init__(self, dtype: types.Type) -> None:
        super().__init__(dtype, 1, "C", name=f"PerPeer[{dtype}]")

    def copy(self, *args: object, **changes: object) -> types.Array:
        return types.Array(self.dtype, 1, "C").copy(*args, **changes)


class _Pointers(extending.models.StructModel):
    def __init__(self, manager: object, kind: types.Type) -> None:
        super().__init__(manager, kind, [("record", types.voidptr), ("root", types.voidptr)])


extending.register_model(View)(_Pointers)
extending.register_model(Routine)(_Pointers)
extending.register_model(Choice)(lambda manager, kind: manager[types.int64])
extending.register_model(Items)(extending.models.ArrayModel)
extending.register_model(PeerItems)(extending.models.ArrayModel)
extending.lower_cast(Items, types.Array)(lambda context, builder, given, wanted, value: value)


@lower_constant(Routine)
def _function(context: BaseContext, builder: ir.IRBuilder, kind: Routine, _: object) -> ir.Value:
    """Its type says which function it is, so its value says nothing."""
    return context.get_constant_null(kind)


@extending.lower_cast(types.StringLiteral, Choice)
def _index(
    context: BaseContext, builder: ir.IRBuilder, word: types.StringLiteral, kind: Choice, _: object
) -> ir.Value:
    """A word that is no option gets an index that no field holds."""
    index = [*kind.options, word.literal_value].index(word.literal_value)
    return context.get_constant(types.int64, index)


def _compare_choices(operation: Callable[[object, object], object], relation: str) -> None:
    def typer(a: types.Type, b: types.Type) -> types.Type | None:
        return types.boolean if {type(a), type(b)} == {Choice, types.StringLiteral} else None

    def lower(
        context: BaseContext, builder: ir.IRBuilder, call: Signature, args: Sequence[ir.Value]
    ) -> ir.Value:
        choice = next(each for each in call.args if isinstance(each, Choice))
        pairs = zip(args, call.args, strict=True)
        indices = (context.cast(builder, value, kind, choice) for value, kind in pairs)
        return builder.icmp_signed(relation, *indices)

    extending.type_callable(operation)(lambda context: typer)
    extending.lower_builtin(operation, Choice, types.StringLiteral)(lower)
    extending.lower_builtin(operation, types.StringLiteral, Choice)(lower)


_compare_choices(operator.eq, "==")
_compare_choices(operator.ne, "!=")
