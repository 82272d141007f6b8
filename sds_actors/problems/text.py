"""Texts, and what they share with genomes: atoms that match or do not."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sds_actors.core.files import read_text
from sds_actors.errors import InputError
from sds_actors.problems.problem import LUCK
from sds_actors.problems.raster import Atoms, RasterProblem
from sds_actors.scenario.problem_settings import TextProblem

MAX_TEXT_BYTES = 10**9
MAX_TARGET = 10**6
CONTEXT, SHOWN = 20, 200  # characters that are shown on each side of a match, and of the match
_SAMPLE = 10**6  # atoms from which their frequencies are taken
_BLOCK = 2**16
_QUOTES = dict.fromkeys("\u2018\u2019\u201a\u201b\u2039\u203a\u02bc\u2032", "'") | dict.fromkeys(
    "\u201c\u201d\u201e\u201f\u00ab\u00bb\u2033", '"'
)


class Sequence(RasterProblem):
    """A text or a biological sequence: each atom either matches or does not."""

    @property
    def background(self) -> float:
        """The chance that a random mapping passes a test."""
        sample, wanted = _codes(sample_of(self.atoms)), _codes(self.target)
        counts = np.bincount(sample, minlength=int(wanted.max()) + 1)
        return float(counts[wanted].mean() / len(sample))

    def beats_chance(self, mapping: int, score: float) -> bool:
        """Would a shuffled space of this size seldom hold so good a match?"""
        return self._tail(score) < LUCK / self.size

    def _tail(self, score: float) -> float:
        """The chance that one mapping of a shuffled space scores as much."""
        from scipy.special import bdtrc

        # A binomial has the heavier tail (Hoeffding), so this errs on the side of doubt.
        return float(bdtrc(round(score * self.offsets) - 1, self.offsets, self.background))


class Text(Sequence):
    """A phrase in a text. Each character becomes a small code, the same for those that match.

    With `ignore_typography` a run of white space is one atom, so a mapping is then not the index of
    a character. `describe` and `locate` convert between the two.
    """

    def __init__(self, settings: TextProblem) -> None:
        if settings.file is None:
            text = settings.space or ""
        else:
            self.files = (settings.file,)
            text = read_text(
                settings.file,
                settings.encoding,
                limit=MAX_TEXT_BYTES,
                setting="problem.file",
                repair='Set problem.encoding to its encoding, such as "utf-16" or "cp1252".',
            )
        self.text, fold = _tidy(text), _folding(settings)
        check_length(len(phrase := _tidy(settings.target)))
        target = _split(phrase, settings)
        # All characters that the target lacks are alike, so a byte is nearly always enough.
        known = dict.fromkeys(map(fold, target))
        if settings.ignore_typography:  # runs of spaces must be found, even if the target has none
            known[" "] = None
        codes = {atom: code for code, atom in enumerate(known, 1)}
        recode = {ord(atom): codes.get(fold(atom), 0) for atom in set(self.text)}
        encoding, unit = ("latin-1", "<u1") if len(codes) < 256 else ("utf-32-le", "<u4")
        atoms = np.frombuffer(self.text.translate(recode).encode(encoding, "surrogatepass"), unit)
        wanted = np.array([codes[fold(atom)] for atom in target], unit)
        self._kept = None
        if settings.ignore_typography:
            kept = atoms != codes[" "]
            kept[1:] |= kept[:-1]  # the first of each run of spaces stays
            kept[:1] = True
            atoms, self._kept = atoms[kept], _Kept(kept)
        check_fit(len(target), len(atoms), f"the text of {settings.file or 'problem.space'}")
        super().__init__(
            atoms.view(np.uint8),
            wanted.view(np.uint8).reshape(len(target), -1),
            np.arange(len(target)),
            [0],
            [len(atoms) - len(target) + 1],
        )

    def beats_chance(self, mapping: int, score: float) -> bool:
        """Unrelated phrases share whole words, so a loose match needs more evidence."""
        luck = LUCK / self.size
        if score >= 0.75:
            return self._tail(score) < luck
        return self._tail(score) < (luck**2 if score > 0.5 else luck**4)

    def describe(self, mapping: int) -> dict[str, Any]:
        start, end = mapping, mapping + self.offsets
        if self._kept:
            start, end = self._kept.character(start), self._kept.character(end)
        around = self.text[max(0, start - CONTEXT) : start + SHOWN + CONTEXT]
        return {
            "character": start,
            "line": self.text.count("\n", 0, start) + 1,
            "column": start - self.text.rfind("\n", 0, start),
            **context(around, start, end - start),
        }

    def locate(self, place: int | tuple[int, int]) -> int:
        if self._kept and isinstance(place, int) and place < len(self.text):
            place = int(np.count_nonzero(self._kept.mask[: place + 1])) - 1
        return super().locate(place)


class _Kept:
    """Which of the file's characters are atoms, once each run of white space is one."""

    def __init__(self, mask: NDArray[np.bool_]) -> None:
        self.mask = mask
        counts = (np.count_nonzero(mask[at : at + _BLOCK]) for at in range(0, len(mask), _BLOCK))
        self.before = np.cumsum([0, *counts])

    def character(self, atom: int) -> int:
        """The index in the file's text of this atom."""
        if atom == self.before[-1]:
            return len(self.mask)
        block = int(self.before.searchsorted(atom, "right")) - 1
        places = np.flatnonzero(self.mask[block * _BLOCK :][:_BLOCK])
        return block * _BLOCK + int(places[atom - self.before[block]])


def compare_text(settings: TextProblem, found: str) -> Iterator[tuple[bool, str]]:
    """Each atom of a match, and whether it agrees with the target."""
    fold = _folding(settings)
    pairs = zip(_split(found, settings), _split(_tidy(settings.target), settings), strict=False)
    return ((fold(atom) == fold(wanted), atom) for atom, wanted in pairs)


def _split(text: str, settings: TextProblem) -> list[str]:
    """The atoms of a text."""
    return re.findall(r"\s+|\S", text) if settings.ignore_typography else list(text)


def _folding(settings: TextProblem) -> Callable[[str], str]:
    """A function that gives the same value for atoms that match."""

    def fold(atom: str) -> str:
        if settings.ignore_typography:
            atom = " " if atom.isspace() else _QUOTES.get(atom, atom)
        return atom.casefold() if settings.ignore_case else atom

    return fold


def _tidy(text: str) -> str:
    """A line ending or an accented letter is one character, however it was saved."""
    lines = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    return unicodedata.normalize("NFC", lines)


def _codes(atoms: Atoms) -> NDArray[np.uint32]:
    """Each atom as one number."""
    return np.ascontiguousarray(atoms).view(f"<u{atoms.shape[1]}").ravel()


def sample_of(atoms: Atoms) -> Atoms:
    """About a million evenly spread atoms, or all of them."""
    return atoms[:: len(atoms) // _SAMPLE | 1]


def check_length(length: int) -> None:
    """Refuse a target that is empty or too long."""
    if not 0 < length <= MAX_TARGET:
        raise InputError(f"problem.target has {length:,} characters. Give 1 to {MAX_TARGET:,}.")


def check_fit(length: int, room: int, space: str) -> None:
    """Refuse a target that is longer than the `room` in the space, which `space` names."""
    if not room:
        raise InputError(f"There is nothing to search: {space} is empty.")
    if length > room:
        raise InputError(
            f"problem.target has {length:,} characters, but {space} has only {room:,}. "
            "Shorten the target, or search a longer text."
        )


def context(around: str, before: int, length: int) -> dict[str, str]:
    """Split a match from its surroundings. `before` characters precede it in the whole text."""
    start = min(before, CONTEXT)
    end = start + min(length, SHOWN)
    after = around[end : end + CONTEXT] if length <= SHOWN else "..."
    return {"before": around[:start], "found": around[start:end], "after": after}
