"""One program, from the loop's `run` and all that it calls.

Private to numba: `compile_extra` and its `Flags`; a dispatcher's `_can_compile` and
`nopython_signatures`; and a calling convention's `raise_error`.
"""

import warnings
from collections.abc import Callable
from functools import partial
from types import FunctionType

import numba
from llvmlite import ir
from numba import types
from numba.core import compiler
from numba.core.compiler import CompileResult
from numba.core.errors import NumbaError, NumbaWarning
from numba.core.registry import CPUDispatcher, cpu_target
from numba.core.typing import signature

from sds_actors.core.code import is_ours
from sds_actors.engines.compiled.compiler import bodies
from sds_actors.engines.compiled.compiler.complaints import Complaint, Failure, failure_of
from sds_actors.engines.compiled.compiler.inference import Inference
from sds_actors.engines.compiled.compiler.llvm_writer import ADDRESS, BIT, WORD, Writer
from sds_actors.engines.compiled.compiler.lowering import HOLDS_WHOLES
from sds_actors.engines.compiled.compiler.machine_code import MachineCode, WholeProgram
from sds_actors.engines.compiled.compiler.numbers import INT, Kinds
from sds_actors.engines.compiled.compiler.pipeline import Pipeline
from sds_actors.engines.compiled.compiler.refusals import check_bytecode
from sds_actors.engines.compiled.compiler.reuse import Linked, Questions, Reuse, Stock
from sds_actors.engines.compiled.compiler.supers import without_super
from sds_actors.engines.compiled.compiler.types import Dialect, View
from sds_actors.engines.compiled.layout import Shape
from sds_actors.errors import CannotCompile

Function = Callable[..., object]


def build(root: Shape, name: str, stock: Stock) -> MachineCode:
    """Compile `root.cls.run`. Raises CannotCompile.

    No two builds in a process may share a name. `stock` has functions from earlier builds by the
    same compiler, and gains those of this one.
    """
    return Builder(root, name, stock).finish(root.cls.run)  # type: ignore[attr-defined]


class Builder:
    """Compiles functions into one library, each once for each set of argument types."""

    def __init__(self, root: Shape, name: str, stock: Stock) -> None:
        cpu_target.target_context.refresh()
        self.root, self.library = root, WholeProgram(name)
        self.failures: list[Failure] = []
        self.questions = Questions(None)  # of the function in hand
        self.holds_wholes = False
        self._reuse = Reuse(root, stock)
        self._inference = {dialect: Inference(self, dialect) for dialect in Dialect}
        # By function, argument types and dialect: the result, or the words of a Complaint.
        self._done: dict[tuple[object, ...], Linked | str] = {}

    def finish(self, run: Function) -> MachineCode:
        """Make machine code of `run(root, job, argument)`. Raises CannotCompile."""
        try:
            done = self.compiled(run, [View(self.root, self.root), INT, INT], Dialect.ENGINE)
        except Complaint:
            raise CannotCompile(str(self.failures[-1])) from None
        symbol = f"run_{self.library.name}"
        _add_entry(self.library, done, symbol)
        _add_flag(self.library, HOLDS_WHOLES, self.holds_wholes)
        return self.library.finish(symbol)

    def compiled(self, function: Function, args: Kinds, caller: Dialect) -> Linked:
        """The function for these types, compiled now unless it has been. Raises a Complaint."""
        dialect = _dialect(function, caller)
        key = function, dialect, *args
        if key not in self._done:
            self._done[key] = "A function calls itself. Write it as a loop"
            try:
                with warnings.catch_warnings(action="ignore", category=NumbaWarning):
                    self._done[key] = self._link(function, tuple(args), dialect)
            except Exception as error:  # numba trips over some code that it does not support
                if dialect is Dialect.ENGINE and not isinstance(error, NumbaError):
                    raise
                source = getattr(function, "py_func", function)
                assert isinstance(source, FunctionType)
                self.failures.append(failure_of(error, source, self.root, self.failures))
                self._done[key] = str(len(self.failures) - 1)
        done = self._done[key]
        if isinstance(done, str):
            raise Complaint(done)
        return done

    def _link(self, function: Function, args: Kinds, dialect: Dialect) -> Linked:
        """Add a function to the library: from the stock if it is current there, or else anew."""
        direct = function
        if isinstance(function, FunctionType) and args and isinstance(args[0], View):
            direct = without_super(function, args[0].shape.cls)
        symbol = key = None
        if dialect is Dialect.ENGINE:
            assert isinstance(function, FunctionType)
            assert isinstance(direct, FunctionType)
            symbol = self._reuse.symbol(function, args)
            key = symbol and self._reuse.key(symbol, direct)
        if (
            symbol
            and key
            and (found := self._reuse.find(key, partial(self.compiled, caller=dialect)))
        ):
            self.library.add_bitcode(found[1])
            return Linked(symbol, signature(found[0], *args))
        outer, asked = self.questions, Questions(symbol)
        self.questions = asked
        try:
            done = self._compile(direct, args, dialect)
        finally:
            self.questions = outer
        if key and (bitcode := self.library.portable_bitcode):
            self._reuse.store(key, done.signature.return_type, asked, bitcode)
        return Linked(done.fndesc.mangled_name, done.signature)

    def _compile(self, function: Function, args: Kinds, dialect: Dialect) -> CompileResult:
        flags, is_users = compiler.Flags(), dialect is not Dialect.ENGINE
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        flags.forceinline = not getattr(function, "is_noinline", False)
        flags.nrt = is_users or getattr(function, "allocates", False)
        flags.boundscheck = is_users or bool(numba.config.BOUNDSCHECK)
        flags.error_model = "python" if is_users else "numpy"
        result, declared = None, {}
        if isinstance(function, CPUDispatcher):
            flags.error_model = function.targetoptions.get("error_model", "python")
            flags.fastmath = function.targetoptions.get("fastmath", False)
            declared = function.locals
            args, result = _signature(function, args)
        function = getattr(function, "py_func", function)
        assert isinstance(function, FunctionType)
        if dialect is Dialect.PYTHON:
            check_bytecode(function)
        return compiler.compile_extra(
            *(self._inference[dialect], cpu_target.target_context, function, args, result),
            *(flags, declared, self.library, Pipeline),
        )


def _dialect(function: Function, caller: Dialect) -> Dialect:
    if isinstance(function, CPUDispatcher):
        return Dialect.NUMBA
    if function.__module__ == bodies.__name__:
        return caller
    assert isinstance(function, FunctionType)
    return Dialect.ENGINE if is_ours(function) else Dialect.PYTHON


def _signature(function: CPUDispatcher, args: Kinds) -> tuple[Kinds, types.Type | None]:
    """The types that an `@njit` function takes, and its result's if it was given signatures."""
    if function._can_compile:
        return args, None
    given = function.nopython_signatures
    chosen = cpu_target.typing_context.resolve_overload(function.py_func, given, args, {})
    if chosen is None:
        names = ", ".join(map(str, args))
        raise Complaint(f"Its signature does not take ({names}). Write @njit with no signature")
    return chosen.args, chosen.return_type


def _add_flag(library: WholeProgram, symbol: str, value: bool) -> None:
    module = library.create_ir_module(symbol)
    function = ir.Function(module, ir.FunctionType(BIT, []), symbol)
    ir.IRBuilder(function.append_basic_block()).ret(BIT(int(value)))
    library.add_ir_module(module)


def _add_entry(library: WholeProgram, run: Linked, symbol: str) -> None:
    """Write the C function that `machine_code.Entry` describes.

    numba's own code calls `run` and raises its exception, so we need not know how it does either.
    """
    context, module = cpu_target.target_context, library.create_ir_module(symbol)
    status_type = ir.IntType(32)
    kind = ir.FunctionType(WORD, [ADDRESS, WORD, WORD, status_type.as_pointer()])
    entry = ir.Function(module, kind, symbol)
    builder = ir.IRBuilder(entry.append_basic_block())
    writer, python = Writer(context, builder), context.get_python_api(builder)
    loop, job, argument, failure = entry.args
    view = context.get_constant_undef(run.signature.args[0])
    view = builder.insert_value(builder.insert_value(view, loop, 0), loop, 1)

    thread = writer.call_c("PyEval_SaveThread", ADDRESS)
    status, answer = writer.attempt(*run, [view, job, argument])
    writer.call_c("PyEval_RestoreThread", ir.VoidType(), thread)
    with builder.if_then(status.is_error, likely=False):
        builder.store(status.code, failure)
        has_none = builder.icmp_unsigned("==", python.err_occurred(), python.get_null_object())
        with builder.if_then(has_none):  # or Python raised it, in a call back
            context.call_conv.raise_error(builder, python, status)
    builder.ret(answer)
    library.add_ir_module(module)
