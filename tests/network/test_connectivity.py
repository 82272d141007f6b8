"""The connectivity that a run reports."""

import math

import networkx as nx
import pytest

from sds_actors import replay, report, simulate
from sds_actors.view.terminal.run_summary import summary
from tests.network.test_movement import moving
from tests.support import synthetic


def test_a_fixed_graph():
    assert simulate(synthetic(agents=9, time=1)).connectivity[:4] == (8, 0, None, None)
    graph = nx.DiGraph([(0, 1), (0, 2), (0, 3), (1, 0), (2, 0)])
    had = simulate(synthetic(agents=4, time=1, network__topology=graph)).connectivity
    assert had[:4] == (1.25, 0.25, None, None)


@pytest.mark.parametrize("clock", ["poisson", "lockstep"])
@pytest.mark.parametrize(
    ("at_end", "time", "exact"),
    [
        ("repeat", 5, (2 * 4 / 15, 7 / 15, 2, None)),
        ("repeat", 10, (2 * 9 / 30, 12 / 30, 9 / 3, 5)),
        ("silence", 20, (2 * 9 / 60, 42 / 60, 9 / 3, 5)),
        ("repeat", 20, (2 * 18 / 60, 24 / 60, 18 / 5, (5 + 5 + 6) / 3)),
    ],
)
def test_a_trace(clock, at_end, time, exact, tmp_path):
    file = tmp_path / "trace.csv"
    file.write_text("start,end,a,b\n0,1,x,y\n1,2,y,x\n3,7,y,z\n7,10,x,y\n")
    trace = {"kind": "contacts", "file": file, "time_scale": 1, "at_end": at_end}
    scenario = synthetic(agents=3, time=time, clock__kind=clock, network__topology=trace)
    result = simulate(scenario, log=tmp_path / "run.jsonl")
    assert result.connectivity[:4] == pytest.approx(exact)
    file.unlink()
    assert replay(tmp_path / "run.jsonl").connectivity == result.connectivity


def test_movement_gives_the_exact_values_in_a_run_that_is_shorter_than_a_gap(tmp_path):
    scenario = moving(300, 60, range=0.05, speed=0.04)
    result = simulate(scenario, engine="compiled", log=tmp_path / "run.jsonl", log_level="samples")
    near, meetings = math.pi * 0.05**2, 8 * 0.05 * 0.04 / math.pi
    exact = (299 * near, (1 - near) ** 299, near / meetings, (1 - near) / meetings)
    assert result.connectivity[:4] == pytest.approx(exact, rel=0.05)
    assert replay(tmp_path / "run.jsonl").connectivity == result.connectivity
    assert f"{result.connectivity.peers} peers on average" in summary(result)
    report(tmp_path / "run.jsonl", tmp_path / "run.html")
    assert "Contacts last" in (tmp_path / "run.html").read_text("utf-8")


@pytest.mark.parametrize("topology", [{"speed": 0}, {"range": 2}, {"range": 1e-6}])
@pytest.mark.parametrize("agents", [1, 30])
def test_contacts_that_never_end_have_no_length(agents, topology):
    assert simulate(moving(agents, 2, **topology)).connectivity[2:4] == (None, None)
