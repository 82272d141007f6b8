"""The workload, and ways of measuring it."""

import gc
import statistics
import subprocess
import sys
import time

from sds_actors import Scenario, simulate

WORKLOAD = {
    "size": 10**12,
    "score": 0.8,
    "background": 0.1,
    "loss": 0.05,
    "latency": (0.01, 0.05),
    "timeout": 0.2,
}


def workload(agents, duration, changes=None):
    low, high = WORKLOAD["latency"]
    return Scenario(
        seed=1,
        agents=agents,
        problem={
            "size": WORKLOAD["size"],
            "scores": [WORKLOAD["score"]],
            "background": WORKLOAD["background"],
        },
        network={
            "loss": WORKLOAD["loss"],
            "latency": {"kind": "uniform", "low": low, "high": high},
        },
        protocol={"timeout": WORKLOAD["timeout"]},
        halt={"rule": "time", "max_time": duration},
    ).replace(changes or {})


def cycles(scenario, engine, **options):
    """A job for `rates`."""
    return lambda: simulate(scenario, engine=engine, **options).cycles


def rates(*jobs, rounds=3):
    """Each job's median work per second. Jobs take turns, so that drift hits all alike."""
    measured = [[] for _ in jobs]
    for _ in range(rounds):
        for job, own in zip(jobs, measured, strict=True):
            gc.collect()
            start = time.perf_counter()
            work = job()
            own.append(work / (time.perf_counter() - start))
    return [statistics.median(own) for own in measured]


def peak_bytes(agents, duration, engine, **options):
    """The peak resident memory of a fresh process that makes one run."""
    code = (
        "from pathlib import Path\n"
        "from tests.benchmarks.measure import simulate, workload\n"
        f"simulate(workload({agents}, {duration}), engine={engine!r}, **{options!r})\n"
        "print(Path('/proc/self/status').read_text().split('VmHWM:')[1].split()[0])"
    )
    return 1024 * int(subprocess.check_output([sys.executable, "-c", code]))


def command_seconds(*arguments, env=None, rounds=5):
    def job():
        command = [sys.executable, "-m", "sds_actors", *map(str, arguments)]
        subprocess.run(command, check=True, capture_output=True, env=env)
        return 1

    return 1 / rates(job, rounds=rounds)[0]
