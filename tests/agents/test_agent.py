"""One agent, fed messages by hand."""

from types import SimpleNamespace

import numpy as np
import pytest

from sds_actors.agents.messages import (
    BEAT,
    CHURN,
    DIFFUSING,
    HINT,
    LATE,
    NONE,
    OWN,
    PLACEMENT,
    QUESTION,
    RELATING,
    RELEASE,
    TIMEOUT,
    Message,
    notice,
)
from sds_actors.assembly import assemble
from sds_actors.engines.python_swarm import PythonSwarm
from tests.support import synthetic

GOOD, OTHER_GOOD, BAD = 0, 1, 2
ASKS = [QUESTION, TIMEOUT]


class Bench:
    """Mappings 0 and 1 always pass, and all others never do."""

    def __init__(self, active=False, **changes):
        settings = {"problem__scores": [1, 1], "protocol__timeout": 0.5} | changes
        setup = assemble(synthetic(1, 0, agents=5, started=active, **settings))
        self.sent = []
        self.swarm = PythonSwarm(setup, 0, [], SimpleNamespace(send_nowait=self.sent.append))
        self.world, self.agent = self.swarm.world, self.swarm.agents[3]
        self.agent.start()
        self.now = 0

    def give(self, kind, content=0, crowded=0, purpose=0, epoch=None, after=1):
        """Returns the kinds of message that the agent sends in response."""
        due = [message.tick for message in self.sent if message.kind == kind]
        self.now = due[-1] if kind in (BEAT, TIMEOUT) else self.now + after
        before = len(self.sent)
        epoch = self.agent.phase_epoch if epoch is None else epoch
        number = self.agent.question_number
        message = Message(self.now, kind, 3, 4, epoch, 0, number, purpose, crowded, content)
        if self.world.admits(self.agent, message):
            self.agent.receive(message)
        return [message.kind for message in self.sent[before:]]

    @property
    def state(self):
        return self.agent.active, self.agent.mapping


def test_an_active_agent_stays_put_and_asks_nobody():
    bench = Bench(active=True)
    assert bench.give(BEAT) == [BEAT]
    assert bench.state == (True, GOOD)
    assert bench.world.tally.cycles == 1


def test_an_inactive_agent_copies_an_active_peer_and_then_tests():
    bench = Bench()
    assert bench.give(BEAT) == ASKS
    assert bench.world.tally.cycles == 0
    assert bench.give(HINT, OTHER_GOOD) == [BEAT]
    assert bench.state == (True, OTHER_GOOD)


def test_a_copied_mapping_that_fails_leaves_it_inactive():
    bench = Bench()
    bench.give(BEAT)
    bench.give(HINT, BAD)
    assert bench.state == (False, BAD)


def test_an_inactive_peer_sends_it_exploring():
    bench = Bench()
    old = bench.agent.mapping
    bench.give(BEAT)
    bench.give(HINT, NONE)
    assert bench.agent.mapping not in (old, NONE)


@pytest.mark.parametrize(("policy", "stays"), [("explore", False), ("stay", True)])
def test_timeout_policies(policy, stays):
    bench = Bench(protocol__on_timeout=policy, network__loss=1)
    old = bench.agent.mapping
    assert bench.give(BEAT) == [QUESTION, TIMEOUT]
    assert bench.sent[-1].tick == bench.now + 50
    bench.give(TIMEOUT)
    assert (bench.agent.mapping == old) == stays
    assert bench.world.tally.cycles == 1


def test_an_old_answer_never_passes_for_a_new_one():
    bench = Bench()
    bench.give(BEAT)
    old = bench.agent.phase_epoch
    bench.give(TIMEOUT)
    bench.give(BEAT)
    assert bench.give(HINT, GOOD, epoch=old) == []
    assert not bench.agent.active
    assert bench.world.dropped[LATE] == 1


def test_a_second_question_puts_off_the_timeout_of_the_first():
    bench = Bench()
    bench.give(BEAT)
    bench.agent.ask(bench.now + 10)
    bench.agent.proceed(bench.now + 10)
    alarms = [message for message in bench.sent if message.kind == TIMEOUT]
    assert [bench.world.admits(bench.agent, alarm) for alarm in alarms] == [False, True]


def test_a_late_diffusion_hint_is_no_relate_hint():
    bench = Bench(protocol__relate="context-free")
    bench.give(BEAT)
    old = bench.agent.phase_epoch
    assert bench.give(HINT, GOOD) == ASKS
    assert bench.give(HINT, GOOD, epoch=old) == []
    assert bench.give(TIMEOUT, epoch=old) == []
    assert bench.agent.active


@pytest.mark.parametrize(("active", "shown"), [(True, GOOD), (False, NONE)])
def test_it_answers_at_once_also_while_it_waits(active, shown):
    bench = Bench(active, protocol__relate="context-free")
    bench.give(BEAT)
    assert bench.give(QUESTION, 0.5, purpose=DIFFUSING, epoch=41) == [HINT]
    number = bench.agent.question_number  # the bench gives every message this one
    assert bench.sent[-1] == Message(bench.now + 1, HINT, 4, 3, 41, 0, number, DIFFUSING, 0, shown)


@pytest.mark.parametrize(
    ("rule", "hint", "survives"),
    [
        ("context-free", NONE, True),
        ("context-free", GOOD, False),
        ("context-free", OTHER_GOOD, False),
        ("context-sensitive", NONE, True),
        ("context-sensitive", GOOD, False),
        ("context-sensitive", OTHER_GOOD, True),
    ],
)
@pytest.mark.parametrize("folded", [False, True])
def test_relate_rules(rule, hint, survives, folded):
    bench = Bench(active=True, protocol__relate=rule, protocol__folded=folded)
    assert bench.give(BEAT) == ASKS
    assert bench.agent.active
    assert bench.world.tally.cycles == (0 if folded else 1)
    assert bench.give(HINT, hint) == [BEAT]
    assert bench.agent.active == survives
    assert (bench.agent.mapping == GOOD) == (survives or not folded)


@pytest.mark.parametrize("folded", [False, True])
def test_an_unanswered_relate_question_changes_nothing(folded):
    bench = Bench(active=True, protocol__relate="context-free", protocol__folded=folded)
    bench.give(BEAT)
    bench.give(TIMEOUT)
    assert bench.state == (True, GOOD)


@pytest.mark.parametrize(("wait", "next_beat"), [(99, 100), (100, 100), (101, 200), (350, 400)])
def test_beats_during_a_wait_are_skipped(wait, next_beat):
    bench = Bench(clock__kind="periodic")
    bench.give(BEAT)
    began = bench.now
    bench.give(HINT, NONE, after=wait)
    assert bench.sent[-1].tick == began + next_beat


def test_a_release_frees_only_its_own_mapping():
    bench = Bench(active=True)
    bench.give(RELEASE, OTHER_GOOD)
    assert bench.state == (True, GOOD)
    bench.give(RELEASE, GOOD)
    assert not bench.agent.active
    assert bench.agent.mapping != GOOD


@pytest.mark.parametrize("ending", [HINT, TIMEOUT])
def test_a_released_agent_ignores_how_its_relate_question_ends(ending):
    bench = Bench(active=True, protocol__relate="context-free")
    bench.give(BEAT)
    bench.give(RELEASE, GOOD)
    drawn = bench.state
    bench.give(ending, OTHER_GOOD)
    assert bench.state == drawn


def test_an_agent_that_fails_does_not_relate():
    bench = Bench(protocol__relate="context-free")
    bench.give(BEAT)
    assert bench.give(HINT, BAD) == [BEAT]


def test_every_offset_is_as_likely_as_the_next():
    agent = Bench(problem={"space": "abc", "target": "abc"}).agent
    counts = np.bincount([agent.offset() for _ in range(3000)])
    assert counts.tolist() == pytest.approx([1000] * 3, abs=80)


def test_a_crash_ends_the_cycle_and_the_agent_returns_afresh():
    bench = Bench(network__crashes=[{"start": 20, "end": 30, "agents": [3]}])
    bench.give(BEAT)
    bench.now = 1000
    old = bench.agent.mapping
    assert bench.give(CHURN, after=1000) == [CHURN]
    assert bench.give(CHURN, after=1000) == [BEAT]
    assert bench.agent.mapping != old
    assert bench.give(BEAT) == ASKS
    assert bench.give(HINT, GOOD) == [BEAT]


def test_a_crash_deactivates_an_agent_and_it_returns_inactive():
    bench = Bench(active=True, network__crashes=[{"start": 20, "end": 30, "agents": [3]}])
    bench.now = 1000
    bench.give(CHURN, after=1000)
    assert (bench.agent.down, bench.agent.active) == (True, False)
    bench.give(CHURN, after=1000)
    assert (bench.agent.down, bench.agent.active) == (False, False)


@pytest.mark.parametrize("kind", [PLACEMENT, OWN], ids=["placement", "timer"])
@pytest.mark.parametrize("is_down", [False, True])
def test_an_agent_that_is_down_misses_what_does_not_travel(kind, is_down):
    bench = Bench()
    bench.agent.down = is_down
    assert bench.world.admits(bench.agent, notice(1, kind, 3, 0, GOOD)) != is_down


@pytest.mark.parametrize(("has_decided", "held"), [(False, OTHER_GOOD), (True, GOOD)])
def test_a_placement_moves_an_agent_unless_it_has_decided(has_decided, held):
    bench = Bench(active=True)
    bench.agent.has_decided = has_decided
    bench.give(PLACEMENT, OTHER_GOOD)
    assert bench.state == (True, held)


def test_crowding_counts_recruits_given_before_this_tick():
    bench = Bench(active=True, protocol__near_miss=1, protocol__crowd=2)

    def crowded(phase=DIFFUSING, after=1):
        bench.give(QUESTION, 0.5, purpose=phase, after=after)
        return bench.sent[-1].is_crowded

    assert [crowded(RELATING), crowded(), crowded(), crowded(after=0)] == [0, 0, 0, 0]
    assert crowded() == 1
    bench.agent.activate(bench.now)
    assert crowded() == 0


@pytest.mark.parametrize(("hint", "landings"), [(50, {48, 49, 51, 52}), (0, {0, 1, 2})])
def test_a_near_miss_lands_close_by_and_inside_the_space(hint, landings):
    bench = Bench(protocol__near_miss=2, problem__scores=[])
    landed = set()
    for _ in range(60):
        bench.give(BEAT)
        bench.give(HINT, hint, crowded=1)
        landed.add(bench.agent.mapping)
    assert landed == landings


@pytest.mark.parametrize(("combine", "passes"), [("all", 0.6**3), ("any", 1 - 0.4**3)])
def test_several_tests_per_cycle(combine, passes):
    bench = Bench(True, problem__scores=[0.6], protocol__tests=3, protocol__combine=combine)
    assert np.mean([bench.agent.test() for _ in range(4000)]) == pytest.approx(passes, abs=0.02)


@pytest.mark.parametrize(
    ("stands_at", "fresh", "outcomes"),
    [
        (3, True, {(True, 3): 3 / 5, (False, 3): 2 / 5}),
        (5, True, {(True, 3): 3 / 5, (False, 5): 2 / 5}),
        (5, False, {(False, 5): 1}),
        (0, True, {(False, 0): 1}),
    ],
)
def test_two_way_offsets(stands_at, fresh, outcomes):
    text = {"space": "c..abc...c", "target": "abc"}
    agent = Bench(problem=text, protocol__two_way=True).agent
    seen = []
    for _ in range(2000):
        agent.mapping, agent.is_fresh = stands_at, fresh
        seen.append((agent.test(), agent.mapping))
    assert {each: seen.count(each) / 2000 for each in set(seen)} == pytest.approx(
        outcomes, abs=0.04
    )


def test_only_a_drawn_mapping_is_fresh_and_only_until_its_test():
    bench = Bench(problem={"space": "abcd", "target": "x"}, protocol__two_way=True)
    assert bench.agent.is_fresh
    bench.agent.adopt(0, 4, GOOD)
    assert not bench.agent.is_fresh
    bench.give(BEAT)
    bench.give(HINT, NONE)
    assert not bench.agent.is_fresh
