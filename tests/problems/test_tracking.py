"""Following a target through a video."""

import tracemalloc

import numpy as np
import pytest
from PIL import Image

from sds_actors import Scenario, search, simulate
from sds_actors.view.terminal.run_summary import summary
from tests.benchmarks.search_targets import jpeg, moving
from tests.problems.generated import landscape


def clip(seed, frames=20):
    patch = landscape(seed + 10)[60:76, 40:56]
    return moving(np.random.default_rng(seed), landscape(1), patch, frames)


def near(result, path):
    return [
        best is not None and np.abs(best.mapping - place).max() <= 2
        for best, place in zip(result.track, path, strict=True)
    ]


@pytest.mark.parametrize("seed", range(3))
def test_the_defaults_follow_a_pixel_a_frame(seed):
    patch, video, path = clip(seed)
    plain = simulate(
        Scenario(seed=seed, problem={"file": video, "target": patch}), engine="compiled"
    )
    searched = search(patch, video, {"seed": seed})
    assert all(near(plain, path)[1:])
    assert all(near(searched, path)[1:])
    assert searched.significant


def test_search_follows_a_target_through_lossy_frames():
    patch, video, path = clip(3)
    result = search(patch, np.stack([jpeg(frame, 60) for frame in video]), {"seed": 1})
    assert all(near(result, path)[1:])
    assert result.significant


def test_a_video_without_the_target_is_no_match():
    result = search(landscape(2)[60:76, 40:56], clip(1, 8)[1], {"seed": 1})
    assert result.significant is False
    assert "No match" in summary(result)


@pytest.mark.parametrize("changes", [{"problem.frame_time": 20}, {"halt.max_time": 400}])
def test_a_video_that_was_skimmed_or_not_finished_is_unsure(changes):
    result = search(landscape(2)[60:76, 40:56], clip(1, 3)[1], {"seed": 1, **changes})
    assert result.verdict == "unsure"


def test_a_target_in_one_late_frame_is_named():
    video = np.stack([landscape(seed, 40) for seed in range(16)])
    result = search(video[14, 20:32, 5:17], video, {"seed": 1})
    assert "Best match: frame 14, row 20, column 5, score 1.0000" in summary(result)


def test_a_target_that_leaves_was_still_found():
    patch, video, _ = clip(1, 8)
    video[4:] = landscape(1)
    result = search(patch, video, {"seed": 1})
    assert [bool(best) and best.score == 1 for best in result.track] == [True] * 4 + [False] * 4
    assert result.significant
    assert "No match" not in summary(result)


def test_frames_are_not_kept(tmp_path):
    picture = np.tile(landscape(1), (3, 3, 1))
    for frame in range(60):
        Image.fromarray(picture).save(tmp_path / f"{frame}.bmp")
    problem = {"file": tmp_path, "target": picture[60:68, :8], "frame_time": 1}
    scenario = Scenario(seed=1, agents=10, problem=problem)
    simulate(
        scenario.replace({"halt.max_time": 1}), engine="python"
    )  # imports are not the video's memory
    tracemalloc.start()
    try:
        assert len(simulate(scenario, engine="python").track) == 60
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 15 * picture.nbytes
