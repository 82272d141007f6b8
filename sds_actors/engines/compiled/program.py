"""A compiled program, and how Python calls it."""

import ctypes
import sys
from collections.abc import Iterator, Sequence
from inspect import isfunction
from types import CodeType

from sds_actors.agents.mistakes import suspect
from sds_actors.engines.compiled.compiler.machine_code import MachineCode
from sds_actors.engines.compiled.layout import Constant, Shape
from sds_actors.engines.compiled.program_digest import program_digest
from sds_actors.engines.compiled.status import place_of


class Program:
    """The machine code of `shape.cls.run`. `arrays` are those that the code points to."""

    def __init__(self, shape: Shape, code: MachineCode, arrays: Sequence[object] = ()) -> None:
        self.shape, self._entry, self._kept = shape, code.entry, (code, arrays)

    def call(self, loop: int, job: int, argument: int) -> int:
        """Call `run` on the record at the address `loop`. Other threads run meanwhile.

        An exception comes as Python would raise it, with a note of the user's line.
        """
        status = ctypes.c_int32()
        try:
            return self._entry(loop, job, argument, status)
        except Exception as raised:
            error = _as_defined_here(raised)
            agent = self.shape.constant("agent", Shape).cls
            where = place_of(status.value, self._users_code()) or suspect(agent, str(error))
            if where:
                error.add_note(f"In {where}.")
            raise error from None

    def _users_code(self) -> Iterator[CodeType]:
        fields = (kind for shape in self.shape.within() for kind in shape.fields.values())
        held = [kind.value for kind in fields if isinstance(kind, Constant)]
        for each in (*held, *program_digest(self.shape).read.values()):
            function = getattr(each, "py_func", getattr(each, "__func__", each))  # njit, static
            if isfunction(function):
                yield function.__code__


def _as_defined_here(error: Exception) -> Exception:
    """A saved program has a copy of a script's exception class, which `except` would miss."""
    cls = type(error)
    own = getattr(sys.modules.get(cls.__module__), cls.__qualname__, cls)
    if own is cls or not (isinstance(own, type) and issubclass(own, Exception)):
        return error
    same: Exception = own.__new__(own)
    same.args = error.args
    vars(same).update(vars(error))
    return same
