"""Compiling: the cache, bounds, and what the engine assumes of numba."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

import sds_actors
from sds_actors import InputError, simulate
from sds_actors.engines.compiled import cache, loop
from sds_actors.engines.compiled.bridge import OPTIONS
from tests.support import synthetic

PACKAGE = Path(sds_actors.__file__).parent

BOTH = """
import json
from sds_actors import Scenario, simulate
scenario = Scenario(seed=1, agents=50, problem={"size": 99}, halt={"max_time": 9})
print(json.dumps([simulate(scenario, engine=each).fingerprint for each in ("actors", "compiled")]))
"""


def start(folder, **env):
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("NUMBA")}
    return subprocess.Popen(
        [sys.executable, "-c", BOTH], cwd=folder, env=inherited | env, stdout=subprocess.PIPE
    )


def fingerprint(process):
    actors, compiled = json.loads(process.communicate()[0])
    assert actors == compiled
    return actors


@pytest.fixture
def copy(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / PACKAGE.name, ignore=shutil.ignore_patterns("__pycache__"))
    return tmp_path / PACKAGE.name


def test_one_edit_to_a_rule_changes_both_engines_despite_the_cache(copy):
    together = [start(copy.parent), start(copy.parent)]
    (before,) = set(map(fingerprint, together))
    saved = {file: file.stat().st_mtime_ns for file in copy.rglob("*.nbc")}
    assert fingerprint(start(copy.parent)) == before
    assert {file: file.stat().st_mtime_ns for file in copy.rglob("*.nbc")} == saved != {}

    agent = copy / "agent" / "cycle.py"
    agent.write_text(agent.read_text().replace("left = rules.tests - 1", "left = rules.tests"))
    assert fingerprint(start(copy.parent)) != before


def test_it_runs_with_no_writable_cache_folder(copy):
    """A file stands where each folder should be, which stops root too."""
    blocked = copy / "engines" / "compiled" / "__pycache__"
    blocked.touch()
    assert fingerprint(start(copy.parent, HOME=str(blocked), XDG_CACHE_HOME=str(blocked)))
    assert not list(copy.parent.rglob("*.nbc"))


def test_the_digest_covers_every_module_that_the_loop_imports():
    code = (
        "import sys, sds_actors.engines.compiled.loop\n"
        "for name, module in sys.modules.items():\n"
        "    if name.startswith('sds_actors.'): print(module.__file__)"
    )
    imported = map(
        Path, subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()
    )
    covered = {file for pattern in cache.SOURCES for file in PACKAGE.glob(pattern)}
    assert {file for file in imported if file.name != "__init__.py"} <= covered


def test_conformance_holds_with_bounds_checking_on(tmp_path):
    env = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    suite = Path(__file__).with_name("test_conformance.py")
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-qx",
        "-p",
        "no:cacheprovider",
        f"--basetemp={tmp_path / 'runs'}",
        suite,
    ]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_numba_still_turns_reference_counting_off():
    with pytest.raises(Exception, match="NRT"):
        numba.njit(**OPTIONS)(lambda: np.empty(3))()


def test_an_agent_fits_one_cache_line():
    assert loop.AGENT.itemsize == 64


@pytest.mark.parametrize(("time", "engine"), [(5, "actors"), (500, "compiled")])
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
