"""The status with which compiled code fails. It names the innermost line of a user's code.

A program outlives edits that only move its lines, such as a new comment. So a status holds no line
number. It is a hash of a function's instructions and of a position among them.
"""

import zlib
from collections.abc import Iterable
from types import CodeType

from sds_actors.agents.mistakes import place

FIRST_LINE = 2  # a lower status names no line


def status_of(code: CodeType, line: int) -> int:
    """The status for a failure in this line. An inner function's counts as its `def`."""
    starts = ((each, -start) for start, _, each in code.co_lines() if each and each <= line)
    return _status(code, -max(starts, default=(0, 0))[1])


def place_of(status: int, codes: Iterable[CodeType]) -> str | None:
    """The function and line that a status names, if it is in one of these."""
    for code in codes:
        for start, _, line in code.co_lines():
            if line and _status(code, start) == status:
                return place(code, line)
    return None


def _status(code: CodeType, position: int) -> int:
    numbers = [each for each in code.co_consts if isinstance(each, int | float)]
    text = ascii((code.co_name, code.co_code, code.co_names, numbers, position))
    return FIRST_LINE + zlib.crc32(text.encode()) % 2**30
