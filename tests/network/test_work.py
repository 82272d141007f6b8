"""Links, tests and answers that take time, and the defaults and analyses that follow them."""

import math

import networkx as nx
import numpy as np
import polars as pl
import pytest

from sds_actors import InputError, RunLog, simulate
from sds_actors.assembly import assemble
from tests.support import logged, synthetic


def linked(graph, **own):
    for name, value in own.items():
        nx.set_edge_attributes(graph, value, name)
    return graph


def run_log(scenario, folder, level="messages"):
    simulate(scenario, engine="compiled", log=folder / level, log_level=level, force=True)
    return RunLog(folder / level)


def hub(load, tick=0.01, queue=None, time=2000):
    """200 agents that never pass a test ask one hub, which takes 0.025 over a question."""
    slowdown = 200 * 0.025 / load
    return synthetic(
        0,
        0,
        agents=201,
        time=time,
        started=0,
        clock={"tick": tick, "stragglers": 1, "slowdown": slowdown},
        network={
            "topology": nx.DiGraph((leaf, 0) for leaf in range(1, 201)),
            "service": {"time": 0.025, "queue": queue},
        },
    )


@pytest.mark.parametrize("tick", [0.1, 0.01, 0.001])
def test_a_hub_is_an_md1_queue_at_any_tick(tick, tmp_path):
    log = run_log(hub(0.6, tick, time=600), tmp_path)
    events, load = log.events("deliver", "send").filter(agent=0), log.load()["busy"][0]
    pairs = events.filter(event="deliver").join(events.filter(event="send"), ["peer", "question"])
    assert load == pytest.approx(0.6, abs=0.03)
    stay = (pairs["time_right"] - pairs["time"]).mean() / 0.025
    assert stay == pytest.approx(1 + load / (2 * (1 - load)), rel=0.05)
    assert log.result.drops.get("late", 0) < 0.002 * len(pairs)


@pytest.mark.parametrize("tick", [0.1, 0.01, 0.001])
@pytest.mark.parametrize(
    ("queue", "exact"),
    [(0, lambda load: load / (1 + load)), (1, lambda load: 1 - 1 / (load + math.exp(-load)))],
)
def test_the_share_that_overflows(tick, queue, exact):
    result = simulate(hub(0.9, tick, queue), engine="compiled")
    dropped = result.drops["overflow"]
    asked = (result.messages.sent + dropped) / 2
    assert dropped / asked == pytest.approx(exact(asked * 0.025 / 2000), abs=0.006)


def test_each_direction_has_its_own_latency_and_loss(tmp_path):
    graph = nx.DiGraph()
    graph.add_edge(0, 1, latency=0.3, loss=0.5)
    graph.add_edge(1, 0, latency=0.05)
    graph.add_edge(2, 0, latency=0.2, loss=0.2)
    scenario = synthetic(0, 0, agents=3, time=5000, network={"topology": graph, "loss": 0.1})
    log = run_log(scenario, tmp_path)
    sent = log.events("send").rename({"agent": "peer", "peer": "agent"})
    trips = sent.join(log.events("deliver", "drop"), ["agent", "peer", "message", "question"])
    exact = {(0, 1): (0.31, 0.55), (1, 0): (0.06, 0.1), (2, 0): (0.21, 0.28), (0, 2): (0.21, 0.28)}
    for (sender, receiver), (latency, loss) in exact.items():
        own = trips.filter(peer=sender, agent=receiver)
        assert (own["time_right"] - own["time"]).to_numpy() == pytest.approx(latency)
        assert (own["event_right"] == "drop").mean() == pytest.approx(loss, abs=0.025)
    assert log.scenario.protocol.timeout == pytest.approx(0.42)


@pytest.mark.parametrize("test_time", [2.5, {"kind": "exponential", "mean": 2.5}])
def test_a_slow_test_lengthens_the_cycle(test_time):
    scenario = synthetic(1, 1, agents=300, time=200, started=1, protocol__test_time=test_time)
    assert simulate(scenario, engine="compiled").cycles == pytest.approx(300 * 200 / 3.5, rel=0.02)


def test_a_testing_recruit_answers_as_inactive_and_a_crash_abandons_its_test():
    crash = [{"start": 3, "end": 4, "agents": list(range(10))}]
    scenario = synthetic(1, 0, agents=20, time=12, started=0.5, protocol__test_time=5)
    _, log = logged(scenario.replace({"network.crashes": crash}))
    active = set()
    for record in log("activate", "deactivate", "send"):
        if record["event"] != "send":
            active ^= {record["agent"]}
        elif record["kind"] == "hint":
            assert ("mapping" in record) == (record["agent"] in active)
    assert min(each["time"] for each in log("test") if each["agent"] < 10) >= 9
    assert 5 <= min(each["time"] for each in log("test") if each["agent"] >= 10) < 6


SLOW = {
    "network.service": {"time": 0.1},
    "protocol.test_time": 0.5,
    "network.topology": linked(nx.cycle_graph(20), latency=0.5),
}


@pytest.mark.parametrize("setting", SLOW)
def test_lockstep_refuses_what_takes_time(setting):
    with pytest.raises(InputError, match="no meaning in lock-step"):
        assemble(synthetic(agents=20, clock__kind="lockstep").replace({setting: SLOW[setting]}))


def test_all_at_once_is_one_run_on_any_engine_and_threads():
    changes = SLOW | {"network.service.queue": 1, "network.churn.up": 0.8, "network.loss": 0.1}
    scenario = synthetic(0.6, agents=20, time=150).replace(changes)
    (result, actors), (_, compiled) = (logged(scenario, engine=e) for e in ("actors", "compiled"))
    assert actors("send", "deliver", "drop", "test") == compiled("send", "deliver", "drop", "test")
    for threads in (2, 3):
        again = simulate(scenario, engine="compiled", threads=threads)
        assert (again.fingerprint, again.drops) == (result.fingerprint, result.drops)


def barbell():
    graph = nx.barbell_graph(50, 0)
    graph.edges[49, 50]["latency"] = 4
    return graph


@pytest.mark.parametrize(
    "changes",
    [
        {"network.topology": barbell()},
        {"network.service.time": 0.05},
        {"network.service.time": 3},
        {"network.service.time": 0.2, "network.topology": "scale-free"},
        {"network.service.time": 0.2, "network.topology": nx.star_graph(99)},
        {"network.service": {"time": 0.2, "queue": 3}, "network.topology": nx.star_graph(99)},
        {"network.service.time": 0.2, "protocol.relate": "context-free"},
    ],
)
def test_the_default_timeout_waits_for_slow_links_and_queues(changes):
    result = simulate(synthetic(0, 0, agents=100, time=600).replace(changes), engine="compiled")
    is_queue = result.scenario.network.service is not None
    assert result.drops.get("late", 0) <= 0.001 * result.messages.sent * is_queue


def test_the_default_timeout_is_not_that_of_the_longest_possible_queue():
    assert assemble(synthetic(network__service__time=0.05)).scenario.protocol.timeout < 0.25


@pytest.mark.parametrize(
    "changes",
    [
        {"protocol.test_time": 100},
        {"network.service.time": 50},
        {"network.topology": linked(nx.complete_graph(100), latency=60)},
        {
            "network.topology": linked(nx.complete_graph(100), loss=0.9),
            "protocol.on_timeout": "stay",
        },
    ],
)
def test_the_default_limits_allow_for_slow_work(changes):
    scenario = synthetic(1, agents=100, started=0, problem__size=2000).replace(changes)
    results = [simulate(scenario.replace({"seed": seed}), engine="compiled") for seed in range(5)]
    assert {(each.reason, each.winner.mapping) for each in results} == {("converged", 0)}


def test_a_worthless_cluster_does_not_outlast_the_hold_by_testing_slowly():
    scenario = synthetic(0.1, agents=100, started=0.5, protocol__test_time=30, halt__max_time=900)
    assert simulate(scenario, engine="compiled").reason == "time-limit"


@pytest.mark.parametrize(
    "changes",
    [
        {"protocol.test_time": 0.7},
        {"protocol.test_time": {"kind": "exponential", "mean": 0.7}},
        {"network.topology": linked(nx.complete_graph(30), latency=3)},
    ],
)
def test_the_recruitment_tree_follows_slow_work(changes, tmp_path):
    scenario = synthetic(0.93, agents=30, time=300).replace(changes)
    exact, tree = (
        run_log(scenario, tmp_path, level).recruitment_tree(0) for level in ("messages", "changes")
    )
    assert tree.equals(exact)
    assert tree["generation"].max() > 5
    assert set(tree.filter(pl.col("parent").is_null())["time"]) == {0}


def test_the_load_adds_up_to_the_result(tmp_path):
    log = run_log(hub(2, queue=2, time=30), tmp_path)
    load, result = log.load(), log.result
    totals = [result.cycles, *result.messages[:2], result.drops["overflow"]]
    assert list(load.select("tests", "sent", "received", "overflow").sum().row(0)) == totals
    assert load["questions"][1:].sum() == load["answers"][1:].sum() == load["timeouts"][0] == 0
    assert 0 <= load["questions"][0] - load["answers"][0] <= 3
    with pytest.raises(InputError, match="--log-level messages"):
        run_log(hub(2, time=1), tmp_path, "changes").load()


def test_a_stay_lasts_until_a_test_fails(tmp_path):
    log = run_log(synthetic(0.8, 0, agents=300, time=300), tmp_path, "changes")
    stays = log.stays()
    assert stays["length"].mean() == pytest.approx(1 / (1 - 0.8), rel=0.04)
    assert set(stays["reason"]) == {"test", None}
    for time in (100, 300):
        present = stays.filter(pl.col("start") <= time, pl.col("end").fill_null(np.inf) > time)
        assert len(present) == log.clusters(time)["agents"].sum()
