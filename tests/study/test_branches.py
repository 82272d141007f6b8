"""`sweep.branch_at`: a study of one run's futures."""

import pytest

from sds_actors import InputError, Scenario, Study, simulate
from sds_actors.view.terminal.sweep_summary import summary_table
from tests.study.support import quick, runs_made

RUN = Scenario(seed=3, agents=12, problem={"size": 30, "scores": [0.9, 0.8]}, network={"loss": 0.1})
EARLY = {"start": 2, "end": 4, "share": 0.3}
LATE = {"start": 8, "share": 0.5}


def study(*cases, scenario=RUN, **options):
    cases = [{"name": f"case {number}", **case} for number, case in enumerate(cases)]
    terms = {"deadline": 16, "line": 0.3, "branch_at": 8} | options
    return Study(scenario, replicates=3, plateau=False, cases=cases, **terms)


def before_the_branch(scenario):
    ending = {"halt.rule": "time", "halt.max_time": 7.99}
    return simulate(scenario.replace(ending), engine="python").fingerprint


def test_every_row_is_the_run_until_then_and_has_its_own_future(tmp_path):
    own = RUN.replace({"network.crashes": [EARLY], "reseeds": [{"time": 5, "seed": 1}]})
    asked = study(
        {},
        {"network.crashes": [EARLY, LATE]},
        {"network.cuts": [{"start": 8, "links": [[0, 1]]}]},
        {"network.partitions": [{"start": 9, "end": 12}]},
        {"start": [{"time": 10, "active": 4, "mapping": 1}]},
        {"problem.changes": [{"time": 8, "scores": [0.1, 0.9]}]},
        scenario=own,
        compare="cases",
    )
    runs = quick(asked, tmp_path, engine="python").runs
    assert runs.filter(case="case 0")["fingerprint"].n_unique() == 3
    for row in runs.iter_rows(named=True):
        scenario = asked.scenario(row)
        assert simulate(scenario, engine="python").fingerprint == row["fingerprint"]
        assert before_the_branch(scenario) == before_the_branch(own)
    assert runs_made(tmp_path, tmp_path, engine="python") == 0


def test_a_later_reseed_of_the_run_does_not_bind_its_futures(tmp_path):
    later = RUN.replace({"reseeds": [{"time": 8.5, "seed": 1}]})
    first, second = (
        quick(study(scenario=each), tmp_path / name).runs["fingerprint"]
        for name, each in {"plain": RUN, "later": later}.items()
    )
    assert first.equals(second)


def test_another_time_makes_other_runs_in_the_same_folder(tmp_path):
    assert [runs_made(study(branch_at=time), tmp_path) for time in (8, 0, 8)] == [3, 3, 0]


def test_the_pilots_deadline_lies_past_the_branch(tmp_path):
    found = quick(study(deadline=None, line=None, branch_at=150), tmp_path, engine="python")
    assert found.deadline >= 250
    assert "the run with seed 3 up to time 150" in summary_table(found)
    assert found.summary["predicted_plateau"].is_null().all()


@pytest.mark.parametrize(
    ("other", "named"),
    [
        ({"network.loss": 0.2}, "network.loss"),
        ({"agents": 13}, "agents"),
        ({"protocol.variant": "dual"}, "protocol.variant"),
        ({"network.crashes": [LATE, EARLY]}, "network.crashes .* place in the list"),
        ({"network.crashes": [EARLY | {"end": 9}]}, "network.crashes"),
        ({"network.cuts": [{"start": 7.9, "links": [[0, 1]]}]}, "network.cuts"),
        ({"start.active": 2}, "start"),
        ({"reseeds": [{"time": 1, "seed": 1}]}, "reseeds"),
        ({"problem.changes": [{"time": 3, "scores": [0.5]}]}, "problem.changes"),
    ],
)
def test_cells_that_differ_earlier_are_refused(tmp_path, other, named):
    scenario = RUN.replace({"network.crashes": [EARLY]})
    with pytest.raises(InputError, match=f"differ in {named}"):
        quick(study({}, other, scenario=scenario), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_verification_reads_a_default_that_a_later_event_moves(tmp_path):
    searching = RUN.replace({"verify": True, "halt.max_time": 20})
    cases, options = ({}, {"network.crashes": [LATE]}), {"deadline": None, "line": None}
    with pytest.raises(InputError, match=r"differ in halt\.after .* state it"):
        quick(study(*cases, scenario=searching, **options), tmp_path)
    stated = searching.replace({"halt.after": 0})
    assert quick(study(*cases, scenario=stated, **options), tmp_path).done == 6


@pytest.mark.parametrize(
    ("options", "words"),
    [({"branch_at": 16}, "no future"), ({"scenario": RUN.replace({"seed": None})}, "the seed")],
)
def test_there_must_be_one_run_with_a_future(tmp_path, options, words):
    with pytest.raises(InputError, match=words):
        quick(study(**options), tmp_path)
