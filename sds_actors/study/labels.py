"""Grid values as they appear in a table's column."""

import json
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from pathlib import Path
from typing import Any

Label = bool | int | float | str


def labels(values: Sequence[object]) -> list[Label]:
    """Numbers stay numbers, and flags flags. Any other column is text, spelt as in TOML."""
    if all(isinstance(value, bool) for value in values):
        return [bool(value) for value in values]
    numbers: list[Any] = [each for each in values if isinstance(each, Real)]
    numbers = [
        number for number in numbers if not isinstance(number, bool) and abs(number) <= 2**53
    ]
    if len(numbers) == len(values):
        whole = [int(number) for number in numbers if isinstance(number, Integral)]
        return [*whole] if len(whole) == len(numbers) else [float(each) for each in numbers]
    texts = [str(value) if isinstance(value, str | Path) else _spell(value) for value in values]
    texts = [text.encode(errors="replace").decode() for text in texts]
    # Python objects go by their names, which several may share.
    return [
        f"{text} {place}" if "<" in text and texts.count(text) > 1 else text
        for place, text in enumerate(texts, 1)
    ]


def _spell(value: object) -> str:
    match value:
        case bool() | None:
            return json.dumps(value)
        case str() | Path():
            return json.dumps(str(value), ensure_ascii=False)
        case Real():
            return str(value)
        case Mapping():
            pairs = ", ".join(f"{key} = {_spell(item)}" for key, item in value.items())
            return f"{{ {pairs} }}" if pairs else "{}"
        case list() | tuple():
            return f"[{', '.join(map(_spell, value))}]"
    return f"<{getattr(value, '__name__', type(value).__name__)}>"
