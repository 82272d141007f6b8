"""The control for every claim about latency."""

from sds_actors.agents.messages import DIFFUSING
from sds_actors.agents.variant import Variant, hears_in


@hears_in()
class EvenPace(Variant):
    """An active agent also waits for a round trip in each cycle, and ignores the answer."""

    is_idling: bool = False  # is this cycle's question only for the wait?

    def diffuse(self, now: int) -> None:
        super().diffuse(now)
        self.is_idling = self.active and self.phase == DIFFUSING and not self.waiting
        if self.is_idling:
            self.ask(now)

    def on_hint(self, now: int, peer: int, mapping: int, crowded: int) -> None:
        if not (self.is_idling and self.phase == DIFFUSING):
            super().on_hint(now, peer, mapping, crowded)

    def on_timeout(self, now: int) -> None:
        if not (self.is_idling and self.phase == DIFFUSING):
            super().on_timeout(now)
