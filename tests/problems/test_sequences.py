"""Texts and genomes as search spaces."""

import bz2
import gzip
import lzma

import numpy as np
import pytest

from sds_actors import InputError, RunLog, Scenario, search
from sds_actors.core.files import read_text
from sds_actors.problems import text as texts
from sds_actors.scenario.upgrade import upgraded
from tests.benchmarks.search_targets import letters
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


def test_typography_is_ignored_but_places_count_in_the_files_characters(monkeypatch):
    monkeypatch.setattr(texts, "_BLOCK", 3)
    space = "  a \t b\n\n\u201cdon\u2019t\n    go\u00a0on\u201d"
    text = problem(space=space, target='"don\'t go  on"', ignore_typography=True)
    top = text.scan()
    place = text.describe(int(top.mappings[0]))
    assert (top.score, place["character"], place["line"], place["found"]) == (1, 9, 3, space[9:])
    assert text.locate(9) == top.mappings[0]
    assert problem(space=space, target="don't").scan().score == 0.8


@pytest.mark.parametrize("packer", [gzip, bz2, lzma])
def test_a_compressed_text_opens(packer, tmp_path):
    path = tmp_path / "story"
    path.write_bytes(packer.compress(b"one\r\n   two\r\n  three" + b"." * 2000))
    assert search("two three", path, {"seed": 1}, engine="python").best.mapping == 7
    with pytest.raises(InputError, match="unpacks to more than the limit"):
        read_text(path, "utf-8", limit=1000, repair="")
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match="cut short"):
        problem(file=path, target="two")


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


def fasta(folder, bases, **settings):
    (folder / "b.fa").write_text(f">r\n{bases}\n")
    return problem(file=folder / "b.fa", **settings)


def test_the_minus_strand_gives_the_lowest_base_and_reads_like_the_target(genome):
    best = search("TGTAATC", genome, {"seed": 1}, engine="python").best
    assert (best.record, best.mapping, best.strand, best.score) == ("two", 3, "-", 1)
    assert (best.before, best.found, best.after) == ("", "TGTAATC", "TGT")
    assert problem(file=genome, target="TGTAATC").scan().score < 1


@pytest.mark.parametrize(
    ("code", "matched"), [("A", "A"), ("T", "TU"), ("U", "TU"), ("R", "AGR"), ("N", "ACGTURY")]
)
def test_a_code_matches_the_bases_it_stands_for_and_never_an_n(code, matched, tmp_path):
    dna = fasta(tmp_path, "ACGTURYN-", target=code)
    assert "".join("ACGTURYN-"[at] for at in dna.scan().mappings) == matched


@pytest.mark.parametrize("strand", ["plus", "minus", "both"])
def test_the_test_the_score_and_the_scan_agree_on_dna(strand, tmp_path):
    rng = np.random.default_rng(1)
    dna = fasta(tmp_path, letters(rng, "ACGTACGTNR", 200), target="ARNTKCB", strand=strand)
    mappings = list(filter(dna.space.holds, range(400)))
    scores = [np.mean([dna.space.passes(at, offset) for offset in range(7)]) for at in mappings]
    assert len(mappings) == dna.size == 194 * (1 + (strand == "both"))
    assert list(map(dna.score, mappings)) == scores
    assert (
        dna.scan().mappings.tolist()
        == np.compress(np.equal(scores, max(scores)), mappings).tolist()
    )
    assert dna.background == pytest.approx(np.mean(scores), abs=0.01)


def test_proteins_have_one_strand_and_no_codes(tmp_path):
    protein = fasta(tmp_path, "MKNLFAGEPQNRT", target="NR", strand="both")
    assert (protein.size, protein.scan().mappings.tolist()) == (12, [10])
    assert "strand" not in protein.describe(10)


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        (">q GATTACA", "'>', which no sequence has"),
        ("5'-GATTACA-3'", "'5', which no sequence has"),
        ("GAT-TAC", "'-', but .* holds DNA"),
        ("PEPTIDE", "'E', but .* holds DNA"),
        ("absent.fa", "cannot be read"),
        ("a.fa", "3 records"),
    ],
)
def test_a_target_that_is_no_sequence_is_refused(genome, target, cause, monkeypatch):
    monkeypatch.chdir(genome.parent)
    with pytest.raises(InputError, match=cause):
        problem(file=genome, target=target)


@pytest.mark.parametrize("name", ["query.fa", "query"])
def test_the_target_may_be_a_fasta_file(genome, name, monkeypatch):
    monkeypatch.chdir(genome.parent)
    genome.with_name(name).write_text(">q\nGATT\nACA\n")
    result = search(name, genome, {"seed": 1}, engine="python", log="run.jsonl")
    assert (result.best.mapping, result.best.found) == (3, "GATTACA")
    assert RunLog("run.jsonl").rerun(engine="python").fingerprint == result.fingerprint
    assert problem(file=genome, target=">q\nGATT\nACA\n").scan().score == 1


def test_a_target_file_is_relative_to_the_scenario_and_was_letters_in_version_1(genome):
    genome.with_name("s.toml").write_text('problem = { file = "a.fa", target = "in/q.fa" }')
    assert Scenario.load(genome.with_name("s.toml")).problem.target == genome.parent / "in/q.fa"
    old = Scenario(problem={"file": genome, "target": "A"}).to_dict()
    old["problem"]["target"] = "AC.GT"
    assert Scenario(**upgraded(old, 1)).problem.target.strip() == "AC.GT"
