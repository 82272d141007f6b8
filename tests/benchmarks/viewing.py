"""Replay and report on long logs, each in a fresh process."""

import subprocess
import sys
import time

from sds_actors import simulate
from tests.benchmarks.measure import workload

_COMMAND = """
import sys
from pathlib import Path
from sds_actors.cli import commands
commands(sys.argv[1:], standalone_mode=False)
print(Path('/proc/self/status').read_text().split('VmHWM:')[1].split()[0])
"""


def viewing(folder):
    yield "Measure", "Events", "Seconds", "Peak memory, MB", "File, MB"
    for level, duration, report in (
        ("messages", 380, True),
        ("changes", 2150, True),
        ("messages", 3900, False),
    ):
        log, page = folder / "run.jsonl", folder / "run.html"
        scenario = workload(1000, duration, {"problem": {"size": 10**12}, "start.active": 10})
        simulate(scenario, engine="compiled", log=log, log_level=level, force=True)
        with log.open("rb") as file:
            events = f"{sum(1 for _ in file):,}"
        yield f"`replay`, level {level}", events, *_measure("replay", log), ""
        if report:
            measured = _measure("report", log, "--out", page, "--force")
            yield f"`report`, level {level}", events, *measured, f"{page.stat().st_size / 1e6:.1f}"


def _measure(*arguments):
    start = time.perf_counter()
    command = [sys.executable, "-c", _COMMAND, *map(str, arguments)]
    printed = subprocess.run(command, check=True, capture_output=True).stdout
    return f"{time.perf_counter() - start:.1f}", f"{int(printed.split()[-1]) / 1000:.0f}"
