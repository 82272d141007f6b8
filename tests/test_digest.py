"""The digest that the compile cache and the study store share sees every edit, or says so."""

import sys
from types import ModuleType

import numba
import pytest

from sds_actors import Scenario, Variant
from sds_actors.assembly import assemble
from sds_actors.core.digest import digest
from sds_actors.engines.compiled.compiled_swarm import program_shape
from sds_actors.engines.compiled.program_digest import program_digest

PROBLEM = """
import enum, functools, math, numba, numpy as np, threading, typing
{}
class Sites:
    hypotheses = range(5)
    def test(self, site, chance):
        return helper(site) > chance
"""
# Each has a `1` that the edit turns into a `2`.
HELPERS = {
    "slice": "WINDOW = slice(1, 4)\ndef helper(x): return np.arange(9)[WINDOW][x]",
    "array": "TABLE = np.ones((9, 3))[:, 0] * 1\ndef helper(x): return TABLE[x]",
    "default": "def helper(x, scale=1): return x * scale",
    "closure": "helper = (lambda scale: lambda x: x * scale)(1)",
    "wraps": "@functools.wraps(math.sin)\ndef helper(x): return 1",
    "call": "class Helper:\n    def __call__(self, x): return 1\nhelper = Helper()",
    "partial": "helper = functools.partial(max, 1)",
    "cache": "@functools.cache\ndef helper(x): return 1",
    "enum": "class Level(enum.IntEnum):\n    LOW = 1\ndef helper(x): return Level.LOW",
    "record": "class Pair(typing.NamedTuple):\n    a: int = 1\ndef helper(x): return Pair().a",
    "njit": "helper = numba.njit(lambda x: 1)",
    "signature": "helper = numba.njit('int64(i1)')(lambda x: x)",
    "vectorize": "helper = numba.vectorize(lambda x: 1)",
    "namesake": "import colorsys\ncolorsys.BEST = 1\ndef helper(x): return colorsys.BEST",
    "import": "import colorsys\ncolorsys.BEST = 1\n"
    "def helper(x):\n    from colorsys import BEST\n    return BEST",
}


def digests(helper):
    """For the store, and for the cache."""
    names = {"__name__": "sites"}
    exec(PROBLEM.format(helper), names)
    problem = names["Sites"]()
    return digest(problem), program_digest(program_shape(assemble(Scenario(problem=problem)), 0))


@pytest.mark.parametrize("helper", HELPERS.values(), ids=HELPERS)
def test_an_edit_changes_both_digests(helper, monkeypatch):
    monkeypatch.setitem(sys.modules, "colorsys", ModuleType("colorsys"))  # a user's own
    first, again, edited = map(digests, (helper, f"# A note.\n{helper}", helper.replace("1", "2")))
    for one, same, other in zip(first, again, edited, strict=True):
        assert one.value == same.value != other.value


def test_calling_an_njit_function_does_not_change_it():
    double = numba.njit(lambda x: 2 * x)
    before = digest(double).value
    assert (double(1), digest(double).value, len(double.signatures)) == (2, before, 1)


def test_a_variants_annotations_count_but_not_their_line():
    def variant(source):
        names = {"__name__": "rules", "Variant": Variant}
        exec(source, names)
        return names["Patient"]

    source = "Count = int\nclass Patient(Variant):\n    grace: Count = 1"
    used = variant(f"# A note.\n{source}")
    assemble(Scenario(problem={"size": 9}, protocol={"variant": used}))
    first, again, edited = map(
        digest, (variant(source), used, variant(source.replace("int", "float")))
    )
    assert first.value == again.value != edited.value


@pytest.mark.parametrize(
    ("value", "is_described"),
    [
        ("threading.Lock()", False),
        ("numba.vectorize(lambda x: x)", False),
        ("numba.cfunc('int64(int64)')(lambda x: x)", False),
        ("np.frompyfunc(abs, 1, 1)", False),
        ("numba.njit('int64(int64)')(lambda x: x)", True),
        ("np.sin, np.sum, math.sin, {'a', 3.0}, range(3), np.random.default_rng(1)", True),
    ],
)
def test_what_cannot_be_described_is_named(value, is_described):
    for found in digests(f"helper = {value}"):
        assert found.undescribed == (() if is_described else ("sites.helper",))
