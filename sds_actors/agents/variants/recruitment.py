"""Other ways for a mapping to spread."""

from typing import Annotated, Any, Literal

from sds_actors.agents.messages import DIFFUSING, NONE
from sds_actors.agents.variant import Setting, Variant, hears_in


class Dual(Variant):
    """An agent that passes offers its mapping to a peer. An inactive one with no offer asks."""

    messages = ("offer",)
    offer: int = NONE  # the latest since its last beat
    offerer: int = NONE

    def advertise(self, now: int) -> None:
        super().advertise(now)
        peer = self.peer(now)
        shown = NONE if peer == NONE else self.shows(now, peer)
        if shown != NONE:
            self.tell(now, peer, "offer", shown)

    def on_message(self, now: int, peer: int, message: str, content: Any) -> None:
        if not self.active:
            self.offer, self.offerer = content, peer

    def diffuse(self, now: int) -> None:
        if self.active or self.offer == NONE:
            super().diffuse(now)
        else:
            self.adopt(now, self.offerer, self.offer)
        self.offer = NONE

    def churn(self, now: int) -> None:
        super().churn(now)
        self.offer = NONE


class Active(Dual):
    """Only offers recruit. An inactive agent with no offer explores, and asks nobody."""

    def ask(self, now: int) -> bool:
        return (self.active or self.phase != DIFFUSING) and super().ask(now)


@hears_in("diffuse")
class SeveralPeers(Variant):
    """An inactive agent asks several peers, and copies one if any, or all, are active."""

    peers: Annotated[int, Setting(1, 1000)] = 2
    combine: Literal["any", "all"] = "any"

    def is_seeking(self) -> bool:
        return self.phase == DIFFUSING and not self.active

    def ask(self, now: int) -> bool:
        left, asked = self.peers if self.is_seeking() else 1, False
        while left and super().ask(now):
            left, asked = left - 1, True
        return asked

    def on_hint(self, now: int, peer: int, mapping: int, crowded: int) -> None:
        if self.is_seeking():
            if self.waiting and (mapping == NONE) == (self.combine == "any"):
                return  # the other answers may still settle it
            self.waiting = 0
        super().on_hint(now, peer, mapping, crowded)

    def on_timeout(self, now: int) -> None:
        if not (self.is_seeking() and self.waiting):
            super().on_timeout(now)


class Hermit(Variant):
    """With chance `silence`, an active agent answers as an inactive one would."""

    silence: Annotated[float, Setting(0, 1)] = 0.3

    def shows(self, now: int, asker: int) -> int:
        if self.active and self.random() < self.silence:
            return NONE
        return super().shows(now, asker)
