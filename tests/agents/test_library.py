"""Each built-in variant follows its rule, as the log of every message shows."""

from collections import Counter, defaultdict

import pytest

from sds_actors import RunLog, Study, simulate, sweep
from sds_actors.view.terminal.run_summary import summary
from sds_actors.view.terminal.sweep_summary import summary_table
from tests.support import logged, synthetic


def watched(variant, alpha=0.7, beta=0.3, **changes):
    settings = {"agents": 60, "time": 25, "clock__kind": "lockstep"} | changes
    return logged(synthetic(alpha, beta, protocol__variant=variant, **settings))


def cycles(log):
    """Each agent's events from one test to the next, with the test that came before."""
    since, last = defaultdict(list), {}
    for record in log.records[2:]:
        since[agent := record.get("agent")].append(record)
        if record["event"] == "test":
            if agent in last:
                yield last[agent], since[agent]
            last[agent], since[agent] = record, []


def among(records, event, kind=None):
    return [each for each in records if each["event"] == event and kind in (None, each.get("kind"))]


@pytest.mark.parametrize("variant", ["active", "dual"])
def test_a_pass_makes_one_offer_and_the_latest_offer_is_taken(variant):
    seen = Counter()
    for before, events in cycles(watched(variant)[1]):
        made = [each["content"] for each in among(events, "send", "offer")]
        assert made == [before["mapping"]] * before["passed"]
        offers = among(events, "deliver", "offer") * (not before["passed"])
        asks = variant == "dual" and not (before["passed"] or offers)
        assert len(among(events, "send", "question")) == asks
        if offers:
            assert events[-1]["mapping"] == offers[-1]["content"]
        seen[min(len(offers), 2)] += 1
    assert min(seen[count] for count in range(3)) > 10


@pytest.mark.parametrize(("combine", "enough"), [("any", any), ("all", all)])
@pytest.mark.parametrize("loss", [0, 0.2])
def test_several_peers_copy_if_any_or_all_are_active(combine, enough, loss):
    variant = {"kind": "several-peers", "peers": 3, "combine": combine}
    seen = Counter()
    for before, events in cycles(watched(variant, 0.6, 0.6, network__loss=loss)[1]):
        assert len(among(events, "send", "question")) == 3 * (not before["passed"])
        shown = [each.get("mapping") for each in among(events, "deliver", "hint")]
        is_copied = enough(each is not None for each in [*shown, None, None, None][:3])
        assert [each["mapping"] in shown for each in among(events, "recruit")] == [True] * is_copied
        seen[is_copied] += not before["passed"]
    assert min(seen.values()) > 10


def test_a_hermit_hides_its_mapping_by_chance():
    _, log = watched({"kind": "hermit", "silence": 0.4}, 0.9, 0.9, agents=200)
    hints = log("send", kind="hint")
    shown = sum("mapping" in each for each in hints if each["time"] > 2)
    assert shown / sum(each["time"] > 2 for each in hints) == pytest.approx(0.9 * 0.6, abs=0.06)


def test_an_optimist_passes_some_failed_tests():
    _, log = watched({"kind": "optimist", "optimism": 0.4}, 0.5, 0.5)
    assert len(log("test", passed=True)) / len(log("test")) == pytest.approx(0.7, abs=0.035)


@pytest.mark.parametrize("lie", [{"mapping": 7}, {}])
def test_liars_always_show_a_mapping_and_the_mute_never_answer(lie):
    result, log = watched([{"kind": "liar", "share": 0.2, **lie}, {"kind": "mute", "share": 0.1}])
    liars, mute = (set(result.agents.filter(name)["agent"]) for name in ("liar", "mute"))
    assert (len(liars), len(mute), result.faulty) == (12, 6, 18)
    hints = log("send", kind="hint")
    assert {each["agent"] for each in hints} == set(range(60)) - mute
    lies = [each["mapping"] for each in hints if each["agent"] in liars]
    assert set(lies) == {7} if lie else len(set(lies)) == len(lies) > 50


def test_quorum_decides_when_its_confidence_is_above_the_bar():
    quorum = {"kind": "quorum", "threshold": 0.5, "decay": 0.8}
    result, log = watched(quorum, 0.9, time=40, network__loss=0.05, clock__kind="poisson")
    confidence, held, due = defaultdict(float), {}, {}
    for each in log("test", "timeout", "deliver"):
        agent = each["agent"]
        if each["event"] == "test":
            assert agent not in due
            held[agent] = each["mapping"] if each["passed"] else None
            confidence[agent] *= each["passed"]
        elif held.get(agent) is not None and each.get("kind") in ("hint", None):
            confidence[agent] = 0.8 * (confidence[agent] + (each.get("mapping") == held[agent]))
            if confidence[agent] > 0.5 / (1 - 0.8):
                due[agent] = each["time"]
    assert due == {each["agent"]: each["time"] for each in log("decide")}
    assert result.decisions.decided == len(due) / 60 > 0.5
    assert result.decisions.last_decision == max(due.values())


DECIDING = synthetic(
    agents=30,
    problem={"size": 20, "scores": [0.9, 0.8]},
    protocol__variant=[{"kind": "quorum", "threshold": 0.4}, {"kind": "liar", "share": 0.1}],
)


def test_sampling_changes_no_decision():
    often, seldom = (simulate(DECIDING.replace({"halt.sample_every": n})) for n in (0.5, 17))
    assert often.time < seldom.time
    assert often.decisions == seldom.decisions
    assert often.agents.filter(liar=False).equals(seldom.agents.filter(liar=False))
    assert "100% have decided, 100% rightly" in summary(often)
    assert "Faulty agents: 3." in summary(often)


def test_a_sweep_summarises_decisions_where_agents_can_make_them(tmp_path):
    grid = {"protocol.variant": ["none", {"kind": "quorum", "threshold": 0.3}]}
    study = Study(DECIDING, grid, replicates=2, plateau=False)
    swept = sweep(study, tmp_path, workers=1, engine="actors")
    assert swept.summary["decided"].to_list() == [None, 1]
    assert swept.summary["decided_rightly_low"][1] < 0.5  # two runs cannot rule out a wrong swarm
    last = swept.runs.row(-1, named=True)
    made = simulate(study.scenario(last)).decisions._asdict()
    assert made == {name: last[name] for name in made}
    assert swept.summary["median_decision"][1] == pytest.approx(
        swept.runs["median_decision"].mean()
    )
    assert "decided_rightly" in summary_table(swept)
    assert "decided" not in Study(synthetic(), {"network.loss": [0, 0.1]}).measures


def test_faulty_agents_are_in_no_figure(tmp_path):
    liars = {"kind": "liar", "share": 0.5, "mapping": 1}
    scenario = synthetic(agents=80, time=15, problem={"size": 9, "scores": [0.9, 0.7]})
    result = simulate(scenario.replace({"protocol.variant": liars}), log=tmp_path / "log")
    active = result.agents.filter(liar=False, active=True)
    shares = {mapping: size / 40 for mapping, size in Counter(active["mapping"]).items()}
    assert result.activation == len(active) / 40
    assert result.winner.share == max(shares.values())
    assert result.scenario.halt.threshold >= 10 / 40
    log = RunLog(tmp_path / "log")
    assert dict(log.clusters().select("mapping", "share").iter_rows()) == pytest.approx(shares)
    assert (log.result.faulty, log.result.clusters) == (40, result.clusters)


@pytest.mark.parametrize(
    ("variant", "beta"),
    [
        ({"kind": "several-peers", "peers": 4}, 0.5),
        ({"kind": "optimist", "optimism": 0.85}, 0.1),
        ({"kind": "liar", "share": 0.4, "mapping": 1}, 0.5),
    ],
)
def test_what_a_variant_makes_of_noise_does_not_converge(variant, beta):
    noise = synthetic(beta, beta, agents=50, started=0, problem__size=20, halt__max_time=200)
    noise = noise.replace({"protocol.variant": variant})
    assert simulate(noise.replace({"halt.rule": "cluster"})).reason == "converged"
    assert simulate(noise).reason == "time-limit"
    assert simulate(noise.replace({"problem.scores": [0.95]})).reason == "converged"


@pytest.mark.parametrize(("variant", "level"), [(None, 0.22), ("even-pace", 0.75)])
def test_latency_shrinks_a_cluster_only_if_active_agents_do_not_wait(variant, level):
    slow = synthetic(0.8, agents=200, time=150, network__latency=1, protocol__variant=variant)
    share = simulate(slow, engine="python").trace.share(0)
    assert share[75:].mean() == pytest.approx(level, abs=0.06)


def test_no_relate_rule_hears_the_answer_that_even_pace_waits_for():
    def relating(variant):
        settings = {"protocol__relate": "context-free", "protocol__variant": variant}
        return simulate(synthetic(0.9, agents=200, time=60, **settings), engine="python")

    usual, even = (relating(each).trace.activation[20:].mean() for each in (None, "even-pace"))
    assert even == pytest.approx(usual, abs=0.02)


def test_a_faulty_agent_makes_no_discovery():
    zealots = {"kind": "zealot", "share": 0.2, "mapping": 0}
    unheard = synthetic(
        1, 0, agents=10, time=3, started=0, protocol__variant=zealots, network__loss=1
    )
    result = simulate(unheard, watch=[0])
    assert (result.agents.filter(active=True)["mapping"].to_list(), result.discovery) == (
        [0, 0],
        None,
    )


def test_the_swarm_has_decided_once_all_who_are_up_have():
    crashes = [{"start": 0.5, "share": 0.3}]
    scenario = synthetic(1, agents=20, protocol__variant="quorum", network__crashes=crashes)
    result = simulate(scenario.replace({"halt.max_time": 100}), engine="python")
    assert (result.reason, result.decisions.decided) == ("converged", 1)
