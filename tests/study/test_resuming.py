import errno
import os
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from sds_actors import InputError, load_sweep
from tests.study.support import Here, quick, runs_made, small, tables


def stop(done, planned):
    if done:
        raise KeyboardInterrupt


def test_a_stopped_sweep_shows_as_unfinished_and_resumes_even_without_a_seed(tmp_path):
    study, folder = small(seed=None), tmp_path / "résultats à part"
    with pytest.raises(KeyboardInterrupt):
        quick(study, folder, on_progress=stop)
    partial = load_sweep(folder)
    assert (partial.finished, partial.planned, len(partial.runs)) == (False, 6, partial.done)
    assert not list(folder.glob("*.csv"))
    assert runs_made(study, folder) == 6 - partial.done < 6
    quick(small(seed=partial.seed), tmp_path / "undisturbed")
    assert tables(folder) == tables(tmp_path / "undisturbed")
    assert runs_made(study, folder) == 0


def test_a_million_runs_start_without_being_listed(tmp_path):
    executor = Here()
    study = small({"network.loss": np.arange(100) / 100}, 10_000, halt__max_time=1)
    with pytest.raises(KeyboardInterrupt):
        quick(study, tmp_path, executor=executor, on_progress=stop)
    assert len(executor.jobs) == 2
    assert load_sweep(tmp_path).planned == 1_000_000


def test_a_study_that_has_grown_builds_on_its_folder(tmp_path):
    quick(small({"network.loss": [0, 1]}), tmp_path / "grown")
    larger = small({"network.loss": [1, 0.5, 0]}, 4)
    assert runs_made(larger, tmp_path / "grown") == 12 - 6
    quick(larger, tmp_path / "fresh")
    assert tables(tmp_path / "grown") == tables(tmp_path / "fresh")


@pytest.mark.parametrize(
    ("other", "words"),
    [
        ({"seed": 6}, "its seed is 5"),
        ({"agents": 21}, "differ, in agents"),
    ],
)
def test_a_different_study_is_refused_and_changes_nothing(tmp_path, other, words):
    quick(small(), tmp_path)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    with pytest.raises(InputError, match=words):
        quick(small(**other), tmp_path)
    assert before == {file: file.read_bytes() for file in tmp_path.iterdir()}


def test_a_changed_input_file_is_refused_during_a_sweep_and_after_it(tmp_path):
    file, text = tmp_path / "book.txt", "some words to search"
    file.write_text(text)
    study = small(problem={"file": file, "target": "words"})
    with pytest.raises(InputError, match=r"book\.txt changed during the sweep"):
        quick(study, tmp_path / "out", on_progress=lambda *_: file.write_text("other words"))
    with pytest.raises(InputError, match=r"book\.txt has changed"):
        quick(study, tmp_path / "out")
    file.write_text(text)
    assert quick(study, tmp_path / "out").finished
    file.unlink()
    assert load_sweep(tmp_path / "out").done == 6


def test_changed_python_objects_are_refused(tmp_path):
    def study(divisor):
        return small(problem={"hypotheses": range(50), "tests": [lambda n: n % divisor == 0]})

    quick(study(7), tmp_path)
    assert runs_made(study(7), tmp_path) == 0
    with pytest.raises(InputError, match="no longer repeats"):
        quick(study(3), tmp_path)


def test_a_folder_in_use_can_be_read_but_not_swept(tmp_path):
    def meddle(done, planned):
        assert load_sweep(tmp_path).done == done
        with pytest.raises(InputError, match="in use by another sweep"):
            quick(small(), tmp_path)

    assert quick(small(), tmp_path, on_progress=meddle).finished


def test_other_peoples_files_are_left_alone(tmp_path):
    (tmp_path / "runs.csv").write_text("mine")
    with pytest.raises(InputError, match=r"has a runs\.csv but no"):
        quick(small(), tmp_path)
    with pytest.raises(InputError, match="cannot be made a folder"):
        quick(small(), tmp_path / "runs.csv")
    with pytest.raises(InputError, match="not a sweep's folder"):
        load_sweep(tmp_path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


def test_a_newer_or_damaged_store_is_named(tmp_path):
    quick(small(), tmp_path)
    with closing(sqlite3.connect(tmp_path / "sweep.sqlite")) as database:
        database.execute("PRAGMA user_version = 5")
    with pytest.raises(InputError, match="format 5, but this version reads 4"):
        load_sweep(tmp_path)
    (tmp_path / "sweep.sqlite").write_text("not a database" * 100)
    with pytest.raises(InputError, match="is damaged"):
        load_sweep(tmp_path)


def test_a_disk_that_fills_with_runs_loses_none_that_were_stored(tmp_path, monkeypatch):
    connect = sqlite3.connect

    def cramped(*arguments, **options):
        database = connect(*arguments, **options)
        database.execute("PRAGMA max_page_count = 13")
        return database

    study = small(replicates=100, halt__max_time=1)
    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", cramped)
        with pytest.raises(InputError, match="disk is full"):
            quick(study, tmp_path)
    assert 0 < load_sweep(tmp_path).done < 200
    assert quick(study, tmp_path).finished


@pytest.mark.parametrize("mishap", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_table_that_was_cut_short_is_not_left_behind(tmp_path, monkeypatch, mishap):
    def fail(descriptor):
        if list(tmp_path.glob("*.csv*")):
            raise mishap

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fail)
        with pytest.raises((InputError, KeyboardInterrupt)):
            quick(small(), tmp_path)
    assert not list(tmp_path.glob("*.csv*"))
    assert runs_made(small(), tmp_path) == 0
    assert len(tables(tmp_path)[0].splitlines()) == 7
