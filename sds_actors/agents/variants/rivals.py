"""The rules that the study of collective decisions sets beside SDS.

Under these, an agent is active while it holds an opinion, which is its mapping. It tests that in
every cycle, and shows it to askers only while its last test has passed. So better options are
heard more, and with all scores 1 each rule is the classic one.
"""

from typing import Annotated

import numpy as np

from sds_actors.agents.messages import DIFFUSING, NONE
from sds_actors.agents.variant import Setting, Variant, hears_in

MOST_PEERS = 15  # that an agent can ask for a majority


@hears_in("diffuse")
class Opinionated(Variant):
    """What the rules have in common. Each says what to do with an answer, in `hear`."""

    is_heard: bool = False  # did its last test pass?

    def start(self) -> None:
        super().start()
        if not self.active:
            self.activate(0)
        self.is_heard = self.passes(self.mapping, self.offset())

    def activate(self, now: int) -> None:
        super().activate(now)
        self.is_heard = False  # a new opinion has yet to be tested

    def diffuse(self, now: int) -> None:
        self.ask(now)

    def on_hint(self, now: int, peer: int, mapping: int, crowded: int) -> None:
        if self.phase == DIFFUSING:
            self.hear(now, peer, mapping)
        else:
            super().on_hint(now, peer, mapping, crowded)

    def on_timeout(self, now: int) -> None:
        if self.phase == DIFFUSING:
            self.hear(now, NONE, NONE)
        else:
            super().on_timeout(now)

    def on_test(self, now: int, passed: bool) -> bool:
        self.is_heard = super().on_test(now, passed)
        return self.active

    def shows(self, now: int, asker: int) -> int:
        return super().shows(now, asker) if self.is_heard or self.has_decided else NONE

    def hear(self, now: int, peer: int, mapping: int) -> None:
        """Called for each question. `mapping` is NONE if the peer showed none, or was silent."""

    def take_opinion(self, now: int, peer: int, mapping: int) -> None:
        if not (self.active and self.agrees(mapping)):
            self.adopt(now, peer, mapping)
            self.activate(now)


class Voter(Opinionated):
    """Asks a peer, and adopts what it shows."""

    def hear(self, now: int, peer: int, mapping: int) -> None:
        if mapping != NONE:
            self.take_opinion(now, peer, mapping)


class CrossInhibition(Opinionated):
    """Gives up its opinion if a peer shows another. With no opinion, it adopts what is shown."""

    def hear(self, now: int, peer: int, mapping: int) -> None:
        if mapping == NONE:
            return
        if not self.active:
            self.take_opinion(now, peer, mapping)
        elif not self.agrees(mapping):
            self.deactivate(now)


class Majority(Opinionated):
    """Adopts the commonest of its own opinion and what `peers` peers show. A tie keeps its own."""

    peers: Annotated[int, Setting(1, MOST_PEERS)] = 2
    votes: np.ndarray = np.full(MOST_PEERS, NONE)  # the mappings shown in this cycle, then NONE
    voters: np.ndarray = np.full(MOST_PEERS, NONE)  # who showed each

    def diffuse(self, now: int) -> None:
        for place in range(self.peers):
            self.votes[place] = NONE
            self.ask(now)

    def hear(self, now: int, peer: int, mapping: int) -> None:
        # `waiting` counts the answers still to come, so each gets a place of its own.
        self.votes[self.waiting], self.voters[self.waiting] = mapping, peer
        if not self.waiting:
            self.count_votes(now)

    def count_votes(self, now: int) -> None:
        best, most, is_tied = NONE, 0, False
        for place in range(self.peers):
            support = self.support(int(self.votes[place]))
            if support > most:
                best, most, is_tied = place, support, False
            elif support and support == most and self.votes[place] != self.votes[best]:
                is_tied = True
        own = self.support(self.mapping) if self.active else 0
        if most > own and not is_tied:
            self.take_opinion(now, int(self.voters[best]), int(self.votes[best]))

    def support(self, mapping: int) -> int:
        if mapping == NONE:
            return 0
        count = 1 if self.active and self.mapping == mapping else 0
        for place in range(self.peers):
            if self.votes[place] == mapping:
                count += 1
        return count
