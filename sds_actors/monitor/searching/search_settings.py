"""The settings under which SDS finds the best match, and not merely a good one."""

import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sds_actors.monitor.searching.thoroughness import GOOD
from sds_actors.problems.loading import load_problem
from sds_actors.scenario import Scenario
from sds_actors.scenario.nested_tables import overlay
from sds_actors.scenario.problem_settings import VideoProblem

# A draw on a match that scores 0.75 grows to a cluster four times in ten or more, so after this
# many fresh draws per mapping the chance of having missed one is below exp(-6.4), or 0.2%.
PATIENCE = 16
_DRAWS_PER_AGENT = 100  # however small the space, a cluster needs time to grow
_VIDEO_CYCLES = 30_000_000  # a few seconds; a clip this small has each frame searched in full
_VIDEO_TOLERANCE = 24  # each frame starts at this, and its best match tightens it
# A search is more lenient than a run, unless it is told otherwise.
_KIND_DEFAULTS: dict[str, dict[str, Any]] = {
    "text": {"problem.ignore_typography": True},
    "fasta": {"problem.strand": "both"},
}


def search_scenario(target: Any, file: Any, changes: Mapping[str, Any] | None = None) -> Scenario:
    """Verify each cluster and release it, until a match is exact or a better one is unlikely."""
    table, changes = {"problem": {"target": target, "file": file}}, changes or {}
    problem = Scenario(**overlay(table, changes)).problem
    table = overlay(table, _KIND_DEFAULTS.get(problem.kind, {}))
    if problem.kind == "fasta" and isinstance(target, str) and os.path.isfile(target):  # noqa: PTH113
        table = overlay(table, {"problem.target": Path(target)})
    plain = Scenario(**overlay(table, changes))
    return Scenario(**overlay(overlay(table, _strategy(plain, changes)), changes))


def _strategy(plain: Scenario, changes: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that suit this problem's kind and size, by dotted name."""
    problem, kind = load_problem(plain.problem), plain.problem.kind
    size, frames = problem.size, len(problem.change_times) + 1
    chosen: dict[str, Any] = {}
    if frames == 1 and _is_gif(plain) and "problem.kind" not in changes:
        chosen["problem.kind"] = kind = "image"
    agents = plain.agents or _agents(size, is_video=kind == "video")
    if plain.network.topology.kind == "complete":
        chosen["agents"] = agents
    chosen["verify.refine"] = kind in ("image", "video")
    if kind == "video" and isinstance(plain.problem, VideoProblem):
        chosen["problem.tolerance"] = _VIDEO_TOLERANCE
        # Half of the agents may be active on chance passes, and so not drawing.
        whole = 2 * PATIENCE * size / agents
        is_small = whole * agents * frames <= _VIDEO_CYCLES
        # The frames of any other clip share as many draws as one picture gets.
        needed = math.ceil(whole if is_small else PATIENCE * size / agents / frames)
        chosen["problem.frame_time"] = max(plain.problem.frame_time, needed)
    else:
        chosen["verify.vouch"] = GOOD
        chosen["verify.patience"] = max(PATIENCE, _DRAWS_PER_AGENT * min(agents, 10_000) // size)
    return chosen


def _is_gif(plain: Scenario) -> bool:
    """Was it taken for a video only because it is a GIF? Many of those are still pictures."""
    file = plain.problem.file if isinstance(plain.problem, VideoProblem) else None
    if (
        not (isinstance(file, Path) and file.is_file())
        or "frame_time" in plain.problem.model_fields_set
    ):
        return False
    with file.open("rb") as stream:
        return stream.read(4) == b"GIF8"


def _agents(size: int, *, is_video: bool) -> int:
    """How many agents to search with.

    In a small space they must be few, or ten would meet on one mapping by chance and be verified.
    In a large one, more agents make the draws in less time, and so with fewer samples.
    """
    large = min(size // 100, 5000) if is_video else min(size // 5000, 20_000)
    return max(100, min(size // 10, 1000), large)
