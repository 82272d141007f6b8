"""What arrives in an agent's inbox: messages from others, and its own alarms."""

from typing import Any, Final

# Plain tuples, because they are the cheapest record in both engines:
#
#             tick     kind  to  sender  number  fate  first             second
# question    arrival                                  the hint's tick   the hint's fate
# hint        arrival                                  mapping, or NONE  is it crowded?
# release     arrival                                  mapping
Letter = tuple[int, int, int, int, int, int, Any, int]
TICK: Final = 0
KIND: Final = 1
TO: Final = 2
SENDER: Final = 3
FATE: Final = 5
FIRST: Final = 6

# Within one tick an agent reads its letters in this order.
CHURN, QUESTION, RELATE_QUESTION, RELEASE, HINT, TIMEOUT, BEAT = range(7)
KINDS = 7  # a variant's own kinds of message follow
KIND_NAMES = ("churn", "question", "relate-question", "release", "hint", "timeout", "beat")

# A lock-step iteration takes five ticks: beat, question, hint and test, question, hint.
LOCKSTEP_TICKS = 5
ROUND_TRIP = 2

NONE = -1  # no mapping, no peer


def is_message(kind: int) -> bool:
    return kind != CHURN and kind != TIMEOUT and kind != BEAT
