"""A live swarm repeats as a plain run, and behaves as trio code should."""

import random
import signal
from contextlib import suppress

import networkx as nx
import pytest
import trio

from examples.robust_fit import Line, measurements
from sds_actors import (
    InputError,
    Interrupted,
    RunLog,
    Scenario,
    Variant,
    open_swarm,
    report,
    scan,
    simulate,
)
from tests.engines.scenarios import Gossip
from tests.support import Recorder, logged, read_log

SMALL = Scenario(seed=1, agents=30, problem={"size": 40, "scores": [0.9]})


def random_scenario(rng):
    lockstep = rng.random() < 0.25
    some = {
        "network.loss": 0.15,
        "network.churn": {"up": 0.8, "spell": 3},
        "network.links": {"up": 0.8, "spell": 2},
        "network.crashes": [{"start": 2, "end": 9, "share": 0.3}, {"start": 4, "share": 0.1}],
        "network.partitions": [{"start": 3, "end": 6}, {"start": 12, "end": 14}],
        "network.cuts": [{"start": 1, "links": [[0, 1], [2, 3]]}],
        "problem.changes": [{"time": 5, "scores": [0.2, 0.9]}],
        "start": rng.choice([{"share": 0.3}, [{"share": 0.2, "time": 4}, {"active": 3}]]),
        "protocol.variant": Gossip,
        "halt.sample_every": 3,
        "halt.rule": rng.choice(["cluster", "stable"]),
        "verify": {"agents": 8, "patience": 20},
    }
    changes = {name: value for name, value in some.items() if rng.random() < 0.25}
    return SMALL.replace(
        changes
        | {
            "seed": rng.randrange(1000),
            "agents": 16,
            "clock.kind": "lockstep" if lockstep else rng.choice(["poisson", "periodic"]),
            "network.latency": rng.choice([0.01, 0.6, {"kind": "exponential", "mean": 0.4}]),
            "network.topology": rng.choice(["complete", "ring", "scale-free"]),
            "halt.max_time": rng.choice([15, 120]),
        }
    )


async def meddle(swarm, rng, is_lockstep):
    agents = rng.sample(range(6), rng.randint(1, 3))
    links = [rng.sample(range(4), 2) for _ in range(2)]
    match rng.randrange(12):
        case 0:
            swarm.crash(agents)
        case 1:
            swarm.recover(agents[:1])
        case 2:
            swarm.partition(rng.choice([3, [0.3, 0.7], [agents]]))
        case 3:
            swarm.heal()
        case 4:
            swarm.cut(links)
        case 5:
            swarm.restore(links[:1])
        case 6:
            swarm.place(agents, rng.randrange(3))
        case 7:
            swarm.change([rng.random(), 0.9])
        case 8:
            await swarm.until(lambda sample: sample.activation > 0.3)
        case 9:
            swarm.reseed(rng.randrange(9))
        case _:
            await swarm.sleep(rng.choice([0, 1, 2] if is_lockstep else [0, 0.01, 0.37, 2]))


def course(log):
    """What the agents did. The monitor's own events differ where a run was stopped."""
    return log("test", "send", "deliver", "drop", "activate", "deactivate", "crash", "group")


@pytest.mark.parametrize("seed", range(60))
async def test_any_live_run_repeats_on_both_engines(seed):
    rng, log = random.Random(seed), Recorder()
    scenario, finishes = random_scenario(rng), seed % 2
    async with open_swarm(scenario, log=log, log_level="messages") as swarm:
        for _ in range(rng.randint(0, 40)):
            with suppress(InputError):  # a misuse changes nothing
                await meddle(swarm, rng, scenario.clock.kind == "lockstep")
        if finishes or not swarm.time:
            await swarm.finish()
    live = swarm.result
    for engine in ("python", "compiled"):
        again, its_log = logged(live.scenario, "messages", engine)
        reason = "time-limit" if live.reason == "stopped" else live.reason
        assert again.to_dict() == live.to_dict() | {"engine": engine, "reason": reason}
        assert again.agents.equals(live.agents)
        assert course(its_log) == course(log)


async def test_a_change_after_the_last_wait_has_no_time_to_hold():
    async with open_swarm(SMALL) as swarm:
        await swarm.sleep(30)
        swarm.change([0.2])
    assert swarm.result.winner.score == 0.9


async def test_looking_at_a_box_between_samples_leaves_its_run_alone():
    box = SMALL.replace({"problem": Line(*measurements(1)), "agents": 60, "halt.max_time": 60})
    async with open_swarm(box) as swarm:
        for _ in range(40):
            await swarm.sleep(1.3)
            assert swarm.sample.time == swarm.time
        live = await swarm.finish()
    assert simulate(live.scenario, engine="python").to_dict() == live.to_dict() | {
        "engine": "python"
    }


def slow_scores(seconds):
    async def test(hypothesis, chance):
        return hypothesis == 0

    async def score(hypothesis):
        await trio.sleep(seconds[0])
        return float(hypothesis == 0)

    return SMALL.replace({"problem": {"hypotheses": range(3), "test": test, "score": score}})


@pytest.mark.parametrize(("is_cancelled", "score"), [(False, 1), (True, None)])
async def test_slow_scores_are_waited_for_unless_it_is_cancelled(
    is_cancelled, score, tmp_path, autojump_clock
):
    seconds = [0]
    with trio.CancelScope() as scope:
        async with open_swarm(slow_scores(seconds), log=tmp_path / "log") as swarm:
            await swarm.sleep(10)
            seconds[0] = 60
            if is_cancelled:
                scope.cancel()
    for result in (swarm.result, RunLog(tmp_path / "log").result):
        assert (result.reason, result.to_dict()["winner"]["score"]) == ("stopped", score)


async def test_a_task_that_outlives_the_block_is_told_why():
    async def wait(swarm):
        with pytest.raises(InputError, match="inside the block"):
            await swarm.sleep(1000)

    async with trio.open_nursery() as nursery, open_swarm(SMALL) as swarm:
        nursery.start_soon(wait, swarm)
        while swarm.time < 2:
            await trio.lowlevel.checkpoint()
    assert simulate(swarm.result.scenario, engine="python").fingerprint == swarm.result.fingerprint


async def test_a_scan_that_must_wait_is_refused_inside_trio():
    with pytest.raises(InputError, match="inside trio"):
        scan(slow_scores([0]))


async def test_no_error_of_a_task_is_dropped():
    failed, is_running = [], False

    async def test(hypothesis, chance):
        if is_running:
            with trio.CancelScope(shield=True):
                await trio.sleep(0.001)
            failed.append(Failure())
            raise failed[-1]
        return False

    problem = {"hypotheses": range(3), "test": test}
    async with open_swarm(SMALL.replace({"problem": problem, "clock.kind": "lockstep"})) as swarm:
        is_running = True
        with pytest.raises(Failure) as caught:
            await swarm.sleep(2)
        is_running = False
    assert len(failed) > 1
    assert {caught.value, *caught.value.__cause__.exceptions} == set(failed)


async def test_a_swarm_that_is_only_finished_is_a_plain_run():
    async with open_swarm(SMALL) as swarm:
        assert (swarm.time, swarm.sample.activation, len(swarm.agents)) == (0, 0, 30)
        result = await swarm.finish()
    assert result == await trio.to_thread.run_sync(simulate, SMALL)


def test_the_log_holds_every_intervention(tmp_path):
    async def main():
        async with open_swarm(SMALL, log=tmp_path / "run.jsonl") as swarm:
            found = await swarm.until(lambda sample: sample.largest_cluster > 0.5)
            members = swarm.agents.filter(active=True)["agent"][:10]
            swarm.crash(members)
            swarm.cut([(0, 1)])
            swarm.partition()
            await swarm.sleep(30)
            assert (swarm.time, swarm.sample.up) == (found.time + 30, 20)
            swarm.recover(members[:4])
            swarm.heal()
            swarm.place([29], 5)
            swarm.change([0.1, 0.95])
            return await swarm.finish()

    result, log = trio.run(main), RunLog(tmp_path / "run.jsonl")
    assert (result.reason, result.winner.mapping) == ("converged", 1)
    assert log.scenario.to_dict() == result.scenario.to_dict()
    assert log.rerun("actors").fingerprint == result.fingerprint
    assert log.events("intervention")["label"].to_list()[:3] == ["crash", "cut", "partition"]
    assert len(log.events("partition", "heal")) == 2
    report(log, tmp_path / "run.html")


async def test_an_intervention_meets_the_messages_in_flight():
    slow, log = SMALL.replace({"network.latency": 5}), Recorder()
    async with open_swarm(slow, log=log, log_level="messages") as swarm:
        await swarm.sleep(4)
        swarm.partition([list(range(15))])
        await swarm.sleep(4)
    fates = {
        (each["event"], (each["agent"] < 15) == (each["peer"] < 15))
        for each in log("deliver", "drop")
    }
    assert fates == {("deliver", True), ("drop", False)}


async def test_agents_go_by_label_or_id_and_a_doubt_is_refused():
    graph = nx.relabel_nodes(nx.complete_graph(4), {0: "ann", 1: 3, 2: 70, 3: "bo"})
    async with open_swarm(SMALL.replace({"agents": None, "network.topology": graph})) as swarm:
        ids = dict(swarm.agents.select("label", "agent").iter_rows())
        swarm.crash(["ann", 70])
        swarm.crash(swarm.agents.filter(label="bo")["agent"])
        doubtful = 3 if ids["3"] != 3 else pytest.fail("the graph is meant to be confusing")
        with pytest.raises(InputError, match="label"):
            swarm.crash([doubtful])
    crashes = swarm.result.scenario.network.crashes
    assert [crash.agents for crash in crashes] == [("ann", "70"), ("bo",)]


class Failure(Exception):
    pass


async def leave(swarm, scope):
    await swarm.sleep(3)


async def fail(swarm, scope):
    await swarm.sleep(3)
    raise Failure


async def fail_in_a_condition(swarm, scope):
    def condition(sample):
        if sample.time == 3:
            raise Failure

    await swarm.until(condition)


async def be_cancelled(swarm, scope):
    await swarm.until(lambda sample: sample.time == 3 and scope.cancel())


@pytest.mark.parametrize("body", [leave, fail, fail_in_a_condition, be_cancelled])
async def test_however_the_block_is_left_its_tasks_end_and_its_log_is_whole(body, tmp_path):
    living = trio.lowlevel.current_statistics().tasks_living
    with trio.CancelScope() as scope, suppress(Failure):
        async with open_swarm(SMALL, log=tmp_path / "log") as swarm:
            await body(swarm, scope)
    assert trio.lowlevel.current_statistics().tasks_living == living
    halt = read_log(tmp_path / "log")[-1]
    assert (halt["event"], halt["reason"], halt["time"]) == ("halt", "stopped", 3)
    again = await trio.to_thread.run_sync(simulate, swarm.result.scenario)
    assert again.fingerprint == halt["fingerprint"]


@pytest.mark.parametrize("steps", range(1, 40, 3))
async def test_a_cancelled_wait_stops_between_two_ticks_and_the_swarm_goes_on(steps):
    async with open_swarm(SMALL) as swarm:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(swarm.finish)
            for _ in range(steps**2):
                await trio.lowlevel.checkpoint()
            nursery.cancel_scope.cancel()
        swarm.crash(0)
        await swarm.sleep(1)
    again = await trio.to_thread.run_sync(simulate, swarm.result.scenario)
    assert again.fingerprint == swarm.result.fingerprint


async def test_an_error_in_a_rule_comes_out_of_the_wait_and_ends_the_log(tmp_path):
    class Brittle(Variant):
        def diffuse(self, now):
            if now > 200:
                raise Failure
            super().diffuse(now)

    async with open_swarm(
        SMALL.replace({"protocol.variant": Brittle}), log=tmp_path / "log"
    ) as swarm:
        with pytest.raises(Failure):
            await swarm.sleep(5)
        with pytest.raises(InputError, match="ended"):
            await swarm.sleep(1)
    assert RunLog(tmp_path / "log").result.note.startswith("Failure")
    assert swarm.result.reason == "stopped"


async def test_until_gives_none_at_the_time_limit():
    async with open_swarm(SMALL.replace({"halt.max_time": 80})) as swarm:
        assert await swarm.until(lambda sample: False) is None
        with trio.CancelScope() as scope:
            scope.cancel()
            await swarm.until(lambda sample: False)
        assert scope.cancelled_caught
        with pytest.raises(InputError, match="max_time"):
            swarm.crash(0)
        result = await swarm.finish()
    assert (result.reason, result.time) == ("time-limit", 80)


@pytest.mark.parametrize(
    ("misuse", "named"),
    [
        (lambda swarm: swarm.crash([30]), "no agent"),
        (lambda swarm: swarm.crash([1.5]), "no agent"),
        (lambda swarm: swarm.crash(swarm.agents), "column"),
        (lambda swarm: swarm.cut(swarm.agents.select("agent", "mapping")[:2]), "pairs"),
        (lambda swarm: swarm.recover([3]), "is up"),
        (lambda swarm: swarm.heal(), "no partition"),
        (lambda swarm: swarm.partition(31), "groups"),
        (lambda swarm: swarm.cut([3, 7]), "pairs"),
        (lambda swarm: swarm.restore([(3, 7)]), "not cut"),
        (lambda swarm: swarm.place([1], 40), "mapping"),
        (lambda swarm: swarm.change([2]), "scores"),
    ],
)
async def test_a_misuse_is_named_and_changes_nothing(misuse, named):
    async with open_swarm(SMALL) as swarm:
        with pytest.raises(InputError, match=named):
            misuse(swarm)
        result = await swarm.finish()
        with pytest.raises(InputError, match="ended"):
            swarm.crash(0)
    assert result.scenario == (await trio.to_thread.run_sync(simulate, SMALL)).scenario


async def test_only_one_task_may_wait():
    async with open_swarm(SMALL) as swarm, trio.open_nursery() as nursery:
        nursery.start_soon(swarm.sleep, 20)
        for _ in range(3):
            await trio.lowlevel.checkpoint()
        with pytest.raises(InputError, match="One task at a time"):
            await swarm.sleep(1)


def test_ctrl_c_ends_a_wait_with_the_result_so_far(default_ctrl_c):
    async def main():
        async with open_swarm(SMALL) as swarm:
            await swarm.until(
                lambda sample: sample.time == 2 and signal.raise_signal(signal.SIGINT)
            )

    with pytest.raises(Interrupted) as caught:
        trio.run(main)
    assert (caught.value.result.reason, caught.value.result.time) == ("interrupted", 2)
