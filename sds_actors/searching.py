"""The settings under which SDS finds the best match, and not merely a good one."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sds_actors.problems.loading import load_problem
from sds_actors.result import Result
from sds_actors.scenario import Scenario
from sds_actors.scenario.tables import overlay
from sds_actors.simulation import simulate

# A draw on a match that scores 0.75 grows to a cluster about every other time, so after this many
# fresh draws per mapping the chance of having missed one is about exp(-7).
PATIENCE = 14


def search_scenario(target: Any, file: Any, changes: Mapping[str, Any] | None = None) -> Scenario:
    """Verify each cluster and release it, until a match is exact or a better one is unlikely."""
    table = overlay({"problem": {"target": target, "file": file}}, changes or {})
    plain = Scenario(**table)
    size = load_problem(plain.problem).size
    chosen: dict[str, Any] = {}
    if plain.network.topology.kind == "complete":
        # Ten agents must not meet on one mapping by chance, and a large space needs fewer samples.
        chosen["agents"] = max(min(size // 10, 1000), min(size // 5000, 20_000), 100)
    if plain.problem.kind != "video":
        chosen["verify"] = {"patience": PATIENCE, "refine": plain.problem.kind == "image"}
    return Scenario(
        **overlay({"problem": {"target": target, "file": file}, **chosen}, changes or {})
    )


def search(
    target: str | Path | Any,
    file: str | Path | Any,
    changes: Mapping[str, Any] | None = None,
    *,
    engine: str = "auto",
    **options: Any,
) -> Result:
    """Find the best match. `changes` are settings by dotted name; `options` go to `simulate`."""
    return simulate(search_scenario(target, file, changes), engine=engine, **options)
