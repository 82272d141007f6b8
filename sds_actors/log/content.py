"""The content of variants' own messages and events: as words in a row, and as fields of the log.

Content is a number, or a `NamedTuple` of numbers. Its *prototype* is the example that the variant
declares, which gives each number's type. A word is a 64-bit integer; a float goes by its bits.
"""

import math
import struct
from collections.abc import Iterable
from numbers import Integral, Real

import numpy as np

from sds_actors.agents.event_kinds import NO_NUMBER

_FLOAT, _WORD = struct.Struct("=d"), struct.Struct("=q")


def content_fields(prototype: object) -> dict[str, type]:
    """The log's fields for content of this kind."""
    if isinstance(prototype, tuple):
        names = prototype._fields  # type: ignore[attr-defined]
        return {f"content_{name}": type(each) for name, each in zip(names, prototype, strict=True)}
    return {"content": type(prototype)}


def to_words(content: object, prototype: object) -> list[int]:
    if isinstance(prototype, tuple) and isinstance(content, Iterable):
        return [_word(value, type(each)) for value, each in zip(content, prototype, strict=True)]
    return [_word(content, type(prototype))]


def _word(value: object, kind: type) -> int:
    if kind is float:
        is_number = isinstance(value, Real | np.bool_)
        word: int = _WORD.unpack(_FLOAT.pack(value if is_number else math.nan))[0]
        return word
    return int(value) if isinstance(value, Integral) and abs(int(value)) < 2**63 else NO_NUMBER


def from_words(words: list[int], fields: dict[str, type]) -> dict[str, float]:
    """Truth values are written as 0 and 1, so that all content is numbers."""
    return {
        name: _FLOAT.unpack(_WORD.pack(word))[0] if kind is float else word
        for (name, kind), word in zip(fields.items(), words, strict=False)
        if word != NO_NUMBER or kind is float
    }
