"""The waits that a user meets: for a command, a compile, a large input and a live swarm."""

import os
import time

import numpy as np
import polars as pl
import trio

from sds_actors import Scenario, open_swarm
from sds_actors.assembly import assemble
from tests.benchmarks.measure import command_seconds, cycles, rates, workload

SHORT = "agents = 100\n[problem]\nsize = 100\n[halt]\nmax_time = 10\n"
LOST = """
seed = 18
agents = 100
problem = { size = 600, scores = [0.9, 0.8] }
network.loss = 0.1
"""
RARE = """
seed = 1
agents = 24
problem = { size = 1_000_000_000, scores = [0.8], background = 0 }
start.share = 1
sweep = { deadline = 20, rare = { falls_to = 0 } }
"""
RULE = """
from sds_actors import Variant

class Doubtful(Variant):
    def test(self):
        return super().test() and self.random() < 0.9
"""


def commands(folder):
    scenario, rule = folder / "short.toml", folder / "rule.py"
    scenario.write_text(SHORT)
    rule.write_text(RULE)
    env = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}
    compiled = ("run", scenario, "--engine", "compiled")
    own = (*compiled, "--import", rule, "--set", "protocol.variant=doubtful")

    def seconds(*arguments, rounds=3):
        return f"{command_seconds(*arguments, env=env, rounds=rounds):.2f}"

    yield "Command", "Seconds"
    yield "`--help`", seconds("--help")
    yield "a short `run`, actors", seconds("run", scenario)
    yield "the first compiled `run`", seconds(*compiled, rounds=1)
    yield "a short `run`, compiled", seconds(*compiled)
    yield "the first after an edit of your own rule", seconds(*own, rounds=1)
    yield "a later one, with the trial of that rule", seconds(*own)
    (lost := folder / "lost.toml").write_text(LOST)
    seconds("run", lost, "--log", folder / "lost.jsonl", rounds=1)
    yield "`explain` of a run of 100 agents", seconds("explain", folder / "lost.jsonl", rounds=1)
    (rare := folder / "rare.toml").write_text(RARE)
    splitting = seconds("sweep", rare, "--out", folder / "rare", rounds=1)
    yield "`sweep.rare` at one in a million, 20 estimates", splitting


def contacts(folder):
    """Three days of a face-to-face trace among 800 people."""
    rng, count = np.random.default_rng(1), 1_000_000
    columns = {
        "time": 20 * np.sort(rng.integers(0, 3 * 86_400 // 20, count)),
        "a": rng.integers(0, 400, count),
        "b": rng.integers(400, 800, count),
    }
    seconds = []
    for copy in range(3):  # a file that has been read is remembered
        file = folder / f"{copy}.csv"
        pl.DataFrame(columns).write_csv(file)
        topology = {"kind": "contacts", "file": file}
        start = time.perf_counter()
        assemble(Scenario(problem={"size": 100}, network={"topology": topology}))
        seconds.append(time.perf_counter() - start)
    yield "Input", "Seconds to load"
    yield "a trace of a million contacts", f"{np.median(seconds):.2f}"


def _live(scenario, drive):
    """A job for `rates`."""

    async def main():
        async with open_swarm(scenario) as swarm:
            await drive(swarm)
            return (await swarm.finish()).cycles

    return lambda: trio.run(main)


async def _watch(swarm):
    await swarm.until(lambda sample: sample.largest_cluster > 1)


def live(folder):
    yield "Measure", "Value"
    for agents in (100, 1000):
        scenario = workload(agents, 20_000 // agents)
        plain, watched = rates(cycles(scenario, "actors"), _live(scenario, _watch), rounds=5)
        yield f"time with `until` over a plain run, {agents:,} agents", f"{plain / watched:.2f}x"
    for count in (50, 500):
        yield f"a `crash` or `recover`, with {count} of each", f"{_intervention(count):.2f} ms"


def _intervention(count):
    """Milliseconds for one. Each checks the scenario's whole list again."""
    spent = []

    async def drive(swarm):
        for turn in range(count):
            for intervene in (swarm.crash, swarm.recover):
                start = time.process_time()
                intervene([turn % 100])
                spent.append(time.process_time() - start)
                await swarm.sleep(0.05)

    _live(workload(100, count / 10 + 1), drive)()
    return 1000 * np.mean(spent)
