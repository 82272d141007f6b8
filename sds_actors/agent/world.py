"""What all agents share: the rules they follow, and the books kept about them."""

from bisect import bisect_right
from dataclasses import dataclass, field
from typing import Annotated, Any, Protocol

import numpy as np

from sds_actors.core.fates import FATES
from sds_actors.core.fields import Float32s, Int64s, Many
from sds_actors.core.happenings import CHANGES, DELIVER, DROP, MESSAGES, SEND, TIME_OUT, Row
from sds_actors.core.letters import HINT, NONE, RELEASE, Letter
from sds_actors.network.network import Network
from sds_actors.problems.spaces import Space

NO_RELATE, CONTEXT_FREE, CONTEXT_SENSITIVE = range(3)
RELATE_RULES = ("none", "context-free", "context-sensitive")


class Outbox(Protocol):
    def send_nowait(self, letter: Letter, /) -> None: ...


class Journal(Protocol):
    def note(self, row: Row, /) -> None: ...

    def stamp(self, test: tuple[int, int, int, bool], /) -> None:
        """Add a test's tick, agent, mapping and outcome to the fingerprint."""


@dataclass(slots=True)
class Rules:
    relate: int
    folded: bool
    timeout: int
    stay: bool  # on a timeout, retest the old mapping
    offsets: int  # how many the target has
    tests: int
    any_passes: bool
    two_way: bool
    crowd: int
    steps: Int64s  # where a near miss can land; empty when off
    lockstep: bool
    periodic: bool
    gaps: Float32s  # equally likely ticks between beats


@dataclass(slots=True)
class Tally:
    cycles: int = 0
    draws: int = 0  # of fresh mappings
    sent: int = 0
    delivered: int = 0
    discovery: int = NONE  # the tick at which a watched mapping first had an active agent


@dataclass(slots=True)
class World:
    rules: Rules
    space: Space
    network: Network
    level: int  # of the log
    watched: Int64s  # sorted mappings; only the tally depends on them
    outbox: Outbox
    journal: Journal
    tally: Tally = field(default_factory=Tally)
    dropped: Annotated[Any, Many(np.int64)] = field(
        default_factory=lambda: np.zeros(len(FATES), np.int64).data
    )

    def send(self, now: int, letter: Letter) -> None:
        self.tally.sent += 1
        if self.level == MESSAGES:
            _, kind, to, sender, number, _, _, _ = letter
            self.journal.note((now, sender, SEND, to, carried(letter), kind, number, 0))
        self.outbox.send_nowait(letter)

    def deliver(self, letter: Letter) -> None:
        self.tally.delivered += 1
        if self.level == MESSAGES:
            now, kind, to, sender, number, _, _, _ = letter
            self.journal.note((now, to, DELIVER, sender, carried(letter), kind, number, 0))

    def drop(self, letter: Letter, fate: int) -> None:
        self.dropped[fate] += 1
        if self.level == MESSAGES:
            now, kind, to, sender, number, _, _, _ = letter
            self.journal.note((now, to, DROP, sender, carried(letter), kind, number, fate))

    def time_out(self, letter: Letter) -> None:
        if self.level == MESSAGES:
            now, _, to, _, number, _, _, _ = letter
            self.journal.note((now, to, TIME_OUT, NONE, NONE, 0, number, 0))

    def note(self, now: int, agent: int, what: int, peer: int, mapping: int, detail: int) -> None:
        if self.level >= CHANGES:
            self.journal.note((now, agent, what, peer, mapping, 0, 0, detail))

    def watch(self, now: int, mapping: int) -> None:
        if len(self.watched) and self.tally.discovery == NONE:
            after = bisect_right(self.watched, mapping, 0, len(self.watched))
            if after and self.watched[after - 1] == mapping:
                self.tally.discovery = now


def carried(letter: Letter) -> int:
    """The mapping that a message carries."""
    _, kind, _, _, _, _, first, _ = letter
    return first if kind == HINT or kind == RELEASE else NONE
