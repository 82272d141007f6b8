"""Texts and genomes as search spaces."""

import pytest

from sds_actors import InputError
from tests.problems.generated import problem, prose


def test_a_score_is_the_share_of_equal_characters():
    text = problem(space="the cat sat", target="cat")
    assert text.size == 9
    assert [text.score(mapping) for mapping in (0, 4, 8)] == [0, 1, 2 / 3]
    assert [text.space.passes(8, offset) for offset in range(3)] == [False, True, True]


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_any_line_ending_is_one_character(ending, tmp_path):
    (tmp_path / "a.txt").write_bytes(f"\ufeff“one”{ending}two three".encode())
    text = problem(file=tmp_path / "a.txt", target="two")
    assert text.scan().mappings.tolist() == [6]
    assert {"line": 2, "column": 1, "found": "two"}.items() <= text.describe(6).items()


def test_an_accent_matches_however_it_was_saved(tmp_path):
    (tmp_path / "a.txt").write_text("un cafe\u0301 noir", "utf-8")
    assert problem(file=tmp_path / "a.txt", target="caf\u00e9 noir").score(3) == 1
    assert problem(space="un caf\u00e9 noir", target="cafe\u0301 noir").score(3) == 1


def test_case_counts_unless_it_is_ignored():
    assert problem(space="ÉCOLE", target="école").score(0) == 0
    assert problem(space="ÉCOLE", target="école", ignore_case=True).score(0) == 1


def test_a_target_may_have_more_than_255_different_characters():
    target = "".join(map(chr, range(0x4E00, 0x4E00 + 300)))
    top = problem(space="ab" + target[:-3] + "xyz", target=target).scan()
    assert (top.score, top.mappings.tolist()) == (0.99, [2])


def test_a_target_longer_than_the_text_is_refused():
    with pytest.raises(InputError, match=r"4 characters, but .* only 3"):
        problem(space="abc", target="abcd")


def test_a_loose_match_in_a_text_needs_more_evidence():
    space = prose(1)
    text = problem(space=space, target=space[100:120])
    assert [text.beats_chance(100, score) for score in (0.3, 0.6, 0.75)] == [False, False, True]
    assert problem(space=space, target=space[100:160]).beats_chance(100, 0.6)


@pytest.fixture
def genome(tmp_path):
    (tmp_path / "a.fa").write_text(">one\nAAAAGA\nTT\n>short\nAC\n>two words\nacagat\ntaca\n")
    return tmp_path / "a.fa"


def test_a_match_spans_lines_ignores_case_and_names_its_record(genome):
    fasta = problem(file=genome, target="gatt aca")
    top = fasta.scan()
    (mapping,) = top.mappings.tolist()
    assert top.score == 1
    assert {"record": "two", "base": 3, "found": "GATTACA"}.items() <= fasta.describe(
        mapping
    ).items()


def test_a_match_never_spans_two_records(genome):
    fasta = problem(file=genome, target="TTACAC")
    assert fasta.scan().score < 1
    drawn = {fasta.space.draw(chance / 100) for chance in range(100)}
    assert drawn == set(filter(fasta.space.holds, range(-5, 30))) == {0, 1, 2, *range(10, 15)}
