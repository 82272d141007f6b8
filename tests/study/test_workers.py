"""Sweeps on real processes, some of which die."""

import math
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import loky
import psutil
import pytest
from click.testing import CliRunner

from sds_actors import InputError, Scenario, Study, load_sweep, sweep
from sds_actors.cli import commands
from sds_actors.study import jobs, sweeping, workers
from sds_actors.study.sweeping import Rounds
from tests.study.support import TOML, Here, quick, small, tables, write_study
from tests.support import COMMAND, command, heed_ctrl_c, read_log

LONG = TOML.replace("replicates = 3", "replicates = 60")
QUESTIONS = (Path(__file__).parents[1] / "fixtures/v2/study.toml").read_text()


def stored(folder):
    with suppress(InputError):
        return load_sweep(folder).done
    return 0


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)  # a look at the store costs the CPU that the sweep needs


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    quick(write_study(folder, LONG), folder, engine="compiled")
    return tables(folder)


def test_after_any_signal_the_same_command_ends_with_the_same_files(tmp_path, undisturbed):
    out = tmp_path / "mes résultats"
    arguments = ["sweep", write_study(tmp_path, LONG), "--out", out, "--engine", "actors"]

    def stop(send, kind, is_time):
        with subprocess.Popen(
            [*COMMAND, *arguments, "--workers", "1"],
            stderr=subprocess.PIPE,
            start_new_session=True,
            preexec_fn=heed_ctrl_c,
        ) as process:
            sweeper, before = psutil.Process(process.pid), stored(out)
            wait_until(lambda: is_time(sweeper, before))
            workers = sweeper.children()
            send(process.pid, kind)
            assert b"Traceback" not in process.stderr.read()
        wait_until(lambda: all(map(has_ended, workers)))
        assert not list(out.glob("*.csv"))
        return process.returncode

    def starting(sweeper, before):
        return any("LokyProcess" in " ".join(each.cmdline()) for each in sweeper.children())

    def under_way(sweeper, before):
        return stored(out) > before

    assert stop(os.killpg, signal.SIGINT, starting) == 130
    assert stop(os.kill, signal.SIGTERM, under_way) == 130
    assert stop(os.kill, signal.SIGKILL, under_way) == -signal.SIGKILL
    assert command(*arguments, "--workers", 2).returncode == 0
    assert tables(out) == undisturbed


def test_a_killed_worker_costs_no_run(tmp_path, undisturbed):
    others, killed = set(psutil.Process().children()), []

    def kill_one(done, planned):
        if done and not killed:
            ours = set(psutil.Process().children()) - others
            killed.append(next(each for each in ours if "LokyProcess" in " ".join(each.cmdline())))
            killed[0].kill()

    sweep(write_study(tmp_path, LONG), tmp_path, workers=2, engine="python", on_progress=kill_one)
    assert killed
    assert tables(tmp_path) == undisturbed


def test_a_run_that_kills_its_worker_is_an_error_row(tmp_path):
    def deadly(hypothesis):
        os._exit(1)

    problems = [{"hypotheses": range(50), "tests": [test]} for test in (deadly, bool)]
    runs = sweep(small({"problem": problems}, 1), tmp_path, workers=1).runs
    assert runs["reason"].to_list() == ["error", "time-limit"]
    assert "worker died" in runs["error"][0]


def test_questions_have_the_same_answers_after_kill_9_and_on_dask(tmp_path):
    file, out = write_study(tmp_path, QUESTIONS), tmp_path / "killed"
    quick(file, tmp_path / "here", engine="compiled")
    arguments = ["sweep", file, "--out", out, "--engine", "actors", "--workers", "1"]
    with subprocess.Popen([*COMMAND, *arguments]) as process:
        wait_until(lambda: stored(out) > 50)
        process.kill()
    assert not load_sweep(out).finished
    with dask(tmp_path, 2) as (_, client):
        sweep(file, out, executor=client, engine="actors")
    assert tables(out) == tables(tmp_path / "here")


def test_threads_give_the_same_files(tmp_path, undisturbed):
    with ThreadPoolExecutor(3) as threads:
        sweep(write_study(tmp_path, LONG), tmp_path, executor=threads, engine="compiled")
    assert tables(tmp_path) == undisturbed


@contextmanager
def dask(folder, workers):
    from distributed import Client, LocalCluster

    with (
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
            local_directory=folder,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield cluster, client


def test_dask_with_no_worker_a_deadly_run_and_another_release(tmp_path, capsys):
    def deadly(hypothesis):
        with (tmp_path / "deaths").open("a") as deaths:
            deaths.write("x")
        os._exit(1)

    with dask(tmp_path, 0) as (cluster, client):
        heard = []

        def start_one(done, planned):
            if "no workers" in capsys.readouterr().err:
                heard.append(cluster.scale(1))

        study = small({}, 1, problem={"hypotheses": range(50), "tests": [deadly]})
        options = {"executor": client, "on_progress": start_one}
        assert "worker died" in sweep(study, tmp_path / "deadly", **options).runs["error"][0]
        assert heard
        assert (tmp_path / "deaths").read_text() == "xxx"  # as on local workers

        client.run(lambda: setattr(jobs, "RELEASE", "0.9.0"))
        with pytest.raises(InputError, match=r"A worker has sds-actors 0\.9\.0, but this sweep"):
            sweep(small(), tmp_path / "other", **options)
        assert load_sweep(tmp_path / "other").done == 0


@pytest.mark.parametrize(("alone", "has_workers"), [(math.inf, False), (0, True)])
def test_brief_runs_get_workers_only_if_the_sweep_lasts(tmp_path, monkeypatch, alone, has_workers):
    def look(done, planned):
        seen.extend(" ".join(each.cmdline()) for each in set(psutil.Process().children()) - others)

    others, seen = set(psutil.Process().children()), []
    monkeypatch.setattr(sweeping, "cores", lambda: 2)
    monkeypatch.setattr(workers, "_ALONE", alone)
    assert sweep(write_study(tmp_path), tmp_path, engine="compiled", on_progress=look).finished
    assert any("LokyProcess" in line for line in seen) == has_workers


def test_a_dask_cluster_needs_no_shared_disk_and_may_lose_a_worker(tmp_path, monkeypatch):
    (tmp_path / "book.txt").write_text("a few words to search, and then a few more " * 5)
    text = LONG.replace("size = 200", 'file = "book.txt"\ntarget = "search"')
    file = write_study(tmp_path, text.replace("= 60", "= 15"))
    quick(file, tmp_path / "here", engine="compiled")
    usual, killed = Rounds._jobs, []

    def from_another_disk(*arguments):
        """A relative path leads to the file here, and nowhere on the workers."""
        for job in usual(*arguments):
            yield replace(job, inputs=tuple(each._replace(path="book.txt") for each in job.inputs))

    def kill_one(done, planned):
        if done and not killed:
            killed.append(cluster.workers[0].pid)
            os.kill(killed[0], signal.SIGKILL)

    with dask(tmp_path, 2) as (cluster, client), monkeypatch.context() as patch:
        address = cluster.scheduler_address
        remote = ("--out", tmp_path / "command", "--set", "sweep.replicates=1")
        assert "Sweep: 4 runs" in command("sweep", file, *remote, "--scheduler", address).stdout
        patch.setattr(Rounds, "_jobs", from_another_disk)
        patch.chdir(tmp_path)
        options = {"executor": client.get_executor(pure=False), "on_progress": kill_one}
        sweep(file, Path("cluster"), engine="actors", **options)
    assert killed
    assert tables(tmp_path / "cluster") == tables(tmp_path / "here")


def test_the_command_repeats_a_row_with_a_full_log(tmp_path):
    file, log = write_study(tmp_path, TOML.replace("seed = 5", "")), tmp_path / "run.jsonl"
    fingerprint = quick(Study.load(file), tmp_path).runs["fingerprint"][10]
    done = command("sweep", file, "--out", tmp_path, "--row", 11, "--log", log)
    assert (done.returncode, "engine actors" in done.stdout) == (0, True)
    assert read_log(log)[-1]["fingerprint"] == fingerprint


def test_the_command_exits_1_if_a_run_failed(tmp_path):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sweeping, "LocalPool", lambda *_: sweeping.Pool(Here(), 1))
        patch.setattr(jobs, "best_mappings", lambda *_, **__: 1 / 0)
        done = CliRunner().invoke(
            commands, ["sweep", str(write_study(tmp_path)), "--out", str(tmp_path)]
        )
    assert done.exit_code == 1
    assert "12 of the runs failed; runs.csv says why. One: ZeroDivisionError" in done.stderr


def test_workers_have_the_callers_model_or_the_sweep_stops(tmp_path, monkeypatch):
    """The module on disk says 7, and this process has made that 30."""
    (tmp_path / "site_config.py").write_text("BEST, SEEN = 7, []")
    monkeypatch.syspath_prepend(tmp_path)
    config = import_module("site_config")
    monkeypatch.setitem(sys.modules, "site_config", config)
    config.BEST, caller = 30, os.getpid()

    class Sites:
        hypotheses = range(50)
        lock = None

        def test(self, site, chance):
            config.SEEN.append(site)
            self.lock = self.lock or threading.Lock()  # once it is made, this cannot be sent
            return chance < (0.95 if site == config.BEST else 0.1)

    def elsewhere(site, chance):
        return chance < (0.1 if os.getpid() == caller else 0.2)

    def winners(problem, name):
        scenario = Scenario(seed=1, agents=50, problem=problem, halt={"max_time": 60})
        study = Study(scenario, {"network.loss": [0, 0.01, 0.02]}, replicates=1)
        return set(sweep(study, tmp_path / name, executor=pool, workers=1).runs["winner"])

    with loky.ProcessPoolExecutor(1) as pool:
        assert winners(Sites(), "sent") == {30}
        assert not config.SEEN
        config.LOCK = threading.Lock()  # so the module cannot be sent
        with pytest.raises(InputError, match=r"site_config\.BEST"):
            winners(Sites(), "imported")
        config.BEST, config.SEEN = 7, [0]  # the code fills that list itself, so it may differ
        assert winners(Sites(), "alike") == {7}
        with pytest.raises(InputError, match="runs the problem differently"):
            winners({"hypotheses": range(50), "test": elsewhere}, "unseen")
    assert stored(tmp_path / "imported") == stored(tmp_path / "unseen") == 0
