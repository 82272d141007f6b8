"""Small logged runs that the tests of replay and of the views share."""

import numpy as np
import pytest
import trio
from PIL import Image

from sds_actors import RunLog, Scenario, open_swarm, simulate

TEXT = "the quick brown fox\njumps over the lazy dog, and then sleeps by the old mill\n" * 2


def noisy(**changes):
    """A text search under latency, loss, a partition and a crash."""
    return Scenario(
        seed=3,
        agents=60,
        problem={"space": TEXT, "target": "the lazy dig"},
        network={
            "loss": 0.1,
            "latency": {"kind": "uniform", "low": 0.02, "high": 0.6},
            "partitions": [{"start": 8, "end": 12}],
            "crashes": [{"start": 14, "end": 18, "share": 0.3}],
        },
        halt={"rule": "time", "max_time": 40},
    ).replace({name.replace("__", "."): value for name, value in changes.items()})


def write_log(folder, scenario, level="changes", name="run.jsonl", **options):
    options = {"engine": "python"} | options
    result = simulate(scenario, log=folder / name, log_level=level, **options)
    return result, RunLog(folder / name)


def write_live_log(folder, level="messages", name="live.jsonl"):
    """Twelve agents who meet each kind of intervention that touches a link."""
    scenario = noisy(
        agents=12,
        network={"latency": 0.3, "loss": 0.1},
        protocol__variant="quorum",
        halt__max_time=20,
    )

    async def intervene():
        async with open_swarm(scenario, log=folder / name, log_level=level, force=True) as swarm:
            links = [(0, peer) for peer in range(1, 12)]
            await swarm.sleep(2)
            swarm.cut(links)
            swarm.crash([5])
            await swarm.sleep(3)
            swarm.partition(2)
            swarm.recover([5])
            await swarm.sleep(3)
            swarm.heal()
            await swarm.sleep(3)
            swarm.restore(links)
            return await swarm.finish()

    return trio.run(intervene), RunLog(folder / name)


def write_failed_log(log, level="changes", words="no more soup"):
    """A run whose test raises after a few units of time."""
    calls = iter(range(200))

    def test(dish, chance):
        if next(calls, None) is None:
            raise LookupError(words)
        return chance < 0.5

    problem = {"hypotheses": ["soup", "stew"], "test": test}
    scenario = Scenario(seed=1, agents=20, problem=problem, halt={"rule": "time", "max_time": 50})
    with pytest.raises(LookupError):
        simulate(scenario, log=log, log_level=level, force=True)


def picture(folder):
    """A 6 x 8 patch at row 10, column 20 of a 30 x 40 picture."""
    pixels = np.random.default_rng(0).integers(0, 256, (30, 40, 3), np.uint8)
    Image.fromarray(pixels).save(folder / "scene.png")
    Image.fromarray(pixels[10:16, 20:28]).save(folder / "patch.png")
    problem = {"file": folder / "scene.png", "target": folder / "patch.png"}
    return Scenario(seed=1, agents=200, problem=problem, halt={"threshold": 0.5, "hold": 0})


def video(folder):
    """A folder of three frames, in which the patch moves one column to the right each time."""
    rng = np.random.default_rng(0)
    patch = rng.integers(0, 256, (6, 6, 3), np.uint8)
    (folder / "frames").mkdir()
    for frame in range(3):
        pixels = np.full((16, 20, 3), 60 * frame, np.uint8)
        pixels[5:11, 4 + frame : 10 + frame] = patch
        Image.fromarray(pixels).save(folder / "frames" / f"{frame}.png")
    Image.fromarray(patch).save(folder / "patch.png")
    problem = {"file": folder / "frames", "target": folder / "patch.png", "frame_time": 20}
    return Scenario(seed=1, agents=100, problem=problem)
