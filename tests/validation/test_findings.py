"""The tables of docs/results/findings.md come from their command."""

import re
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from examples.studies import crashes
from tests.study.support import quick, small
from tests.validation.findings import FINDINGS, PAGE, pivot, stamp, with_table


def test_every_table_is_a_finding():
    assert sorted(re.findall(r"<!-- table (\S+) -->", PAGE.read_text("utf-8"))) == sorted(FINDINGS)


@pytest.mark.parametrize("name", FINDINGS)
def test_no_table_is_stale(name):
    start = f"<!-- table {name} -->\n\n{stamp(name)}\n"
    assert start in PAGE.read_text("utf-8"), f"Run python -m tests.validation.findings {name}"


def test_a_table_replaces_its_own_place_alone(tmp_path):
    result = quick(small({"network.loss": [0, 0.5], "agents": [10]}), tmp_path)
    other = "<!-- table b -->\nkept\n<!-- end -->\n"
    lines = pivot(["network.loss"], "agents", "converged")(result)
    page = with_table(f"<!-- table a -->\nstale\n<!-- end -->\n{other}", "a", lines)
    assert "stale" not in page
    assert page.endswith(f"| 0.5 | 0% (0 to 71) |\n\n<!-- end -->\n{other}")


@pytest.mark.parametrize(
    ("levels", "shown"),
    [([0.7, 0.2], "| 9 (8 to 10) at 70% | 9 (8 to 10) at 20% |"), ([0.7, 0.7], "level of 70%")],
)
def test_a_time_comes_with_its_level(levels, shown):
    times = {"median_time": 9, "median_time_low": 8, "median_time_high": 10}
    summary = pl.DataFrame({"a": 1, "b": [1, 2], "level": levels, **times})
    result = SimpleNamespace(summary=summary, grid={"a": [1], "b": [1, 2]})
    assert shown in "\n".join(pivot(["a"], "b", "median_time")(result))


def test_the_same_harm_is_read_off_the_curve_of_random_crashes():
    random = 0.7 - 0.002 * np.array([crashes.RANDOM])
    same_harm = crashes.equivalents(np.array([[0.6, 0.41, 0.1]]), random)
    assert same_harm == pytest.approx([50, 145, np.nan], nan_ok=True)  # the last is off the curve
