"""Ctrl-C twice, and under another event loop."""

import asyncio
import os
import pickle
import signal
import sys

import pytest

from sds_actors import Interrupted, LogFailed, simulate
from tests.support import synthetic

SCENARIO = synthetic(agents=8, time=4)
pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals")


@pytest.fixture(autouse=True)
def _default_handler():
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, usual) is signal.default_int_handler


def press_twice_at(line):
    """The handler runs as it would between two lines of whichever code is running then."""
    lines = iter(range(line, -1, -1))

    def trace(frame, event, _):
        if event == "line" and next(lines, None) == 0:
            signal.raise_signal(signal.SIGINT)
            signal.getsignal(signal.SIGINT)(signal.SIGINT, frame)
        return trace

    def on_sample(sample):
        if sample.time == 1:
            sys.settrace(trace)

    usual = sys.gettrace()
    try:
        simulate(SCENARIO, on_sample=on_sample)
    finally:
        sys.settrace(usual)


@pytest.mark.filterwarnings("error")
def test_a_second_ctrl_c_is_a_plain_interrupt_wherever_it_lands():
    for line in range(1, 900, 3):
        with pytest.raises(KeyboardInterrupt) as caught:
            press_twice_at(line)
        assert caught.type is KeyboardInterrupt


def test_a_second_ctrl_c_ends_a_users_endless_test():
    def stuck(hypothesis):
        for _ in range(2):
            signal.raise_signal(signal.SIGINT)
        pytest.fail("It would go on for ever.")

    with pytest.raises(KeyboardInterrupt):
        simulate(SCENARIO.replace({"problem": {"hypotheses": range(9), "tests": [stuck]}}))


@pytest.mark.parametrize("engine", ["actors", "compiled"])
def test_the_first_ctrl_c_stops_a_run_under_asyncio(engine):
    def press(sample):
        if sample.time == 2:
            signal.raise_signal(signal.SIGINT)

    async def main():
        with pytest.raises(Interrupted) as caught:
            simulate(SCENARIO, engine=engine, on_sample=press)
        return caught.value.result.time

    assert asyncio.run(main()) == 2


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
