"""Theory's answers about time, and where they are shown. tests/validation sets them beside runs."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from sds_actors import InputError, Scenario, Study, figures, report, simulate, sweep, theory
from sds_actors.cli import commands
from tests.support import synthetic
from tests.validation.figures import repeated

approx = pytest.approx
EXAMPLES = Path(__file__).parents[1] / "examples"
SEARCH = Scenario(seed=1, agents=200, problem={"size": 5000}, halt={"threshold": 0.2})


def test_the_curve_has_a_point_for_each_sample_and_ends_on_the_plateau():
    scenario = synthetic(time=100.5, halt__sample_every=2, network__loss=0.1)
    curve = theory.curve(scenario)
    assert (
        curve.time.tolist()
        == simulate(scenario.replace({"start.active": 0, "agents": 2})).trace.time.tolist()
    )
    assert (curve.activation[0], curve.cluster[0]) == (0.25, 0.25)
    assert (curve.activation[-1], curve.cluster[-1]) == approx(theory.plateau(scenario), abs=0.002)


def test_a_perfect_match_spreads_by_the_logistic_law():
    scenario = synthetic(1, 0, agents=10**6, started=0.01, time=12, clock__tick=0.0001)
    time, activation, _ = theory.curve(scenario.replace({"network.latency": 0}))
    assert activation == approx(1 / (1 + 99 * np.exp(-time)), abs=0.003)


@pytest.mark.parametrize("agents", [50, 1000, 10**7])
def test_the_mean_time_is_de_meyers_sum_for_any_number_of_agents(agents):
    size, active = 4 * agents, np.arange(agents // 2)
    expected = ((agents - 1) / (agents - active) / (active + (agents - active) / size)).sum()
    scenario = synthetic(1, 0, agents=agents, started=0, problem__size=size, clock__tick=0.0001)
    halt = {"threshold": 0.5, "hold": 0, "sample_every": 0.1}
    law = theory.convergence_time(scenario.replace({"network.latency": 0, "halt": halt}))
    assert law.mean() == approx(expected + 0.05, rel=0.015)


@pytest.mark.parametrize("size", [300, 5000, 10**9])
def test_the_distribution_is_one(size):
    law = theory.convergence_time(SEARCH.replace({"problem.size": size, "halt.sample_every": 2}))
    shares = (np.arange(20_000) + 0.5) / 20_000
    times = law.ppf(shares)
    assert not (times % 2).any()
    assert (law.cdf(times) >= shares - 1e-9).all()
    assert (law.cdf(times - 2) < shares).all()
    assert times.mean() == approx(law.mean(), rel=0.001)
    assert (law.cdf(1), law.cdf(math.inf)) == (0, 1)
    with pytest.raises(InputError, match="For 90%"):
        law.ppf(90)


def test_a_large_swarm_meets_the_activation_rule_where_its_curve_does():
    links = {"network__loss": 0.4, "protocol__timeout": 0.2, "protocol__on_timeout": "stay"}
    halt = {"rule": "activation", "hold": 0, "sample_every": 0.1, "max_time": 50}
    scenario = synthetic(1, 0.3, agents=10**6, started=0.01, halt=halt, **links)
    time, activation, _ = theory.curve(scenario)
    assert theory.convergence_time(scenario).mean() == approx(time[activation >= 0.5][0], abs=0.1)


def test_the_hold_counts_against_the_time_limit_but_is_no_part_of_the_time():
    search = SEARCH.replace({"halt.max_time": 80})
    short, long = (theory.convergence_time(search.replace({"halt.hold": h})) for h in (0, 30))
    assert long.mean() == approx(short.mean(), abs=0.1)
    assert (short.converged, long.converged) == approx(short.cdf([80, 50]), abs=0.002)
    assert theory.convergence_time(synthetic(halt__hold=7)).ppf([0.01, 0.99]).tolist() == [0, 0]


@pytest.mark.parametrize("halt", ["as it is", "the default"])
@pytest.mark.parametrize("example", ["first", "lossy_links"])
def test_the_examples_are_predicted(example, halt):
    scenario = Scenario.load(EXAMPLES / f"{example}.toml")
    if halt == "the default":
        scenario = scenario.replace({"halt": {}})
    law, results = theory.convergence_time(scenario), list(repeated(scenario, 40))
    assert law.mean() == approx(np.mean([each.converged_at for each in results]), rel=0.1)
    assert law.level == approx(np.mean([each.winner.share for each in results]), abs=0.015)


def test_under_equilibrium_a_run_needs_time_after_it_has_converged():
    def law(limit):
        return theory.convergence_time(SEARCH.replace({"halt": {"max_time": limit}}))

    assert law(45).cdf(45) > 0.2
    assert (law(45).converged, law(150).converged) == (0, None)
    limited = SEARCH.replace({"halt": {"max_time": 600}})
    converged = np.mean([each.reason == "converged" for each in repeated(limited, 100)])
    assert law(600).converged == approx(converged, abs=0.05)


def test_a_lifetime_is_endless_in_a_large_swarm_unless_the_match_is_too_weak():
    assert theory.lifetime(synthetic(agents=10**7)) == math.inf
    # A tenth of the weak cluster is left after each ln(10) / 0.4 units of time.
    small, large = (theory.lifetime(synthetic(0.3, 0, agents=n)) for n in (10**4, 10**7))
    assert large - small == approx(3 * math.log(10) / 0.4, rel=0.03)


@pytest.mark.parametrize(
    ("question", "changes", "words"),
    [
        ("curve", {}, "runs differ too much"),
        ("curve", {"problem.scores": [0.8, 0.7]}, "rival matches"),
        ("curve", {"problem.scores": [0.8, 0.8]}, "one mapping"),
        ("curve", {"start": {"active": 100, "mapping": 3}}, "start.mapping"),
        ("curve", {"start.active": 20, "agents": 20, "problem.scores": [0.65]}, ""),
        ("first_hit", {"problem.scores": [0.8, 0.7]}, "rival matches"),
        ("convergence_time", {"halt.rule": "stable"}, 'halt.rule = "stable"'),
        ("convergence_time", {"halt.after": 100}, "halt.after"),
        ("convergence_time", {"halt.threshold": 0.72}, "too near the plateau"),
        ("convergence_time", {"halt.threshold": 0.8}, "settles below"),
        ("convergence_time", {"network.loss": 0.6}, "too weak"),
        ("convergence_time", {"halt": {"threshold": 0.01, "hold": 0}}, "chance cluster"),
        ("convergence_time", {"halt": {"threshold": 0.12, "rule": "activation"}}, "by chance"),
        ("convergence_time", {"halt": {"rule": "activation"}, "start.active": 98}, "start.active"),
        ("convergence_time", {"halt": {}, "problem.scores": [0.55]}, "steady level"),
        ("convergence_time", {"halt": {}, "start.share": 0.66}, "starts too near"),
        ("convergence_time", {"agents": 30, "problem.size": 30}, "100 agents"),
        ("lifetime", {}, "no agent starts"),
        ("lifetime", {"start.active": 9, "network.latency": 0.5}, "wait"),
        ("lifetime", {"start.active": 9, "protocol.relate": "context-free"}, "no relate rule"),
    ],
)
def test_theory_says_why_it_cannot(question, changes, words):
    scenario = SEARCH.replace(changes)
    assert getattr(theory, question)(scenario) is None
    assert words in theory.forecast(scenario).reasons[question]


def test_the_command_prints_answers_and_reasons(tmp_path):
    file = tmp_path / "run.toml"
    file.write_text("agents = 1000\n[problem]\nsize = 5000\n[start]\nactive = 40\n")

    def predict(*options):
        return CliRunner().invoke(commands, ["predict", str(file), *options])

    text, law = predict().stdout, theory.convergence_time(Scenario.load(file))
    assert "Plateau: activation 74.5%, best cluster 73.8%." in text
    assert f"median {law.ppf(0.5):g}," in text
    assert "90% of its level, 73.8% of the swarm" in text
    assert "First hit: some agents start active." in text
    told = json.loads(predict("--json").stdout)
    assert (told["convergence_time"]["mean"], told["lifetime"]) == (law.mean(), "inf")
    assert told["convergence_time"]["level"] == law.level
    assert (told["curve"]["cluster"][0], told["first_hit"]) == (0.04, None)
    ring = predict("--set", "network.topology=ring").stdout
    assert ring == 'Theory cannot say: it does not cover network.topology.kind = "ring".\n'
    assert predict("--set", "agents=10").exit_code == 2


def test_a_run_is_drawn_beside_the_predictions(tmp_path):
    result = simulate(synthetic(agents=300, started=0.1, halt__threshold=0.5))
    (axes,) = figures(result)["activation"].axes
    lines = {line.get_label(): line.get_ydata() for line in axes.lines}
    expected = theory.curve(result.scenario).activation[: len(result.trace.time)]
    assert lines["theory: mean activation of such runs"] == approx(expected)
    report(result, tmp_path / "run.html")
    median = theory.convergence_time(result.scenario).ppf(0.5)
    page = (tmp_path / "run.html").read_text("utf-8")
    assert f"half by {median:g} " in page
    assert "the best cluster settles at 73." in page


def test_a_sweep_is_drawn_beside_the_predictions(tmp_path):
    scenario = synthetic(agents=300, started=0.1, halt__threshold=0.4)
    study = Study(scenario, {"network.loss": [0, 0.1]}, 20)
    swept = sweep(study, tmp_path, workers=1, engine="compiled")
    times = swept.summary["predicted_time"].to_list()
    assert times == approx(swept.summary["median_time"].to_list(), abs=1)
    assert (swept.curves["predicted_activation"] - swept.curves["activation"]).abs().max() < 0.04
    drawn = figures(swept)
    assert times in [
        line.get_ydata().tolist()
        for line in drawn["median_time"].axes[0].lines
        if len(line.get_ydata())
    ]
    lines = [line for line in drawn["curves"].axes[0].lines if len(line.get_ydata())]
    assert [line.get_linestyle() for line in lines].count("--") == 2
