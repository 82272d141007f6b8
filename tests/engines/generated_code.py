"""Random functions of small expressions and statements, run compiled and in Python.

For a longer search than the suite's: python -m tests.engines.generated_code FIRST_SEED SEEDS
"""

import math
import random
import re
import sys
import warnings
from collections import Counter
from types import SimpleNamespace

import numba
import numpy as np

from sds_actors import CompiledOverflow
from tests.engines.bench import Bench

WHOLES = [0, 1, -1, 2, 3, -7, 11, 63, 64, 200, 2**31, 2**53 + 1, 2**62, -(2**63), 2**63 - 1]
REALS = [0.0, 0.5, -0.5, 1.0, 2.5, -3.0, 2.675, 0.1, 1e-300, 1e19, 1e300, math.inf, math.nan]
ARRAYS = {
    "U8": np.array([200, 3, 255], np.uint8),
    "I8": np.array([-128, 100, 7], np.int8),
    "I32": np.array([2**31 - 1, -5, 0], np.int32),
    "I64": np.array([2**62, -9, 4]),
    "U64": np.array([2**64 - 1, 5, 2**63], np.uint64),
    "F32": np.array([0.1, 3, -2.5], np.float32),
    "F64": np.array([0.1, 0, -7.25]),
    "FLAGS": np.array([True, True, False]),
}
# In a form, {i} stands for a whole number, {f} for a float, {b} for a boolean and {n} for any.
LEAVES = {
    "i": ["i", "j", "i", "j", "x", "1", "2", "7", "300", "(-3)", "6364136223846793005"],
    "f": ["f", "g", "f", "g", "y", "0.5", "2.0", "(-1.5)", "F64[k]"],
    "b": ["p", "q", "True", "FLAGS[k]"],
}
FORMS = {
    "i": [
        *(f"({{i}} {sign} {{i}})" for sign in "+ - * + - * // % ** << >> & | ^".split()),  # noqa: SIM905
        *("(-{i})", "(~{i})", "abs({i})", "({i} + {b})", "({b} + {b})", "({b} * {i})", "(~{b})"),
        *("int({n})", "round({f})", "math.floor({n})", "math.ceil({f})", "math.gcd({i}, {i})"),
        *(
            "min({i}, {i})",
            "max({i}, {b})",
            "({i} if {n} else {i})",
            "({b} and {i})",
            "({i} or {i})",
        ),
        *("U8[k]", "I8[k]", "I32[k]", "I64[k]", "I64[{i}]", "(U8[k] + {i})", "int(U8[k])"),
        *("U64[k]", "int(U64[k] * U64[1] >> 7)", "(np.uint64({i}) % 5)", "np.int8({i})"),
        *("sum(({i}, {i}))", "sum(I8)", "divmod({i}, {i})[1]", "(4, 5, 6)[{i}]", "U8.sum()"),
    ],
    "f": [
        *(f"({{f}} {sign} {{n}})" for sign in "+ - * / // % **".split()),  # noqa: SIM905
        *("({n} / {n})", "({i} * {f})", "({i} ** {f})", "({f} ** 2)", "(-{f})", "abs({f})"),
        *(f"math.{name}({{n}})" for name in ("sqrt", "exp", "log", "cos", "tanh", "gamma")),
        *("math.hypot({n}, {f})", "math.atan2({f}, 1.5)", "math.pow({n}, {n})", "float({n})"),
        *("min({f}, {n})", "max({n}, {f}, {f})", "max(({f}, {f}))", "({f} if {b} else {n})"),
        *("F32[k]", "float(F32[k])", "round({f}, 2)", "(F64 * {f}).sum()", "(U8 * {i})[k]"),
    ],
    "b": [
        *(f"({{n}} {sign} {{n}})" for sign in ("<", "<=", "==", "!=", ">", ">=")),
        *("(not {n})", "bool({n})", "({b} and {b})", "({b} ^ {b})", "({b} | {b})"),
        *("({i} < {f} < {i})", "({b} is True)", "({i} in (1, 2, 3))", "math.isnan({n})"),
    ],
}
STATEMENTS = [
    "x = {i}",
    "y = {f}",
    "x += {i}",
    "y *= {n}",
    "if {b}:\n        x = {i}\n    else:\n        y = {n}",
    "for t in range(k):\n        x = x * {i} + t",
    "if {b}:\n        late = {i}\n    x = late",
    "for t in range(k):\n        last = t\n    x += last",
    "x, y = {i}, {f}",
    "own = I8.copy()\n    own[k] = {n}\n    x = int(own[k])",
    "own = I64.copy()\n    own[k] += {i}\n    x = own[k]",
    "both = [{i}, {i}]\n    both[k] = {n}\n    x = both[0]",
]


class _Filling(dict):
    def __init__(self, rng, depth):
        self.rng, self.depth = rng, depth

    def __missing__(self, kind):
        kind = self.rng.choice("iifb") if kind == "n" else kind
        if self.rng.random() > (0, 0.5, 1)[self.depth]:
            return self.rng.choice(LEAVES[kind])
        return self.rng.choice(FORMS[kind]).format_map(_Filling(self.rng, self.depth - 1))


def source(rng):
    lines = [
        each.format_map(_Filling(rng, 1)) for each in rng.choices(STATEMENTS, k=rng.randrange(3))
    ]
    value = rng.choice(["{i}", "{i}", "{f}", "{b}"]).format_map(_Filling(rng, 2))
    body = "\n    ".join(["x, y = j, g", *lines, f"return {value}, x, y"])
    return f"def case(i, j, k, f, g, p, q):\n    {body}"


def arguments(rng):
    """Mostly ordinary numbers, or nearly every call would fail."""
    wholes = (rng.choice(WHOLES) if rng.random() < 0.4 else rng.randint(-2, 9) for _ in "ij")
    reals = (rng.choice(REALS) if rng.random() < 0.4 else rng.uniform(-1, 9) for _ in "fg")
    return *wholes, rng.randrange(3), *reals, rng.random() < 0.6, rng.random() < 0.6


def outcome(function, *args, errors="ignore"):
    try:
        with np.errstate(all=errors, under="ignore"), warnings.catch_warnings(action="ignore"):
            return tuple(np.asarray(each).item() for each in function(*args))
    except Exception as error:
        return error


def is_same(one, other):
    if isinstance(one, Exception) or isinstance(other, Exception):
        return type(one) is type(other) and (str(one) == str(other) or type(one) in _OWN_WORDS)
    return all(a == b or (a != a and b != b) for a, b in zip(one, other, strict=True))


_OWN_WORDS = (IndexError, ZeroDivisionError)  # the second's depend on whether a 0 is a float


def verdict(compiled, text, case, args):
    """A field may hold Python's number or NumPy's, so a result must be right for both."""
    if isinstance(compiled, CompiledOverflow):
        return "handed back"  # so Python need not try, which could take for ever
    as_numpys = [np.array(each)[()] for each in args]
    if not isinstance(compiled, Exception):
        numpys = outcome(case, *as_numpys)
        is_right = is_same(compiled, numpys) or isinstance(numpys, TypeError)  # as round(np.True_)
        pythons = outcome(case, *args)
        if is_right and is_same(compiled, pythons):
            return "same value"
        # NumPy has its own code for a power of one of its whole numbers, as for np.power.
        are_values = isinstance(numpys, tuple) and isinstance(pythons, tuple)
        is_near = are_values and np.allclose([numpys, pythons], compiled, 1e-14, 0, True)
        return "last bits" if is_near and re.search(r"\*\* [^2]", text) else "DIFFERS"
    pythons = outcome(case, *args, errors="raise")
    if is_same(compiled, pythons) or is_same(compiled, outcome(case, *args)):
        return "same error"
    # `auto` hands back every ArithmeticError. NumPy warns of most, but not of infinity over 0.
    is_excused = isinstance(pythons, FloatingPointError) or not np.isfinite(args[3:5]).all()
    if isinstance(compiled, ArithmeticError) and (is_excused or "too big" in str(compiled)):
        return "handed back"
    return "DIFFERS"


def compare(seed, functions, calls=24):
    """How often each verdict fell, and a description of each difference."""
    rng, cases = random.Random(seed), {}
    for text in (source(rng) for _ in range(functions)):
        exec(text, scope := {"math": math, "np": np, **ARRAYS})
        cases[text] = scope["case"]
    rows = [arguments(rng) for _ in range(calls)]
    columns = map(np.array, zip(*rows, strict=True))
    data = SimpleNamespace(**dict(zip("ijkfgpq", columns, strict=True)))
    given = ", ".join(f"bench.problem.{name}[row]" for name in vars(data))
    bench = Bench(cases, data, given, list(map(numba.typeof, rows[0])))
    counts, differences = Counter(refused=len(bench.refusals)), []
    for text in filter(lambda each: each not in bench.refusals, cases):
        for row, args in enumerate(rows):
            compiled = outcome(bench.call, text, data, row)
            counts[found := verdict(compiled, text, cases[text], args)] += 1
            if found == "DIFFERS":
                python = outcome(cases[text], *args)
                differences.append(f"{text}\n{args}: compiled {compiled!r}, Python {python!r}")
    return counts, differences


if __name__ == "__main__":
    first, seeds = map(int, sys.argv[1:])
    total = Counter()
    for seed in range(first, first + seeds):
        counts, differences = compare(seed, 100)
        total += counts
        print(*{each.rpartition("\n")[0]: each for each in differences}.values(), sep="\n\n")
    print(dict(total))
    sys.exit(bool(total["DIFFERS"]))
