"""Why a user's code does not compile: the line, and what to write instead.

Private to numba: the wording of its errors, and their `loc`. Where the wording changes, a user gets
numba's own words in place of our advice.
"""

import re
from dataclasses import dataclass
from types import FunctionType

from numba.core.errors import TypingError

from sds_actors.agents.mistakes import place, suspect
from sds_actors.core.code import is_ours
from sds_actors.engines.compiled.layout import Shape

PLAIN = "Keep to numbers, tuples, NumPy arrays, math and your own functions"
TOO_WIDE = (
    "A whole number here needs more than 63 bits. Write it as a float, as in 2.0 ** 64, "
    "or as np.uint64(...) for arithmetic that wraps round"
)
ONE_WORD = "Assign a word that is written out. To choose one, assign in each branch of an `if`"
NO_NONE = "In place of None, use NONE for a whole number, and math.inf for a float"
# By a pattern in numba's error. Its group, if it has one, fills the advice's gap.
_ADVICE = {
    r"Cannot bind .*TypeError: ([^\"]*)": "The call does not fit its function: {}",
    r"Int value is too large": TOO_WIDE,
    r"yield in a closure": "A generator does not compile. Put square brackets round it",
    r"make_function": "An inner function or a lambda is passed on. Define it outside, with `def`",
    r"Untyped global name '(\w+)'|[Cc]annot determine Numba type": (
        "{} is a Python object that compiled code cannot use. " + PLAIN
    ),
    r"Cannot unify .* for '([A-Za-z_]\w*)|Cannot unify": (
        "{} holds values of different types. Keep to one, or convert with int(...) or float(...)"
    ),
    r"Can't unify return type": (
        "It returns values of different types. Return one on every path, "
        "or convert with int(...) or float(...)"
    ),
    r"setitem\(readonly array|setitem\(list\(\w+, \dd": (
        "It writes to an array that all agents share. In a variant, give each its own with an "
        "annotation, as in `counts: np.ndarray = np.zeros(8)`. In a problem, write to a .copy()"
    ),
    r"Unknown attribute '(\w+)'": "{} is not available in compiled code. " + PLAIN,
}


class Complaint(TypingError):
    """Our own words. numba wraps an error's text in its own, so marks show where ours is."""

    def __init__(self, words: str, loc: object = None) -> None:
        super().__init__(words if "«" in words else f"«{words}»", loc)


@dataclass(frozen=True)
class Failure:
    reason: str
    place: str = ""  # the innermost line of a user's code

    def __str__(self) -> str:
        subject = f"{self.place}," if self.place else "This"
        return f"{subject} does not compile. {self.reason}."


def failure_of(
    error: Exception, function: FunctionType, root: Shape, known: list[Failure]
) -> Failure:
    """Explain why a function did not compile.

    `known` has the failures so far. If one of a function that this one calls is the cause, the
    error's text is its index there.
    """
    said = re.search(r"«(.*?)»", str(error), re.DOTALL)
    if said and said[1].isdecimal():
        failure = known[int(said[1])]
    else:
        failure = Failure(said[1] if said else _reason(str(error)))
    if failure.place:
        return failure
    if is_ours(function):
        return Failure(
            failure.reason, suspect(root.constant("agent", Shape).cls, failure.reason) or ""
        )
    code, where = function.__code__, getattr(error, "loc", None)
    is_here = getattr(where, "filename", None) == code.co_filename
    return Failure(failure.reason, place(code, getattr(where, "line", 0) if is_here else 0))


def _reason(text: str) -> str:
    text = re.sub(r"\x1b\[\d+m", "", text)
    for pattern, advice in _ADVICE.items():
        if found := re.search(pattern, text):
            return advice.format(found[1] if found.lastindex else "Something here")
    lines = (each.strip() for each in text.splitlines())
    first = next((each for each in lines if each and not each.startswith("Failed in")), "")
    called = re.search(r">>> (.*)", text)
    return f"numba says: {(f'no {called[1]}' if called else first)[:160].rstrip(':.')}. {PLAIN}"
