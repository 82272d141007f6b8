"""Studies in parts, and folders that hold their own study."""

import json
import shutil
import sqlite3
import tomllib
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner

from sds_actors import InputError, Scenario, Study, load_sweep, merge
from sds_actors.cli import commands
from sds_actors.study import sweeping
from sds_actors.study.workers import Pool
from sds_actors.view.terminal.sweep_summary import summary_table
from tests.study.support import TOML, Here, asking, quick, runs_made, small, tables, write_study

BOOK = """\
agents = 10
problem = { file = "texts/book.txt", target = "words" }
halt = { rule = "time", max_time = 3 }
[sweep]
replicates = 2
grid.network.loss = [0.0, 0.2]
"""
RULES = """
from sds_actors import Variant

class Travelled(Variant):
    def test(self):
        return self.id > 0 and super().test()
"""


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs a command in `tmp_path`, with no new process."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sweeping, "opened_pool", lambda *_: Pool(Here(), 1))
    return lambda line, *more: CliRunner().invoke(commands, [*line.split(), *more])


def parts(study, folder, count):
    return [quick(study, folder / f"part{k}", shard=(k, count)) for k in range(1, count + 1)]


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize(
    ("replicates", "questions"),
    [
        (7, {"compare": "agents"}),
        (1, {"cases": [{}, {}]}),
        (100, {"precision": {"converged": 0.2}, "compare": "agents"}),
        (100, {"boundary": {"setting": "network.loss", "between": [0, 1], "within": 0.2}}),
    ],
)
def test_merged_parts_give_the_files_of_one_sweep(tmp_path, replicates, questions):
    study = asking(
        {"agents": [4, 6]}, replicates, {"halt.hold": 2, "halt.max_time": 3}, **questions
    )
    whole = quick(study, tmp_path / "whole")
    made = parts(study, tmp_path / "parts", 3)
    assert all(part.finished for part in made)
    assert sum(part.done for part in made) == whole.done
    before = contents(tmp_path / "parts")
    repeat = shutil.copytree(made[0].folder, tmp_path / "repeat")
    assert merge([repeat, *(part.folder for part in made[::-1])], tmp_path / "merged").finished
    assert tables(tmp_path / "merged") == tables(tmp_path / "whole")
    assert contents(tmp_path / "parts") == before
    assert runs_made(tmp_path / "merged", None) == 0


def test_parts_are_even_in_cost(tmp_path):
    study = small({"network.loss": [0, 0.1, 0.2], "agents": [5, 50]}, 1, halt__max_time=1)
    assert [part.runs["agents"].sum() for part in parts(study, tmp_path, 3)] == [55] * 3


def test_a_part_resumes_and_the_merged_folder_is_extended(tmp_path):
    def stop(done, planned):
        if done:
            raise KeyboardInterrupt

    study, folders = small(replicates=6), [tmp_path / name for name in "abc"]
    quick(study, folders[0], shard=(1, 3))
    with pytest.raises(KeyboardInterrupt):
        quick(study, folders[1], shard=(2, 3), on_progress=stop)
    with pytest.raises(InputError, match=r"missing: 3; .* unfinished: 2 "):
        merge(folders[:2], tmp_path / "all")
    assert not (tmp_path / "all").exists()
    assert 0 < runs_made(folders[1], None) < 4
    with pytest.raises(InputError, match="holds part 1/3"):
        quick(study, folders[0], shard=(3, 3))
    quick(study, folders[2], shard=(3, 3))
    merge(folders, tmp_path / "all")
    assert runs_made(Study.load(tmp_path / "all", {"sweep.replicates": 7}), None) == 2
    quick(small(replicates=7), tmp_path / "fresh")
    assert tables(tmp_path / "all") == tables(tmp_path / "fresh")


@pytest.mark.parametrize(
    "what", ["seed", "agents", "replicates", "release", "code", "input", "parts"]
)
def test_parts_of_different_sweeps_are_refused(tmp_path, monkeypatch, what):
    def part(number, **other):
        (tmp_path / "book.txt").write_text(f"some words {other.get('input')}")
        names = {"__name__": "rules"}
        exec(f"def late(result): return {other.get('code')}", names)
        monkeypatch.setattr(sweeping, "RELEASE", str(other.get("release")))
        problem = {"file": tmp_path / "book.txt", "target": "words"}
        changes = {"seed": other.get("seed", 1), "agents": other.get("agents", 9)}
        base = Scenario(problem=problem, halt={"max_time": 1}).replace(changes)
        study = Study(base, {}, other.get("replicates", 2), measures={"late": names["late"]})
        return quick(study, tmp_path / str(number), shard=(number, other.get("parts", 2))).folder

    with pytest.raises(InputError, match=f"differ in [^,]*{what}"):
        merge([part(1), part(2, **{what: 3})], tmp_path / "all")


def test_a_merge_replaces_nothing(tmp_path):
    folders = [part.folder for part in parts(small(), tmp_path, 2)]
    quick(small(replicates=1), tmp_path / "other")
    before = contents(tmp_path)
    for out in (folders[0], folders[0] / "all", tmp_path / "other"):
        with pytest.raises(InputError, match="new folder"):
            merge(folders, out)
    with pytest.raises(InputError, match="--shard"):
        merge([tmp_path / "other"], tmp_path / "all")
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("shard", "word"), [("0/2", "shard"), ("3/2", "shard"), ("2", "--shard"), ("1/2", "--seed")]
)
def test_a_mistaken_shard_is_named(cli, tmp_path, shard, word):
    write_study(tmp_path, TOML.replace("seed = 5", ""))
    done = cli(f"sweep study.toml --out out --shard {shard}")
    assert (done.exit_code, word in done.stderr, Path("out").exists()) == (2, True, False)


def test_a_folder_resumes_and_repeats_a_row_on_another_machine(cli, tmp_path):
    Path("mine/texts").mkdir(parents=True)
    Path("mine/texts/book.txt").write_text("some words to search")
    Path("mine/rules.py").write_text(RULES)
    write_study(Path("mine"), f'protocol.variant = "travelled"\n{BOOK}')
    assert cli("sweep mine/study.toml --out mine/out --import mine/rules.py").exit_code == 0
    written = Path("mine/out/sweep-study.toml").read_text()
    saved, first = tomllib.loads(written), load_sweep("mine/out")
    assert saved["seed"] == first.seed
    assert [each["name"] for each in saved["sweep"]["origin"]["code"]] == ["Travelled"]
    assert str(tmp_path) not in written
    assert cli("sweep mine/out --row 3").exit_code == 0

    shutil.move("mine/out", "theirs")
    shutil.move("mine/texts", "data")
    assert "--inputs" in cli("sweep theirs --row 3").stderr
    assert cli("sweep theirs --row 3 --inputs data").exit_code == 0
    assert cli("sweep theirs --inputs data --set sweep.replicates=3").exit_code == 0
    assert set(first.runs.rows()) < set(load_sweep("theirs").runs.rows())
    Path("data/book.txt").write_text("other words to search")
    assert "book.txt has changed" in cli("sweep theirs --row 3").stderr


def test_a_folder_imports_no_code(cli, tmp_path):
    quick(small(), "out")
    file = Path("out/sweep-study.toml")
    file.write_text(f'protocol.variant = "unheard-of"\n{file.read_text()}')
    Path("out/unheard_of.py").write_text("open('imported', 'w')")
    assert "--import" in cli("sweep out").stderr
    assert not Path("imported").exists()


def test_a_study_from_python_is_read_back_unless_it_has_objects(tmp_path):
    grid = {
        "protocol.variant": [None, "dual"],
        "network.crashes": [[], [{"start": 1, "share": 0.5}]],
    }
    quick(small(grid, 1, network__links={"up": 0.5}), tmp_path)
    before = tables(tmp_path)
    assert (runs_made(tmp_path, None, engine="actors"), tables(tmp_path)) == (0, before)

    quick(small(problem={"hypotheses": range(9), "tests": [bool]}), tmp_path / "objects")
    with pytest.raises(InputError, match=r"problem\.tests was a Python object"):
        Study.load(tmp_path / "objects")
    measures = {"late": lambda result: result.time}
    quick(asking({}, 1, measures=measures), tmp_path / "measured")
    with pytest.raises(InputError, match="measures="):
        quick(tmp_path / "measured", None)
    assert runs_made(Study.load(tmp_path / "measured", measures=measures), None) == 0


def test_a_store_cannot_name_a_file_to_delete(tmp_path):
    folder = quick(small(), tmp_path / "out").folder
    (tmp_path / "precious.csv").write_text("mine")
    with closing(sqlite3.connect(folder / "sweep.sqlite")) as store, store:
        store.execute(
            "UPDATE study SET description = json_insert(description, '$.tables[#]', '../precious')"
        )
    quick(small(), folder)
    assert (tmp_path / "precious.csv").read_text() == "mine"


@pytest.mark.parametrize("text", [TOML, BOOK])
@pytest.mark.parametrize("name", ['"network.loss"', "network.loss", "'Network.Loss'"])
def test_a_grid_is_set_however_it_is_spelt(tmp_path, text, name):
    file = write_study(tmp_path, text)
    assert Study.load(file, {f"sweep.grid.{name}": [0.1]}).grid["network.loss"] == [0.1]
    assert Study.load(file, {f"sweep.grid.{name}.1": 0.3}).grid["network.loss"] == [0, 0.3]


def test_equal_cases_are_named_as_one_and_not_compared(tmp_path):
    result = quick(asking({}, 8, cases=[{"agents": 9}] * 2, compare="case"), tmp_path)
    assert result.grid["case"] == ["agents = 9", "agents = 9 (2)"]
    assert (len(result.comparisons), set(result.summary["same_as"])) == (0, {"agents = 9"})


def test_predict_gives_a_row_for_each_cell(cli, tmp_path):
    write_study(tmp_path)
    lines = cli(
        "predict study.toml", "--set", 'sweep.grid."network.loss"=[0.1]'
    ).stdout.splitlines()
    assert [line.split()[:2] for line in lines[1:3]] == [["0.1", "complete"], ["0.1", "{"]]
    cells = json.loads(cli("predict study.toml --json").stdout)
    assert [cell["cell"]["network.loss"] for cell in cells] == [0, 0, 0.2, 0.2]
    assert cells[0]["plateau"]["activation"] > cells[2]["plateau"]["activation"]
    assert lines[-1].startswith("  converged, median time, best cluster, plateau and weakest match")
    uncovered = cli("predict study.toml --set clock.spread=0.5").stdout
    assert uncovered == "Theory cannot say: it does not cover clock.spread.\n"


def test_a_moved_input_is_asked_for_and_shown_as_it_was_given(cli, tmp_path):
    (tmp_path / "book.txt").write_text("one two three four five six seven eight")
    scenario = 'agents = 10\nproblem = { file = "book.txt", target = "six" }\nhalt.max_time = 2\n'
    write_study(tmp_path, scenario + "[sweep]\nreplicates = 1\nplateau = false")
    quick(Study.load(tmp_path / "study.toml"), tmp_path / "swept")
    cli("sweep swept --row 1 --log run.jsonl")
    (tmp_path / "data").mkdir()
    (tmp_path / "book.txt").rename(tmp_path / "data" / "book.txt")
    for command in ("predict swept", "replay run.jsonl --rerun"):
        assert "--inputs" in cli(command).stderr
        assert cli(f"{command} --inputs data").exit_code == 0
    printed = json.loads(cli("replay run.jsonl --json --inputs data").stdout)
    assert Path(printed["scenario"]["problem"]["file"]) == Path("data/book.txt")


def test_the_commands_print_the_summary_of_the_whole(cli, tmp_path):
    write_study(tmp_path, "seed = 1\nagents = 10\nproblem.size = 5\nsweep.replicates = 2")
    whole = cli("sweep study.toml --out whole").stdout
    assert whole == summary_table(load_sweep("whole")) + "\n"
    assert [cli(f"sweep study.toml --out p/{k} --shard {k}/2").exit_code for k in "12"] == [0, 0]
    assert cli("merge p/* --out all").stdout == whole.replace("whole", "all")
