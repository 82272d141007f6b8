"""Cases, measures, precision, comparisons, boundaries and curves, on real runs."""

from operator import attrgetter

import numpy as np
import polars as pl
import pytest

from sds_actors import InputError, Scenario, Study, load_sweep, simulate
from sds_actors.view.terminal.sweep_summary import summary_table
from tests.study.support import Here, asking, quick, runs_made, small, tables, write_study

LOSS = {"setting": "network.loss", "between": [0, 1], "within": 0.04}
CASES = [{"agents": 20, "problem": {"size": 100}}, {"name": "lossy", "network.loss": 0.5}]


def compiled(study, folder, **options):
    return quick(study, folder, engine="compiled", **options)


def test_cases_vary_together_and_a_share_follows_the_swarm(tmp_path):
    study = asking({"protocol.folded": [False, True]}, 1, cases=CASES)
    runs = quick(study, tmp_path).runs
    assert runs.select("case", "agents", "network.loss", "start.active").rows()[1:3] == [
        ("agents = 20, problem.size = 100", 20, None, 10),
        ("lossy", None, 0.5, 15),
    ]
    for row in runs.to_dicts():
        assert simulate(study.scenario(row)).fingerprint == row["fingerprint"]
    assert study.cell((0, 0)).problem.scores == (0.9,)


def test_a_share_starts_the_same_run_as_its_count():
    def run(**start):
        return simulate(Scenario(seed=1, agents=30, problem={"size": 99}, start=start))

    shared = run(share=0.25)
    assert shared.fingerprint == run(active=8).fingerprint
    assert simulate(Scenario(**shared.scenario.to_dict())) == shared
    assert simulate(shared.scenario.replace({"agents": 40})).scenario.start.active == 10
    with pytest.raises(InputError, match=r"start\.share makes it 8"):
        run(share=0.25, active=3)


def test_own_measures_are_columns_and_are_summarised(tmp_path):
    measures = {
        "peak": lambda result: result.trace.activation.max(),
        "odd": lambda result: np.bool_(result.seed % 2),
        "rare": lambda result: result.cycles if result.seed % 4 == 0 else None,
    }
    study = asking({}, 8, measures=measures)
    result = quick(study, tmp_path)
    runs, (cell,) = result.runs, result.summary.to_dicts()
    assert runs.select(*measures).dtypes == [pl.Float64, pl.Boolean, pl.Int64]
    assert runs["peak"][3] == measures["peak"](simulate(study.scenario(runs.row(3, named=True))))
    assert cell["peak_low"] < cell["peak"] == pytest.approx(runs["peak"].mean(), abs=1e-6)
    assert (cell["odd"], cell["odd_low"] + cell["odd_high"]) == pytest.approx((0.5, 1))
    assert (cell["rare"], runs["rare"].count()) == (runs["rare"].mean(), 2)
    assert cell["messages_per_decision"] == runs["messages_to_converge"].median()
    assert summary_table(result).split("\n")[0].split()[-3:] == list(measures)


def test_a_measure_that_gives_no_number_is_named(tmp_path):
    result = quick(asking({}, 1, measures={"why": lambda result: result.reason}), tmp_path)
    assert "the measure why failed: TypeError: it gave 'converged'" in result.runs["error"][0]


def test_each_cell_runs_until_it_is_precise_or_says_why_not(tmp_path):
    grid = {"network.loss": [0, 0.5]}
    result = compiled(asking(grid, 100, precision={"Converged": 0.06}), tmp_path)
    sure, unsure = result.summary.to_dicts()
    assert (sure["precision"], unsure["precision"], unsure["runs"]) == ("reached", "capped", 100)
    assert sure["runs"] < 100
    assert sure["converged"] - sure["converged_low"] <= 0.06
    assert result.finished
    assert "1 of 2 cells hit the cap of 100 replicates" in summary_table(result)
    hopeless = compiled(asking({"network.loss": [1]}, precision={"median_time": 1}), tmp_path)
    assert hopeless.summary.select("runs", "precision").rows() == [(40, "unmeasured")]


def test_a_comparison_pairs_runs_and_allows_for_censoring(tmp_path):
    grid = {"network.loss": [0, 1e-9, 1]}
    result = compiled(asking(grid, 20, compare="network.loss"), tmp_path)
    same, lost = result.comparisons.partition_by("network.loss")
    assert set(same["verdict"]) == {"unclear"}
    assert (set(same["difference"]), set(same["ratio"])) == ({0}, {None, 1})
    best, _, worst = result.summary["converged"]
    assert lost.filter(measure="converged")["difference"].item() == pytest.approx(worst - best)
    time = lost.filter(measure="median_time").row(0, named=True)
    assert (time["difference"], time["ratio"], time["verdict"]) == (None, None, "unclear")
    assert f"over the {time['pairs']} of 20 pairs in which both got there" in time["sentence"]


def test_a_longer_time_limit_is_no_merit(tmp_path):
    study = asking({"halt.max_time": [5, 50]}, 12, compare="halt.max_time")
    result = quick(study, tmp_path)
    assert result.summary["converged"].to_list() == [0, 1]
    assert result.comparisons.filter(measure="converged")["difference"].item() == 0


def test_a_boundary_is_found_for_each_cell_or_said_not_to_be_there(tmp_path):
    study = asking({"problem.scores": [[0.9], [0.2]]}, boundary=LOSS)
    result = compiled(study, tmp_path / "found")
    found, weak = result.boundary.to_dicts()
    assert (found["outcome"], weak["outcome"], weak["value"]) == ("found", "below", None)
    assert found["value_high"] - found["value_low"] <= 0.08
    assert result.finished
    assert result.done == found["runs"] + weak["runs"]
    assert "converged does not cross 50%: it stays below it" in summary_table(result)
    around = {"network.loss": [found["value_low"] - 0.02, found["value_high"] + 0.02]}
    before, after = compiled(asking(around, 150), tmp_path / "around").summary["converged"]
    assert before > 0.5 > after
    row = result.runs.row(found["runs"] // 2, named=True)
    assert simulate(study.scenario(row)).fingerprint == row["fingerprint"]


@pytest.mark.parametrize(("setting", "grain"), [("agents", 1), ("network.topology.degree", 2)])
def test_a_boundary_of_a_whole_number_and_a_measure_of_ones_own(tmp_path, setting, grain):
    asked = {"setting": setting, "between": [28, 6], "of": "Size", "at": 13.5}
    measures = {"Size": lambda result: attrgetter(setting)(result.scenario)}
    study = asking(changes={"network.topology": "ring"}, boundary=asked, measures=measures)
    (found,) = compiled(study, tmp_path).boundary.to_dicts()
    assert found["outcome"] == "found"
    assert found["value_high"] - 2 * grain <= found["value_low"] < 13.5 < found["value_high"]


def test_every_question_at_once_gives_the_same_tables_however_it_was_stopped(tmp_path):
    def study(**more):
        questions = {"precision": {"converged": 0.1}, "compare": "case", "boundary": LOSS} | more
        return asking({}, 150, cases=[{"agents": 20}, {"agents": 25}], **questions)

    def stop(done, planned):
        if done >= next_stop:
            raise KeyboardInterrupt

    compiled(study(), tmp_path / "whole")
    for next_stop in (30, 200, 300):  # noqa: B007
        with pytest.raises(KeyboardInterrupt):
            compiled(study(), tmp_path / "cut", on_progress=stop, workers=3)
        assert not load_sweep(tmp_path / "cut").finished
    compiled(study(precision={"converged": 0.03}), tmp_path / "cut")  # leaves further runs
    assert runs_made(study(), tmp_path / "cut") == 0
    assert tables(tmp_path / "cut")[1:] == tables(tmp_path / "whole")[1:]
    assert len(tables(tmp_path / "cut")) == 5


def test_the_mean_curve_is_the_mean_of_the_traces(tmp_path):
    study = small({}, 5, halt__max_time=150.5)
    result = compiled(study, tmp_path)
    traces = [
        simulate(study.scenario(row), engine="compiled").trace for row in result.runs.to_dicts()
    ]
    curve, mean = result.curves, np.mean([each.activation for each in traces], axis=0)
    assert curve["time"].to_list() == [*range(128), *range(128, 151, 2)]
    assert curve["activation"].to_list() == pytest.approx(mean[curve["time"].cast(int)], abs=1e-5)
    assert (curve["activation_low"] < curve["activation"])[1:].all()


def test_runs_that_halt_early_do_not_leave_a_curve_of_the_slow_ones(tmp_path):
    base = Scenario(seed=1, agents=100, problem={"size": 2000}, halt={"threshold": 0.1})
    settled = compiled(Study(base, replicates=12), tmp_path / "settled")
    assert settled.curves["time"].max() > settled.runs["time"].max()
    assert settled.curves["activation"][-1] == pytest.approx(0.745, abs=0.02)
    cut = compiled(Study(base, replicates=12, plateau=False), tmp_path / "cut")
    assert cut.curves["time"].max() == cut.runs["time"].min()


def test_a_large_study_starts_before_every_cell_is_checked(tmp_path, monkeypatch):
    def stop(done, planned):
        assert planned == 100_000
        if done:
            raise KeyboardInterrupt

    study = small({"network.loss": np.arange(1000) / 1000, "problem.size": range(100, 200)}, 1)
    checked, cell = [], study.cell
    monkeypatch.setattr(study, "cell", lambda *at: checked.append(at) or cell(*at))
    with pytest.raises(KeyboardInterrupt):
        quick(study, tmp_path, executor=Here(), on_progress=stop)
    assert len(checked) < 1000
    with pytest.raises(InputError, match="For 2%"):
        quick(small({"network.loss": [*np.arange(9999) / 9999, 2]}, 1), tmp_path / "bad")


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("precision = 0.03", "a table, such as { converged = 0.03 }"),
        ("precision.converge = 0.03", "Did you mean converged?"),
        ("precision.converged = 3", "For 3%, write 0.03."),
        ("precision.median_time = 0", "sweep.precision.median_time is 0, but it is a number above"),
        ("plateau = false\nprecision.plateau = 0.1", "sweep.plateau is false"),
        ('compare = "agents"\ngrid.network.loss = [0, 1]', "Name one of network.loss."),
        ("cases = [1]", "sweep.cases[0] is 1, but it is a table"),
        ('cases = [{ name = "a", agents = 9 }, { name = "a" }]', "sweep.cases has 'a' twice"),
        ("cases = [{ agnts = 9 }]", "Did you mean agents?"),
        ("cases = [{ seed = 9 }]", "replicates do that"),
        ("cases = [{ agents = 9 }]\ngrid.agents = [5]", "agents is in two of"),
        ('boundary = { setting = "agents" }', "sweep.boundary.between is missing"),
        ('boundary = { setting = "agents", between = [5] }', "needs two different numbers"),
        ('boundary = { setting = "network.loss", between = [0, 50] }', "For 50%, write 0.5"),
        ('boundary = { setting = "agents", between = [5, 9], at = 50 }', "For 50%, write 0.5"),
        ('replicates = 20\nboundary = { setting = "agents", between = [5, 9] }', "100 or more"),
    ],
)
def test_a_mistaken_question_is_named(tmp_path, lines, words):
    with pytest.raises(InputError, match=r"study\.toml: ") as refusal:
        quick(write_study(tmp_path, f"problem.size = 9\n[sweep]\n{lines}"), tmp_path / "out")
    assert words in str(refusal.value)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("measures", [[len], {"time": len}, {"a b": len}, {"x_low": len}, {"x": 1}])
def test_a_mistaken_measure_is_named(measures):
    with pytest.raises(InputError, match="measures"):
        asking(measures=measures)
