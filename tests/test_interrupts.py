"""Ctrl-C: once, twice, and under another event loop."""

import asyncio
import os
import pickle
import signal
import sys
from functools import partial

import pytest
import trio

from sds_actors import Interrupted, LogFailed, Variant, replay, simulate, simulate_async
from tests.support import read_log, synthetic

SCENARIO = synthetic(agents=8, time=4)
pytestmark = [
    pytest.mark.skipif(os.name != "posix", reason="needs signals"),
    pytest.mark.usefixtures("default_ctrl_c"),
]


def press_at_2(sample):
    if sample.time == 2:
        signal.raise_signal(signal.SIGINT)


async def beside_another(scenario, **options):
    """Two runs in one nursery. The other began first, and has ended by the Ctrl-C."""
    async with trio.open_nursery() as nursery:
        nursery.start_soon(simulate_async, synthetic(agents=2, time=0.5))
        await trio.lowlevel.checkpoint()
        with pytest.raises(Interrupted) as caught:
            await simulate_async(scenario, **options)
    raise caught.value


@pytest.mark.parametrize(
    "run",
    [
        simulate,
        partial(simulate, engine="compiled"),
        partial(simulate, engine="python"),
        lambda scenario, **options: trio.run(partial(simulate_async, scenario, **options)),
        lambda scenario, **options: trio.run(partial(beside_another, scenario, **options)),
    ],
)
def test_ctrl_c_gives_the_result_so_far_and_a_whole_log(run, tmp_path):
    with pytest.raises(Interrupted) as caught:
        run(SCENARIO, on_sample=press_at_2, log=tmp_path / "log")
    assert (caught.value.result.reason, caught.value.result.time) == ("interrupted", 2)
    assert read_log(tmp_path / "log")[-1]["reason"] == "interrupted"


def test_an_applications_own_use_of_the_signal_is_left_alone():
    async def main():
        with trio.open_signal_receiver(signal.SIGINT) as signals:
            result = await simulate_async(SCENARIO, on_sample=press_at_2)
            return result.reason, await anext(signals)

    assert trio.run(main) == ("time-limit", signal.SIGINT)


def test_inside_the_callers_trio_run_no_handler_is_touched():
    async def main():
        seen = {signal.getsignal(signal.SIGINT)}
        await simulate_async(
            SCENARIO, on_sample=lambda _: seen.add(signal.getsignal(signal.SIGINT))
        )
        return seen

    assert len(trio.run(main)) == 1


def test_an_applications_own_handler_goes_on_being_called():
    heard = []
    usual = signal.signal(signal.SIGINT, lambda *_: heard.append(True))
    try:
        assert (simulate(SCENARIO, on_sample=press_at_2).reason, heard) == ("time-limit", [True])
    finally:
        signal.signal(signal.SIGINT, usual)


def pressing_at(line, times):
    """An `on_sample` after which the handler runs, as it would between two lines of any code."""
    lines = iter(range(line, -1, -1))

    def trace(frame, event, _):
        if event == "line" and next(lines, None) == 0:
            for _ in range(times):
                signal.getsignal(signal.SIGINT)(signal.SIGINT, frame)
        return trace

    return lambda sample: sample.time == 1 and sys.settrace(trace)


@pytest.mark.filterwarnings("error")
def test_in_the_callers_trio_run_ctrl_c_gives_a_whole_log_wherever_it_lands(tmp_path):
    usual, log = sys.gettrace(), tmp_path / "log"
    for line in range(1, 2500, 17):
        options = {"on_sample": pressing_at(line, 1), "log_level": "messages", "force": True}
        try:
            with pytest.raises(Interrupted) as caught:
                trio.run(partial(simulate_async, SCENARIO, log=log, **options))
        finally:
            sys.settrace(usual)
        assert replay(log).fingerprint == caught.value.result.fingerprint


def press_twice_at(line):
    usual = sys.gettrace()
    try:
        simulate(SCENARIO, on_sample=pressing_at(line, 2))
    finally:
        sys.settrace(usual)


@pytest.mark.filterwarnings("error")
def test_a_second_ctrl_c_is_a_plain_interrupt_wherever_it_lands():
    for line in range(1, 900, 3):
        with pytest.raises(KeyboardInterrupt) as caught:
            press_twice_at(line)
        assert caught.type is KeyboardInterrupt


def test_a_second_ctrl_c_ends_a_users_endless_test():
    entered = []

    class Stuck(Variant):
        def test(self):
            entered.append(self.id)
            for _ in range(2):
                signal.raise_signal(signal.SIGINT)
            pytest.fail("It would go on for ever.")

    with pytest.raises(KeyboardInterrupt):
        simulate(SCENARIO.replace({"protocol.variant": Stuck, "clock.kind": "lockstep"}))
    assert len(entered) == 1  # although all agents test in that tick


@pytest.mark.parametrize("engine", ["actors", "compiled"])
def test_the_first_ctrl_c_stops_a_run_under_asyncio(engine):
    async def main():
        simulate(SCENARIO, engine=engine, on_sample=press_at_2)

    with pytest.raises(Interrupted) as caught:
        asyncio.run(main())
    assert caught.value.result.time == 2


@pytest.mark.filterwarnings("error")
def test_the_callers_loop_gets_the_signals_that_came_during_a_run():
    async def main():
        heard = asyncio.Event()
        asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, heard.set)
        result = simulate(SCENARIO, on_sample=lambda _: signal.raise_signal(signal.SIGUSR1))
        await asyncio.wait_for(heard.wait(), 30)
        return result

    assert asyncio.run(main()) == simulate(SCENARIO)


def test_an_early_end_can_cross_processes():
    result = simulate(SCENARIO)
    for error in (Interrupted(result), LogFailed("The disk is full.", result)):
        copy = pickle.loads(pickle.dumps(error))
        assert (type(copy), str(copy), copy.result) == (type(error), str(error), result)
