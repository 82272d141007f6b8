"""Machine code: making it from LLVM's instructions, saving it, and loading it again.

Private to numba: `JITCodeLibrary`, with `_final_module` and the methods that `WholeProgram`
overrides; a code generator's `unserialize_library` and `magic_tuple`; the compiler's lock; and
the allocator's library.
"""

import ctypes
import pickle
from collections.abc import Callable
from typing import NamedTuple

import llvmlite.binding as llvm
import numba
from llvmlite import ir
from numba.core import cgutils
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

COMPILER_LOCK = global_compiler_lock  # hold it to build or to load

# int64 entry(void *loop, int64 job, int64 argument, int32 *status)
# It lets other threads run meanwhile. If it fails, it sets `status` and raises in Python.
Entry = Callable[[int, int, int, object], int]
_ENTRY = ctypes.PYFUNCTYPE(
    ctypes.c_int64, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64, ctypes.POINTER(ctypes.c_int32)
)


class MachineCode(NamedTuple):
    """A program in this process. Its entry is valid for as long as `library` is kept."""

    library: JITCodeLibrary
    symbol: str
    allocates: bool  # does it use numba's allocator?

    @property
    def entry(self) -> Entry:
        return _ENTRY(self.library.get_pointer_to_function(self.symbol))

    @property
    def has_addresses(self) -> bool:
        """Does it point to memory of this process, as to a large global array?"""
        return bool(self.library.has_dynamic_globals)

    def to_bytes(self) -> bytes:
        """For `load`, in a process with the same `target`. It must have no addresses."""
        return pickle.dumps((self.library.serialize_using_object_code(), *self[1:]))


def load(data: bytes) -> MachineCode:
    """The data must be whole, since LLVM aborts the process on damaged code."""
    context, (state, symbol, allocates) = cpu_target.target_context, pickle.loads(data)
    if allocates:
        context.refresh()  # sets up numba's allocator
    return MachineCode(context.codegen().unserialize_library(state), symbol, allocates)


def target() -> object:
    """The processor and the settings for which code is compiled here."""
    return cpu_target.target_context.codegen().magic_tuple(), numba.config.BOUNDSCHECK


class WholeProgram(JITCodeLibrary):
    """numba optimises each function by itself, and again in each caller. This does it once."""

    def __init__(self, name: str) -> None:
        super().__init__(cpu_target.target_context.codegen(), name)
        self.enable_object_caching()
        self.add_linking_library(rtsys.library)  # the allocator
        self.portable_bitcode: bytes | None = None  # of the last function added

    def add_ir_module(self, module: ir.Module) -> None:
        parsed = llvm.parse_assembly(cgutils.normalize_ir_text(str(module)))
        # numba's names for functions start so, and hold only in this process.
        is_portable = not any(each.name.startswith("_ZN") for each in module.functions)
        self.portable_bitcode = parsed.as_bitcode() if is_portable else None
        self._final_module.link_in(parsed)

    def add_bitcode(self, bitcode: bytes) -> None:
        self._final_module.link_in(llvm.parse_bitcode(bitcode))

    def finish(self, symbol: str) -> MachineCode:
        """Make machine code for this function and all that it calls."""
        self._symbol = symbol
        with COMPILER_LOCK:
            self.finalize()
        needed = (each.name for each in self._final_module.functions if each.is_declaration)
        return MachineCode(self, symbol, any(name.startswith("NRT") for name in needed))

    def _optimize_final_module(self) -> None:
        module = self._final_module
        module.verify()
        for function in module.functions:
            if not function.is_declaration and function.name != self._symbol:
                function.linkage = "internal"  # so that LLVM drops it once it is inlined
        # The rules' loops are a few steps long, so vector code would only cost time.
        tuning = llvm.create_pipeline_tuning_options(speed_level=3)
        tuning.loop_vectorization = tuning.slp_vectorization = tuning.loop_unrolling = False
        passes = llvm.create_pass_builder(self._codegen._tm, tuning)
        passes.getModulePassManager().run(module, passes)
