"""What arrives in an agent's inbox: messages from others, and its own alarms.

An agent reads its letters in one order, on both engines: by tick, then by kind as listed below,
then by a seeded hash of the tick, receiver and sender, then in the order in which they were sent.
A beat that is set for the tick in hand comes after all of that tick's other letters.
"""

from dataclasses import dataclass
from typing import Any

from sds_actors.core.randomness import scatter

# SERVED is a question whose turn in a queue has come. Variants' messages and timers are OWN and up.
CHURN, QUESTION, SERVED, RELEASE, HINT, TIMEOUT, BEAT, OWN = range(8)

# The phases of a cycle. A question is marked with the one that it serves.
RESTING, DIFFUSING, TESTING, RELATING = range(4)

# A lock-step iteration takes five ticks: beat, question, hint and test, question, hint.
# A comparative test adds a round trip.
LOCKSTEP_TICKS = 5
FIRST_BEAT = 3
ROUND_TRIP = 2

NONE = -1  # no mapping, no peer


@dataclass(slots=True)
class Letter:
    tick: int  # of arrival
    kind: int
    to: int
    sender: int
    number: int  # the asker's, which a hint repeats
    fate: int
    mark: int  # a question's phase; whether a hint's mapping is crowded
    content: Any  # a mapping; for a question, the draw that routes its hint


def opened(content: Any, blank: Any) -> Any:
    """A letter's content. Compiled letters hold raw words, and `blank` says how to read them."""
    return content


def tie(key: int, letter: Letter) -> int:
    """The hash that orders an agent's letters of one tick and kind."""
    hashed: int = scatter(scatter(scatter(key, letter.tick), letter.to), letter.sender)
    return hashed
