"""The agents in a table's columns, checked for the slips that would make an agent too many."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import NoReturn

import numpy as np
import polars as pl

from sds_actors.readers.graphs import MISSING, NUMBER, SETTINGS, Ids, in_natural_order
from sds_actors.readers.text_tables import Table, quoted

FEW = 3  # this many odd labels are slips; more are the way that the file names its agents

_AS_FLOAT = re.compile(r"-?(0|[1-9][0-9]{0,39})[.,]0+|[0-9](\.[0-9]{1,40})?[eE]\+[0-9]{2}")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_GAP = re.compile(r"[\s,;|]+")
_IF_MEANT = "If it is an agent of its own, write the line twice."

_Refuse = Callable[[str, str], NoReturn]  # takes a label, and its problem and repair


def read_agents(
    table: Table, places: Sequence[int], *, is_two_mode: bool = False
) -> tuple[tuple[str, ...], list[Ids]]:
    """All labels in natural order, and each of the columns as places in that order."""
    columns = [table.column(place) for place in places]

    def refuse(label: str, problem_and_repair: str) -> NoReturn:
        rows = pl.concat((cells == label).arg_true() for cells in columns)
        table.refuse(rows.sort()[0], problem_and_repair, label)

    counts: dict[str, int] = dict(pl.concat(columns).value_counts().sort(pl.first()).iter_rows())
    _check_labels(counts, refuse)
    spelt = {label: _whole(label, refuse) for label in filter(_AS_FLOAT.fullmatch, counts)}
    columns = [cells.replace(spelt) if spelt else cells for cells in columns]
    if len(columns) == 2:
        _check_no_lists(columns, counts, refuse)
        columns = ["left " + columns[0], "right " + columns[1]] if is_two_mode else columns
        columns = _without_nobody(*columns)
    labels = in_natural_order(pl.concat(columns).unique())
    known = pl.Enum(labels)
    return labels, [
        cells.cast(known).to_physical().to_numpy().astype(np.int64) for cells in columns
    ]


def _without_nobody(a: pl.Series, b: pl.Series) -> list[pl.Series]:
    """Scanners write -1 or -2 for nobody. Such a row still shows that the scanner is an agent."""
    negative = b.filter(b.str.starts_with("-")).unique()
    nobody = negative.filter(negative.str.contains(r"^-[0-9.]+$")).to_list()
    if 0 < len(nobody) <= FEW and not a.str.contains(r"^-[0-9.]+$").any():
        return [a, a.zip_with(b.is_in(nobody), b)]
    return [a, b]


def _whole(label: str, refuse: _Refuse) -> str:
    """pandas, NumPy and spreadsheets may write the label 12 as 12.0 or 1.2e+01."""
    number = Decimal(label.replace(",", "."))
    if number != int(number):
        return label
    if re.fullmatch(r"-?[0-9]{1,3}[.,]000", label):  # this may be 12 thousand
        return label
    if number > 1e11 and len(number.as_tuple().digits) <= 6:
        refuse(label, "a label that a spreadsheet has rounded. Export it as text.")
    return str(int(number))


def _check_labels(counts: dict[str, int], refuse: _Refuse) -> None:
    words = [label for label in counts if not NUMBER.fullmatch(label)]
    for word in words:
        if _CONTROL.search(word):
            repair = f"Remove it, or check the line's quotes and {SETTINGS}.encoding."
            refuse(word, f"a label with a control character. {repair}")
    if len(words) <= FEW and len(counts) > FEW * (len(words) + 1):
        problem = "but the other labels are numbers. Correct or remove the line."
        for word in words:
            if word.casefold() in MISSING:
                refuse(word, problem)
            if counts[word] == 1:
                refuse(word, f"{problem} {_IF_MEANT}")
    _check_spellings(words, counts, refuse)


def _check_spellings(words: list[str], counts: dict[str, int], refuse: _Refuse) -> None:
    """Refuse a label that occurs once, and differs from another only as `jfk` does from `JFK`."""
    usual: dict[str, str] = {}
    twins = []
    for word in sorted(words, key=counts.__getitem__, reverse=True):
        twin = usual.setdefault(unicodedata.normalize("NFKC", word).casefold().rstrip("."), word)
        if twin != word and len(word) > 1:
            twins.append((word, twin))
    if len(twins) > FEW:
        return
    for word, twin in twins:
        if counts[word] == 1:
            refuse(word, f"but elsewhere it is {quoted([twin])}. Spell them alike. {_IF_MEANT}")


def _check_no_lists(columns: list[pl.Series], counts: dict[str, int], refuse: _Refuse) -> None:
    lists = [x for x in filter(_GAP.search, counts) if counts.keys() >= set(_GAP.split(x))]
    if lists and 2 * len(lists) > columns[1].n_unique() and not columns[0].is_in(lists).any():
        repair = f'Give each a column, and set {SETTINGS}.format = "adjacency-list".'
        refuse(lists[0], f"which looks like a list of agents. {repair}")
