"""Grid values as they appear in a table's column."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from sds_actors.agents.traits import name_of

Label = bool | int | float | str
CASE, VARIANT = "case", "protocol.variant"


def labels(setting: str, values: Sequence[object]) -> list[Label]:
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
    texts = [_text(setting, value) for value in values]
    return _numbered(texts, values)


def case_labels(
    cases: Sequence[Mapping[str, Any]],
) -> tuple[list[Label], dict[str, list[Label | None]]]:
    """Each case's name, and a column for each setting, with None where a case leaves it alone."""
    columns: dict[str, list[Label | None]] = {}
    for setting in dict.fromkeys(key for case in cases for key in case if key != "name"):
        given = iter(labels(setting, [case[setting] for case in cases if setting in case]))
        columns[setting] = [next(given) if setting in case else None for case in cases]
    texts = [
        _text(CASE, case["name"])
        if "name" in case
        else ", ".join(f"{key} = {_text(key, each)}" for key, each in case.items()) or "unchanged"
        for case in cases
    ]
    names, seen = _numbered(texts, cases), Counter[tuple[Label, str]]()
    for place, case in enumerate(cases):  # two cases may be equal, as a control
        same = names[place], _spell(case)
        seen[same] += 1
        if seen[same] > 1:
            names[place] = f"{names[place]} ({seen[same]})"
    return names, columns


def row_labels(
    grid: Mapping[str, list[Label]], cases: Mapping[str, list[Label | None]], choice: Sequence[int]
) -> dict[str, Label | None]:
    """A cell's first columns. Its case, if it has one, is the first of its choices."""
    chosen = [(name, column[at]) for (name, column), at in zip(grid.items(), choice, strict=True)]
    of_case = [(name, column[choice[0]]) for name, column in cases.items()]
    return dict([*chosen[:1], *of_case, *chosen[1:]])


def setting_of(name: str, label: object) -> str:
    """Such as `agents = 100`. A case's label says it all."""
    text = str(label).lower() if isinstance(label, bool) else str(label)
    return text if name == CASE else f"{name} = {text}"


def name_of_cell(labels: Mapping[str, object]) -> str:
    """Such as `agents = 100, network.loss = 0.2`."""
    return ", ".join(setting_of(name, label) for name, label in labels.items())


def subject_of(name: str, label: object) -> str:
    """What a comparison calls one of the values that it compares."""
    if name == VARIANT:
        return "the basic protocol" if label == "none" else str(label)
    return setting_of(name, label)


def _numbered(texts: list[str], values: Sequence[object]) -> list[Label]:
    """Python objects go by their names, which several may share."""
    counts = Counter(texts)
    return [
        f"{text} {place}" if counts[text] > 1 and "<" in _spell(value) else text
        for place, (text, value) in enumerate(zip(texts, values, strict=True), 1)
    ]


def _text(setting: str, value: object) -> str:
    if setting == VARIANT:
        text = _variant(value)
    else:
        text = str(value) if isinstance(value, str | Path) else _spell(value)
    return text.encode(errors="replace").decode()


def _variant(value: object) -> str:
    """Such as `patient (grace = 3) + dual`."""
    match value:
        case None | []:
            return "none"
        case list() | tuple():
            return " + ".join(map(_variant, value))
        case {"kind": kind, **fields}:
            given = ", ".join(f"{key} = {_spell(each)}" for key, each in fields.items())
            return f"{_variant(kind)} ({given})" if given else _variant(kind)
        case type():
            return name_of(value)
    return value if isinstance(value, str) else _spell(value)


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
