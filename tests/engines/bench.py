"""Many small functions in one program, with no engine, whose compile costs as much as a hundred."""

import itertools
from copy import deepcopy
from types import SimpleNamespace

import numpy as np
from numba import types

from sds_actors import CannotCompile
from sds_actors.engines.compiled.compiler.building import Builder
from sds_actors.engines.compiled.compiler.complaints import Complaint
from sds_actors.engines.compiled.compiler.constants import copied_arrays
from sds_actors.engines.compiled.compiler.intrinsics import INTRINSICS
from sds_actors.engines.compiled.compiler.types import Dialect, View
from sds_actors.engines.compiled.layout import Constant, address_of, cells, shape_for, shape_of
from sds_actors.engines.compiled.program import Program

_names, _results = itertools.count(), []


def keep(result):
    _results.append(deepcopy(result))


INTRINSICS[keep] = lambda _, kind: (
    types.none,
    lambda writer, value: writer.call_python(keep, [(kind, value)]),
)


class Root:
    __module__ = "sds_actors.bench"  # so that it is laid out as the engine's loop is


class Bench:
    """`cases` are functions by name. Each takes `data`, or else `given`, of these `kinds`."""

    def __init__(self, cases, data, given="bench.problem", kinds=None, *, names_lines=False):
        # An error names its line only if the shape has the function, and finding it takes time.
        held = {name: Constant(case) for name, case in cases.items() if names_lines}
        agent = Constant(shape_for(Root))
        self._shape = shape_for(Root, problem=shape_of(data), agent=agent, **held)
        self.refusals, self._jobs = {}, {}
        with copied_arrays() as arrays:
            self._program = Program(self._shape, self._compiled(cases, given, kinds), arrays)

    def _compiled(self, cases, given, kinds):
        builder = Builder(self._shape, f"bench{next(_names)}", {})
        scope = {"__name__": Root.__module__, "keep": keep}
        lines = ["def run(bench, job, row):", f"args = {given},"]
        for job, (name, case) in enumerate(cases.items()):
            case.is_noinline = True
            try:
                taken = kinds or [View(self._shape.fields["problem"], self._shape)]
                builder.compiled(case, taken, Dialect.PYTHON)
            except Complaint:
                self.refusals[name] = str(builder.failures[-1])
                continue
            self._jobs[name], scope[f"case{job}"] = job, case
            lines.append(f"if job == {job}: keep(case{job}(*args)); return 0")
        exec("\n    ".join([*lines, "return 0"]), scope)
        scope["run"].allocates = True
        return builder.finish(scope["run"])

    def call(self, name, data, row=0):
        """The case's result, for any data of the first one's shape."""
        if name in self.refusals:
            raise CannotCompile(self.refusals[name])
        shape, kept = self._shape, []
        record = np.array([cells(SimpleNamespace(problem=data), shape, kept)], shape.dtype)
        self._program.call(address_of(record), self._jobs[name], row)
        return _results.pop()


def function_of(body, scope):
    """A function `value(self)` with this body, and a copy of these globals."""
    exec("def value(self):\n    " + body.replace("\n", "\n    "), scope := dict(scope))
    return scope["value"]


def is_same(one, other):
    """In type and value. NaN is as NaN, and 0.0 as -0.0."""
    if isinstance(one, tuple) and isinstance(other, tuple):
        return len(one) == len(other) and all(map(is_same, one, other))
    if one is None or other is None:
        return one is other
    one, other = np.asarray(one), np.asarray(other)
    return one.dtype == other.dtype and np.array_equal(one, other, equal_nan=True)
