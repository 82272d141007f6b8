"""Other ways to test a mapping."""

from typing import Annotated, Any

from sds_actors.agents.messages import NONE, TESTING
from sds_actors.agents.variant import Setting, Variant, hears_in


class Optimist(Variant):
    """With chance `optimism`, a failed test counts as passed."""

    optimism: Annotated[float, Setting(0, 1)] = 0.3

    def test(self) -> bool:
        return super().test() or self.random() < self.optimism


class SeveralTests(Variant):
    """`protocol.tests` and `protocol.combine`. It stops as soon as the outcome is certain."""

    def test(self) -> bool:
        passed, left = super().test(), self.rules.tests - 1
        while left and passed != self.rules.any_passes:
            passed, left = self.passes(self.mapping, self.offset()), left - 1
        return passed


class TwoWay(Variant):
    """`protocol.two_way`: a freshly placed agent may stand at the target's start or at its end."""

    is_fresh: bool = False

    def explore(self) -> None:
        super().explore()
        self.is_fresh = self.rules.two_way

    def adopt(self, now: int, peer: int, mapping: int) -> None:
        super().adopt(now, peer, mapping)
        self.is_fresh = False

    def test(self) -> bool:
        if not self.is_fresh:
            return super().test()
        self.is_fresh, last = False, self.rules.offsets - 1
        offset = int(self.random() * (2 * last + 1)) - last
        if offset >= 0 and self.passes(self.mapping, offset):
            return True
        start = self.mapping - last
        if offset <= 0 and self.space.holds(start) and self.passes(start, last + offset):
            self.mapping = start
            return True
        return False


class SlowTest(Variant):
    """`protocol.test_time`: the outcome comes when the time is over."""

    def before_test(self, now: int) -> None:
        super().before_test(now)
        times = self.rules.test_times
        if len(times):
            self.pause(now + times[int(self.random() * len(times))])

    def on_release(self, now: int, mapping: int) -> None:
        was_active = self.active
        super().on_release(now, mapping)
        if was_active and not self.active and self.phase == TESTING:
            self.rest(now)  # it was testing the mapping that it has just left


@hears_in("before_test")
class Comparative(Variant):
    """For a problem with a `cost`: it passes if it costs less than a random peer, on one term."""

    compared_with: int = NONE

    def before_test(self, now: int) -> None:
        super().before_test(now)
        self.compared_with = NONE
        self.ask(now)
        if self.rules.lockstep:
            self.keep_step(now)

    def on_hint(self, now: int, peer: int, mapping: int, crowded: int) -> None:
        if self.phase == TESTING:
            self.compared_with = mapping
        else:
            super().on_hint(now, peer, mapping, crowded)

    def on_timeout(self, now: int) -> None:
        if self.phase != TESTING:
            super().on_timeout(now)

    def passes(self, mapping: int, offset: int) -> bool:
        if self.compared_with == NONE:  # with nobody to compare with, it has learnt nothing
            return self.active
        own: Any = self.space
        is_lower: bool = own.cost(mapping, offset) < own.cost(self.compared_with, offset)
        return is_lower
