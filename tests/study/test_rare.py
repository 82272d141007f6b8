"""`sweep.rare`. tests/validation holds its chances to exact ones."""

import numpy as np
import pytest

from sds_actors import InputError, Scenario, Study, load_sweep, merge, report, simulate
from sds_actors.study import splitting
from sds_actors.view.terminal.sweep_summary import summary_table
from tests.study.support import quick, runs_made, tables

FRAIL = Scenario(
    seed=2,
    agents=8,
    problem={"size": 10**9, "scores": [0.7], "background": 0},
    start={"share": 1},
    clock={"tick": 0.1},
)


def study(scenario=FRAIL, grid=None, replicates=3, rare=None, **options):
    rare = (rare or {"falls_to": 0}) | {"particles": 10}
    return Study(
        scenario, grid, replicates, **{"deadline": 6, "plateau": False, "rare": rare} | options
    )


@pytest.mark.parametrize("engine", ["python", "compiled"])
def test_each_cell_saves_a_run_that_loses_its_last_agent(tmp_path, engine):
    asked = study(FRAIL.replace({"reseeds": [{"time": 2, "seed": 1}]}), {"agents": [8, 10]})
    found = quick(asked, tmp_path, engine=engine)
    assert found.rare.equals(load_sweep(tmp_path).rare)
    assert found.rare["runs"].sum() == found.runs["runs"].sum()
    for row in found.rare.iter_rows(named=True):
        saved = Scenario.load(tmp_path / row["scenario"])
        result = simulate(saved.replace({"halt.sample_every": 0.1}), engine="python")
        assert result.scenario.agents == row["agents"]
        assert result.trace.time[result.trace.activation == 0][0] == row["time"]
        assert simulate(asked.scenario(row), engine="python").fingerprint == result.fingerprint


def test_the_page_gives_each_cells_chance(tmp_path):
    found = quick(study(grid={"agents": [6, 8]}), tmp_path)
    report(found, tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "falls to 0% by time 6</h1>" in page
    assert all(f"roughly {chance:.2g}<" in page for chance in found.rare["chance"])


def test_the_saved_scenario_finds_its_input_from_the_folder(tmp_path):
    (tmp_path / "ring.csv").write_text("a,b\nb,c\nc,d\nd,a\n")
    graph = {"kind": "file", "file": tmp_path / "ring.csv", "header": False}
    found = quick(study(FRAIL.replace({"agents": 4, "network.topology": graph})), tmp_path / "out")
    saved = tmp_path / "out" / found.rare["scenario"][0]
    assert str(tmp_path) not in saved.read_text()
    assert simulate(Scenario.load(saved), engine="python").activation == 0


def test_parts_and_resumptions_give_the_same_answer(tmp_path):
    quick(study(replicates=4), tmp_path / "whole")
    parts = [quick(study(replicates=4), tmp_path / str(k), shard=(k, 2)).folder for k in (1, 2)]
    merge(parts, tmp_path / "merged")
    quick(study(replicates=1), tmp_path / "resumed")
    assert runs_made(Study.load(tmp_path / "resumed", {"sweep.replicates": 4}), None) == 3
    for name in ("merged", "resumed"):
        assert tables(tmp_path / name) == tables(tmp_path / "whole")
        assert (tmp_path / name / "rare-1.toml").exists()


def test_a_sweep_removes_its_own_old_scenarios_and_no_other_file(tmp_path):
    quick(study(grid={"agents": [6, 8]}), tmp_path)
    (tmp_path / "rare-1.toml").write_text("mine")
    with pytest.raises(InputError, match="no sweep wrote"):
        quick(study(), tmp_path)
    assert (tmp_path / "rare-1.toml").read_text() == "mine"
    assert not (tmp_path / "rare-2.toml").exists()


def test_precision_is_a_part_of_the_chance(tmp_path):
    asked = study(FRAIL.replace({"agents": 4}), replicates=500, precision={"chance": 0.15})
    found = quick(asked, tmp_path)
    cell = found.rare.row(0, named=True)
    assert 40 < cell["estimates"] < 500
    assert cell["chance_high"] <= 1.151 * cell["chance"]
    assert "1 of 1 cells reached" in summary_table(found)


def test_what_never_happens_gets_no_chance_of_zero(tmp_path):
    found = quick(study(FRAIL.replace({"problem.scores": [1]})), tmp_path)
    assert found.rare.select("chance", "chance_high", "scenario").row(0) == (None, None, None)
    assert "does not show that none can" in summary_table(found)


def test_few_or_skewed_estimates_get_no_interval(tmp_path):
    even = np.linspace(1e-20, 2e-20, 20).tolist()
    assert 1e-20 < splitting.estimate(even).low < 1.5e-20 < splitting.estimate(even).high < 2e-20
    assert splitting.estimate([*even, 1e-18]).low is None
    assert "too few or too skewed" in summary_table(quick(study(), tmp_path))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"scenario": FRAIL.replace({"start.share": 0})}, "there already"),
        ({"rare": {"falls_to": 0, "mapping": 1}}, "there already"),
        ({"rare": {"rises_to": 0.9}}, "there already"),
        ({"rare": {"rises_to": 0.5, "mapping": 10**9}}, "sweep.rare.mapping"),
        ({"rare": {"rises_to": 0.9, "falls_to": 0}}, "Give one"),
        ({"rare": {"falls_to": 10}}, "sweep.rare.falls_to"),
        ({"deadline": None}, "needs sweep.deadline"),
        ({"deadline": 5e6}, "at every tick"),
        ({"grid": {"agents": [8, 9]}, "compare": "agents"}, "sweep.compare"),
        ({"branch_at": 0}, "sweep.branch_at"),
        ({"precision": {"chance": 1e-7}}, "a part of the chance"),
    ],
)
def test_what_cannot_be_answered_is_refused(tmp_path, options, words):
    with pytest.raises(InputError, match=words):
        quick(study(**options), tmp_path / "out")
    assert not (tmp_path / "out").exists()
