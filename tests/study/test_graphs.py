"""A graph from Python, shared by the runs of a cell."""

import networkx as nx

from sds_actors import simulate
from sds_actors.network import topology
from tests.study.support import quick, small


def test_it_is_not_converted_for_each_run_and_gives_the_same_rows(tmp_path, monkeypatch):
    converted, convert = [], topology.from_networkx
    monkeypatch.setattr(topology, "from_networkx", lambda *a: converted.append(1) or convert(*a))
    study = small({}, 12, network__topology=nx.cycle_graph(20))
    runs = quick(study, tmp_path).runs
    assert len(converted) < 6
    for row in runs.rows(named=True):
        assert simulate(study.scenario(row)).fingerprint == row["fingerprint"]


def test_a_data_frame_can_be_swept(tmp_path):
    study = small({}, 2, network__topology=nx.to_pandas_edgelist(nx.cycle_graph(20)))
    same = small({}, 2, network__topology=nx.cycle_graph(20))
    for row in quick(study, tmp_path).runs.rows(named=True):
        assert simulate(same.scenario(row)).fingerprint == row["fingerprint"]
