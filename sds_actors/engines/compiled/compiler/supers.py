"""`super().name(...)` as a direct call, which numba can compile.

It is done on the bytecode, because code from a notebook or sent to a worker has no source.
"""

import sys
from types import FunctionType

from bytecode import Bytecode, Instr

from sds_actors.engines.compiled.compiler.complaints import Complaint

_LOADS_ATTRIBUTE = ("LOAD_METHOD", "LOAD_SUPER_ATTR", "LOAD_ATTR")
_PLAIN_CALL = "Write super().{}(...) as a plain call of a method"


def without_super(function: FunctionType, cls: type) -> FunctionType:
    """The method as it runs on an object of `cls`."""
    code = function.__code__
    if "super" not in code.co_names or "__class__" not in code.co_freevars:
        return function
    program, scope = Bytecode.from_code(code), dict(function.__globals__)
    steps, kept = iter(list(program)), []
    for step in steps:
        if not (isinstance(step, Instr) and step.name == "LOAD_GLOBAL" and _name(step) == "super"):
            kept.append(step)
            continue
        call: list[Instr] = []  # from after `super` up to the method's name
        while not (call and call[-1].name in _LOADS_ATTRIBUTE):
            following = next(steps)
            if not isinstance(following, Instr):
                raise Complaint(_PLAIN_CALL.format("name"))
            call.append(following)
        method, location = _method(function, cls, call), call[-1].location
        scope[name := f"super_{len(kept)}"] = method
        # The function and `self` on the stack are just what a method leaves there.
        kept.append(Instr("LOAD_GLOBAL", (False, name), location=location))
        kept.append(Instr("LOAD_FAST", code.co_varnames[0], location=location))
    program[:] = kept
    direct = FunctionType(
        program.to_code(), scope, None, function.__defaults__, function.__closure__
    )
    direct.__qualname__, direct.__module__ = function.__qualname__, function.__module__
    direct.__kwdefaults__ = function.__kwdefaults__
    vars(direct)["as_written"] = function  # whose instructions a status refers to
    return direct


def _method(function: FunctionType, cls: type, call: list[Instr]) -> FunctionType:
    """The method that `super(...).name` means, given the instructions after `super`."""
    *before, last = call
    name = _name(last)
    args = [_name(step) for step in before if step.name.startswith("LOAD_")]
    own = function.__code__.co_varnames[0]
    start, target = args if len(args) == 2 else ("__class__", None if args else own)
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    above = cells[start].cell_contents if start in cells else function.__globals__.get(start)
    if target != own or above not in cls.__mro__:
        raise Complaint(f"Write super(), or super(Class, {own}) with the plain name of a base")
    beneath = cls.__mro__[cls.__mro__.index(above) + 1 :]
    found = next((vars(each)[name] for each in beneath if name in vars(each)), None)
    if found is None:
        raise Complaint(f"super() has no method {name}. Check its spelling")
    is_called = last.name == "LOAD_METHOD" or (sys.version_info >= (3, 12) and last.arg[0])
    if not (isinstance(found, FunctionType) and is_called):
        raise Complaint(_PLAIN_CALL.format(name))
    return found


def _name(step: Instr) -> str:
    """The variable or attribute that an instruction loads. Some have flags before it."""
    named = step.arg[-1] if isinstance(step.arg, tuple) else step.arg
    return str(getattr(named, "name", named))
