import re
from itertools import islice

import pytest

from tests.validation import PAGE, SECTIONS, plateaus

TABLES = dict(
    re.findall(r"<!-- table (\S+) -->(.*?)<!-- end -->", PAGE.read_text("utf-8"), re.DOTALL)
)


def checked(figures):
    figures = list(figures)
    assert figures
    assert [figure for figure in figures if not figure.agrees] == []
    return figures


SLOW = ("quorum", "near_miss", "two_way")  # each needs a compile of its own


@pytest.mark.parametrize("name", [name for name in SECTIONS if name not in SLOW])
def test_the_product_agrees_with_known_results_as_the_page_says(name):
    for figure in checked(SECTIONS[name](full=False)):
        assert figure.line() in TABLES[name], f"Stale. Run python -m tests.validation {name}"


@pytest.mark.parametrize("section", [plateaus.lockstep, plateaus.latency_and_loss])
def test_uncompiled_agents_reach_the_predicted_plateaus(section):
    checked(islice(section(full=False, engine="python", time=40), 2))


def test_the_page_has_every_table_and_no_disagreement():
    assert list(TABLES) == list(SECTIONS)
    assert not any("disagrees" in table for table in TABLES.values())
