"""`search` with no options finds the top score, and knows when that is only chance."""

import numpy as np
import pytest
from PIL import Image

from sds_actors import search
from sds_actors.problems.raster import RasterProblem
from sds_actors.truth import is_right, scan
from sds_actors.view.terminal.run_summary import summary
from tests.benchmarks import search_targets as make
from tests.problems.generated import landscape, prose

TEXT, PICTURE = prose(1), landscape(1)
BASES = make.letters(np.random.default_rng(1), make.BASES, 20_000)
seeds = pytest.mark.parametrize("seed", range(5))


@pytest.fixture
def find(tmp_path):
    def find(target, space, seed=1, name="space.txt"):
        if isinstance(space, str):
            (tmp_path / name).write_text(space)
            space = tmp_path / name
        return search(target, space, {"seed": seed}, engine="compiled")

    return find


@seeds
def test_a_phrase_with_a_quarter_changed(find, seed):
    rng = np.random.default_rng(seed)
    result = find(make.mutate(rng, make.piece(rng, TEXT, 32, 32), 8, make.LETTERS), TEXT, seed)
    assert is_right(result)
    assert (result.reason, result.significant) == ("better-unlikely", True)
    assert result.scorings < 0.05 * len(TEXT)


@seeds
def test_close_runners_up_are_listed_after_the_best(find, seed):
    result = find(*make.rivals(np.random.default_rng(seed), TEXT), seed)
    assert [round(30 * match.score) for match in result.matches[:6]] == [29, 28, 28, 28, 28, 28]


@seeds
def test_mutated_dna_is_a_match_and_random_dna_is_none(find, seed):
    rng, genome = np.random.default_rng(seed), f">phage\n{BASES}\n"
    result = find(make.mutate(rng, BASES[600:640], 10, make.BASES), genome, seed, "a.fa")
    assert (result.best.record, result.best.mapping, result.significant) == ("phage", 600, True)
    assert find(make.letters(rng, "TGCA", 40), genome, seed, "a.fa").verdict == "no-match"


@seeds
def test_a_phrase_of_the_same_language_is_no_match(find, seed):
    assert find(prose(seed + 2)[:40], TEXT, seed).verdict == "no-match"


@seeds
def test_patches_come_back_where_they_were_cut(find, seed):
    sky = find(PICTURE[seed : seed + 12, 50:62], PICTURE, seed)
    assert (sky.reason, sky.best.mapping) == ("verified", (seed, 50))
    lossy = find(make.jpeg(PICTURE[70:94, seed : seed + 24], 75), PICTURE, seed)
    assert (lossy.best.mapping, lossy.significant) == ((70, seed), True)
    assert lossy.scorings < 0.05 * 109**2


@seeds
def test_a_patch_of_another_picture_is_no_match(find, seed):
    assert find(landscape(seed + 2)[60:76, 40:56], PICTURE, seed).verdict == "no-match"


@pytest.mark.parametrize(
    ("target", "space"),
    [
        ("hello world", "hello world"),
        ("hello wurld", "hello world"),
        ("hahahaha", "aaaaaaah"),
        ("hahahaha", "aaaaaaah" * 300 + "hahahaha"),
        ("sitting by her sister", "tired of sitting by\nher sister on the bank"),
        ("a" * 7 + "b", "a" * 2000 + "b"),
        (BASES[:30].translate(str.maketrans("ACGT", "0101")), f"{3**5000:b}"),
    ],
    ids=["whole", "nearly whole", "poor", "repetitive", "line break", "decoys", "binary"],
)
def test_awkward_texts(find, target, space):
    result = find(target, space)
    assert result.winner in scan(result.scenario)


@pytest.mark.parametrize(
    ("changes", "reason", "verdict"),
    [
        ({"network.loss": 0.3}, "better-unlikely", "no-match"),
        ({"network.loss": 0.7}, "unsure", "unsure"),
        ({"network.latency": 3}, "unsure", "unsure"),
        ({"network.topology": "ring", "agents": 300}, "unsure", "unsure"),
        ({"halt.max_time": 20}, "time-limit", "unsure"),
        ({"network.loss": 0.7, "verify.vouch": None}, "better-unlikely", "unsure"),
    ],
)
def test_no_match_is_said_only_where_a_match_would_have_been_found(
    changes, reason, verdict, tmp_path
):
    (tmp_path / "a.txt").write_text(TEXT[:5000])
    result = search(prose(2)[:40], tmp_path / "a.txt", {"seed": 1, **changes}, engine="compiled")
    assert (result.reason, result.verdict) == (reason, verdict)
    words = summary(result)
    assert ("No match" in words) == ("is unlikely" in words) == (verdict == "no-match")
    assert ("Unsure" in words) == (verdict == "unsure")


def test_a_hundred_of_thousands_of_ties_are_listed(find):
    result = find("connection refuzed", "connection refused\n" * 2000)
    assert result.significant
    assert [match.score for match in result.matches[:100]] == [17 / 18] * 100


def test_a_still_gif_is_searched_as_a_picture(find, tmp_path):
    picture = landscape(1, channels=1)
    Image.fromarray(picture).save(tmp_path / "still.gif")
    result = find(picture[3:15, 50:62], tmp_path / "still.gif")
    assert (result.reason, result.best.mapping) == ("verified", (3, 50))


def test_the_scan_is_never_consulted(find, monkeypatch):
    monkeypatch.setattr(RasterProblem, "_points_lost", None)
    assert find("?" + TEXT[501:540], TEXT).best.mapping == 500
    assert find(make.jpeg(PICTURE[70:94, :24], 75), PICTURE).best.mapping == (70, 0)
