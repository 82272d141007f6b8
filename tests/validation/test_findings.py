"""The tables of docs/findings.md come from their command."""

import re

from tests.study.support import quick, small
from tests.validation.findings import FINDINGS, PAGE, ROOT, pivot, with_table


def test_every_finding_has_a_study_and_a_filled_table():
    filled = re.findall(r"<!-- table (\S+) -->\n\n[^<]", PAGE.read_text("utf-8"))
    assert sorted(filled) == sorted(FINDINGS)
    assert set(FINDINGS) <= {file.stem for file in (ROOT / "examples" / "studies").iterdir()}


def test_a_table_replaces_its_own_place_alone(tmp_path):
    result = quick(small({"network.loss": [0, 0.5], "agents": [10]}), tmp_path)
    other = "<!-- table b -->\nkept\n<!-- end -->\n"
    lines = pivot("network.loss", "agents", "converged")(result)
    page = with_table(f"<!-- table a -->\nstale\n<!-- end -->\n{other}", "a", lines)
    assert "stale" not in page
    assert page.endswith(f"| 0.5 | 0% (0 to 56) |\n\n<!-- end -->\n{other}")
