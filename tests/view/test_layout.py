"""Where the player puts the agents, and when it has each link up."""

from itertools import pairwise

import networkx as nx
import numpy as np
import polars as pl
import pytest
from scipy.spatial.distance import pdist

from sds_actors.scenario.timing import Timing
from sds_actors.view.player import links
from sds_actors.view.player.links import LinkState
from sds_actors.view.player.stage import GRID, stage_of
from tests.replay.runs import write_live_log, write_log
from tests.support import synthetic

FAULTS = {
    "network__links": {"up": 0.6, "spell": 2},
    "network__partitions": [{"start": 5, "end": 9}],
    "network__cuts": [{"start": 3, "end": 15, "links": [[0, peer] for peer in range(1, 12)]}],
}
SHOWN_AS = {
    "no-contact": LinkState.APART,
    "link-down": LinkState.DOWN,
    "partition": LinkState.PARTITIONED,
}


def staged(log, room=10**6):
    end = Timing.of(log.scenario).tick(log.result.time)
    in_use = log.events("recruit").select("agent", "peer").to_numpy()
    return stage_of(log, np.arange(log.scenario.agents), end, in_use, room)


def laid_out(folder, agents, topology):
    scenario = synthetic(agents=agents, time=0.01, started=0, network__topology=topology)
    stage = staged(write_log(folder, scenario)[1])
    pairs = np.column_stack([stage["links"]["agent"], stage["links"]["peer"]])
    return stage["steps"].reshape(-1, 2) / GRID, pairs


def states_at(stage, tick):
    columns = stage["links"]
    rows = zip(
        columns["gap"].cumsum(), columns["agent"], columns["peer"], columns["state"], strict=True
    )
    return {(agent, peer): state for start, agent, peer, state in rows if start <= tick}


def trace(folder):
    """Twelve agents who meet at random for 7 units of time, after which it all repeats."""
    rng = np.random.default_rng(0)
    rows = (
        f"{20 * rng.integers(7)},{a},{b}\n" for a, b in rng.integers(12, size=(90, 2)) if a != b
    )
    (folder / "met.csv").write_text("time,source,target\n" + "".join(rows))
    return {"kind": "contacts", "file": folder / "met.csv"}


def recording(folder, at_end="repeat"):
    """Twelve agents who wander for 12 units of time, far from the origin and in a wide area."""
    places = np.random.default_rng(0).uniform([500, -40], [600, -10], (4, 12, 2))
    rows = (
        f"{80 * step},{agent},{x},{y}\n"
        for step in range(4)
        for agent, (x, y) in enumerate(places[step])
    )
    (folder / "moved.csv").write_text("time,agent,x,y\n" + "".join(rows))
    return {"kind": "positions", "file": folder / "moved.csv", "range": 25, "at_end": at_end}


@pytest.mark.parametrize(
    ("agents", "topology", "count"),
    [(500, "ring", 500), (48, {"kind": "torus", "rows": 6}, 96), (60, "scale-free", 116)],
)
def test_neighbours_stand_near_and_none_hides_another(tmp_path, agents, topology, count):
    places, pairs = laid_out(tmp_path, agents, topology)
    assert len(pairs) == count
    lengths = np.linalg.norm(np.diff(places[pairs], axis=1), axis=2)
    assert lengths.mean() < pdist(places).mean() / 2
    assert pdist(places).min() > 0.01


@pytest.mark.parametrize("kind", ["file", "contacts"])
def test_a_large_graph_from_a_file_keeps_its_shape(tmp_path, kind):
    grid = np.random.default_rng(0).permutation(400).reshape(20, 20)
    edges = [(a, b) for rows in (grid, grid.T) for row in rows for a, b in pairwise(row)]
    head, time = ("time,", "0,") if kind == "contacts" else ("", "")
    lines = (f"{time}{a},{b}\n" for a, b in edges)
    (tmp_path / "grid.csv").write_text(f"{head}source,target\n{''.join(lines)}")
    places, pairs = laid_out(tmp_path, 400, {"kind": kind, "file": tmp_path / "grid.csv"})
    assert len(pairs) == 760
    assert np.linalg.norm(np.diff(places[pairs], axis=1), axis=2).mean() < pdist(places).mean() / 4


@pytest.mark.parametrize("clock", ["poisson", "lockstep"])
@pytest.mark.parametrize(
    "topology",
    [
        "complete",
        {"kind": "torus", "rows": 3},
        {"kind": "mobile", "range": 0.3, "speed": 0.1},
        {"kind": "mobile", "range": 0.3, "speed": 0.1, "movement": "waypoint"},
        trace,
        recording,
    ],
)
def test_every_message_fares_as_its_link_is_drawn(tmp_path, topology, clock):
    topology = topology(tmp_path) if callable(topology) else topology
    latency = {"network__latency": 0.3} if clock == "poisson" else {}
    scenario = synthetic(
        agents=12, time=20, network__topology=topology, clock__kind=clock, **FAULTS, **latency
    )
    _, log = write_log(tmp_path, scenario, "messages")
    check_against_messages(log)


def test_a_live_swarms_interventions_show_in_its_links(tmp_path):
    check_against_messages(write_live_log(tmp_path)[1])


def check_against_messages(log):
    stage, timing, seen = staged(log), Timing.of(log.scenario), set()
    arrivals = log.events("deliver", "drop").filter(pl.col("reason").ne_missing("crashed"))
    for each in arrivals.iter_rows(named=True):
        pair = tuple(sorted([each["agent"], each["peer"]]))
        drawn = states_at(stage, timing.tick(each["time"])).get(pair, LinkState.APART)
        # The log gives a partition as the reason even if the two have parted as well.
        if (each["reason"], drawn) != ("partition", LinkState.APART):
            assert drawn == SHOWN_AS.get(each["reason"], LinkState.UP)
        seen.add(drawn)
    assert seen >= {LinkState.UP, LinkState.DOWN, LinkState.PARTITIONED}
    assert stage["notes"] == []


def test_moving_agents_are_linked_exactly_while_in_range(tmp_path):
    topology = {"kind": "mobile", "range": 0.25, "speed": 0.05, "edges": "reflect"}
    _, log = write_log(tmp_path, synthetic(agents=20, time=30, network__topology=topology))
    stage, ticks = staged(log), range(0, 3000, 37)
    for tick, places in zip(ticks, log.positions(tick / 100 for tick in ticks), strict=True):
        in_range = np.column_stack(np.triu_indices(20, 1))[pdist(places) <= 0.25]
        up = {pair for pair, state in states_at(stage, tick).items() if state == LinkState.UP}
        assert up == set(map(tuple, in_range))


def test_a_recording_keeps_its_shape_and_ends_in_silence(tmp_path):
    topology = recording(tmp_path, "silence")
    with topology["file"].open("a") as file:
        file.write("100,0,550,-20\n102,0,1e6,1e6\n104,0,550,-20\n")  # a tracker's slip
    _, log = write_log(tmp_path, synthetic(agents=12, time=20, network__topology=topology))
    stage = staged(log)
    drawn, true = stage["steps"][0].reshape(-1, 2), next(log.positions([0]))
    assert pdist(drawn) / stage["range"] == pytest.approx(pdist(true) / 25, abs=0.01)
    assert pdist(drawn).max() > GRID / 3
    assert LinkState.UP in states_at(stage, 1200).values()
    assert set(states_at(stage, 1201).values()) == {LinkState.APART}


def visits(folder):
    """Ant is there until time 5, and bee from 3 to 8, in a recording of 8 units."""
    (folder / "visits.csv").write_text("t,id,x,y\n0,ant,0,0\n5,ant,1,0\n3,bee,0,1\n8,bee,1,1\n")
    topology = {"kind": "positions", "file": folder / "visits.csv", "range": 2, "time_scale": 1}
    return write_log(folder, synthetic(agents=2, time=12, network__topology=topology))[1]


def test_an_absent_agent_has_no_link(tmp_path):
    stage = staged(visits(tmp_path))
    assert stage["absences"] == [[501, 801], [0, 300, 801, 1100]]
    ticks = (299, 300, 500, 501, 1099, 1100)
    is_up = [LinkState.UP in states_at(stage, tick).values() for tick in ticks]
    assert is_up == [False, True, True, False, False, True]


def test_without_its_file_a_trace_gets_no_links_and_a_graph_those_in_use(tmp_path):
    _, log = write_log(tmp_path, synthetic(agents=12, time=9, network__topology=trace(tmp_path)))
    (tmp_path / "met.csv").unlink()
    stage = staged(log)
    assert (stage["linksUntil"], len(stage["links"]["gap"])) == (0, 0)
    assert "not at hand" in stage["notes"][0]

    scenario = synthetic(agents=12, time=20, network__topology=nx.cycle_graph(12), **FAULTS)
    stage = staged(write_log(tmp_path, scenario, force=True)[1])
    assert {(peer - agent) % 10 for agent, peer in states_at(stage, 0)} == {1}
    assert {LinkState.UP, LinkState.DOWN} <= set(stage["links"]["state"])
    assert "not at hand" in stage["notes"][0]


def test_links_that_do_not_fit_end_early_or_are_left_out(tmp_path, monkeypatch):
    _, log = write_log(tmp_path, synthetic(agents=12, time=20, **FAULTS))
    whole, cut = staged(log), staged(log, room=200)
    last = cut["linksUntil"] - 1
    assert 0 < last < 2000
    assert states_at(cut, 2000) == states_at(whole, last)
    assert "until time" in cut["notes"][0]
    monkeypatch.setattr(links, "MAX_LINKS", 65)
    assert staged(log)["linksUntil"] == 0
    assert "too many links" in staged(log)["notes"][0]
