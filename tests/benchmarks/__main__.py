"""Time the product beside SimPy and the `sds` package.

python -m tests.benchmarks [SECTION ...]
"""

import os
import random
import string
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import sds

from sds_actors import Scenario, simulate
from tests.benchmarks import simpy_model
from tests.benchmarks.growth import growth
from tests.benchmarks.measure import WORKLOAD, command_seconds, cycles, peak_bytes, rates, workload
from tests.benchmarks.studies import sweeps
from tests.benchmarks.viewing import viewing


def engines(folder):
    yield "Agents", "SimPy, cycles/s", "Actors", "Compiled"
    for agents in (100, 1000, 10_000):
        duration = max(100_000 // agents, 30)
        simpy, actors, compiled = rates(
            lambda agents=agents, duration=duration: simpy_model.run(agents, duration, WORKLOAD)[0],
            cycles(workload(agents, duration), "actors"),
            cycles(workload(agents, 30 * duration), "compiled"),
        )
        yield f"{agents:,}", f"{simpy:,.0f}", f"{actors / simpy:.2f}x", f"{compiled / simpy:.0f}x"


def lockstep(folder):
    rng = random.Random(1)
    text, target = ("".join(rng.choices(string.ascii_lowercase, k=k)) for k in (200_000, 24))
    tests = [lambda at, i=i: text[at + i] == target[i] for i in range(len(target))]

    def package(agents, iterations):
        swarm = sds.Swarm(agent_count=agents)
        explore = sds.DH_uniform(hypotheses=range(len(text) - len(target) + 1), rng=rng)
        diffuse = sds.D_passive(DH=explore, swarm=swarm, rng=rng)
        test = sds.T_boolean(TM=sds.TM_uniform(tests, rng=rng))
        sds.SDS(I=sds.I_sync(D=diffuse, T=test, swarm=swarm), H=sds.H_fixed(iterations))
        return agents * iterations

    yield "Agents", "`sds`, cycles/s", "Compiled"
    for agents in (1000, 100_000):
        iterations = 1_000_000 // agents
        scenario = Scenario(
            seed=1,
            agents=agents,
            problem={"space": text, "target": target},
            clock={"kind": "lockstep"},
            halt={"rule": "time", "max_time": 10 * iterations},
        )
        theirs, ours = rates(
            lambda a=agents, i=iterations: package(a, i), cycles(scenario, "compiled")
        )
        yield f"{agents:,}", f"{theirs:,.0f}", f"{ours / theirs:.1f}x"


def scale(folder):
    yield "Measure", "Value"
    for engine, small, large, duration in (
        ("actors", 10_000, 100_000, 10),
        ("compiled", 100_000, 1_000_000, 20),
    ):
        few, many = rates(
            *(cycles(workload(n, duration), engine, threads=1) for n in (small, large)),
            rounds=1 + 2 * (engine == "compiled"),
        )
        yield f"{engine}: time per cycle, {large:,} agents over {small:,}", f"{few / many:.2f}x"
        grown = peak_bytes(large, 3, engine) - peak_bytes(small, 3, engine)
        yield f"{engine}: bytes per agent", f"{grown / (large - small):,.0f}"
    short = workload(100, 100)
    (rate,) = rates(lambda: len([simulate(short, engine="compiled") for _ in range(300)]))
    yield "compiled: 100 agents for 100 units, set-up included", f"{1000 / rate:.2f} ms"


def cores(folder):
    yield "Agents", "Speed by default over one thread"
    for agents, duration in ((1000, 2000), (100_000, 30), (1_000_000, 20)):
        scenario = workload(agents, duration)
        one, usual = rates(*(cycles(scenario, "compiled", threads=n) for n in (1, None)), rounds=7)
        yield f"{agents:,}", f"{usual / one:.2f}x"


def logs(folder):
    log = {"log": str(folder / "run.jsonl"), "force": True}
    scenario = workload(1000, 100)
    yield "Measure", "Value"
    bare, logged = rates(cycles(scenario, "actors"), cycles(scenario, "actors", **log), rounds=5)
    yield "actors: extra time for the default log", f"{bare / logged - 1:.0%}"
    log["log_level"] = "messages"
    (rate,) = rates(lambda: bool(simulate(scenario, engine="compiled", **log)))
    events = (folder / "run.jsonl").read_bytes().count(b"\n")
    yield "compiled: full log, events/s", f"{rate * events:,.0f}"
    for engine in ("actors", "compiled"):
        short, long = (peak_bytes(1000, duration, engine, **log) for duration in (50, 500))
        yield f"{engine}: peak memory with ten times the events", f"{long / short:.2f}x"


def features(folder):
    rng = random.Random(1)
    trace = folder / "contacts.csv"
    rows = (f"{20 * (i // 1000)},{i % 1000},{rng.randrange(1000)}\n" for i in range(50_000))
    trace.write_text("time,a,b\n" + "".join(rows))
    changes = {
        "random graph": {"network.topology": "random"},
        "contact trace": {"network.topology": {"kind": "contacts", "file": trace}},
        "flapping links": {"network.links": {"up": 0.8, "spell": 5}},
        "partition": {"network.partitions": [{"start": 0}]},
        "churn": {"network.churn": {"up": 0.8, "spell": 5}},
        "scheduled crash": {"network.crashes": [{"start": 5, "end": 20, "share": 0.2}]},
        "uneven clocks": {"clock.spread": 0.5, "clock.stragglers": 0.1},
        "periodic clocks": {"clock.kind": "periodic"},
        "lock-step": {"clock.kind": "lockstep"},
        "log-normal latency": {
            "network.latency": {"kind": "log-normal", "median": 0.03, "sigma": 0.5}
        },
        "relate": {"protocol.relate": "context-sensitive"},
        "near-miss landing": {"protocol.near_miss": 1},
        "three tests, any": {"protocol.tests": 3, "protocol.combine": "any"},
        "verification": {"verify": True},
    }
    yield "Time per cycle over the plain workload", "Actors", "Compiled"
    for name, change in changes.items():
        ratios = []
        for engine, duration in (("actors", 30), ("compiled", 2000)):
            plain, changed = rates(
                *(cycles(workload(1000, duration, c), engine) for c in ({}, change))
            )
            ratios.append(f"{plain / changed:.2f}x")
        yield name, *ratios


def variants(folder):
    def cost(variant):
        """CPU time for a message and for a cycle, in a swarm that has found its match."""
        swarm = workload(1000, 1000, {"protocol.variant": variant, "start.share": 0.5})
        start = time.process_time()
        result = simulate(swarm, engine="compiled", threads=1)
        return (time.process_time() - start) / np.array([result.messages.sent, result.cycles])

    honest = ("active", "dual", "several-peers", "hermit", "optimist")
    chosen = [{"kind": name} for name in honest] + [{"kind": "quorum", "threshold": 0.89}]
    yield "Compiled time over the standard protocol", "Per message", "Per cycle"
    for variant in chosen + [{"kind": name, "share": 0.1} for name in ("liar", "mute")]:
        plain, changed = np.min([(cost(None), cost(variant)) for _ in range(9)], axis=0)
        yield f"`{variant['kind']}`", *(f"{ratio:.2f}x" for ratio in changed / plain)


def commands(folder):
    scenario = folder / "short.toml"
    scenario.write_text("agents = 100\n[problem]\nsize = 100\n[halt]\nmax_time = 10\n")
    env = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}
    env["NUMBA_CACHE_DIR"] = str(folder / "cache")
    compiled = ("run", scenario, "--engine", "compiled")
    yield "Command", "Seconds"
    yield "first compile", f"{command_seconds(*compiled, env=env, rounds=1):.1f}"
    yield "`--help`", f"{command_seconds('--help', env=env):.2f}"
    yield "a short `run`, actors", f"{command_seconds('run', scenario, env=env):.2f}"
    yield "a short `run`, compiled", f"{command_seconds(*compiled, env=env):.2f}"


_RUNS = (engines, lockstep, scale, cores, logs, features, variants, growth)
SECTIONS = {each.__name__: each for each in (*_RUNS, commands, sweeps, viewing)}


def main(names):
    for engine in ("actors", "compiled"):
        simulate(workload(10, 1), engine=engine)
    for name in names or SECTIONS:
        print(f"\n{name}\n")
        with tempfile.TemporaryDirectory() as folder:
            for index, row in enumerate(SECTIONS[name](Path(folder))):
                print("|", " | ".join(row), "|", flush=True)
                if index == 0:
                    print("|---" * len(row) + "|")


if __name__ == "__main__":
    main(sys.argv[1:])
