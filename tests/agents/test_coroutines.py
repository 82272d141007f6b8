"""Phases that are coroutines: their waits, their end, their stacks and their mistakes."""

import asyncio
from contextlib import suppress

import networkx as nx
import pytest
import trio

from examples.confirming import Confirming
from examples.straight_line import Straight
from sds_actors import NONE, CannotCompile, InputError, RunLog, Scenario, Variant, simulate
from tests.support import logged

BASE = Scenario(seed=1, agents=20, problem={"size": 20}, halt={"rule": "time", "max_time": 15})
ROUGH = {"network": {"loss": 0.1, "latency": 0.1, "churn": {"up": 0.9, "spell": 5}}}
LATE = {"network.latency": {"kind": "exponential", "mean": 0.3}, "protocol.timeout": 0.5}
LOCKSTEP = {"clock.kind": "lockstep"}
QUEUED = {"network.service": {"time": 0.4, "queue": 1}, "protocol.timeout": 0.6}
# Every round trip takes 0.2, and each agent begins one cycle in each unit of time.
EVEN = {"network.latency": 0.1, "clock.kind": "periodic", "agents": 4, "halt.max_time": 6}


def run(variant, changes=None, engine="python"):
    return simulate(BASE.replace({"protocol.variant": variant} | (changes or {})), engine=engine)


def seen_by(phase, changes=EVEN, hook="diffuse", **body):
    """What each agent's first such phase returned, and how many units of time that took."""
    seen = {}

    async def watched(self):
        began, outcome = self.now, await phase(self)
        seen.setdefault(self.id, (outcome, round(self.to_time(self.now - began), 6)))

    def on_call(self, now, peer, call, content):
        return content

    own = {hook: watched, "calls": ("echo",), "on_call": on_call}
    run(type("Probe", (Variant,), own | body), changes)
    return list(seen.values())


@pytest.mark.parametrize("changes", [{}, ROUGH, LATE, QUEUED, LOCKSTEP | {"network.loss": 0.2}])
@pytest.mark.parametrize("rule", ["none", "context-free", "context-sensitive"])
def test_the_straight_line_agent_is_the_built_in_one(rule, changes):
    usual = run(None, changes | {"protocol.relate": rule})
    straight = run({"kind": Straight, "rule": rule}, changes)
    assert (straight.fingerprint, straight.messages) == (usual.fingerprint, usual.messages)


@pytest.mark.parametrize("changes", [LATE, QUEUED, ROUGH])
def test_a_call_is_queued_delayed_and_lost_as_a_question_is(changes):
    class Calling(Variant):
        calls = ("show",)

        async def diffuse(self):
            if not self.active:
                shown = await self.call(peer := self.peer(self.now), "show")
                self.explore() if shown in (None, NONE) else self.adopt(self.now, peer, shown)

        def on_call(self, now, peer, call, content):
            return self.shows(now, peer)

    calling, usual = run(Calling, changes), run(None, changes)
    assert (calling.fingerprint, calling.drops) == (usual.fingerprint, usual.drops)


def test_calls_are_in_the_log_alike_on_both_engines(tmp_path):
    scenario = BASE.replace({"protocol.variant": Confirming} | ROUGH)
    for engine in ("actors", "python"):
        result = simulate(scenario, engine=engine, log=tmp_path / engine, log_level="messages")
    assert (tmp_path / "actors").read_bytes() == (tmp_path / "python").read_bytes()
    log = RunLog(tmp_path / "python")
    sent = log.events("send")
    assert len(sent) == result.messages.sent
    assert set(sent["message"]) == {"question", "hint", "confirm", "confirm-reply"}
    assert set(sent.filter(message="confirm-reply")["content"]) == {1}
    assert log.rerun("python").fingerprint == result.fingerprint


def other(agent):
    return (agent.id + 1) % 4


@pytest.mark.parametrize(("timeout", "expected"), [(0.2, (7, 0.2)), (0.19, (None, 0.19))])
def test_a_reply_in_the_tick_of_its_timeout_counts(timeout, expected):
    assert seen_by(lambda self: self.call(other(self), "echo", 7, timeout)) == [expected] * 4


def test_a_late_reply_never_passes_for_a_new_one():
    async def twice(self):
        return [await self.call(other(self), "echo", n, wait) for n, wait in ((1, 0.15), (2, 1))]

    assert seen_by(twice) == [([None, 2], 0.35)] * 4


def test_a_hook_that_asks_again_gets_no_late_hint():
    class Again(Variant):
        def on_timeout(self, now):
            self.ask(now)

    changes = EVEN | {"protocol.timeout": 0.15}
    result, log = logged(BASE.replace(changes | {"protocol.variant": Again}), engine="python")
    assert not log("deliver", message="hint")
    assert result.drops["late"] > 50


def test_gather_waits_for_all_at_once_and_keeps_their_order():
    async def two_trips(self):
        return await self.call(other(self), "echo", await self.call(other(self), "echo", 4) + 1)

    def phase(self):
        nobody, nested = self.call(NONE, "echo"), self.gather(self.call(other(self), "echo", 3))
        return self.gather(two_trips(self), self.sleep(0.5), nobody, nested, self.gather())

    assert seen_by(phase) == [([5, None, None, [3], []], 0.5)] * 4


def test_a_hint_is_false_if_the_peer_is_inactive():
    changes = EVEN | {"problem": {"size": 2, "scores": [1], "background": 0}}
    changes |= {"start": [{"agents": [0, 1, 2], "mapping": 0}, {"agents": [3], "mapping": 1}]}

    async def later(self):
        await self.sleep(2)
        return await self.gather(self.hint(0), self.hint(3))

    for (active, inactive), _ in seen_by(later, changes | {"halt.max_time": 9})[:1]:
        assert (bool(active), *active) == (True, 0, 0, False)
        assert inactive.peer == 3
    assert not any(hint for hint, _ in seen_by(lambda self: self.hint(), EVEN | NOTHING))


NOTHING = {"problem": {"size": 9, "scores": [], "background": 0}}


def test_a_peer_that_does_not_answer_gives_no_reply():
    mute = seen_by(lambda self: self.call(other(self), "echo"), answers=lambda *_: False)
    assert mute == [(None, 0.2)] * 4


def test_with_nobody_to_ask_a_hint_is_none_at_once():
    alone = {"network.topology": nx.empty_graph(4), "agents": 4}
    assert seen_by(lambda self: self.hint(), alone) == [(None, 0)] * 4


class Sleeper(Variant):
    events = ("ended",)

    async def diffuse(self):
        try:
            await self.sleep(100)
        finally:
            self.log_event(self.now, "ended")


@pytest.mark.parametrize(
    "changes",
    [{"network.crashes": [{"start": 3, "agents": [2]}]}, {"start": {"agents": [2], "time": 3}}],
)
def test_a_crash_or_placement_ends_the_coroutine(changes):
    _, log = logged(BASE.replace(EVEN | changes | {"protocol.variant": Sleeper}), engine="python")
    assert [(each["time"], each["agent"]) for each in log("ended")] == [(3, 2)]


def test_a_finally_can_tell_unless_it_has_crashed_and_cannot_wait():
    class Locking(Variant):
        messages = ("unlock",)

        async def hold(self):
            try:
                await self.sleep(100)
            finally:
                self.tell(self.now, 0, "unlock")
                await self.hint()

        async def diffuse(self):
            await self.gather(self.hold())

    events = {"network.crashes": [{"start": 3, "agents": [1]}], "start": {"agents": [2], "time": 3}}
    _, log = logged(BASE.replace(EVEN | events | {"protocol.variant": Locking}), engine="python")
    assert [(each["agent"], each["kind"]) for each in log("send")] == [(2, "unlock")]


def test_it_goes_on_after_an_error_in_a_gather():
    async def fail():
        raise LookupError

    async def phase(self):
        try:
            await self.gather(self.hint(), fail(), self.hint())
        except LookupError:
            return await self.call(other(self), "echo", 5)

    assert seen_by(phase) == [(5, 0.2)] * 4


def test_after_a_decision_it_ends_at_its_next_await():
    steps = []

    class Hasty(Variant):
        async def diffuse(self):
            try:
                self.decide(self.now)
                steps.append("decided")
                await self.hint()
                steps.append("woken")
            finally:
                steps.append("ended")

    assert run(Hasty, EVEN).messages.sent == 0
    assert steps == ["decided", "ended"] * 4


@pytest.mark.parametrize("engine", ["actors", "python"])
def test_the_halt_ends_those_that_still_wait(engine):
    ended = []

    class Waiting(Variant):
        async def diffuse(self):
            try:
                await self.sleep(100)
            finally:
                ended.append(self.id)

    run(Waiting, EVEN, engine)
    assert ended == [0, 1, 2, 3]


def test_in_lock_step_all_test_together_after_a_round_trip_in_each_phase():
    class Polling(Straight):
        async def before_test(self):
            if self.id % 2:
                await self.gather(self.hint(), self.hint())

    variant = {"kind": Polling, "rule": "context-sensitive"}
    _, log = logged(BASE.replace(LOCKSTEP | {"protocol.variant": variant}), engine="python")
    assert [each["time"] for each in log("test")] == sorted([*range(1, 16)] * 20)


class Outer(Straight):
    async def diffuse(self):
        await super().diffuse()


class Usual(Variant):
    async def diffuse(self):
        super().diffuse(self.now)


@pytest.mark.parametrize(
    ("variant", "beside", "changes"),
    [
        (Outer, None, {}),
        (Usual, None, {"protocol.relate": "context-free", "protocol.folded": True}),
        ({"kind": Outer, "share": 0.5}, None, ROUGH),
        (Straight, "hermit", {}),
        (Straight, {"kind": "zealot", "share": 0.2}, {}),
        ({"kind": Straight, "share": 0.5}, {"kind": "several-peers", "share": 0.5}, {}),
    ],
)
def test_it_stacks_as_any_variant(variant, beside, changes):
    class Plain(Variant):
        pass

    stand_in = variant | {"kind": Plain} if isinstance(variant, dict) else Plain
    ours, usual = (run([each, beside], changes) for each in (variant, stand_in))
    assert ours.fingerprint == usual.fingerprint


def test_the_end_of_a_sleep_is_not_logged_as_a_timeout():
    class Dozing(Variant):
        async def diffuse(self):
            await self.sleep(0.3)

    _, log = logged(BASE.replace({"protocol.variant": Dozing} | EVEN))
    assert log("test")
    assert not log("timeout")


def test_a_relate_rule_keeps_its_own_hints():
    _, log = logged(
        BASE.replace({"protocol.variant": Confirming, "protocol.relate": "context-free"})
    )
    assert log("deactivate", reason="relate")


class Patient(Variant):
    def diffuse(self, now):
        super().diffuse(now)


class Counting(Variant):
    calls: int = 0
    now: int = 0

    def hint(self):
        self.calls += 1

    def test(self):
        self.hint()
        return super().test()


def test_a_class_with_no_coroutine_keeps_those_names():
    result = run(Counting)
    assert result.agents["calls"].sum() == result.cycles


@pytest.mark.parametrize(
    ("variant", "changes", "words"),
    [
        ([Patient, Confirming], {}, "variant patient is a plain hook"),
        ([Confirming, "several-peers"], {}, "SeveralPeers would then never see"),
        (Confirming, {"protocol.near_miss": 1}, "NearMiss would then never see"),
        ({"kind": Straight, "rule": "context-free"}, {"protocol.relate": "context-free"}, "Relate"),
        ([Confirming, Counting], {}, "has a now of its own"),
        (Confirming, LOCKSTEP, "one round trip"),
        (Sleeper, LOCKSTEP, "no sleep"),
    ],
)
def test_what_cannot_work_is_refused(variant, changes, words):
    with pytest.raises(InputError, match=words):
        run(variant, changes)


async def forgets_await(self):
    self.call(0, "echo")


async def spins(self):
    while True:
        await self.hint(NONE)


async def spins_without_await(self):
    while True:
        self.sleep(1)


def catching_all(peer):
    async def phase(self):
        while True:
            with suppress(BaseException):
                await self.hint(peer)

    return phase


async def awaits_the_usual(self):
    await super(type(self).__mro__[3], self).diffuse()


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("engine", ["actors", "python"])
@pytest.mark.parametrize(
    ("phase", "words"),
    [
        (lambda self: trio.sleep(1), "time is virtual"),
        (lambda self: asyncio.sleep(1), "time is virtual"),
        (lambda self: self.gather(trio.sleep(0)), "time is virtual"),
        (forgets_await, "never awaits its call"),
        (lambda self: self.call(0, "vote"), "'vote' is not in the variant's calls"),
        (spins, "never lets time pass"),
        (catching_all(NONE), "a bare `except:`"),
        (catching_all(0), "a bare `except:`"),
        (spins_without_await, "never lets time pass"),
        (lambda self: self.sleep(-1), "sleep was given -1"),
        (lambda self: self.hint(timeout="soon"), "timeout is 'soon'"),
        (lambda self: self.hint(99), "no agent's id"),
        (lambda self: self.gather([self.hint()]), r"gather\(\*waits\)"),
        (awaits_the_usual, r"super\(\).diffuse\(self.now\)"),
    ],
)
def test_a_mistake_is_named(phase, words, engine):
    class Wrong(Variant):
        calls = ("echo",)

        async def diffuse(self):
            await phase(self)

        def on_call(self, now, peer, call, content):
            return content

    with pytest.raises(InputError, match=words):
        run(Wrong, EVEN, engine)


async def takes_now(self, now):
    pass


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({"run": spins}, "nothing awaits it"),
        ({"diffuse": takes_now}, r"async def diffuse\(self\)"),
        ({"on_timeout": takes_now}, "cannot wait"),
        ({"diffuse": spins, "calls": ("echo",)}, "needs both"),
        ({"diffuse": spins, "sleep": 3}, "the agent's own"),
        ({"diffuse": Sleeper.diffuse, "start": lambda self: self.hint() and self.start}, "only in"),
    ],
)
def test_a_mistake_in_the_class_is_named(body, words):
    with pytest.raises(InputError, match=words):
        run(type("Wrong", (Variant,), body))


def test_only_the_python_engines_run_them():
    with pytest.raises(CannotCompile, match='engine="python"'):
        run(Confirming, engine="compiled")
    assert run(Confirming, engine="auto").engine == "python"
