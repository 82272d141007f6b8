"""What arrives in an agent's inbox: messages from others, and its own alarms.

An agent reads its messages in one order, on every engine: by tick, then by kind as listed below,
then by a seeded hash of the tick, receiver and sender, then in the order in which they were sent.
A beat that is set for the tick in hand comes after all of that tick's other messages.
"""

from dataclasses import dataclass
from typing import Any

from sds_actors.core.randomness import scatter

# The kinds of message, in the order in which an agent reads those of one tick. The numbers are in
# no log, so a new kind may go anywhere before OWN. docs/architecture.md lists what else it needs.
(
    CHURN,  # an alarm: it is time to look whether the agent crashes or returns
    QUESTION,
    SERVED,  # a question whose turn in a queue has come
    RELEASE,  # from the monitor: leave this mapping
    PLACEMENT,  # from the scenario's `start`: become active on this mapping
    HINT,  # the answer to a question
    TIMEOUT,  # an alarm
    BEAT,  # an alarm
    OWN,  # this and the kinds above it are variants' own messages and timers
) = range(9)

# The phases of a cycle.
RESTING, DIFFUSING, TESTING, RELATING = range(4)

# A lock-step iteration takes five ticks: beat, question, hint and test, question, hint.
# A comparative test adds a round trip.
LOCKSTEP_TICKS = 5
FIRST_BEAT = 3
ROUND_TRIP = 2

# Why a message is dropped. The log has these names.
ARRIVES, LOST, LATE, PARTITIONED, LINK_DOWN, NO_CONTACT, RECEIVER_DOWN, OVERFLOW = range(8)
DROP_REASONS = (
    *("delivered", "lost", "late", "partition"),
    *("link-down", "no-contact", "crashed", "overflow"),
)

NONE = -1  # no mapping, no peer


@dataclass(slots=True)
class Message:
    """Something for one agent to read at one tick."""

    tick: int  # of arrival
    kind: int
    to: int
    sender: int  # NONE unless it has crossed the network from an agent
    epoch: int  # the sender's `phase_epoch`; in a hint, the asker's
    drop_reason: int  # as known when it is sent: LOST or ARRIVES
    # A question has these two, and its hint repeats them. They are 0 in other messages.
    number: int  # with the epoch, it tells the asker which of its questions this is
    purpose: int  # the phase that it serves; for a variant's call, the kind that stands for that
    is_crowded: int  # in a hint: 1 if its mapping has had enough recruits
    content: Any  # a mapping; for a question, the draw that routes its hint


def notice(tick: int, kind: int, to: int, epoch: int, content: int) -> Message:
    """A message that no agent sends: an alarm, a release or a placement."""
    return Message(tick, kind, to, NONE, epoch, ARRIVES, 0, 0, 0, content)


def decode(content: Any, prototype: Any) -> Any:
    """A message's content. Compiled, that is raw words, to be read as the type of `prototype`."""
    return content


def tie(key: int, message: Message) -> int:
    """The hash that orders an agent's messages of one tick and kind."""
    hashed: int = scatter(scatter(scatter(key, message.tick), message.to), message.sender)
    return hashed
