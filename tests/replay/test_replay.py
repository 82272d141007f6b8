"""A log gives back the run's result, whatever has happened to the inputs."""

import json
import shutil
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
from click.testing import CliRunner

from sds_actors import InputError, RunLog, Scenario, Variant, replay, report, simulate
from sds_actors.cli import commands
from tests.replay.runs import TEXT, noisy, picture, video, write_log


def text_file(folder):
    (folder / "book.txt").write_text(TEXT)
    (folder / "edges.csv").write_text("".join(f"n{i},n{(i + 1) % 30}\n" for i in range(30)))
    return Scenario(
        seed=1,
        problem={"file": folder / "book.txt", "target": "old mall"},
        network={"topology": {"file": folder / "edges.csv", "header": False}},
        halt={"max_time": 60},
        verify=True,
    )


def genome(folder):
    (folder / "genes.fa").write_text(">one\nACGTTGCAAGGCTTAA\n>two\nTTGACCATGGCATTACAGGA\n")
    return Scenario(seed=1, agents=40, problem={"file": folder / "genes.fa", "target": "ATGGCATT"})


def lockstep(folder):
    problem = {"size": 50, "changes": [{"time": 5, "scores": [0.1, 0.9]}]}
    return Scenario(seed=1, agents=50, problem=problem, clock={"kind": "lockstep"})


def run_command(*arguments):
    return CliRunner().invoke(commands, list(map(str, arguments)))


def edit_header(path, change):
    first, rest = path.read_text().split("\n", 1)
    header = json.loads(first)
    change(header)
    path.write_text(f"{json.dumps(header)}\n{rest}")


@pytest.mark.parametrize("make", [text_file, genome, picture, video, lockstep])
def test_replay_equals_the_result_and_rerun_confirms_it(tmp_path, make):
    result, log = write_log(tmp_path, make(tmp_path), name="run.jsonl.gz")
    assert log.rerun("actors").fingerprint == result.fingerprint
    for each in set(tmp_path.iterdir()) - {log.path}:
        shutil.rmtree(each) if each.is_dir() else each.unlink()
    assert replay(log.path) == replace(result, engine=None)


@pytest.mark.parametrize("level", ["samples", "changes", "messages"])
def test_the_command_prints_what_run_printed(tmp_path, level):
    result, log = write_log(tmp_path, noisy(), level)
    printed = run_command("replay", log.path, "--json").stdout
    assert json.loads(printed) == result.to_dict() | {"engine": None}


class Hermit(Variant):
    """Its log must not be rerun with the built-in variant of the same name."""


@pytest.mark.parametrize(
    "settings",
    [
        {"problem": {"hypotheses": range(9), "tests": [lambda n: n == 4, bool]}},
        {"problem": {"hypotheses": "abc", "test": lambda h, _: h == "b", "score": len}},
        {"problem": {"file": np.eye(6, dtype=np.uint8), "target": np.eye(2, dtype=np.uint8)}},
        {"problem": {"size": 9}, "protocol": {"variant": Hermit}},
        {"problem": {"size": 9}, "network": {"topology": nx.cycle_graph(20)}},
    ],
)
def test_python_objects_replay_and_report_but_do_not_rerun(tmp_path, settings, monkeypatch):
    monkeypatch.setattr(
        "sds_actors.view.pages.page.address", repr
    )  # saving figures is the slow part
    result, log = write_log(tmp_path, Scenario(seed=1, agents=20, halt={"max_time": 9}, **settings))
    assert log.result.to_dict() == result.to_dict() | {"engine": None}
    report(log, tmp_path / "run.html")
    assert result.fingerprint in (tmp_path / "run.html").read_text()
    with pytest.raises(InputError, match=r"not rerunnable|not defined here"):
        log.rerun()


@pytest.mark.parametrize("time", [0, 7])
def test_a_stopped_run_is_rerun_as_far_as_it_went(tmp_path, time):
    result, log = write_log(tmp_path, noisy(), on_sample=lambda sample: sample.time == time)
    assert log.rerun().fingerprint == result.fingerprint != simulate(noisy()).fingerprint


def test_rerun_takes_its_inputs_from_the_named_folder(tmp_path):
    (inputs := tmp_path / "inputs").mkdir()
    result, log = write_log(tmp_path, text_file(inputs))
    missing = run_command("replay", log.path, "--rerun")
    assert (missing.exit_code, "book.txt" in missing.stderr) == (2, True)
    found = run_command("replay", log.path, "--rerun", "--inputs", inputs)
    assert (found.exit_code, result.fingerprint in found.stderr) == (0, True)
    (inputs / "book.txt").write_text(TEXT.upper())
    assert (
        "SHA-256 differs" in run_command("replay", log.path, "--rerun", "--inputs", inputs).stderr
    )


def test_rerun_notices_a_missing_frame(tmp_path):
    _, log = write_log(tmp_path, video(tmp_path))
    (tmp_path / "frames" / "2.png").unlink()
    with pytest.raises(InputError, match=r"lacks the frame '2\.png'"):
        log.rerun()


def test_rerun_exits_1_if_the_fingerprint_differs(tmp_path):
    _, log = write_log(tmp_path, noisy())
    edit_header(log.path, lambda header: header["scenario"].update(seed=4))
    done = run_command("replay", log.path, "--rerun")
    assert (done.exit_code, "differs" in done.stderr) == (1, True)


@pytest.mark.parametrize("name", ["../book.txt", "{folder}/book.txt", "sub/../../book.txt", ".."])
def test_a_log_cannot_name_a_file_outside_the_folder(tmp_path, name):
    (inner := tmp_path / "inner").mkdir()
    _, log = write_log(inner, text_file(tmp_path))
    name = name.format(folder=tmp_path)
    edit_header(log.path, lambda header: header["scenario"]["problem"].update(file=name))
    with pytest.raises(InputError, match=r"names no folders|outside"):
        RunLog(log.path).rerun()


def test_a_log_cannot_claim_a_file_without_its_digest(tmp_path):
    _, log = write_log(tmp_path, text_file(tmp_path))
    edit_header(log.path, lambda header: header.update(inputs=[]))
    with pytest.raises(InputError, match="SHA-256"):
        RunLog(log.path).rerun()
