"""The tables of docs/results/findings.md come from their command."""

import re

import pytest

from tests.study.support import quick, small
from tests.validation.findings import PAGE, SWEEPS, stamp, with_table
from tests.validation.findings_tables import pivot


def test_every_table_is_a_finding():
    assert sorted(re.findall(r"<!-- table (\S+) -->", PAGE.read_text("utf-8"))) == sorted(SWEEPS)


@pytest.mark.parametrize("name", SWEEPS)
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
