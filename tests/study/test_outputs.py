"""No output replaces an input or a store, even by force."""

import sqlite3
import sys
from importlib import import_module

import pytest
from click.testing import CliRunner

from sds_actors import InputError, Scenario, load_sweep, report, simulate
from sds_actors.cli import commands
from sds_actors.core.files import READ
from tests.study.support import quick, small, write_study

STUDY = """\
agents = 10
problem.target = "words"
halt.max_time = 3
sweep = { replicates = 1, grid = { "problem.file" = ["a.html", "b.html"] } }
"""


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "ab":
        (tmp_path / f"{name}.html").write_text(f"some words in {name}")
    (tmp_path / "one.toml").write_text("agents = 10\nproblem.size = 20")
    quick(write_study(tmp_path, STUDY), "out")
    (tmp_path / "link.html").symlink_to("out/sweep.sqlite")
    READ.clear()  # as in a new process
    return tmp_path


@pytest.mark.parametrize(
    "line",
    [
        *(
            f"sweep study.toml --out out --row 1 --log {name}"
            for name in ("study.toml", "out/sweep.sqlite", "out/runs.csv", "a.html", "b.html")
        ),
        "run one.toml --log ./out/../one.toml",
        "run one.toml --log link.html",
        "search words a.html --log a.html",
        "search words a.html --log out/sweep.lock",
        "report out --out b.html",
        "report out --out link.html",
    ],
)
def test_commands_refuse(folder, line):
    before = contents(folder)
    done = CliRunner().invoke(commands, [*line.split(), "--force"])
    assert (done.exit_code, contents(folder)) == (2, before)
    assert "Choose another name." in done.stderr


def test_python_refuses(folder, monkeypatch):
    (folder / "own_rules.py").write_text("GRACE = 2")
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setitem(sys.modules, "own_rules", import_module("own_rules"))
    scenario = Scenario.load("one.toml").replace({"problem": {"file": "a.html", "target": "in"}})
    result, before = simulate(scenario), contents(folder)
    for name in ("one.toml", "own_rules.py", "a.html"):
        with pytest.raises(InputError, match="also an input"):
            simulate(scenario, log=name, force=True)
    with pytest.raises(InputError, match="also an input"):
        report(result, "a.html", force=True)
    assert contents(folder) == before


def test_a_sweeps_table_does_not_replace_its_input(folder):
    (folder / "out" / "runs.csv").write_text("some words of my own")
    with pytest.raises(InputError, match="is an input"):
        quick(small(problem={"file": "out/runs.csv", "target": "words"}), "out")


def test_other_files_may_be_replaced(folder):
    for _ in range(2):
        simulate(Scenario.load("one.toml"), log="out/run.jsonl", force=True)
    assert (folder / "out" / "run.jsonl").stat().st_size


def test_a_file_system_without_locks_is_named(folder, monkeypatch):
    class Lockless(sqlite3.Connection):
        def execute(self, *_):
            raise sqlite3.OperationalError("database is locked")

    connect = sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", lambda *a, **k: connect(*a, **k, factory=Lockless))
    for use in (lambda: quick("study.toml", "new"), lambda: load_sweep("out")):
        with pytest.raises(InputError, match="file system without locks"):
            use()
