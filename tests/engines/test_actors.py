"""The actors as trio tasks, alone and beside others."""

import asyncio
import gc
import logging
import random
import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import trio

from sds_actors import InputError, Variant, replay, simulate, simulate_async
from tests.support import synthetic

SCENARIOS = [synthetic(agents=40, time=25, seed=seed, network__loss=0.1) for seed in range(4)]
FINGERPRINTS = [simulate(scenario).fingerprint for scenario in SCENARIOS]


class Roll(trio.abc.Instrument):
    def __init__(self):
        self.alive = Counter()

    def task_spawned(self, task):
        self.alive[task.name] += 1

    def task_exited(self, task):
        self.alive[task.name] -= 1


async def test_n_agents_are_n_live_tasks():
    roll, seen = Roll(), []
    trio.lowlevel.add_instrument(roll)
    await simulate_async(SCENARIOS[0], on_sample=lambda sample: seen.append(+roll.alive))
    assert seen == [{"swarm": 1, "agent": 40, "scheduler": 1, "monitor": 1}] * 26
    assert not +roll.alive


async def test_each_agent_runs_only_in_its_own_task():
    pairs = set()

    class Witness(Variant):
        def answers(self, now, asker):
            pairs.add((self.id, trio.lowlevel.current_task()))
            return True

        def test(self):
            return self.answers(0, 0) and super().test()

    await simulate_async(SCENARIOS[0].replace({"protocol.variant": Witness}))
    assert len(pairs) == len({task for _, task in pairs}) == 40


async def test_runs_in_one_nursery_do_not_affect_each_other():
    found = {}

    async def run(index):
        found[index] = (await simulate_async(SCENARIOS[index])).fingerprint

    async with trio.open_nursery() as nursery:
        for index in range(4):
            nursery.start_soon(run, index)
    assert found == dict(enumerate(FINGERPRINTS))


@pytest.mark.parametrize("steps", range(1, 12))
async def test_cancelling_at_any_point_leaves_a_whole_log(tmp_path, steps):
    async def run():
        await simulate_async(synthetic(agents=30, time=10**6), log=tmp_path / "log")

    async with trio.open_nursery() as nursery:
        nursery.start_soon(run)
        for _ in range(steps**2):
            await trio.lowlevel.checkpoint()
        nursery.cancel_scope.cancel()
    result = replay(tmp_path / "log")
    assert result.reason == "stopped"
    if result.time:
        again = simulate(result.scenario.replace({"halt.max_time": result.time}), engine="python")
        assert again.fingerprint == result.fingerprint


async def test_bad_input_is_refused_before_the_log_is_overwritten(tmp_path):
    (tmp_path / "log").write_text("precious")
    with pytest.raises(InputError, match="watch"):
        await simulate_async(SCENARIOS[0], log=tmp_path / "log", force=True, watch="x")
    assert (tmp_path / "log").read_text() == "precious"


async def test_simulate_inside_trio_names_the_repair():
    with pytest.raises(InputError, match="simulate_async"):
        simulate(SCENARIOS[0])


def test_simulate_works_under_asyncio():
    async def main():
        return simulate(SCENARIOS[0]).fingerprint

    assert asyncio.run(main()) == FINGERPRINTS[0]


def global_state():
    return (
        gc.isenabled(),
        gc.get_threshold(),
        random.getstate(),
        np.random.get_state()[1].tolist(),
        signal.getsignal(signal.SIGINT),
        logging.root.handlers[:],
    )


@pytest.mark.parametrize("engine", ["actors", "compiled"])
def test_runs_in_threads_affect_nothing_else(engine):
    before = global_state()
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda scenario: simulate(scenario, engine=engine), SCENARIOS * 2)
    assert [result.fingerprint for result in results] == FINGERPRINTS * 2
    simulate(SCENARIOS[0], engine=engine)
    assert global_state() == before
