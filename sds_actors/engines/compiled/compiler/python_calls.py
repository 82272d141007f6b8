"""The machine code that calls Python: it makes objects of values, and a value of the result.

Private to numba: a target context's `get_python_api`, `make_helper` and `nrt`; that API's methods;
and the allocator's function that makes an ndarray.
"""

import hashlib
from collections.abc import Callable, Sequence

import cloudpickle
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.np.numpy_support import as_dtype

_BIT, _C_INT = ir.IntType(1), ir.IntType(32)


def constant_of(kind: types.Type) -> list[object]:
    """The value, if this type has only one. Otherwise the list is empty."""
    if isinstance(kind, types.IntegerLiteral | types.BooleanLiteral | types.StringLiteral):
        return [kind.literal_value]
    if isinstance(kind, types.DTypeSpec):
        return [as_dtype(kind.dtype)]
    if isinstance(kind, types.Function) and kind.typing_key in (bool, int, float):
        return [kind.typing_key]
    return [None] if kind == types.none else [...] if kind == types.ellipsis else []


def python_caller(
    context: BaseContext,
    module: ir.Module,
    function: Callable[..., object],
    kinds: Sequence[types.Type],
    result: types.Type,
) -> ir.Function:
    """Code that takes a place for the result and the arguments, and says whether Python raised."""
    described = cloudpickle.dumps(function) + repr((kinds, result)).encode()
    name = f"python.{hashlib.sha256(described).hexdigest()[:32]}"
    if name in module.globals:
        return module.globals[name]
    parameters = context.get_value_type(result).as_pointer(), *map(context.get_value_type, kinds)
    caller = ir.Function(module, ir.FunctionType(_BIT, parameters), name)
    caller.linkage = "linkonce_odr"  # once in a program
    caller.attributes.add("noinline")
    builder, (answer, *values) = ir.IRBuilder(caller.append_basic_block()), caller.args
    objects = _Objects(context, builder)
    python = objects.python
    returned = objects.call(function, [*map(objects.of, kinds, values)])
    if result != types.none:
        with builder.if_then(cgutils.is_not_null(builder, returned)):
            builder.store(python.to_native_value(result, returned).value, answer)
    python.decref(returned)
    objects.leave(cgutils.is_not_null(builder, python.err_occurred()))
    return caller


class _Objects:
    """Makes Python's objects, with the interpreter's lock. Each is a new reference, or null."""

    def __init__(self, context: BaseContext, builder: ir.IRBuilder) -> None:
        self._context, self._builder = context, builder
        self.python = context.get_python_api(builder)
        self._lock = self.python.gil_ensure()

    def leave(self, has_raised: ir.Value) -> None:
        self.python.gil_release(self._lock)
        self._builder.ret(has_raised)

    def call(self, function: object, objects: Sequence[ir.Value]) -> ir.Value:
        """This uses up the objects."""
        python, module = self.python, self._builder.module
        kind = ir.FunctionType(python.pyobj, [python.pyobj, cgutils.voidptr_t], var_arg=True)
        codes = self._context.insert_const_string(module, f"({'N' * len(objects)})")
        calling = cgutils.get_or_insert_function(module, kind, "PyObject_CallFunction")
        return self._builder.call(calling, [self._kept(function), codes, *objects])

    def of(self, kind: types.Type, value: ir.Value) -> ir.Value:
        """An array shares its memory with the object."""
        context, builder, python = self._context, self._builder, self.python
        if constant := constant_of(kind):
            python.incref(kept := self._kept(constant[0]))
            return kept
        if isinstance(kind, types.BaseTuple):
            whole = python.tuple_new(len(kind))
            for at, part in enumerate(cgutils.unpack_tuple(builder, value)):
                python.tuple_setitem(whole, at, self.of(kind[at], part))
            return whole
        if isinstance(kind, types.SliceType):
            ends = context.make_helper(builder, kind, value)
            parts = ends.start, ends.stop, ends.step
            return self.call(slice, [self.of(types.int64, each) for each in parts])
        if isinstance(kind, types.Array):
            array = builder.bitcast(cgutils.alloca_once_value(builder, value), cgutils.voidptr_t)
            cls, dtype = self._kept(np.ndarray), self._kept(as_dtype(kind.dtype))
            args = array, cls, _C_INT(kind.ndim), _C_INT(int(kind.mutable)), dtype
            making = ir.FunctionType(python.pyobj, [each.type for each in args])
            name = "NRT_adapt_ndarray_to_python_acqref"
            return builder.call(cgutils.get_or_insert_function(builder.module, making, name), args)
        if context.enable_nrt:
            context.nrt.incref(builder, kind, value)  # making the object lets go of it
        made = python.from_native_value(kind, value)
        if isinstance(kind, types.Number) and kind not in (types.int64, types.float64):
            return self.call(as_dtype(kind).type, [made])
        return made

    def _kept(self, constant: object) -> ir.Value:
        """A borrowed reference. The constant is unpickled at its first use in a process."""
        builder, python = self._builder, self.python
        name = builder.module.get_unique_name("kept")
        place = cgutils.add_global_variable(builder.module, python.pyobj, name)
        place.linkage, place.initializer = "internal", python.get_null_object()
        with builder.if_then(cgutils.is_null(builder, builder.load(place)), likely=False):
            # In a tuple, since numba keeps one pickle for equal constants, such as 1 and True.
            pair = python.unserialize(python.serialize_object((constant, type(constant))))
            with builder.if_then(cgutils.is_null(builder, pair), likely=False):
                self.leave(_BIT(1))
            builder.store(python.tuple_getitem(pair, 0), place)
        return builder.load(place)
