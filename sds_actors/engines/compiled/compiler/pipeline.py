"""The passes that take one function from bytecode to LLVM's instructions.

numba's own pipeline has thirty passes, most of them for what the engine never does. Each costs
time in every one of some 130 functions, so the engine's code gets only those that it needs.

Private to numba: its passes and rewrites, by name; a pipeline's state; the nodes of
`numba.core.ir`; `compute_use_defs`; and `supported_array_operators`.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from numba import types
from numba.core import analysis, compiler, ir, ir_utils, typed_passes, untyped_passes
from numba.core.compiler import StateDict
from numba.core.compiler_machinery import FunctionPass, PassManager, register_pass
from numba.core.rewrites import static_getitem, static_raise
from numba.core.rewrites.registry import RewriteRegistry
from numba.core.typing.npydecl import supported_array_operators

from sds_actors.engines.compiled.compiler import origins, refusals
from sds_actors.engines.compiled.compiler.complaints import Complaint
from sds_actors.engines.compiled.compiler.exact import is_exact
from sds_actors.engines.compiled.compiler.inference import check_constant
from sds_actors.engines.compiled.compiler.intrinsics import require_assigned
from sds_actors.engines.compiled.compiler.lowering import Lowering, UsersLowering
from sds_actors.engines.compiled.compiler.through import uses_numpy
from sds_actors.engines.compiled.compiler.types import Dialect

Pass = type[FunctionPass]


def _as_pass(step: Callable[[StateDict], None]) -> Pass:
    class Step(FunctionPass):
        _name = f"sds{step.__name__}"

        def __init__(self) -> None:
            super().__init__()

        def run_pass(self, state: StateDict) -> bool:
            step(state)
            return True

    registered: Pass = register_pass(mutates_CFG=False, analysis_only=False)(Step)
    return registered


@_as_pass
def _fix_names(state: StateDict) -> None:
    """Make a name a constant, so that `if message == "offer":` is settled before types are."""
    for block in state.func_ir.blocks.values():
        for step in block.find_insts(ir.Assign):
            if isinstance(step.value, ir.Arg):
                kind = state.args[step.value.index]
                if type(kind) is types.StringLiteral:
                    step.value = ir.Const(kind.literal_value, step.loc)


@_as_pass
def _check_globals(state: StateDict) -> None:
    for block in state.func_ir.blocks.values():
        for step in block.find_insts(ir.Assign):
            if isinstance(step.value, ir.Global | ir.FreeVar):
                try:
                    check_constant(step.value.value)
                except Complaint as complaint:
                    raise Complaint(str(complaint), step.loc) from None


_REWRITES = RewriteRegistry()
for _rewrite in (static_getitem.RewriteConstGetitems, static_raise.RewriteConstRaises):
    _REWRITES.register("before-inference")(_rewrite)


@_as_pass
def _fix_indices(state: StateDict) -> None:
    """Make constant indices and exceptions static, as inference needs them."""
    _REWRITES.apply("before-inference", state)


def _maybe_unassigned(code: ir.FunctionIR) -> set[str]:
    """The locals that some path from the start reads before it assigns them."""
    uses = analysis.compute_use_defs(code.blocks)
    needed = {label: set(uses.usemap[label]) for label in code.blocks}  # on entering each block
    is_growing = True
    while is_growing:
        is_growing = False
        for label, block in code.blocks.items():
            for target in block.terminator.get_targets():
                more = needed[target] - uses.defmap[label] - needed[label]
                needed[label] |= more
                is_growing |= bool(more)
    return needed[min(code.blocks)] & set().union(*uses.defmap.values())


@_as_pass
def _check_assigned(state: StateDict) -> None:
    """numba reads a local that was never assigned as 0. So each one that might be gets a flag."""
    code = state.func_ir
    first, doubtful = min(code.blocks), _maybe_unassigned(code)
    scope = code.blocks[first].scope
    flags = {name: scope.redefine(f"has_{name}", code.loc) for name in sorted(doubtful)}

    def assign(body: list[ir.Stmt], value: object, target: ir.Var | None, line: ir.Loc) -> ir.Var:
        target = target or scope.make_temp(line)
        body.append(ir.Assign(value, target, line))
        return target

    for label, block in code.blocks.items():
        body: list[ir.Stmt] = []
        if label == first:
            for flag in flags.values():
                assign(body, ir.Const(False, code.loc), flag, code.loc)
        for statement in block.body:
            line, read, written = statement.loc, statement.list_vars(), None
            if isinstance(statement, ir.Assign):
                written = statement.target.name
                read.remove(statement.target)
            for name in sorted({each.name for each in read} & flags.keys()):
                check = assign(body, ir.Global("check", require_assigned, line), None, line)
                word = assign(body, ir.Const(name.partition(".")[0], line), None, line)
                assign(body, ir.Expr.call(check, [flags[name], word], (), line), None, line)
            body.append(statement)
            if written in flags:
                assign(body, ir.Const(True, line), flags[written], line)
        block.body = body
    code._definitions = ir_utils.build_definitions(code.blocks)


@_as_pass
def _fuse_arrays(state: StateDict) -> None:
    """Make `a * b + c` one loop. That would widen what lies between, unless all are float64.

    It would also take in an operator or a ufunc that is not numba's to compute.
    """
    arrays = (each for each in state.typemap.values() if isinstance(each, types.Array))
    if any(each.dtype != types.float64 for each in arrays):
        return
    for statement in origins.statements(state):
        function, args = origins.applied(state, statement)
        kinds = [state.typemap[each.name] for each in args]
        is_itemwise = isinstance(function, np.ufunc) or function in supported_array_operators
        if is_itemwise and uses_numpy(function, kinds) and not is_exact(function, kinds):
            return
    typed_passes.NopythonRewrites().run_pass(state)


@_as_pass
def _check_types(state: StateDict) -> None:
    refusals.check_types(state)
    wholes = state.metadata["wholes"] = origins.may_be_whole(state)  # for `UsersLowering`
    state.typingctx.program.holds_wholes |= wholes.are_held


@register_pass(mutates_CFG=True, analysis_only=False)
class _LowerOurs(typed_passes.NativeLowering):
    _name = "sds_lower_ours"
    lowering_class = Lowering


@register_pass(mutates_CFG=True, analysis_only=False)
class _LowerUsers(typed_passes.NativeLowering):
    _name = "sds_lower_users"
    lowering_class = UsersLowering


@cache
def _passes(dialect: Dialect, allocates: bool) -> PassManager:
    is_users, is_pythons = dialect is not Dialect.ENGINE, dialect is Dialect.PYTHON
    wanted: list[tuple[Pass, bool]] = [
        (untyped_passes.TranslateByteCode, True),
        (untyped_passes.FixupArgs, True),
        (_fix_names, True),
        (_check_globals, is_users),
        (untyped_passes.IRProcessing, True),
        (untyped_passes.InlineClosureLikes, is_users),  # comprehensions and inner functions
        (untyped_passes.RewriteSemanticConstants, is_users),
        (untyped_passes.DeadBranchPrune, True),
        (_fix_indices, dialect is not Dialect.NUMBA),
        (untyped_passes.GenericRewrites, dialect is Dialect.NUMBA),
        (untyped_passes.RewriteDynamicRaises, is_users),
        (untyped_passes.MakeFunctionToJitFunction, dialect is Dialect.NUMBA),
        (untyped_passes.LiteralUnroll, dialect is Dialect.NUMBA),
        (_check_assigned, is_pythons),
        (untyped_passes.ReconstructSSA, True),
        (untyped_passes.DeadBranchPrune, is_users),  # some constants show only now
        (untyped_passes.LiteralPropagationSubPipelinePass, is_users),  # settles `isinstance`
        (typed_passes.NopythonTypeInference, True),
        (_check_types, is_pythons),
        (typed_passes.PreLowerStripPhis, True),
        (_fuse_arrays, is_pythons),
        (typed_passes.NopythonRewrites, dialect is Dialect.NUMBA),
        (typed_passes.IRLegalization, allocates),  # marks where each array is let go
        (_LowerUsers if is_users else _LowerOurs, True),
        (typed_passes.NoPythonBackend, True),
    ]
    manager = PassManager("sds")
    for step, is_wanted in wanted:
        if is_wanted:
            manager.add_pass(step)
    manager.finalize()
    return manager


class Pipeline(compiler.CompilerBase):
    """Its typing context is an `Inference`, which says the dialect."""

    def define_pipelines(self) -> list[PassManager]:
        self.state.metadata["inference"] = self.state.typingctx  # for `Lowering`
        return [_passes(self.state.typingctx.dialect, self.state.flags.nrt)]
