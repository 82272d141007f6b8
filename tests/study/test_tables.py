import csv
import shutil
from pathlib import Path

import polars as pl
import pytest

from sds_actors import InputError, Scenario, Study, load_sweep, simulate
from sds_actors.problems.raster import RasterProblem
from sds_actors.view.terminal.sweep_summary import summary_table
from tests.study.support import quick, small, tables, write_study

VERSION_1 = Path(__file__).parents[1] / "fixtures" / "v1" / "sweep"
VERSION_2 = VERSION_1.parents[1] / "v2" / "sweep"
VERSION_3 = VERSION_1.parents[1] / "v3"


def test_rows_come_in_the_grids_order_with_their_derived_settings(tmp_path):
    result = quick(small({"network.latency": [0.1, 0.01], "agents": [20, 400]}, 2), tmp_path)
    shown = result.runs.select("network.latency", "agents", "replicate", "protocol.timeout")
    assert shown.rows()[::3] == [(0.1, 20, 0, 0.2), (0.1, 400, 1, 0.2), (0.01, 400, 0, 0.02)]
    assert result.runs["seed"].n_unique() == 2
    assert pl.read_csv(tmp_path / "runs.csv", schema=result.runs.schema).equals(result.runs)
    assert pl.read_csv(tmp_path / "summary.csv", schema=result.summary.schema).equals(
        result.summary
    )


def test_a_row_is_the_same_in_a_larger_study_and_on_either_engine(tmp_path):
    few = quick(small(), tmp_path / "few", engine="python").runs
    many = quick(small({"network.loss": [0.1, 0.2, 0]}, 5), tmp_path / "many", engine="compiled")
    assert set(few.rows()) < set(many.runs.rows())
    assert few["fingerprint"].n_unique() == len(few)


def test_any_row_repeats_alone_on_the_actors(tmp_path):
    study = Study.load(write_study(tmp_path), {"halt.rule": "cluster", "halt.max_time": 40})
    runs = quick(study, tmp_path / "out", engine="compiled").runs
    for row in runs.gather_every(5).iter_rows(named=True):
        result = simulate(study.scenario(row), watch=[0])
        facts = result.fingerprint, result.time, result.discovery, result.messages.sent
        assert facts == (row["fingerprint"], row["time"], row["discovery"], row["messages"])


def test_the_plateau_is_the_settled_one_although_runs_halt_early(tmp_path):
    grid = {"network.topology": ["complete", {"kind": "ring", "degree": 8}]}
    study = small(grid, 8, True, agents=500, halt={"threshold": 0.1}, problem__size=2000)
    complete, ring = quick(study, tmp_path).summary.to_dicts()
    assert (complete["converged"], complete["right"]) == (1, 1)
    assert complete["predicted_plateau"] == pytest.approx(0.745, abs=0.001)
    assert complete["plateau"] == pytest.approx(0.745, abs=0.01)
    assert ring["plateau"] == pytest.approx(0.73, abs=0.02)
    assert ring["predicted_plateau"] is None


def test_a_cluster_on_a_lesser_match_converges_but_is_not_right(tmp_path):
    start = {"active": 15, "mapping": 1}
    problem = {"size": 10**9, "scores": [1, 0.95]}
    study = small({}, problem=problem, start=start, halt={"rule": "equilibrium"})
    (cell,) = quick(study, tmp_path).summary.to_dicts()
    assert (cell["converged"], cell["right"]) == (1, 0)


def test_a_sweep_in_which_nothing_converges_gives_its_tables(tmp_path):
    result = quick(small(replicates=6, problem__size=10**9, halt__rule="cluster"), tmp_path)
    columns = "converged", "censored", "median_time", "median_time_low", "median_time_high"
    assert result.summary.select(columns).rows() == [(0, 6, None, 10, None)] * 2
    assert "censored (>10)" in summary_table(result)


def test_a_failing_run_is_an_error_row_and_the_rest_finish(tmp_path):
    def problem(test):
        return {"hypotheses": range(50), "tests": [test]}

    grid = {"problem": [problem(lambda number: number == 7), problem(lambda number: 1 / 0)]}
    result = quick(small(grid), tmp_path)
    assert result.summary.select("runs", "errors").rows() == [(3, 0), (3, 3)]
    errors = result.runs["error"].str.starts_with("ZeroDivisionError: division by zero")
    assert errors.to_list() == [None] * 3 + [True] * 3


def test_runs_that_share_a_text_scan_it_once(tmp_path, monkeypatch):
    scans, scan = [], RasterProblem.scan
    monkeypatch.setattr(RasterProblem, "scan", lambda self: scans.append(1) or scan(self))
    quick(small(problem={"space": "a text that is scanned once " * 9, "target": "once"}), tmp_path)
    assert len(scans) == 1


def test_users_text_stays_text(tmp_path):
    targets = ["=1+1", "\x1b[31m", "[bold]x", "@é"]
    halt = {"rule": "time", "max_time": 2}
    scenario = Scenario(agents=10, problem={"space": "x" * 20, "target": "x"}, halt=halt)
    result = quick(Study(scenario, {"problem.target": targets}, 1), tmp_path)
    assert result.runs["problem.target"].to_list() == targets
    for name in ("runs.csv", "summary.csv"):
        rows = csv.DictReader((tmp_path / name).read_text(encoding="utf-8").splitlines())
        assert [row["problem.target"] for row in rows] == ["'=1+1", r"'\x1b[31m'", "[bold]x", "'@é"]
    shown = [line.split()[0] for line in summary_table(result).splitlines()[1:5]]
    assert shown == ["=1+1", r"\x1b[31m", "[bold]x", "@é"]


def test_a_version_1_folder_opens_unchanged_but_takes_no_runs(tmp_path):
    folder = shutil.copytree(VERSION_1, tmp_path / "sweep")
    result = load_sweep(folder)
    assert result.finished
    assert (result.seed, result.replicates, result.grid["network.loss"]) == (5, 6, [0.0, 0.4])
    assert_as_written(result, VERSION_1)
    with pytest.raises(InputError, match=r"release 0\.1\.0"):
        quick(small(), folder)
    assert all((folder / old.name).read_bytes() == old.read_bytes() for old in VERSION_1.iterdir())


def test_a_version_2_folder_opens(tmp_path):
    result = load_sweep(shutil.copytree(VERSION_2, tmp_path / "sweep"))
    assert (result.finished, result.grid) == (True, {"case": ["few", "more"]})
    assert len(list(VERSION_2.glob("*.csv"))) == 5
    assert_as_written(result, VERSION_2)
    with pytest.raises(InputError, match=r"release 0\.2\.0"):
        quick(Study.load(VERSION_2.with_name("study.toml")), result.folder)


def test_a_sweep_under_the_old_defaults_keeps_its_numbers_and_its_rows_repeat():
    folder = VERSION_2.with_name("defaults")
    result, study = load_sweep(folder), Study.load(folder.with_suffix(".toml"))
    assert_as_written(result, folder)
    row = result.runs.row(-1, named=True)
    assert simulate(study.scenario(row)).fingerprint == row["fingerprint"]


@pytest.mark.parametrize("name", ["defaults", "recorded", "sweep"])
def test_a_version_3_folder_opens_with_the_numbers_that_it_wrote(name):
    folder = VERSION_3 / name
    result, study = load_sweep(folder), Study.load(folder)
    assert (result.finished, result.grid, result.terms) == (True, study.labels, None)
    assert_as_written(result, folder)


def test_a_version_3_folder_repeats_its_rows_and_takes_no_runs(tmp_path):
    folder = shutil.copytree(VERSION_3 / "defaults", tmp_path / "sweep")
    row = load_sweep(folder).runs.row(-1, named=True)
    assert simulate(Study.load(folder).scenario(row)).fingerprint == row["fingerprint"]
    with pytest.raises(InputError, match=r"release 0\.3\.0"):
        quick(folder, None)
    assert tables(folder) == tables(VERSION_3 / "defaults")


def test_the_agents_of_a_version_3_recording_stay_also_when_its_study_moves_on(tmp_path):
    old = load_sweep(VERSION_3 / "recorded")
    row, study = old.runs.row(-1, named=True), Study.load(old.folder)
    assert simulate(study.scenario(row), engine="python").fingerprint == row["fingerprint"]
    quick(study, tmp_path / "moved", engine="python")
    again = Study.load(tmp_path / "moved").scenario(row)
    assert simulate(again, engine="python").fingerprint == row["fingerprint"]
    quick(Study.load(VERSION_3 / "recorded.toml"), tmp_path / "new", engine="python")
    assert Study.load(tmp_path / "new").scenario(row).network.topology.stay is None
    changed = Study.load(old.folder, {"network.topology.stay": False})
    assert changed.scenario(row).network.topology.stay is False


def test_stating_the_rule_gives_the_runs_of_a_version_3_default_study(tmp_path):
    old = load_sweep(VERSION_3 / "defaults")
    study = Study.load(old.folder, {"halt.rule": "equilibrium"})
    new = quick(study, tmp_path, engine="compiled")
    columns = "fingerprint", "converged_at", "right", "level", "plateau"
    assert new.runs.select(columns).equals(old.runs.select(columns))


def assert_as_written(result, folder):
    for file in folder.glob("*.csv"):
        frame = getattr(result, file.stem)
        written = pl.read_csv(file, schema_overrides=frame.schema)
        assert frame.select(written.columns).equals(written)
