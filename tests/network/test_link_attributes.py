"""Links' own latency and loss, from wherever the graph comes."""

import networkx as nx
import polars as pl
import pytest

from sds_actors import InputError
from sds_actors.network.topology import wire
from sds_actors.scenario.timing import Timing
from tests.network.support import on
from tests.support import logged, synthetic

EDGES = [(1, 2, {"latency": 0.5, "loss": 0.25}), (2, 3, {"latency": 2.0}), (3, 1, {"loss": 1.0})]


def wired(topology):
    scenario = on(topology)
    return wire(scenario.network.topology, None, 0, Timing.of(scenario))


def values(topology):
    wiring = wired(topology)
    return [each if each is None else each.tolist() for each in (wiring.latency, wiring.loss)]


@pytest.mark.parametrize(
    "write",
    [
        None,
        nx.write_graphml,
        nx.write_gexf,
        nx.write_gml,
        nx.write_edgelist,
        lambda graph, file: nx.to_pandas_edgelist(graph).to_csv(file, sep=";", decimal=","),
    ],
)
@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        (nx.Graph, [[0.5, 0, 0.5, 2, 0, 2], [0.25, 1, 0.25, 0, 1, 0]]),
        (nx.DiGraph, [[0.5, 2, 0], [0.25, 0, 1]]),
    ],
)
def test_values_lie_beside_the_neighbours(tmp_path, write, kind, expected):
    graph, file = kind(EDGES), tmp_path / "graph"
    if write:
        write(graph, file)
    directed = {"directed": graph.is_directed()}
    assert values({"file": file, **directed} if write else graph) == expected
    assert values({"file": nx.to_pandas_edgelist(graph), **directed}) == expected


def test_an_edge_without_a_value_has_the_default_of_its_file(tmp_path):
    graph = nx.Graph([(1, 2, {"loss": 0.5}), (2, 3)], edge_default={"loss": 0.25})
    for write in (nx.write_gexf, nx.write_graphml):
        write(graph, tmp_path / "graph")
        assert values({"file": tmp_path / "graph"}) == [None, [0.5, 0.5, 0.25, 0.25]]


def test_gml_may_have_an_exponent_without_a_point(tmp_path):
    nodes = 'node [ id 0 label "1e5" ] node [ id 1 label "b" ]'
    (tmp_path / "a.gml").write_text(f"graph [ {nodes} edge [ source 0 target 1 loss 1e-05 ] ]")
    assert values({"file": tmp_path / "a.gml"}) == [None, [0.00001, 0.00001]]
    assert wired({"file": tmp_path / "a.gml"}).labels == ("1e5", "b")


def test_a_repeated_edge_has_the_mean_of_its_values():
    frame = pl.DataFrame({"a": [1, 2, 1, 1], "b": [2, 1, 2, 1], "Latency": [1, 4, None, 9]})
    assert values(frame) == [[2.5, 2.5], None]
    assert values({"file": frame, "directed": True}) == [[1, 4], None]


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"loss": 20}, "from '1' to '2' the loss 20.*0.2 for 20%"),
        ({"latency": -1}, "latency -1"),
        ({"latency": float("inf")}, "latency inf"),
        ({"latency": "5 ms"}, "latency '5 ms'"),
        ({"latency": "1,200"}, "latency '1,200'"),
        ({"loss (%)": 0.5}, "from 0 to 1"),
    ],
)
def test_a_bad_value_is_refused_unless_attributes_are_off(attributes, message):
    graph = nx.Graph([(1, 2, attributes)])
    with pytest.raises(InputError, match=f"{message}.*attributes = false"):
        wired(graph)
    assert values({"kind": "networkx", "graph": graph, "attributes": False}) == [None, None]


def test_a_hint_takes_the_link_back():
    graph = nx.DiGraph([(0, 1, {"latency": 0.1}), (1, 0, {"latency": 0.3})])
    _, log = logged(synthetic(agents=2, time=9, started=0, network__topology=graph))
    sent = {each["id"]: each for each in log("send")}
    legs = {
        (each["kind"], each["peer"], round(each["time"] - sent[each["id"]]["time"], 6))
        for each in log("deliver")
    }
    # Each takes one tick more, which is the latency of the network as a whole.
    assert legs == {(kind, *leg) for kind in ("question", "hint") for leg in ((0, 0.11), (1, 0.31))}
