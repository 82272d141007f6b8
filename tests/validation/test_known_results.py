import inspect

import pytest

from tests.validation import SECTIONS, plateaus
from tests.validation.__main__ import PAGE


def misses(figures):
    figures = list(figures)
    assert figures
    return [figure for figure in figures if not figure.agrees]


@pytest.mark.parametrize("section", SECTIONS)
def test_the_product_agrees_with_known_results(section):
    assert not misses(section(full=False))


@pytest.mark.parametrize("section", [plateaus.lockstep, plateaus.latency_and_loss])
def test_the_actors_reach_the_predicted_plateaus(section):
    assert not misses(section(full=False, engine="actors", time=40))


def test_the_page_has_every_section_and_no_disagreement():
    page = PAGE.read_text(encoding="utf-8")
    assert all(f"## {inspect.getdoc(section)}\n" in page for section in SECTIONS)
    assert "**no**" not in page
