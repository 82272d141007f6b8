"""Compiled code gives Python's result, or raises, or is refused with a repair that compiles."""

import itertools
import math  # noqa: F401  (the bodies use it)
from types import SimpleNamespace

import numba
import numpy as np
import pytest

from sds_actors import CannotCompile, CompiledOverflow
from sds_actors.engines.compiled.compiler.building import build
from sds_actors.engines.compiled.layout import Constant, address_of, cells, shape_for, shape_of
from sds_actors.engines.compiled.program import Program
from tests.engines.generated_code import Bench, compare

TABLE, LISTED = np.arange(3.0), [1, 2, 3]
_names = itertools.count()


def test_generated_code_means_the_same():
    counts, differences = compare(seed=0, functions=80)
    assert differences == []
    assert counts["same value"] > 5 * counts["handed back"] > 0 < counts["same error"]


class Data:
    """As a user's problem holds it."""

    def __init__(self):
        self.north, self.south, self.pairs = [0.1, 0.5], [0.95, 0.3], [(1, 2), (3, 4)]
        self.pixels, self.light = np.array([200, 100], np.uint8), np.ones(2, np.float32)
        self.reals = np.random.default_rng(1).normal(size=1000) * 10.0 ** np.arange(-5, 5).repeat(
            100
        )
        self.names, self.huge, self.masked = {"a": 1}, 2**63, np.ma.array([1, 2], mask=[0, 1])
        self.one = 1


@numba.njit
def wrapping(number):
    return number * 6364136223846793005


@numba.njit("uint8(int64)")
def declared(index):
    return TABLE[index] + 254


class MistakeError(Exception):
    pass


def both(body):
    """Two functions that run the body of a method of Data: in Python, and compiled."""
    exec("def value(self):\n    " + body.replace("\n", "\n    "), scope := dict(globals()))
    data = type("Own", (Data,), {"value": scope["value"]})()
    shape = shape_for(Bench, problem=shape_of(data), agent=Constant(shape_for(Bench)))

    def compiled():
        program, kept = Program(shape, build(shape, f"own{next(_names)}", {})), []
        record = np.array([cells(SimpleNamespace(problem=data), shape, kept)], shape.dtype)
        return program.call(address_of(record), 0, 0)

    return data.value, compiled


@pytest.mark.parametrize(
    ("refused", "advice", "repaired"),
    [
        (
            "return (TABLE[1] > 0) + (TABLE[2] > 0)",
            "int(",
            "return int(TABLE[1] > 0) + (TABLE[2] > 0)",
        ),
        ("return ~(self.one > 0)", "`not`", "return not self.one > 0"),
        ("x = self.one and TABLE[1] > 0\nreturn x + x", "int(", None),
        ("return (TABLE[1] > 0) is True", "==", "return (TABLE[1] > 0) == True"),
        ("return round(2.675, 2) * 100", "round(x * 100)", "return round(2.675 * 100) / 100 * 100"),
        (
            "return len(self.north + self.south)",
            "NumPy array",
            "return len(np.concatenate((TABLE, TABLE)))",
        ),
        (
            "return len(self.pairs[0] * 2)",
            "NumPy array",
            "return len(np.asarray(self.pairs[0]) * 2)",
        ),
        ("for pair in self.pairs: n = len(pair * 2)\nreturn n", "NumPy array", None),
        ("return 0.1 < self.light[0]", "float(", "return 0.1 < float(self.light[0])"),
        (
            "return (self.light * 0.1)[0]",
            ".astype(np.float64)",
            "return (self.light.astype(np.float64) * 10)[0]",
        ),
        (
            "return (self.pixels + 100)[0]",
            ".astype(np.int64)",
            "return (self.pixels.astype(np.int64) + 100)[0]",
        ),
        (
            "return self.one & 0xFFFFFFFFFFFFFFFF",
            "np.uint64(",
            "return np.uint64(self.one) & np.uint64(0xFFFFFFFFFFFFFFFF)",
        ),
        ("return self.one / 2**64", "2.0 ** 64", "return self.one / 2.0**64"),
        (
            "return np.argsort(TABLE)[0]",
            "mergesort",
            "return np.argsort(TABLE, kind='mergesort')[0]",
        ),
        ("return any(x > 1 for x in TABLE)", "brackets", "return any([x > 1 for x in TABLE])"),
        ("return len(np.zeros(2, int))", "np.int64", "return len(np.zeros(2, np.int64))"),
        ("return len(range(self.one * 2.5))", "int(", "return len(range(int(self.one * 2.5)))"),
        ("return TABLE.flat[1]", ".ravel()", "return TABLE.ravel()[1]"),
        ("return LISTED[1]", "use a tuple", "return (1, 2, 3)[self.one]"),
        ("return len({self.one, 2})", "tuple", "return len((self.one, 2))"),
        ("x = [1, 2]\nx[0] = 2.5\nreturn x[0]", "int(", "x = [1, 2]\nx[0] = int(2.5)\nreturn x[0]"),
        ("TABLE[0] = 5\nreturn 0", ".copy()", "x = TABLE.copy()\nx[0] = 5\nreturn x[0]"),
        ("self.one = 2\nreturn 0", "local variable", None),
        ("try: return 1 // self.one\nexcept Exception: return 0", "`if`", None),
        (
            "x = None if self.one else 1\nreturn x == 1",
            "`is None`",
            "x = None if self.one else 1\nreturn x is None or int(x) == 1",
        ),
        ("return self.names['a']", "NumPy array", None),
        ("return self.huge % 7", "NumPy array", None),
        ("return self.masked.sum()", "NumPy array", None),
    ],
)
def test_a_refusal_names_a_repair_that_works(refused, advice, repaired):
    with pytest.raises(CannotCompile, match=r"^value, at line") as caught:
        both(refused)[1]()
    assert advice in str(caught.value)
    if repaired:
        python, compiled = both(repaired)
        assert compiled() == int(python())


@pytest.mark.parametrize(
    "body",
    [
        "return sum([a * b for a, b in self.pairs]) + (0.5 in self.north) + 9 * max(self.south)",
        "return (self.north + TABLE[:2])[1] * 10 + np.abs(self.pairs[1])[0]",
        "x = self.reals[:5].copy()\nx[1:] += x[:-1]\nreturn x[4] * 1e18",
        "return wrapping(self.one + 6) % 1000 + declared(self.one) * 2",
        "total = 0\nfor n in range(1, 1000, 13):\n"
        "    total += int(self.reals[:n].sum() * 2.0**40) % 997\n"
        "    total += int(np.mean(self.reals[-n:]) * 2.0**48) % 991\n"
        "return total",
    ],
)
def test_these_give_the_same(body):
    python, compiled = both(body)
    assert compiled() == int(python())


@pytest.mark.parametrize(
    "body",
    [
        "return (self.one + 6) * 6364136223846793005 % 11",
        "return self.pixels[0] + self.pixels[1]",
        "total = 0\nfor each in self.pixels: total += each\nreturn total",
        "x = 2**40 if self.one else 0.5\nreturn (x * x + 1) % 2",
        "return 2 ** -self.one * 4",
    ],
)
def test_a_number_that_cannot_be_held_raises(body):
    with pytest.raises(CompiledOverflow):
        both(body)[1]()


@pytest.mark.parametrize(
    "body",
    [
        "if self.one: raise MistakeError('always')",
        "if self.one: raise MistakeError('with values', self.one, self.north[0])",
        "if self.one: raise ValueError(f'{self.north[0]} is below {self.one}')",
        "assert self.one > 1, 'too small'",
        "if self.one > 1: late = 1\nreturn late",
        "return math.factorial(-self.one)",
    ],
)
def test_an_exception_keeps_its_type_and_message_and_names_the_line(body):
    errors = []
    for function in both(f"{body}\nreturn 0"):
        with pytest.raises(Exception) as caught:  # noqa: PT011
            function()
        errors.append((caught.type, caught.value.args))
    assert errors[0] == errors[1]
    assert caught.value.__notes__ == [f"In value, at line {2 + body.count(chr(10))}."]


def test_an_index_is_checked_in_a_helper_with_a_signature():
    with pytest.raises(IndexError) as caught:
        both("return declared(self.one + math.floor(9.5))")[1]()
    assert "return TABLE[index]" in caught.value.__notes__[0]
