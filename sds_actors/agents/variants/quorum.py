"""Agents that decide for themselves, with no observer."""

from collections.abc import Mapping
from typing import Annotated, Any

from sds_actors.agents.event_kinds import VARIED
from sds_actors.agents.messages import NONE, RELATING
from sds_actors.agents.variant import Setting, Variant, hears_in


@hears_in("relate")
class Quorum(Variant):
    """Decides once enough of the peers that it has lately met were on its own mapping."""

    threshold: Annotated[float, Setting(0, 1)] = 0.6
    decay: Annotated[float, Setting(0, 1)] = 0.9
    confidence: float = 0.0

    @classmethod
    def check(cls, settings: Mapping[str, Any]) -> None:
        if not settings["threshold"] < settings["decay"] < 1:
            raise ValueError(
                f"threshold is {settings['threshold']:g} and decay {settings['decay']:g}, so no "
                "agent would ever decide. Keep threshold below decay, and decay below 1."
            )

    def relate(self, now: int) -> None:
        super().relate(now)  # a relate rule's question serves both
        if not self.waiting and not self.ask(now):
            self.weigh(now, False)

    def on_hint(self, now: int, peer: int, mapping: int, crowded: int) -> None:
        super().on_hint(now, peer, mapping, crowded)
        if self.active and self.phase == RELATING:
            self.weigh(now, mapping != NONE and self.agrees(mapping))

    def on_timeout(self, now: int) -> None:
        super().on_timeout(now)
        if self.active and self.phase == RELATING:
            self.weigh(now, False)

    def deactivate(self, now: int, cause: int = VARIED) -> None:
        super().deactivate(now, cause)
        self.confidence = 0.0

    def weigh(self, now: int, agreed: bool) -> None:
        self.confidence = (self.confidence + agreed) * self.decay
        if self.confidence > self.threshold / (1 - self.decay):
            self.decide(now)
