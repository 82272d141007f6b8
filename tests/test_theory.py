import subprocess
import sys

import numpy as np
import pytest

from sds_actors import Scenario, Variant, simulate, theory
from sds_actors.assembly import assemble
from sds_actors.scenario.swarm_settings import ProtocolSettings
from sds_actors.theory.covered_settings import check
from sds_actors.theory.predictions import QUESTIONS
from tests.support import logged, synthetic
from tests.validation.figures import settled
from tests.validation.plateaus import LINKS, RULES
from tests.validation.variants import VARIANTS

approx = pytest.approx


def lockstep(rule, alpha, beta):
    return synthetic(alpha, beta, clock__kind="lockstep", **RULES[rule])


def text_scenario(**problem):
    """Four letters, and a target that differs from the text at 700 in 4 of its 20 places."""
    space = "".join(np.random.default_rng(1).choice(list("acgt"), 3000))
    return space, Scenario(
        seed=1, problem={"target": "nnnn" + space[704:720], **(problem or {"space": space})}
    )


@pytest.mark.parametrize(("alpha", "beta"), [(0.8, 0.1), (0.9, 0.25), (1, 0), (0.95, 0.4)])
def test_lockstep_plateaus_solve_their_equations(alpha, beta):
    a, c = theory.plateau(lockstep("none", alpha, beta))
    assert (a, c) == approx((2 - 1 / alpha, (alpha * (2 - beta) - 1) / (alpha - beta)))
    a, c = theory.plateau(lockstep("context-free", alpha, beta))
    assert (alpha * (1 - a) * (2 - a + a**2), c) == approx((1, alpha * (a - beta) / (alpha - beta)))
    a, c = theory.plateau(lockstep("context-sensitive", alpha, beta))
    assert (alpha * (1 - c) * (2 - a + c**2), a) == approx((1, c + beta * (1 - c / alpha)))
    a, c = theory.plateau(lockstep("context-free, folded", alpha, beta))
    assert a == approx(1 - 1 / (2 * alpha))


def test_the_separate_and_the_folded_relate_rule_differ():
    for rule in ("context-free", "context-sensitive"):
        assert theory.plateau(lockstep(rule, 1, 0)) == approx((0.430, 0.430), abs=5e-4)
        assert theory.plateau(lockstep(f"{rule}, folded", 1, 0)) == approx((0.5, 0.5))


@pytest.mark.parametrize(
    ("rule", "weakest"), [*zip(RULES, (1 / 1.9, 1 / 1.719, 1 / 1.9, 1 / 1.8, 1 / 1.9), strict=True)]
)
def test_the_cluster_vanishes_at_the_weakest_match(rule, weakest):
    assert theory.weakest_match(lockstep(rule, 0.8, 0.1)) == approx(weakest)
    assert theory.plateau(lockstep(rule, weakest - 1e-6, 0.1)) == (0.1, 0)
    assert 0 < theory.plateau(lockstep(rule, weakest + 1e-6, 0.1)).cluster < 1e-4


@pytest.mark.parametrize(("alpha", "beta", "latency", "loss", "timeout", "activation"), LINKS)
def test_the_plateau_under_latency_and_loss(alpha, beta, latency, loss, timeout, activation):
    links = {"network__latency": latency, "network__loss": loss, "protocol__timeout": timeout}
    assert theory.plateau(synthetic(alpha, beta, **links)).activation == approx(
        activation, abs=6e-4
    )


@pytest.mark.parametrize("policy", ["explore", "stay"])
@pytest.mark.parametrize("rule", RULES)
def test_poisson_plateaus_solve_their_equations(rule, policy):
    alpha, beta, q, r = 0.95, 0.15, 0.81, 1 + 0.81 * 0.2 + 0.19 * 0.5
    links = {"network__latency": 0.1, "network__loss": 0.1, "protocol__timeout": 0.5}
    scenario = synthetic(alpha, beta, protocol__on_timeout=policy, **links, **RULES[rule])
    a, c = theory.plateau(scenario)
    x, y = (0, 0) if rule == "none" else (a, a) if "free" in rule else (c, 0)
    g, asking = (1 if policy == "stay" else q), (1 - a) / r
    assert c > 0.1
    if "folded" in rule:
        assert (alpha * (1 + g * (1 - x - a)), a - c) == approx((1, beta * (1 - c / alpha)))
    else:
        on_best, elsewhere = (1, 1) if rule == "none" else (r - q * x, r - q * y)
        assert 1 - alpha * (1 - q * x) == approx(alpha * g * asking * on_best)
        assert a - c == approx(beta * asking * (1 - g * c) * elsewhere / (1 - beta * (1 - q * y)))


@pytest.mark.parametrize(("variant", "alpha", "plateau", "weakest"), VARIANTS.values())
def test_the_variants_plateaus_and_weakest_matches(variant, alpha, plateau, weakest):
    scenario = lockstep("none", alpha, 0.1).replace({"protocol.variant": variant})
    assert theory.plateau(scenario) == approx(plateau, abs=6e-4)
    assert theory.weakest_match(scenario) == approx(weakest, abs=6e-4)


def test_active_recruitment_settles_lower_under_poisson_clocks():
    scenario = synthetic(0.8, protocol__variant="active", network__latency=0.3)
    assert theory.plateau(scenario).activation == approx(2 * 0.8 - 1)
    assert theory.curve(scenario) is None


def test_an_optimist_is_a_standard_agent_on_higher_scores():
    hopeful = synthetic(0.6, 0, time=20, protocol__variant={"kind": "optimist", "optimism": 0.25})
    plain = theory.curve(synthetic(0.7, 0.25, time=20))
    assert theory.curve(hopeful).cluster == approx(plain.cluster)


def test_agreeing_peers_need_a_large_start():
    variant = {"kind": "several-peers", "combine": "all"}
    assert theory.plateau(synthetic(0.85, started=0.1, protocol__variant=variant)) is None
    assert theory.plateau(synthetic(0.85, started=0.5, protocol__variant=variant)).cluster > 0.7


def test_a_timeout_that_cuts_off_answers_counts_as_loss():
    latency = {"kind": "uniform", "low": 0.1, "high": 0.3}
    scenario = synthetic(1, 0, clock__tick=0.001, network__latency=latency, protocol__timeout=0.4)
    slowdown = 1 + 0.5 * (0.2 + 0.2 * 2 / 3) + 0.5 * 0.4
    assert theory.weakest_match(scenario) == approx(slowdown / (slowdown + 0.5), abs=2e-3)
    unanswered = scenario.replace({"protocol.timeout": 0.1, "problem.scores": [0.99]})
    assert theory.plateau(unanswered) == (0, 0)


@pytest.mark.parametrize("rule", ["none", "context-free"])
def test_in_a_small_space_draws_add_to_the_cluster(rule):
    links = {"network__loss": 0.2, "protocol__on_timeout": "stay"}
    vast = synthetic(0.65, agents=3000, time=250, **links, **RULES[rule])
    small = vast.replace({"problem.size": 25})
    assert theory.plateau(small).cluster > theory.plateau(vast).cluster + 0.02
    assert theory.plateau(small) == approx(settled(small), abs=0.01)
    assert theory.plateau(small.replace({"problem.scores": [0.5]})) is None


def test_first_hit():
    scenario = lockstep("none", 0.8, 0.2).replace({"start.active": 0, "problem.size": 64_000})
    assert theory.first_hit(scenario) == approx(100)
    assert theory.first_hit(scenario.replace({"problem.scores": [0.8, 0.8]})) == approx(50)
    assert theory.first_hit(scenario.replace({"start.active": 1})) is None


@pytest.mark.parametrize(
    "changes",
    [
        {"network.topology": "ring"},
        {"network.links": {"up": 0.5}},
        {"network.churn": {"up": 0.5}},
        {"network.partitions": [{"start": 1}]},
        {"network.crashes": [{"start": 1, "share": 0.1}]},
        {"network.loss": 0.1, "clock.kind": "lockstep"},
        {"protocol.on_timeout": "stay", "network.loss": 1},
        {"protocol.variant": type("Hermit", (Variant,), {})},
        {"protocol.variant": "quorum"},
        {"protocol.variant": {"kind": "hermit", "share": 0.5}},
        {"protocol.variant": ["hermit", "dual"]},
        {"protocol.variant": "dual", "protocol.relate": "context-free"},
        {"protocol.variant": "dual", "network.latency": 0.5},
        {"protocol.variant": "several-peers", "network.loss": 0.1, "protocol.timeout": 1},
        {"protocol.tests": 2},
        {"protocol.near_miss": 1},
        {"protocol.variant": type("Own", (Variant,), {})},
        {"clock.kind": "periodic"},
        {"clock.spread": 0.5},
        {"problem.changes": [{"time": 5, "scores": [0.1]}]},
        {"problem.size": 10},
        {"problem.background": 1},
        {"agents": 2},
        {"verify": True},
        {"network.cuts": [{"start": 1, "links": [[0, 1]]}]},
        {"start": {"share": 0.2, "time": 5}},
        {"start": [{"share": 0.2}, {"share": 0.2, "mapping": 1}]},
    ],
    ids=str,
)
def test_nothing_is_predicted_where_no_formula_applies(changes):
    scenario = synthetic(started=0).replace(changes)
    assert [getattr(theory, name)(scenario) for name in QUESTIONS] == [None] * 6


def test_a_rival_match_spoils_only_the_context_sensitive_plateau():
    rival = {"problem.scores": [0.9, 0.8]}
    assert theory.plateau(lockstep("context-sensitive", 0.9, 0.1).replace(rival)) is None
    assert theory.plateau(lockstep("none", 0.9, 0.1).replace(rival))[0] == approx(2 - 1 / 0.9)


def test_a_new_setting_gets_a_prediction_only_at_its_default():
    class Newer(ProtocolSettings):
        patience: int = 0

    def predicted(**protocol):
        return theory.plateau(synthetic().model_copy(update={"protocol": Newer(**protocol)}))

    assert predicted() == predicted(patience=0) == theory.plateau(synthetic())
    assert predicted(patience=1) is None


@pytest.mark.parametrize("scenario", [synthetic(), text_scenario()[1]])
def test_a_logged_scenario_is_covered_like_the_one_given(scenario):
    """If this fails, list the new setting's resolved value in theory/covered_settings.py."""
    check(Scenario(**assemble(scenario).scenario.to_dict()))


def test_a_text_with_a_rival_match_gets_no_prediction():
    space, scenario = text_scenario()
    rival = scenario.replace({"problem.space": space + "gggg" + space[704:718] + "nn"})
    functions = (theory.plateau, theory.weakest_match, theory.first_hit)
    assert all(function(scenario) for function in functions)
    assert [function(rival) for function in functions] == [None] * 3


def test_a_text_is_predicted_while_its_file_is_there(tmp_path):
    file = tmp_path / "bases.txt"
    space, scenario = text_scenario(file=file)
    file.write_text(space)
    result = simulate(scenario.replace({"halt.rule": "time", "halt.max_time": 250}), engine="auto")
    measured = result.trace.activation[50:].mean(), result.trace.largest_cluster[50:].mean()
    assert theory.plateau(result.scenario) == approx(measured, abs=0.015)
    file.unlink()
    assert theory.plateau(result.scenario) is None


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"network.loss": 0.6}, "must score above 0.876 to hold a cluster here, but the best"),
        ({"network.loss": 1}, "not even an exact match"),
        ({"halt.rule": "activation", "halt.threshold": 0.9}, "activation settles at 74.5%"),
        ({"halt.threshold": 0.9}, "cluster settles at 73.8%"),
        ({"problem.scores": [0.1]}, "but the best scores 0.100"),
        ({"start.active": 0, "problem.size": 10**6}, "first hit on the best match takes 25,087"),
    ],
)
def test_a_run_that_does_not_converge_says_why(changes, words):
    result, log = logged(synthetic(agents=50, halt__max_time=20).replace(changes), "samples")
    assert words in result.note
    assert log("halt")[0]["note"] == result.note


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"network.topology": "ring", "network.loss": 0.6},
        {"network.loss": 0.6, "halt.max_time": 2},  # too weak, but its cluster still stands
        {"halt.rule": "equilibrium", "halt.threshold": 0.9},  # which this rule does not use
        {"problem.scores": [0.9, 0.8], "start.mapping": 1, "problem.size": 10**6},
    ],
    ids=str,
)
def test_theory_adds_nothing_that_the_run_does_not_bear_out(changes):
    result = simulate(synthetic(agents=100, halt__max_time=10).replace(changes))
    assert result.reason == "time-limit"
    assert "theory" not in result.note


def test_the_note_needs_neither_a_scan_nor_scipy():
    scenario = text_scenario()[1].replace({"agents": 50, "network.loss": 0.6, "halt.max_time": 400})
    code = (
        "import sys, sds_actors, sds_actors.problems.raster as raster\n"
        "raster.RasterProblem.scan = None\n"
        f"print(sds_actors.simulate(sds_actors.Scenario(**{scenario.to_dict()})).note)\n"
        "assert 'scipy' not in sys.modules"
    )
    assert "the swarm holds none" in subprocess.check_output(
        [sys.executable, "-c", code], text=True
    )
