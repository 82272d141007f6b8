"""Compiled code gives Python's result, or raises, or is refused with a repair that compiles."""

import math  # noqa: F401  (the bodies use it)
import random
from enum import IntEnum
from functools import partial

import numba
import numpy as np
import pytest

from sds_actors import CannotCompile, CompiledOverflow
from tests.engines import numpy_cases
from tests.engines.bench import Bench, function_of, is_same
from tests.engines.generated_code import compare

TABLE, LISTED = np.arange(3.0), [1, 2, 3]
GAPPED = np.random.default_rng(2).normal(size=(200, 3))[:, ::-2]
NO_AXES, EMPTY = np.array(2.5), np.zeros((0, 2), np.uint8)


class Mood(IntEnum):
    CALM = 1
    RASH = 2


def test_generated_code_means_the_same():
    counts, differences = compare(seed=0, functions=50)
    assert differences == []
    assert counts["same value"] > 5 * counts["handed back"] > 0 < counts["same error"]


def test_what_is_listed_as_exact_is():
    rng = random.Random(0)
    assert numpy_cases.differences([*map(rng.choice, numpy_cases.listed())]) == ({}, [])


def test_what_is_written_out_is_exact():
    assert numpy_cases.differences(numpy_cases.WRITTEN_OUT) == ({}, [])


class Data:
    """As a user's problem holds it."""

    def __init__(self):
        self.north, self.south, self.pairs = [0.1, 0.5], [0.95, 0.3], [(1, 2), (3, 4)]
        self.pixels, self.light = np.array([200, 100], np.uint8), np.ones(2, np.float32)
        self.reals = np.random.default_rng(1).normal(size=1000) * 10.0 ** np.arange(-5, 5).repeat(
            100
        )
        self.names, self.huge, self.masked = {"a": 1}, 2**63, np.ma.array([1, 2], mask=[0, 1])
        self.one, self.columns = 1, np.asfortranarray(self.reals.reshape(25, 40))


@numba.njit
def wrapping(number):
    return number * 6364136223846793005


@numba.njit("uint8(int64)")
def declared(index):
    return TABLE[index] + 254


def either(is_whole):
    if is_whole:
        return 2**40
    return 0.5


class MistakeError(Exception):
    pass


REFUSED = [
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
        "return (self.pixels + self.one)[0]",
        ".astype(np.int64)",
        "return (self.pixels.astype(np.int64) + self.one)[0]",
    ),
    (
        "return np.sqrt(self.pixels)[0]",
        ".astype(np.float64)",
        "return np.sqrt(self.pixels.astype(np.float64))[0]",
    ),
    ("return TABLE.strides[0]", ".shape", "return TABLE.shape[0]"),
    ("return np.split(TABLE, 1)[0][0]", "NumPy arrays", None),
    (
        "return self.one & 0xFFFFFFFFFFFFFFFF",
        "np.uint64(",
        "return np.uint64(self.one) & np.uint64(0xFFFFFFFFFFFFFFFF)",
    ),
    ("return self.one / 2**64", "2.0 ** 64", "return self.one / 2.0**64"),
    ("return any(x > 1 for x in TABLE)", "brackets", "return any([x > 1 for x in TABLE])"),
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
]
SAME = [
    "return sum([a * b for a, b in self.pairs]) + (0.5 in self.north) + 9 * max(self.south)",
    "return (self.north + TABLE[:2])[1] * 10 + np.abs(self.pairs[1])[0]",
    "x = self.reals[:5].copy()\nx[1:] += x[:-1]\nreturn x[4] * 1e18",
    "return wrapping(self.one + 6) % 1000 + declared(self.one) * 2",
    "x = self.reals[:50]\nreturn x.std(), np.var(x), np.exp(x), np.log(abs(x[3])), x @ x, x**3",
    "x = self.columns\nreturn x.sum(), np.dot(x[3], self.reals[:40]), x.mean(axis=0), x.T[1]",
    "x = self.reals[:9].copy()\nnp.maximum(x[1:], x[:-1], x[1:])\nx **= 3\nreturn abs(x)",
    "x = np.zeros(6, int)\nx.reshape(2, 3)[..., 1] = (4, 5)\nx[x < 1] = 9\nreturn x.argsort()",
    "x = np.array([TABLE[i] for i in range(3)])\nreturn x[np.array([2, 0])], np.where(x > 0)",
    "return np.dot(GAPPED[:, 0], self.reals[:200]), GAPPED.sum(), GAPPED[3], NO_AXES + 1, EMPTY",
    "return np.clip(self.north[1], 0, 0.3), np.clip(self.one, 2, 5), self.pixels + 100",
    "return np.exp(self.light[0]), np.linalg.inv(np.eye(2) + 1), np.iinfo(np.int8).max",
    "x = TABLE * 2 + np.exp(TABLE) * TABLE**2\nreturn x, (1 if x[:1] else 2), np.float32(x)",
    "total = 0\nfor (i,), x in np.ndenumerate(TABLE): total += i * x\nreturn total, sorted(TABLE)",
    "return TABLE[Mood.CALM], Mood.RASH * int(Mood.CALM), Mood.RASH.value, self.one == Mood.CALM",
    "return np.array([x * x for x in TABLE * 1e100])",
    "return self.reals[0] * 2**62, max(self.one, 1e300), either(0) * 1e300",
]
TOO_LARGE = [
    "return (self.one + 6) * 6364136223846793005 % 11",
    "return self.pixels[0] + self.pixels[1]",
    "total = 0\nfor each in self.pixels: total += each\nreturn total",
    "x = 2**40 if self.one else 0.5\nreturn (x * x + 1) % 2",
    "return 2 ** -self.one * 4",
    "return (either(self.one) * either(self.one) + 1) % 2",
    "x = [0.5, 2**40]\nreturn (x[1] * x[1] + 1) % 2",
    "a = [0.5, 2**40]\nfor x in a: last = (x * x + 1) % 2\nreturn last",
    "return (2**60 + self.one) % either(self.one)",
]
RAISING = [
    "if self.one: raise MistakeError('always')",
    "if self.one: raise MistakeError('with values', self.one, self.north[0])",
    "if self.one: raise ValueError(f'{self.north[0]} is below {self.one}')",
    "assert self.one > 1, 'too small'",
    "if self.one > 1: late = 1\nreturn late",
    "return math.factorial(-self.one)",
    "return TABLE[self.pixels > 0]",
    "x = TABLE.copy()\nx[:] = self.reals[:2]",
]
OUTSIDE = "return declared(self.one + math.floor(9.5))"


@pytest.fixture(scope="module")
def both():
    """Gives two functions that run the body of a method of Data: in Python, and compiled."""
    bodies = [body for refused, _, repaired in REFUSED for body in (refused, repaired) if body]
    bodies += [*SAME, *TOO_LARGE, *RAISING, OUTSIDE]
    cases, data = {body: function_of(body, globals()) for body in bodies}, Data()
    bench = Bench(cases, data, names_lines=True)
    return lambda body: (partial(cases[body], data), partial(bench.call, body, data))


@pytest.mark.parametrize(("refused", "advice", "repaired"), REFUSED)
def test_a_refusal_names_a_repair_that_works(both, refused, advice, repaired):
    with pytest.raises(CannotCompile, match=r"^value, at line") as caught:
        both(refused)[1]()
    assert advice in str(caught.value)
    if repaired:
        python, compiled = both(repaired)
        assert compiled() == python()


@pytest.mark.parametrize("body", SAME)
@pytest.mark.filterwarnings("ignore:Passing more than 2 positional")
def test_these_give_the_same(both, body):
    python, compiled = both(body)
    assert is_same(compiled(), python())


@pytest.mark.parametrize("body", TOO_LARGE)
def test_a_number_that_cannot_be_held_raises(both, body):
    with pytest.raises(CompiledOverflow):
        both(body)[1]()


@pytest.mark.parametrize("body", RAISING)
def test_an_exception_keeps_its_type_and_message_and_names_the_line(both, body):
    errors = []
    for function in both(body):
        with pytest.raises(Exception) as caught:  # noqa: PT011
            function()
        errors.append((caught.type, caught.value.args))
    assert errors[0] == errors[1]
    assert caught.value.__notes__ == [f"In value, at line {2 + body.count(chr(10))}."]


def test_an_index_is_checked_in_a_helper_with_a_signature(both):
    with pytest.raises(IndexError) as caught:
        both(OUTSIDE)[1]()
    assert "return TABLE[index]" in caught.value.__notes__[0]


def test_a_function_that_does_more_than_compute_is_never_tried(tmp_path):
    body = f"np.save({str(tmp_path / 'saved')!r}, TABLE)"
    assert "save" in Bench({body: function_of(body, globals())}, Data()).refusals[body]
    assert not any(tmp_path.iterdir())
