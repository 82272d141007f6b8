"""Where the player puts the agents."""

from itertools import pairwise

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from sds_actors.view.player.layout import standing
from tests.replay.runs import write_log
from tests.support import synthetic


def stage(folder, agents, topology):
    scenario = synthetic(agents=agents, time=0.01, started=0, network__topology=topology)
    _, log = write_log(folder, scenario)
    made = standing(log, np.arange(log.scenario.agents), 0, np.empty((0, 2), int))
    return made["places"][0], made["links"]


@pytest.mark.parametrize(
    ("agents", "topology", "links"),
    [(500, "ring", 500), (48, {"kind": "torus", "rows": 6}, 82), (60, "scale-free", 116)],
)
def test_neighbours_stand_near_and_none_hides_another(tmp_path, agents, topology, links):
    places, pairs = stage(tmp_path, agents, topology)
    assert len(pairs) == links
    assert np.linalg.norm(np.diff(places[pairs], axis=1), axis=2).mean() < pdist(places).mean() / 2
    assert pdist(places).min() > 0.01


@pytest.mark.parametrize("kind", ["file", "contacts"])
def test_a_large_graph_from_a_file_keeps_its_shape(tmp_path, kind):
    grid = np.random.default_rng(0).permutation(400).reshape(20, 20)
    edges = [(a, b) for rows in (grid, grid.T) for row in rows for a, b in pairwise(row)]
    head, time = ("time,", "0,") if kind == "contacts" else ("", "")
    lines = (f"{time}{a},{b}\n" for a, b in edges)
    (tmp_path / "grid.csv").write_text(f"{head}source,target\n{''.join(lines)}")
    places, pairs = stage(tmp_path, 400, {"kind": kind, "file": tmp_path / "grid.csv"})
    assert len(pairs) == 760
    assert np.linalg.norm(np.diff(places[pairs], axis=1), axis=2).mean() < pdist(places).mean() / 4
