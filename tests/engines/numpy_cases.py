"""Cases for each use of NumPy that `compiler/exact.py` lists, run compiled and in Python.

The suite takes a sample. For all of them, or every nth: python -m tests.engines.numpy_cases [N]
"""

import itertools
import operator
import random
import sys
import warnings

import numba
import numpy as np
from numba import types
from numba.core.utils import OPERATORS_TO_BUILTINS

from sds_actors.engines.compiled.compiler.exact import EXACT
from tests.engines.bench import Bench, function_of, is_same

_DTYPES = ("bool_", "int8", "uint8", "int32", "uint32", "int64", "uint64", "float32", "float64")
_FORMS = {
    operator.getitem: "return {}[{}]",
    operator.setitem: "x = {}.copy()\nx[{}] = {}\nreturn x",
    operator.contains: "return {1} in {0}",
    operator.neg: "return -{}",
    operator.invert: "return ~{}",
    np.empty: "return np.empty({all}).shape",
}
# What `compiler/bodies.py` has its own code for.
WRITTEN_OUT = [
    *(f"return self.one.{name}.sum()" for name in ("gapped", "grid")),
    *(f"return np.mean(self.one.{name})" for name in ("gapped", "int64", "bool_")),
    "return self.one.float64**2, self.one.int64**2",
    "x = self.one.float64.copy()\nx[1:] += x[:-1]\nx *= self.other.gapped\nreturn x",
    "x = self.one.int64.copy()\nx[::-1] = x\nx[:] = x - self.other.int64\nreturn x",
]


class Values:
    """Arguments of each type. With `is_odd`, many are extreme, infinite, NaN or tied."""

    def __init__(self, rng, length, is_odd):
        for name in _DTYPES:
            setattr(self, name, _numbers(rng, np.dtype(name), length, is_odd))
        self.grid = _numbers(rng, np.dtype(float), (length, 3), is_odd)
        self.gapped = _numbers(rng, np.dtype(float), 2 * length, is_odd)[::-2]
        self.flag, self.whole = bool(rng.integers(2)), int(rng.choice([-1, 0, 1, 2, 3, 300]))
        self.real, self.byte = _numbers(rng, np.dtype(float), 1, is_odd).item(), np.uint8(length)


def _numbers(rng, dtype, shape, is_odd):
    if dtype.kind == "f":
        usual = rng.normal(size=shape) * 10.0 ** rng.integers(-3, 4, shape)
        odd = [0, 1, 1, -1, np.inf, -np.inf, np.nan, 2.0**63]
    else:
        usual = rng.integers(0, 2 if dtype.kind == "b" else 99, shape)
        odd = [0, 1] if dtype.kind == "b" else [0, np.iinfo(dtype).min, np.iinfo(dtype).max]
    others = rng.choice(np.array(odd, dtype), shape)
    return np.where(rng.random(shape) < 0.4 * is_odd, others, usual.astype(dtype))


class Pair:
    def __init__(self, rng, lengths=(5, 5), is_odd=False):
        self.one, self.other = (Values(rng, each, is_odd) for each in lengths)


def pairs(rng):
    """The lengths lie on either side of those at which NumPy changes its way."""
    lengths = [(each, each) for each in (0, 1, 2, 7, 8, 9, 33, 42, 43, 128, 129, 250)]
    lengths += [(3, 1), (1, 3), (2, 3), (0, 1), (1, 0)]
    return [Pair(rng, each, is_odd) for each in lengths for is_odd in (False, True, True)]


def _arguments():
    """The text of each, in which @ stands for the values, and its type."""
    values = vars(Values(np.random.default_rng(0), 5, False))
    found = {f"@.{name}": numba.typeof(each) for name, each in values.items()}
    found |= {f"np.{name}": types.NumberClass(getattr(types, name)) for name in _DTYPES}
    return found | {
        "slice(@.whole, None, -2)": types.slice3_type,
        "(1, @.whole)": types.UniTuple(types.int64, 2),
        "[@.real, 0.5]": types.List(types.float64),
    }


def _body(function, arguments):
    sides = ("self.one", "self.other", "self.one")
    texts = [each.replace("@", side) for each, side in zip(arguments, sides, strict=False)]
    name, sign = function.__name__, OPERATORS_TO_BUILTINS.get(function)
    if function in _FORMS:
        return _FORMS[function].format(*texts, all=", ".join(texts))
    if sign and name.startswith("i"):
        return f"x = {texts[0]}.copy()\nx {sign} {texts[1]}\nreturn x"
    if sign:
        return f"return {texts[0]} {sign} {texts[1]}"
    if function is getattr(np.ndarray, name, None):
        return f"return {texts[0]}.{name}({', '.join(texts[1:])})"
    return f"return {'' if function is len else 'np.'}{name}({', '.join(texts)})"


def listed():
    """For each line of the list, the bodies that it covers."""
    arguments = _arguments()
    for functions, *tests in EXACT:
        choices = [[text for text, kind in arguments.items() if test(kind)] for test in tests]
        uses = [each for each in itertools.product(*choices) if _has_enough_axes(functions, each)]
        yield [_body(function, each) for function in functions for each in uses]


def _has_enough_axes(functions, arguments):
    is_indexing = operator.getitem in functions or operator.setitem in functions
    return not (is_indexing and arguments[1].startswith("(") and arguments[0] != "@.grid")


def outcome(function, *args):
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            return function(*args)
    except Exception as error:
        return error


def differences(bodies, seed=0):
    """The refusals, and a description of the first difference in each of the other bodies."""
    rng, found = np.random.default_rng(seed), []
    cases = {each: function_of(each, {"np": np}) for each in bodies}
    bench, data = Bench(cases, Pair(rng)), pairs(rng)
    for body in filter(lambda each: each not in bench.refusals, cases):
        for pair in data:
            compiled, python = outcome(bench.call, body, pair), outcome(cases[body], pair)
            if isinstance(compiled, Exception):  # `auto` hands back each ArithmeticError
                is_right = type(compiled) is type(python) or _is_handed_back(compiled, body)
            else:
                is_right = not isinstance(python, Exception) and is_same(compiled, python)
            if not is_right:
                found.append(f"{body}\ncompiled: {compiled!r:.200}\nPython:   {python!r:.200}")
                break
    return bench.refusals, found


def _is_handed_back(error, body):
    """Only what `numbers.py` computes or stores may be."""
    is_on_numbers = not any(f".{name}" in body for name in (*_DTYPES, "grid", "gapped"))
    if "] = " in body and "NaN" in str(error):  # NumPy looks at the index first
        return True
    return isinstance(error, ArithmeticError) and (is_on_numbers or "] = " in body)


if __name__ == "__main__":
    every = list(dict.fromkeys(itertools.chain(*listed())))
    random.Random(0).shuffle(every)
    every, failures = every[:: int(sys.argv[1]) if sys.argv[1:] else 1], 0
    for start in range(0, len(every), 100):
        refusals, found = differences(every[start : start + 100], start)
        print(*(f"{body}\n{why}" for body, why in refusals.items()), *found, sep="\n\n", flush=True)
        failures += len(found)
    print(f"{len(every)} cases, of which {failures} differ")
    sys.exit(bool(failures))
