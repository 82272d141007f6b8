"""How fast a sweep goes, how it scales, and what a vast plan costs."""

import subprocess
import sys
import tempfile
import time

from sds_actors import sweep
from tests.benchmarks.measure import command_seconds

STUDY = """\
seed = 1
agents = {agents}
[problem]
size = 1000
[halt]
rule = "time"
max_time = {duration}
[sweep]
replicates = {replicates}
[sweep.grid]
"network.loss" = {losses}
"""
USUAL = "seed = 1\nagents = 100\nproblem.size = 1000\nsweep.replicates = 10_000\n"
# Stops the sweep at its first stored run, and prints the peak memory of its own process.
FIRST_RUN = """\
import sys
from pathlib import Path
from sds_actors import sweep

def stop(done, planned):
    if done:
        print(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0], flush=True)
        sys.exit()

sweep(*sys.argv[1:], on_progress=stop)
"""


def _study(folder, runs, cells=10, agents=100, duration=100):
    file = folder / f"{runs} {agents}.toml"
    losses = [cell / cells / 2 for cell in range(cells)]
    replicates = runs // cells
    file.write_text(
        STUDY.format(agents=agents, duration=duration, replicates=replicates, losses=losses)
    )
    return file


def _seconds(file, *options):
    out = tempfile.mkdtemp(dir=file.parent)
    return command_seconds("sweep", file, "--out", out, *options, rounds=1)


def _merging(folder):
    """Only the number of runs matters to it, so they are as short as can be."""
    file = _study(folder, 10_000, agents=2, duration=1)
    file.write_text(file.read_text().replace("[sweep]\n", "[sweep]\nplateau = false\n"))
    parts = [folder / f"part {number}" for number in range(1, 5)]
    for number, part in enumerate(parts, 1):
        sweep(file, part, engine="compiled", shard=(number, len(parts)))
    return command_seconds("merge", *parts, "--out", folder / "merged", rounds=1)


def _first_run(file):
    start = time.perf_counter()
    peak = subprocess.check_output([sys.executable, "-c", FIRST_RUN, file, f"{file} first"])
    return time.perf_counter() - start, int(peak) / 1024


def sweeps(folder):
    yield "Sweep", "Takes"
    (usual := folder / "usual.toml").write_text(USUAL)
    few = ("--set", "sweep.replicates=100")
    _seconds(usual, *few)  # compiles
    yield "100 runs of 100 agents, with their pilot", f"{_seconds(usual, *few):.1f} s"
    yield "10,000 of them", f"{_seconds(usual):.1f} s"
    start = time.perf_counter()
    sweep(usual, folder / "python")
    yield "10,000, from a Python session that has begun", f"{time.perf_counter() - start:.1f} s"
    tiny = _study(folder, 20_000, agents=20, duration=20)
    tiny.write_text(tiny.read_text().replace("[sweep]\n", "[sweep]\nplateau = false\n"))
    each = f"{_seconds(tiny, '--workers', 1) / 20:.2f} ms"
    yield "each of 20,000 runs of 20 agents for 20 units, one worker, no plateau", each
    yield "`merge` of four parts with 10,000 runs", f"{_merging(folder):.1f} s"
    long = _study(folder, 100, agents=2000, duration=1000)
    ratio = _seconds(long, "--workers", 2) / _seconds(long, "--workers", 1)
    yield "100 runs of 2,000 agents for 1,000 units, two workers over one", f"{ratio:.2f}x"
    seconds, megabytes = _first_run(_study(folder, 1_000_000, cells=1000))
    yield "a million runs, until one is stored", f"{seconds:.1f} s, {megabytes:.0f} MB"
