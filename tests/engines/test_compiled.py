"""Compiling: the cache, bounds, and the choice of engine."""

import json
import os
import pwd
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numba
import numpy as np
import pytest

import sds_actors
from sds_actors import InputError, Scenario, Variant, simulate
from sds_actors.agents.cycle import Agent
from sds_actors.assembly import assemble
from sds_actors.engines.compiled import cache, compiled_swarm
from sds_actors.engines.compiled.parts import agent_shape
from sds_actors.engines.compiled.program_digest import program_digest
from tests.support import command, synthetic

PACKAGE = Path(sds_actors.__file__).parent

BOTH = """
import json, sys
from sds_actors import Scenario, simulate
scenario = Scenario(seed=1, agents=50, problem={"size": 99}, halt={"max_time": 9})
actors = simulate(scenario).fingerprint
exec(sys.argv[1])
assert simulate(scenario, engine="compiled").fingerprint == actors
print(json.dumps([actors, "sds_actors.engines.compiled.compiler.building" in sys.modules]))
"""
EDIT = """
from pathlib import Path
rules = Path("sds_actors/agents/cycle.py")
rules.write_text(rules.read_text().replace("there, back = ", "back, there = ").replace(
    "peer = self.peer(now)", "peer = self.peer(now) * 0 + self.peer(now)"))
"""


def run(folder, between=""):
    """The fingerprint on both engines in a fresh process, and whether that had to compile."""
    env = os.environ | {
        "NUMBA_CACHE_DIR": str(folder / "cache"),
        "PYTHONPATH": f"{folder}{os.pathsep}{PACKAGE.parent}",
    }
    output = subprocess.check_output([sys.executable, "-c", BOTH, between], cwd=folder, env=env)
    return tuple(json.loads(output))


def test_the_cache_never_runs_stale_code(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / PACKAGE.name, ignore=shutil.ignore_patterns("__pycache__"))
    before, _ = run(tmp_path, between=EDIT)  # the file changes after the rules were loaded
    after, compiled = run(tmp_path)
    assert (after != before, compiled) == (True, True)
    assert run(tmp_path) == (after, False)


def test_an_edit_reuses_only_what_it_leaves_as_it_was(untried, quick_compiles):
    """The second rule moves the agent's fields, and gives the engine's own call another default."""

    class First(Variant):
        def answers(self, now, asker):
            return asker % 2 == 0

    class Second(Variant):
        early: float = 0.5

        def answers(self, now, asker):
            return asker % 2

        def explore(self, steps=2):
            for _ in range(steps):
                super().explore()

    for rule in (First, Second):
        scenario = synthetic(agents=30, time=9, protocol__variant=rule)
        assert simulate(scenario, engine="compiled").fingerprint == simulate(scenario).fingerprint


def test_a_message_that_is_declared_in_another_place_is_sent_as_such(untried, quick_compiles):
    class Nudging(Variant):
        messages = ("nudge", "spare")

        def advertise(self, now):
            self.tell(now, self.peer(now), "nudge")

        def on_message(self, now, peer, message, content):
            if message == "nudge":
                self.deactivate(now)

    own = {name: vars(Nudging)[name] for name in ("advertise", "on_message")}
    for rule in (Nudging, type("Nudging", (Variant,), own | {"messages": ("spare", "nudge")})):
        scenario = synthetic(agents=30, time=9, protocol__variant=rule)
        assert simulate(scenario, engine="compiled").fingerprint == simulate(scenario).fingerprint


@pytest.fixture
def chosen(tmp_path, monkeypatch):
    """A NUMBA_CACHE_DIR that holds one program."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "chosen"))
    cache._write("key", b"machine code")
    assert cache._read("key") == b"machine code"
    return tmp_path / "chosen"


def test_damaged_code_is_not_read(chosen):
    [file] = chosen.rglob("*.program")
    file.write_bytes(file.read_bytes()[:-1] + b"!")
    assert cache._read("key") is None


@pytest.mark.parametrize("inner", ["", "sds-actors"])
@pytest.mark.parametrize("mode", [0o770, 0o1707])
def test_a_folder_that_others_can_write_to_is_not_used(chosen, inner, mode):
    (chosen / inner).chmod(mode)
    cache._write("other", b"more code")
    assert (cache._read("key"), len(list(chosen.rglob("*.program")))) == (None, 1)


def test_another_users_folder_is_not_read(chosen, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: chosen.stat().st_uid + 1)
    assert cache._read("key") is None


def test_a_file_in_place_of_the_folder_is_no_error(chosen):
    shutil.rmtree(chosen)
    chosen.touch()
    cache._write("key", b"machine code")
    assert cache._read("key") is None


def test_with_no_home_folder_it_compiles_and_keeps_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.delenv("HOME", raising=False)
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setattr(pwd, "getpwuid", lambda uid: {}[uid])
    monkeypatch.setattr(cache, "_loaded", {})
    scenario = synthetic(agents=9, time=3, clock__kind="lockstep")
    assert simulate(scenario, engine="compiled").fingerprint == simulate(scenario).fingerprint
    assert (cache.folder(), list(tmp_path.iterdir())) == (None, [])


RATE, TABLE = 0.5, (1, 2)


def helper():
    return TABLE[0]


def test_the_digest_follows_code_and_globals_but_not_starting_values(monkeypatch):
    monkeypatch.setattr(compiled_swarm, "program_for", lambda shape: program_digest(shape).value)

    def key(default=1, **settings):
        class Probe(Variant):
            grace: int = default

            def test(self):
                return self.random() < RATE * helper() * self.grace

        return compiled_swarm.program(
            assemble(synthetic(protocol__variant={"kind": Probe, **settings}))
        )

    keys = [key()]
    assert key(default=2) == key(grace=5) == keys[0]
    for name, value in (("RATE", 0.6), ("TABLE", (3, 2)), ("helper", lambda: 1)):
        monkeypatch.setitem(globals(), name, value)
        keys.append(key())
    assert len(set(keys)) == 4


class Sites:
    hypotheses = range(50)

    def test(self, site, chance):
        return chance < QUALITY[WINDOW][site] * boost(1.0)


QUALITY, WINDOW, boost = None, slice(0, 50), float


def test_a_program_has_its_own_copy_of_a_global_array(monkeypatch, quick_compiles):
    def load():  # too large for numba to put into the machine code
        table = np.full((200_000, 2), 0.1)
        table[7, 0] = 0.95
        return table[:, 0]

    scenario = Scenario(seed=1, agents=50, problem=Sites(), halt={"rule": "time", "max_time": 20})
    monkeypatch.setitem(globals(), "QUALITY", load())
    first = simulate(scenario, engine="compiled").fingerprint
    QUALITY[7], QUALITY[30] = 0.1, 0.95
    monkeypatch.setitem(globals(), "QUALITY", load())
    assert simulate(scenario, engine="compiled").fingerprint == first


def test_code_that_reaches_what_cannot_be_described_is_never_kept(monkeypatch):
    compiled = []
    monkeypatch.setattr(cache, "_compile", lambda *_, is_kept: compiled.append(is_kept) or NOTHING)
    monkeypatch.setitem(globals(), "boost", np.frompyfunc(abs, 1, 1))
    for _ in range(2):
        setup = assemble(Scenario(problem=Sites()))
        assert compiled_swarm.program(setup) is compiled_swarm.program(setup)
    assert compiled == [False, False]


NOTHING = SimpleNamespace(entry=None), ()  # machine code, and its arrays


def test_the_engine_keeps_within_its_arrays(tmp_path):
    env = os.environ | {
        "NUMBA_BOUNDSCHECK": "1",
        "NUMBA_OPT": "0",
        "NUMBA_CACHE_DIR": str(tmp_path),
    }
    script = [sys.executable, "-m", "tests.engines.within_bounds"]
    subprocess.run(script, cwd=Path(__file__).parents[2], env=env, check=True)


def test_search_takes_plain_python_when_numba_is_turned_off(tmp_path):
    (tmp_path / "book.txt").write_text("some hay, " * 900 + "a needle")
    env = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    done = command("search", "needle", tmp_path / "book.txt", "--seed", 1, "--json", env=env)
    assert json.loads(done.stdout)["engine"] == "python"
    assert "NUMBA_DISABLE_JIT" in done.stderr


def test_an_agent_fits_one_cache_line():
    assert agent_shape(Agent).dtype.itemsize <= 64


@pytest.mark.parametrize(("time", "engine"), [(5, "python"), (500, "compiled")])
def test_auto_compiles_only_large_jobs(time, engine):
    assert simulate(synthetic(time=time), engine="auto").engine == engine


@pytest.mark.parametrize("threads", [0, 2.5, "2"])
def test_threads_is_a_whole_number(threads):
    with pytest.raises(InputError, match="threads is"):
        simulate(synthetic(), engine="compiled", threads=threads)


def test_the_finest_tick_skips_empty_time():
    scenario = synthetic(
        agents=5, time=30, clock__tick=1e-6, network__churn={"up": 0.9, "spell": 3}
    )
    assert simulate(scenario, engine="compiled").fingerprint == simulate(scenario).fingerprint
