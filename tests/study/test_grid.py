from pathlib import Path

import numpy as np
import pytest

from sds_actors import InputError, Study
from sds_actors.study.plan import Planner
from tests.study.support import TOML, quick, small, write_study

EXAMPLES = sorted((Path(__file__).parents[2] / "examples" / "studies").glob("*.toml"))


def test_a_study_file_as_people_type_it_reads_the_same(tmp_path):
    clean = Study.load(write_study(tmp_path))
    typed = TOML.replace('"network.loss"', "Network.Loss").replace("[sweep", "[Sweep")
    other = Study.load(write_study(tmp_path, "\ufeff" + typed.replace("\n", "\r\n")))
    assert other.grid == clean.grid
    assert clean.labels == {
        "network.loss": [0.0, 0.2],
        "network.topology": ["complete", '{ kind = "ring", degree = 4 }'],
    }


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("[0.0, 0.2]", "[0.0, 20]", "For 20%, write 0.2. (In the cell with network.loss = 20.0,"),
        ("[0.0, 0.2]", "0.2", "network.loss is 0.2, but it is a list"),
        ("[0.0, 0.2]", "[]", "a list of one or more"),
        ("[0.0, 0.2]", "[0, 0.0]", "has 0.0 twice"),
        ('"network.loss"', '"network.los"', "Did you mean loss?"),
        ('"network.loss"', '"seed"', "replicates do that"),
        ("degree = 4", "degree = 40", "degree"),
        ("replicates = 3", "replicates = 0", "sweep.replicates is 0"),
        ("replicates = 3", "replicate = 3", "Did you mean replicates?"),
        ("replicates = 3", "replicates = 9_000_000", "36,000,000 runs, but the limits are"),
        (TOML[TOML.index("[sweep]") :], "", "[sweep] is missing"),
    ],
)
def test_a_mistake_is_named_before_anything_is_made(tmp_path, old, new, words):
    with pytest.raises(InputError, match=r"study\.toml: ") as refusal:
        quick(write_study(tmp_path, TOML.replace(old, new)), tmp_path / "out")
    assert words in str(refusal.value)
    assert not (tmp_path / "out").exists()


def test_an_endless_grid_is_refused():
    with pytest.raises(InputError, match="limits are 100,000"):
        small({"problem.size": range(1, 10**15)})


def test_a_change_that_the_grid_would_undo_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"network\.loss is set, but sweep\.grid varies it"):
        Study.load(write_study(tmp_path), {"network.loss": 0.5})


def test_a_key_within_a_table_is_applied_after_the_table():
    study = small({"network.topology.degree": np.array([4, 6]), "network.topology": ["ring"]})
    assert study.cell((1, 0)).network.topology.degree == 6
    assert study.labels_of((1, 0)) == {"network.topology.degree": 6, "network.topology": "ring"}


def test_paths_in_the_grid_are_relative_to_the_study_file(tmp_path):
    text = '[problem]\ntarget = "b"\n[sweep.grid]\n"problem.file" = ["a.txt"]'
    assert Study.load(write_study(tmp_path, text)).cell((0,)).problem.file == tmp_path / "a.txt"


@pytest.mark.parametrize("file", EXAMPLES, ids=lambda file: file.stem)
def test_every_cell_of_the_findings_can_run(file):
    study = Study.load(file)
    assert len({cell.place for cell in Planner(study, "actors").first}) == study.cells


def test_a_path_is_relative_to_where_it_was_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "studies").mkdir()
    file = write_study(tmp_path / "studies", '[problem]\nfile = "a.txt"\ntarget = "a"\n[sweep]')
    assert Study.load(file).cell(()).problem.file == tmp_path / "studies" / "a.txt"
    changed = Study.load(file, {"problem.file": "b.txt"})
    assert changed.cell(()).problem.file == tmp_path / "b.txt"
