"""Pictures as search spaces."""

import numpy as np
import pytest
from PIL import Image

from sds_actors import InputError, search
from tests.benchmarks.search_targets import disc, grey, jpeg
from tests.problems.generated import landscape, problem

PICTURE = landscape(1)
PATCH, AT = PICTURE[60:76, 40:56], 60 * 120 + 40


def test_the_worst_channel_decides_the_test_and_grades_the_score():
    row = np.array([[[9, 0, 1], [17, 0, 1], [9, 8, 255], [1, 0, 1]]], np.uint8)
    picture = problem(file=row, target=row[:, 3:])
    assert [picture.score(mapping) for mapping in range(4)] == [0.75, 0.5, 0, 1]
    assert [picture.space.passes(mapping, 0) for mapping in range(4)] == [True, True, False, True]


@pytest.mark.parametrize(
    ("file", "target"),
    [(PICTURE, disc(PATCH)), (PICTURE, grey(PATCH)), (grey(PICTURE), PATCH)],
    ids=["transparent corners", "grey in colour", "colour in grey"],
)
def test_a_patch_is_exact_where_it_was_cut(file, target):
    top = problem(file=file, target=target).scan()
    assert (top.score, top.mappings.tolist()) == (1, [AT])


GREY = grey(PICTURE).astype(np.uint16)
HOT = np.where(np.indices(GREY.shape).sum(axis=0) < 20, 65535, GREY).astype(np.uint16)


@pytest.mark.parametrize(
    "pixels",
    [GREY, GREY * 4, GREY + 30_000, HOT, GREY - np.int32(900), GREY / 1e6, GREY * 1e3],
    ids=["dim", "10 bits", "offset", "hot corner", "negative", "faint", "large"],
)
def test_deep_pictures_keep_their_detail(pixels, tmp_path):
    Image.fromarray(pixels).save(tmp_path / "a.tif")
    Image.fromarray(pixels[60:76, 40:56]).save(tmp_path / "b.tif")
    for file, target in ((tmp_path / "a.tif", tmp_path / "b.tif"), (pixels, pixels[60:76, 40:56])):
        picture = problem(file=file, target=target)
        top = picture.scan()
        assert (top.score, top.mappings.tolist()) == (1, [AT])
        assert picture.score(AT + 5) < 0.8


def test_every_frame_has_the_first_ones_scale():
    video = problem(file=np.stack([GREY[::-1], GREY]) * 4, target=GREY[60:76, 40:56] * 4)
    video.change()
    assert video.scan().mappings.tolist() == [AT]


@pytest.mark.parametrize("deep", [GREY, GREY * 257, GREY / 255], ids=["dim", "full", "floats"])
def test_depths_may_differ(deep):
    assert problem(file=deep, target=grey(PATCH)).score(AT) == 1
    assert problem(file=grey(PICTURE), target=deep[60:76, 40:56]).score(AT) == 1


def test_depths_that_no_convention_relates_are_refused():
    with pytest.raises(InputError, match="Save both at one depth"):
        problem(file=GREY * 16, target=grey(PATCH))


@pytest.mark.parametrize("page", [1, 2, 4])
def test_every_page_is_searched(page, tmp_path):
    pages = [landscape(2, 40), landscape(3, 60, 1), landscape(4, 4), landscape(5, 30)]
    first, *rest = map(Image.fromarray, pages)
    first.save(tmp_path / "a.tif", save_all=True, append_images=rest)
    result = search(pages[page - 1][20:28, 22:30], tmp_path / "a.tif", {"seed": 1}, engine="python")
    assert (result.best.page, result.best.mapping, result.best.score) == (page, (20, 22), 1)
    assert problem(file=tmp_path / "a.tif", target=PATCH[:8, :8]).size == 33**2 + 53**2 + 23**2


def test_a_target_never_overhangs_an_edge():
    picture = problem(file=PICTURE[:4, :5], target=PICTURE[:3, :3])
    assert list(filter(picture.space.holds, range(-5, 25))) == [0, 1, 2, 5, 6, 7]


def test_tightening_lets_three_quarters_of_the_match_pass():
    picture = problem(file=PICTURE, target=jpeg(PATCH, 95))
    picture.tighten(AT)
    assert picture.space.tolerance < 16
    assert 0.75 <= np.mean([picture.space.passes(AT, offset) for offset in range(256)]) < 0.9


@pytest.mark.parametrize("seed", range(2, 12))
def test_only_the_same_detail_beats_chance(seed):
    own = jpeg(PICTURE[40 + seed :, 7 * seed :][:16, :16], 60)
    other = landscape(seed)[60:76, 40:56]
    for target, expected in ((own, True), (disc(own), True), (other, False)):
        picture = problem(file=PICTURE, target=target)
        top = picture.scan()
        assert picture.is_match(int(top.mappings[0]), top.score) is expected


def test_a_shared_slope_is_no_detail():
    slope = np.add.outer(np.arange(60), np.arange(60)).astype(np.uint8) * 2
    assert not problem(file=slope, target=slope[:30, :30] + 1).beats_chance(0, 31 / 32)


@pytest.mark.parametrize(
    ("target", "cause"),
    [(np.zeros((121, 2), np.uint8), "2 x 121"), (np.zeros((2, 2, 4), np.uint8), "transparent")],
)
def test_an_impossible_target_is_refused(target, cause):
    with pytest.raises(InputError, match=cause):
        problem(file=PICTURE, target=target)
