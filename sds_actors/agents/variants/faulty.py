"""Agents that work against the swarm. The monitor leaves them out of every figure."""

from typing import Annotated

from sds_actors.agents.messages import NONE
from sds_actors.agents.variant import Setting, Variant


class Liar(Variant):
    """Always answers as active: on its `mapping`, or without one on a random mapping each time."""

    honest = False
    lie: Annotated[int, Setting(name="mapping")] = NONE

    def shows(self, now: int, asker: int) -> int:
        return self.space.draw(self.random()) if self.lie == NONE else self.lie


class Mute(Variant):
    """Never answers."""

    honest = False

    def answers(self, now: int, asker: int) -> bool:
        return False


class Zealot(Variant):
    """Asks nobody and never leaves its `mapping`. It is heard only while its last test passed."""

    honest = False
    cause: Annotated[int, Setting(low=0, name="mapping")] = 0
    is_convincing: bool = False

    def start(self) -> None:
        super().start()
        if not self.active:
            self.activate(0)
        self.is_convincing = self.passes(self.mapping, self.offset())

    def explore(self) -> None:
        self.mapping = self.cause

    def activate(self, now: int) -> None:
        self.mapping = self.cause  # even where `start` has placed it
        super().activate(now)

    def diffuse(self, now: int) -> None:
        pass

    def ask(self, now: int) -> bool:
        return False

    def on_test(self, now: int, passed: bool) -> bool:
        self.is_convincing = passed
        return True

    def shows(self, now: int, asker: int) -> int:
        return self.cause if self.is_convincing else NONE
