"""From one function's typed statements to LLVM's instructions.

Private to numba: the class `Lower`, with the methods that are overridden here and `loadvar`,
`typeof`, `incref` and `fold_call_args`; and a description's `mangled_name`. A function returns
a status, which is 1 or more for an exception of its own and -1 for one of Python's. Callers pass
it on unchanged.
"""

from collections.abc import Callable, Sequence
from functools import partial
from operator import getitem, setitem

from llvmlite import ir as llvm
from numba import types
from numba.core import cgutils, ir
from numba.core.analysis import compute_cfg_from_blocks
from numba.core.funcdesc import FunctionDescriptor
from numba.core.lowering import Lower

from sds_actors.core.code import is_ours
from sds_actors.core.interrupts import check_interrupt
from sds_actors.core.per_peer import NO_PEER, NOBODY
from sds_actors.engines.compiled.compiler import views
from sds_actors.engines.compiled.compiler.callbacks import raise_with
from sds_actors.engines.compiled.compiler.complaints import Complaint
from sds_actors.engines.compiled.compiler.inference import (
    Inference,
    function_of,
    general_type,
    owner_of,
    plain_type,
)
from sds_actors.engines.compiled.compiler.llvm_writer import BIT, WORD, Typed, Writer
from sds_actors.engines.compiled.compiler.numbers import FLOAT, INT, UNSIGNED, is_number
from sds_actors.engines.compiled.compiler.types import Dialect, PeerItems, Routine, View
from sds_actors.engines.compiled.layout import Constant
from sds_actors.engines.compiled.status import FIRST_LINE, status_of
from sds_actors.errors import InputError

# A function that gives `Build.holds_wholes`, which is known only once all others are written.
HOLDS_WHOLES = "sds.holds_wholes"
_TURNS = 2**18  # of a user's loop, between two looks for Ctrl-C


class Lowering(Lower):
    """Writes what `Inference` has typed, and leaves the rest to numba."""

    def setup_function(self, description: FunctionDescriptor) -> None:
        self.inference: Inference = self.metadata["inference"]
        self.questions = self.inference.program.questions
        description.mangled_name = self.questions.symbol or description.mangled_name
        super().setup_function(description)
        self.writer = Writer(self.context, self.builder, self.inference.dialect is Dialect.PYTHON)
        if not self.flags.forceinline:  # later, llvmlite 0.44 would put it on the return value
            self.function.attributes.add("noinline")

    def _typed(self, variable: ir.Var) -> Typed:
        return self.typeof(variable.name), self.loadvar(variable.name)

    def lower_inst(self, statement: ir.Stmt) -> None:
        if isinstance(statement, ir.SetAttr) and isinstance(
            self.typeof(statement.target.name), View
        ):
            (view, value), (given, new) = (
                self._typed(statement.target),
                self._typed(statement.value),
            )
            views.store(self.writer, value, self._ask(view, statement.attr), new, given)
        else:
            super().lower_inst(statement)

    def _ask(self, view: View, name: str) -> views.Attribute:
        self.questions.attributes.append((view, name))
        return views.attribute_of(view, name)

    def lower_setitem(self, target: ir.Var, index: ir.Var, value: ir.Var, call: object) -> None:
        if self._operate(setitem, [target, index, value], types.none) is None:
            super().lower_setitem(target, index, value, call)

    def lower_assign(self, wanted: types.Type, statement: ir.Assign) -> llvm.Value:
        source = statement.value
        if isinstance(source, ir.Expr) and source.op == "cast":  # of what is returned
            source = source.value
        if not isinstance(source, ir.Var):
            return super().lower_assign(wanted, statement)
        given, value = self._typed(source)
        result = self.writer.hold(value, given, wanted)
        self.incref(wanted, result)
        return result

    def lower_expr(self, wanted: types.Type, step: ir.Expr) -> llvm.Value:
        result = None
        if step.op in ("binop", "inplace_binop"):
            result = self._operate(step.fn, [step.lhs, step.rhs], wanted)
        elif step.op == "unary":
            result = self._operate(step.fn, [step.value], wanted)
        elif step.op == "getitem":
            result = self._operate(getitem, [step.value, step.index], wanted)
        elif step.op == "static_getitem" and step.index_var is not None:
            result = self._operate(getitem, [step.value, step.index_var], wanted)
        elif step.op == "getattr":
            result = self._attribute(step, wanted)
        elif step.op == "call":
            result = self._call(step, wanted)
        return super().lower_expr(wanted, step) if result is None else result

    def _operate(
        self, function: object, args: Sequence[ir.Var], wanted: types.Type
    ) -> llvm.Value | None:
        kinds = [self.typeof(each.name) for each in args]
        if self.inference.operation(function, kinds):
            return self._write(function, [self._typed(each) for each in args], wanted)
        if routine := self.inference.routine(function, kinds, ()):
            general = [(general_type(kind), value) for kind, value in map(self._typed, args)]
            return self._call_compiled(routine.function, general, wanted, self.inference.dialect)
        return None

    def _write(
        self,
        function: object,
        args: Sequence[Typed],
        wanted: types.Type,
        names: tuple[str, ...] = (),
    ) -> llvm.Value | None:
        operation = self.inference.operation(function, [kind for kind, _ in args], names)
        if operation is None:
            return None
        pairs = zip(args, operation.operands, strict=True)
        values = [self.writer.convert(value, kind, operand) for (kind, value), operand in pairs]
        result = operation.write(self.writer, *values)
        if result is None:
            return self.context.get_dummy_value()
        return self.writer.hold(result, operation.result, wanted)

    def _attribute(self, step: ir.Expr, wanted: types.Type) -> llvm.Value | None:
        view = self.typeof(step.value.name)
        if not isinstance(view, View):  # a module's function has no value
            return self.context.get_constant_null(wanted) if isinstance(wanted, Routine) else None
        attribute, value = self._ask(view, step.attr), self.loadvar(step.value.name)
        if attribute.is_method:
            return value
        if isinstance(attribute.kind, Constant):
            return self.context.get_constant_generic(self.builder, wanted, attribute.kind.value)
        loaded = views.load(self.writer, view, value, attribute)
        return self.writer.hold(loaded, views.stored_type(view, attribute), wanted)

    def _call(self, step: ir.Expr, wanted: types.Type) -> llvm.Value | None:
        callee, args = self.typeof(step.func.name), [self._typed(each) for each in step.args]
        if step.vararg:
            kinds, values = self._typed(step.vararg)
            args += zip(kinds, cgutils.unpack_tuple(self.builder, values), strict=True)
        array = [(kind, self.loadvar(step.func.name)) for kind in owner_of(callee)]
        given = [*array, *args, *(self._typed(each) for _, each in step.kws)]
        names = tuple(name for name, _ in step.kws)
        if (result := self._write(function_of(callee), given, wanted, names)) is not None:
            return result
        routine = self.inference.routine(callee, [kind for kind, _ in args], step.kws)
        if routine is None:
            return None
        call = self.fndesc.calltypes[step]
        if array:  # as in `array.sum()`, whose body takes the array
            args = array
        else:
            values = self.fold_call_args(callee, call, step.args, step.vararg, step.kws)
            args = list(zip(call.args, values, strict=True))
        if routine.owner:
            args.insert(0, (routine.owner, self.loadvar(step.func.name)))
        result = self._call_compiled(
            routine.function, args, call.return_type, self.inference.dialect
        )
        return self.writer.hold(result, call.return_type, wanted)

    def _call_compiled(
        self,
        function: Callable[..., object],
        args: Sequence[Typed],
        wanted: types.Type,
        caller: Dialect,
    ) -> llvm.Value:
        kinds = [kind for kind, _ in args]
        done = self.inference.program.compiled(function, kinds, caller)
        self.questions.calls.append((function, kinds, done))
        # These differ from the arguments only if `@njit` was given a signature.
        pairs = zip(args, done.signature.args, strict=True)
        values = [self.writer.cast(value, kind, taken) for (kind, value), taken in pairs]
        result = self.writer.call(*done, values)
        return self.writer.hold(result, done.signature.return_type, wanted)


class UsersLowering(Lowering):
    """Also has a failing status name its line, checks stores in arrays, and notices Ctrl-C."""

    def init(self) -> None:
        super().init()
        self._loops = [self.blocks[at] for at in compute_cfg_from_blocks(self.blocks).loops()]

    def pre_block(self, block: ir.Block) -> None:
        super().pre_block(block)
        if any(block is head for head in self._loops):
            self._check_interrupt()

    def _check_interrupt(self) -> None:
        builder = self.builder
        turns = cgutils.alloca_once(builder, WORD)
        turn = builder.add(builder.load(turns), WORD(1))
        builder.store(turn, turns)
        with builder.if_then(cgutils.is_null(builder, builder.urem(turn, WORD(_TURNS))), False):
            self.writer.call_python(check_interrupt)

    def lower_inst(self, statement: ir.Stmt) -> None:
        current, count = self.builder.block, len(self.function.blocks)
        if isinstance(statement, ir.SetItem | ir.StaticSetItem):
            self._check_index(statement.target, getattr(statement, "index_var", statement.index))
            self._check_item(statement)
        super().lower_inst(statement)
        function = self.func_ir.func_id.func
        function = getattr(function, "as_written", function)  # see `without_super`
        if not isinstance(statement, ir.Return) and not is_ours(function):
            for block in (current, *self.function.blocks[count:]):
                if isinstance(block.terminator, llvm.Ret):
                    _name_line(block.terminator, status_of(function.__code__, statement.loc.line))

    def lower_dynamic_raise(self, statement: ir.DynamicRaise) -> None:
        """An exception with values. numba's way needs objects that a saved program lacks."""
        given = [self._typed(each) for each in statement.exc_args if isinstance(each, ir.Var)]
        if not all(
            is_number(kind) or types.unliteral(kind) == types.unicode_type for kind, _ in given
        ):
            raise Complaint("An exception can hold only numbers and words", statement.loc)
        gaps = [... if isinstance(each, ir.Var) else each for each in statement.exc_args]
        self.writer.call_python(partial(raise_with, statement.exc_class, gaps), given)
        self.builder.unreachable()

    def _check_item(self, statement: ir.SetItem | ir.StaticSetItem) -> None:
        """NumPy raises for a number that does not fit the array."""
        array, (given, value) = self.typeof(statement.target.name), self._typed(statement.value)
        if isinstance(array, types.Array) and is_number(given):
            self.writer.convert(value, given, array.dtype)

    def _check_index(self, target: ir.Var, index: ir.Var | None) -> None:
        if index is None or not self.writer.is_checked:
            return
        kind = self.typeof(index.name)
        is_peer = isinstance(self.typeof(target.name), PeerItems)
        if kind == UNSIGNED:
            self.writer.convert(self.loadvar(index.name), UNSIGNED, INT)  # or it is negative
        elif is_peer and isinstance(plain_type(kind), types.Integer):
            peer = self.writer.cast(self.loadvar(index.name), kind, INT)
            is_nobody = self.builder.icmp_signed("==", peer, WORD(NOBODY))
            self.writer.raise_if(is_nobody, InputError, NO_PEER)

    def lower_assign(self, wanted: types.Type, statement: ir.Assign) -> llvm.Value:
        result, wholes = super().lower_assign(wanted, statement), self.metadata.get("wholes")
        if wanted == FLOAT and wholes and statement.target.name in wholes.if_given:
            is_own = statement.target.name in wholes.own
            with self.builder.if_then(BIT(1) if is_own else self.writer.call_c(HOLDS_WHOLES, BIT)):
                self.writer.check_exact(result)
                for kind, value in map(self._typed, statement.value.list_vars()):
                    if isinstance(kind, types.Integer):
                        self.writer.hold(value, kind, FLOAT)
        return result

    def lower_expr(self, wanted: types.Type, step: ir.Expr) -> llvm.Value:
        if step.op in ("getitem", "static_getitem"):
            self._check_index(step.value, step.index if step.op == "getitem" else step.index_var)
        return super().lower_expr(wanted, step)


def _name_line(exit: llvm.Ret, line_status: int) -> None:
    """Have a failing exit return its line's status, unless a line further in has given its own."""
    builder, status = llvm.IRBuilder(), exit.return_value
    builder.position_before(exit)
    is_unnamed = builder.icmp_signed("<", status, status.type(FIRST_LINE))
    exit.replace_usage(status, builder.select(is_unnamed, status.type(line_status), status))
