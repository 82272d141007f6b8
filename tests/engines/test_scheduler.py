"""The Python engines' scheduler, fed messages by hand."""

from collections import Counter

import pytest

from sds_actors.agents.messages import HINT, QUESTION, Message
from sds_actors.engines import scheduler
from tests.agents.test_agent import Bench


def message(tick, kind=QUESTION, sender=1):
    return Message(tick, kind, 0, sender, 0, 0, 0, 0, 0, 0)


def fresh():
    swarm = Bench().swarm
    return scheduler.Scheduler(swarm.world, swarm.agents)


def readings(sent):
    """What agent 0 gets in each round."""
    return [turns[0] for turns in fresh().rounds(until=10**6, sent=list(sent))]


def test_messages_of_a_tick_are_read_by_kind_and_then_in_no_senders_favour():
    sent = [
        message(tick, kind, sender)
        for tick in range(300)
        for kind in (HINT, QUESTION)
        for sender in (1, 2, 3)
    ]
    read = readings(sent)
    assert read == readings(reversed(sent))
    assert {tuple(each.kind for each in turn) for turn in read} == {(QUESTION,) * 3 + (HINT,) * 3}
    assert Counter(turn[0].sender for turn in read) == pytest.approx(
        {1: 100, 2: 100, 3: 100}, abs=30
    )


def test_a_slice_never_ends_within_a_tick(monkeypatch):
    monkeypatch.setattr(scheduler, "_SLICE", 0)
    sent, ticks = [message(5), message(6)], []
    for turns in fresh().rounds(until=9, sent=sent):
        ticks.append(turns[0][0].tick)
        if len(ticks) == 1:
            sent.append(message(5))
    assert ticks == [5, 5]
