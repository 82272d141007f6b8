"""The command line. A test about the process itself starts a fresh one."""

import ctypes
import gzip
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from click.testing import CliRunner

import sds_actors
from sds_actors import Scenario, simulate
from sds_actors.cli import commands
from sds_actors.core.interrupts import unswallowed_interrupt
from tests.support import COMMAND, command, heed_ctrl_c

EXAMPLE = "examples/lossy_links.toml"
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and terminals")


def test_json_is_the_python_result_and_nothing_else_is_printed():
    done = command("run", EXAMPLE, "--json", "--seed", 3, "--set", "agents=50")
    expected = simulate(Scenario.load(EXAMPLE, {"seed": 3, "agents": 50})).to_dict()
    assert (done.returncode, done.stderr, json.loads(done.stdout)) == (0, "", expected)


def test_json_gives_paths_as_the_user_did(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("book.txt").write_text("some words")
    Path("run.toml").write_text('problem = { file = "book.txt", target = "words" }\nagents = 5')
    for line in ("run run.toml --json", "search words book.txt --json"):
        printed = json.loads(CliRunner().invoke(commands, line.split()).stdout)
        assert printed["scenario"]["problem"]["file"] == "book.txt"


def test_an_example_is_written_to_a_new_file(tmp_path):
    line = ["example", "--out", str(tmp_path / "first.toml")]
    assert [CliRunner().invoke(commands, line).exit_code for _ in range(2)] == [0, 2]
    assert (tmp_path / "first.toml").read_bytes() == Path("examples/first.toml").read_bytes()


def test_help_and_version_import_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "--help"], capture_output=True, text=True
    )
    assert "search" in done.stdout
    assert not {"numpy", "pydantic", "trio", "rich"} & set(done.stderr.split())
    assert sds_actors.__version__ in command("--version").stdout


def test_the_actors_do_not_import_numba():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "run", EXAMPLE],
        capture_output=True,
        text=True,
    )
    assert "engine actors" in done.stdout
    assert not {"numba", "scipy", "polars", "matplotlib", "networkx", "PIL"} & set(
        done.stderr.split()
    )


def test_the_example_command_prints_a_scenario_that_converges(tmp_path):
    (tmp_path / "first.toml").write_text(CliRunner().invoke(commands, ["example"]).stdout)
    assert simulate(Scenario.load(tmp_path / "first.toml")).best.mapping == 29


def test_search_says_where_and_why_and_keeps_text_plain(tmp_path):
    book = tmp_path / "mon résumé.txt"
    book.write_text(
        "\ufeffone two\r\nthree \x1b[31m[bold] curiouser \u2018and\u2019 more", "utf-8", newline=""
    )
    done = command("search", "curiouzer", book, env=os.environ | {"PYTHONIOENCODING": "latin-1"})
    assert done.returncode == 0
    assert "character 26 (line 2, column 19), score 0.8889" in done.stdout
    assert "\\x1b[31m[bold] [curiouser] \\u2018and" in done.stdout
    assert "better-unlikely" in done.stdout
    assert CliRunner().invoke(commands, ["search", "QQQQ", str(book)]).exit_code == 1


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["run", "absent.toml"], "absent.toml cannot be read"),
        (["run", "examples"], "is a folder"),
        (["run", EXAMPLE, "--set", "network.loss=20"], "For 20%, write 0.2."),
        (["run", EXAMPLE, "--set", "loss"], "NAME=VALUE"),
        (["run", EXAMPLE, "--log", "no/such/folder/log"], "cannot be written"),
        (["run", EXAMPLE, "--set", "agents=600000"], "use the compiled engine"),
        (["search", "", EXAMPLE], "problem.target is ''"),
    ],
)
def test_bad_input_exits_2_with_one_message(arguments, words):
    done = CliRunner().invoke(commands, arguments)
    assert (done.exit_code, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert words in done.stderr


def test_a_log_never_replaces_the_scenario(tmp_path):
    scenario = tmp_path / "run.toml"
    scenario.write_text("[problem]\nsize = 5\n")
    assert command("run", scenario, "--log", scenario, "--force").returncode == 2
    assert scenario.read_text() == "[problem]\nsize = 5\n"


def test_every_process_writes_the_same_bytes_every_time():
    """trio orders tasks at random, and periodic clocks with constant latency make events tie."""
    script = (
        "import sys\n"
        "from tests.support import simulate, synthetic\n"
        "for kind in ('poisson', 'periodic', 'lockstep') * 3:\n"
        "    changes = {'clock.kind': kind, 'clock.tick': 0.1, 'protocol.relate': 'context-free'}\n"
        "    scenario = synthetic(agents=60, time=10, network__loss=0.1).replace(changes)\n"
        "    simulate(scenario, log='/dev/stdout', log_level='messages')\n"
    )

    def log(hash_seed):
        env = os.environ | {"PYTHONHASHSEED": str(hash_seed)}
        return subprocess.check_output([sys.executable, "-c", script], env=env)

    (only,) = set(map(log, range(7)))
    assert only.count(b'"halt","time"') == 9
    assert only == only[: len(only) // 3] * 3


@posix
@pytest.mark.parametrize(
    ("engine", "stop"), [("actors", "SIGINT"), ("compiled", "SIGINT"), ("compiled", "SIGTERM")]
)
def test_an_interrupt_prints_the_result_and_completes_the_log(tmp_path, engine, stop):
    log = tmp_path / "run.jsonl.gz"
    endless = ["--set", "halt.rule=time", "--set", "halt.max_time=1e6", "--engine", engine]
    with subprocess.Popen(
        [*COMMAND, "run", EXAMPLE, *endless, "--json", "--log", log],
        stdout=subprocess.PIPE,
        preexec_fn=heed_ctrl_c,
    ) as process:
        while process.poll() is None and not (log.exists() and log.stat().st_size):
            time.sleep(0.05)
        process.send_signal(getattr(signal, stop))
        result = json.loads(process.stdout.read())
    last = json.loads(gzip.decompress(log.read_bytes()).splitlines()[-1])
    assert (process.returncode, result["reason"], last["reason"]) == (
        130,
        "interrupted",
        "interrupted",
    )
    assert last["fingerprint"] == result["fingerprint"]
    # It stopped between two ticks, so it is the start of the whole run.
    whole = Scenario(**result["scenario"]).replace({"halt.max_time": result["time"]})
    assert simulate(whole, engine="compiled").fingerprint == result["fingerprint"]


@posix
def test_progress_shows_on_a_terminal_and_changes_nothing():
    screen, terminal = os.openpty()
    env = os.environ | {"TERM": "xterm"}
    shown = subprocess.run(
        [*COMMAND, "run", EXAMPLE], stdout=subprocess.PIPE, stderr=terminal, text=True, env=env
    )
    os.close(terminal)
    assert os.read(screen, 9999)
    os.close(screen)
    assert shown.stdout == CliRunner().invoke(commands, ["run", EXAMPLE]).stdout


@pytest.mark.parametrize(("place", "notices"), [("terminal", 1), ("notebook", 1), ("script", 0)])
def test_whoever_is_waiting_hears_once_of_compiling(monkeypatch, capsys, place, notices):
    from sds_actors.engines.compiled.cache import _announce

    monkeypatch.setattr(os, "isatty", lambda _: place == "terminal")
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    if place == "notebook":
        monkeypatch.setitem(sys.modules, "ipykernel", None)
    _announce()
    assert capsys.readouterr().err.count("Compiling") == notices


def test_an_interrupt_within_a_callback_from_c_is_not_lost():
    """As when LLVM hands numba the compiled engine."""

    @ctypes.CFUNCTYPE(None)
    def callback():
        raise KeyboardInterrupt

    usual = sys.unraisablehook
    with pytest.raises(KeyboardInterrupt), unswallowed_interrupt():
        callback()
    assert sys.unraisablehook is usual


@posix
@pytest.mark.parametrize("arguments", [["run", EXAMPLE], ["--help"]])
def test_a_closed_pipe_is_quiet(arguments):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, *arguments], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("arguments", [["run", EXAMPLE], ["--version"]])
def test_a_full_disk_is_an_error_without_a_traceback(arguments):
    env = os.environ | {"PYTHONUNBUFFERED": ""}
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([*COMMAND, *arguments], stdout=full, stderr=subprocess.PIPE, env=env)
        unheard = subprocess.run([*COMMAND, *arguments], stdout=full, stderr=full, env=env)
    assert (done.returncode, unheard.returncode) == (2, 2)
    assert done.stderr.decode() == f"The output: {os.strerror(28)}.\n"
