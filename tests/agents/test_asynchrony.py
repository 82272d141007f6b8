"""Clocks, latency, loss and ties, seen in the log."""

from collections import Counter, defaultdict

import numpy as np
import pytest
from scipy import stats

from sds_actors import Scenario, simulate
from tests.support import logged, synthetic


def ticks(record, per_unit=100):
    return round(record["time"] * per_unit)


def beats(scenario):
    """Each agent's test times. On a perfect match it never waits, so these are its beats."""
    _, log = logged(scenario)
    times = defaultdict(list)
    for record in log("test"):
        times[record["agent"]].append(record["time"])
    return list(times.values())


def test_poisson_gaps_are_exponential_with_mean_one():
    gaps = np.concatenate(
        [np.diff(own) for own in beats(synthetic(1, agents=20, time=600, started=1))]
    )
    assert (gaps.mean(), gaps.std()) == pytest.approx((1, 1), abs=0.03)
    assert gaps.min() == pytest.approx(0.01)


def test_periodic_clocks_keep_a_random_phase():
    times = beats(synthetic(1, agents=300, time=5, started=1, clock__kind="periodic"))
    assert all(np.allclose(np.diff(own), 1) for own in times)
    assert stats.kstest([own[0] for own in times], "uniform").pvalue > 0.01


def test_a_stragglers_phase_covers_its_longer_period():
    slow = {"kind": "periodic", "stragglers": 1, "slowdown": 5}
    times = beats(synthetic(1, agents=100, time=5, started=1, clock=slow))
    assert stats.kstest([own[0] for own in times], "uniform", (0, 5)).pvalue > 0.01


def test_lockstep_counts_iterations_and_has_no_latency():
    scenario = synthetic(
        agents=50, time=7, clock__kind="lockstep", network__latency=3, network__loss=0.3
    )
    result, log = logged(scenario.replace({"protocol.relate": "context-free"}))
    assert Counter(record["time"] for record in log("test")) == dict.fromkeys(range(1, 8), 50)
    resolved = result.to_dict()["scenario"]
    assert (resolved["network"]["latency"], resolved["protocol"]["timeout"]) == (None, None)


def test_spread_and_stragglers_set_each_agents_speed():
    even = synthetic(1, agents=200, time=100, started=1, clock__kind="periodic")
    speeds = np.array([len(own) / 100 for own in beats(even.replace({"clock.spread": 0.5}))])
    assert stats.kstest(speeds, "uniform", (0.5, 1)).pvalue > 0.01
    slow = even.replace({"clock.stragglers": 0.1, "clock.slowdown": 5})
    assert Counter(map(len, beats(slow))) == {100: 180, 20: 20}


@pytest.mark.parametrize(
    ("latency", "law"),
    [
        ({"kind": "uniform", "low": 0.1, "high": 0.5}, stats.uniform(0.1, 0.4)),
        ({"kind": "exponential", "mean": 0.2}, stats.expon(scale=0.2)),
        ({"kind": "log-normal", "median": 0.1, "sigma": 0.7}, stats.lognorm(0.7, scale=0.1)),
    ],
)
def test_each_message_has_its_own_latency_whatever_its_fate(latency, law):
    scenario = synthetic(0, 0, agents=50, time=150, network__latency=latency, clock__tick=0.001)
    result, log = logged(scenario.replace({"network.loss": 0.3, "protocol.timeout": 2}))
    key = lambda record, *who: (record["kind"], record["question"], *map(record.get, who))  # noqa: E731
    sent = {key(record, "agent", "peer"): record["time"] for record in log("send")}
    for arrivals in (log("deliver"), log("drop", reason="lost")):
        delays = [record["time"] - sent[key(record, "peer", "agent")] for record in arrivals]
        assert stats.kstest(delays, law.cdf).pvalue > 0.001
    assert result.drops["lost"] / result.messages.sent == pytest.approx(0.3, abs=0.025)
    assert result.drops.get("late", 0) / result.messages.sent < 0.002


@pytest.mark.parametrize(("timeout", "is_late"), [(0.2, False), (0.19, True)])
def test_a_hint_at_the_deadline_is_in_time(timeout, is_late):
    result, log = logged(
        synthetic(agents=20, time=10, network__latency=0.1, protocol__timeout=timeout)
    )
    assert bool(log("timeout")) == ("late" in result.drops) == is_late
    assert bool(log("deliver", kind="hint")) != is_late


def test_zero_latency_is_one_tick():
    same = (simulate(synthetic(agents=30, time=9, network__latency=each)) for each in (0, 0.01))
    assert len({result.fingerprint for result in same}) == 1


@pytest.mark.parametrize("clock", ["periodic", "lockstep"])
def test_answers_show_the_state_at_the_start_of_the_tick(clock):
    settings = {"clock.kind": clock, "clock.tick": 0.1, "protocol.relate": "context-free"}
    _, log = logged(synthetic(0.6, 0.4, agents=40, time=60).replace(settings))
    held, changed = {}, {}
    for record in log("activate", "deactivate", "send"):
        agent = record["agent"]
        if record["event"] != "send":
            held[agent] = record["mapping"] if record["event"] == "activate" else None
            changed[agent] = record["time"]
        elif record["kind"] == "hint":
            assert record.get("mapping") == held.get(agent)
            assert changed.get(agent) != record["time"]


def test_peers_are_uniform_and_never_the_asker():
    _, log = logged(synthetic(0, 0, agents=5, time=800))
    pairs = Counter((record["agent"], record["peer"]) for record in log("send", kind="question"))
    assert set(pairs) == {(a, b) for a in range(5) for b in range(5) if a != b}
    assert stats.chisquare(list(pairs.values())).pvalue > 0.01


@pytest.mark.parametrize("clock", ["periodic", "lockstep"])
def test_low_ids_have_no_advantage(clock):
    settings = {"clock.kind": clock, "clock.tick": 0.1, "protocol.relate": "context-free"}
    _, log = logged(synthetic(agents=200, time=150).replace(settings), "changes")
    for event, role in (("recruit", "peer"), ("recruit", "agent"), ("activate", "agent")):
        counts = np.bincount([record[role] for record in log(event)], minlength=200)
        assert abs(stats.pearsonr(np.arange(200), counts).statistic) < 0.2


def test_mutual_questions_cannot_deadlock():
    result = simulate(synthetic(0, 0, agents=2, time=50, clock__kind="lockstep"))
    assert (result.cycles, result.messages.delivered) == (100, 200)


def test_one_agent_alone_explores_at_once():
    result = simulate(Scenario(seed=1, agents=1, problem={"space": "xxabxx", "target": "ab"}))
    assert (result.reason, result.messages.sent, result.activation) == ("time-limit", 0, 1)
    assert result.clusters == ()


def test_total_loss_ends_with_a_reason():
    result = simulate(synthetic(agents=20, started=0, network__loss=1), engine="python")
    assert (result.reason, result.messages.delivered) == ("time-limit", 0)
    assert result.cycles > 15_000


def test_a_target_that_is_nowhere_ends_with_a_reason():
    result = simulate(
        Scenario(seed=1, agents=20, problem={"space": "abcdef", "target": "xy"}), engine="python"
    )
    assert (result.reason, result.activation, result.best) == ("time-limit", 0, None)
