"""Where a recruit lands, if not on the very mapping that it was given."""

from typing import Any

from sds_actors.agents.messages import DIFFUSING
from sds_actors.agents.variant import Variant, hears_in


@hears_in("diffuse")
class NearMiss(Variant):
    """`protocol.near_miss`: a recruit to a crowded mapping lands a small step away."""

    recruits_given: int = 0
    last_asked_at: int = 0
    was_crowded: bool = False

    def activate(self, now: int) -> None:
        super().activate(now)
        self.recruits_given = 0

    def is_crowded(self, now: int) -> bool:
        if not len(self.rules.steps):
            return False
        if self.last_asked_at != now:  # all who ask in one tick get the same answer
            self.last_asked_at, self.was_crowded = now, self.recruits_given >= self.rules.crowd
        self.recruits_given += 1
        return self.was_crowded

    def on_hint(self, now: int, peer: int, mapping: int, crowded: int) -> None:
        steps = self.rules.steps
        if crowded and len(steps) and self.phase == DIFFUSING and not self.active:
            landing = mapping + steps[int(self.random() * len(steps))]
            mapping = landing if self.space.holds(landing) else mapping
        super().on_hint(now, peer, mapping, crowded)


class Noisy(Variant):
    """In a box, `protocol.noise` moves each copied point, and `halt.radius` says which agree."""

    def adopt(self, now: int, peer: int, mapping: int) -> None:
        box: Any = self.space
        if self.rules.most_noise:
            mapping = box.near(
                mapping, self.random(), self.rules.least_noise, self.rules.most_noise
            )
        super().adopt(now, peer, mapping)

    def agrees(self, mapping: int) -> bool:
        box: Any = self.space
        is_close: bool = box.holds(mapping) and box.are_close(
            mapping, self.mapping, self.rules.radius
        )
        return is_close
