"""The limit on messages and timers that are under way."""

import pytest

from sds_actors import InputError, Variant, simulate
from sds_actors.engines import world_port
from tests.support import synthetic

pytestmark = pytest.mark.usefixtures("quick_compiles")

NEWS, TIMERS, QUESTIONS, REPORTS = range(4)


class Talker(Variant):
    messages = ("news", "report")
    timers = ("again", "later")
    habit: int = NEWS

    def diffuse(self, now):
        super().diffuse(now)
        if self.habit == NEWS:
            self.tell(now, self.peer(now), "news")
        elif self.habit == TIMERS:
            self.set_timer(now, "again", 0.01)
        elif self.habit == REPORTS:  # many in all, but few at a time
            for _ in range(300):
                self.tell(now, 0, "report")
                self.set_timer(now, "later", 0.5)

    def on_message(self, now, peer, message, content):
        if message == "news":
            for _ in range(9):
                self.tell(now, self.peer(now), "news")

    def on_timer(self, now, timer):
        if timer == "again":
            for _ in range(9):
                self.set_timer(now, "again", 0.01)

    def on_hint(self, now, peer, mapping, crowded):
        super().on_hint(now, peer, mapping, crowded)
        if self.habit == QUESTIONS:
            for _ in range(9):
                self.ask(now)


def talking(habit, time=5, **changes):
    variant = {"kind": Talker, "habit": habit}
    return synthetic(agents=20, time=time, protocol__variant=variant, **changes)


@pytest.mark.parametrize("engine", ["python", "compiled"])
@pytest.mark.parametrize(
    ("habit", "name"), [(NEWS, "news"), (TIMERS, "again"), (QUESTIONS, "question")]
)
def test_a_flood_is_an_error_that_names_its_message(habit, name, engine, monkeypatch, untried):
    if engine == "python":  # which would take some seconds to reach the real limit
        monkeypatch.setattr(world_port, "FLOOD", 10_000)
    with pytest.raises(InputError, match=f"flood of '{name}'"):
        simulate(talking(habit), engine=engine)


@pytest.mark.parametrize("threads", [1, 2])
def test_what_has_arrived_or_was_lost_no_longer_counts(threads, untried):
    scenario = talking(REPORTS, time=900, network__loss=0.5, clock__tick=0.1)
    result = simulate(scenario, engine="compiled", threads=threads)
    assert result.messages.dropped > 2 * world_port.FLOOD < result.messages.delivered
