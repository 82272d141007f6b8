"""The tables of docs/results/searching.md come from today's command."""

import pytest

from tests.benchmarks.searching import PAGE, TABLES, stamp


@pytest.mark.parametrize("name", TABLES)
def test_no_table_is_stale(name):
    assert f"<!-- table {name} -->\n\n{stamp(name)}\n" in PAGE.read_text("utf-8")
