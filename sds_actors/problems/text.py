"""Texts and genomes: atoms that are equal or not."""

import unicodedata
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sds_actors.core.files import read_text
from sds_actors.errors import InputError
from sds_actors.problems.problem import LUCK
from sds_actors.problems.raster import Atoms, RasterProblem
from sds_actors.scenario.problem import FastaProblem, TextProblem

MAX_TEXT_BYTES = 10**9
MAX_TARGET = 10**6
_CONTEXT, _SHOWN = 20, 200
_SAMPLE = 10**6  # atoms from which their frequencies are taken


class Sequence(RasterProblem):
    @property
    def background(self) -> float:
        """The chance that a random mapping passes a test."""
        sample, wanted = _codes(self.atoms[:: len(self.atoms) // _SAMPLE | 1]), _codes(self.target)
        often = np.bincount(sample, minlength=int(wanted.max()) + 1)
        return float(often[wanted].mean() / len(sample))

    def beats_chance(self, mapping: int, score: float) -> bool:
        """Would a shuffled space of this size seldom hold so good a match?"""
        return self._tail(score) < LUCK / self.size

    def _tail(self, score: float) -> float:
        """The chance that one mapping of a shuffled space scores as much."""
        from scipy.special import bdtrc

        # A binomial has the heavier tail (Hoeffding), so this errs on the side of doubt.
        return float(bdtrc(round(score * self.offsets) - 1, self.offsets, self.background))


class Text(Sequence):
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
        self.text, target = _tidy(text), _tidy(settings.target)
        _check_fit(target, len(self.text), f"the text of {settings.file or 'problem.space'}")
        fold = str.casefold if settings.ignore_case else str
        # All characters that the target lacks are alike, so a byte is nearly always enough.
        codes = {atom: code for code, atom in enumerate(dict.fromkeys(map(fold, target)), 1)}
        recode = {ord(atom): codes.get(fold(atom), 0) for atom in {*self.text, *target}}
        encoding, depth = ("latin-1", 1) if len(codes) < 256 else ("utf-32-le", 4)
        atoms, wanted = (
            np.frombuffer(each.translate(recode).encode(encoding, "surrogatepass"), np.uint8)
            for each in (self.text, target)
        )
        fits = len(self.text) - len(target) + 1
        super().__init__(atoms, wanted.reshape(-1, depth), np.arange(len(target)), [0], [fits])

    def beats_chance(self, mapping: int, score: float) -> bool:
        """Unrelated phrases share whole words, so a loose match needs more evidence."""
        times = 1 if score >= 0.75 else 2 if score > 0.5 else 4
        return self._tail(score) < (LUCK / self.size) ** times

    def describe(self, mapping: int) -> dict[str, Any]:
        return {
            "line": self.text.count("\n", 0, mapping) + 1,
            "column": mapping - self.text.rfind("\n", 0, mapping),
            **_context(
                self.text[max(0, mapping - _CONTEXT) : mapping + _SHOWN + _CONTEXT],
                mapping,
                self.offsets,
            ),
        }


class Fasta(Sequence):
    def __init__(self, settings: FastaProblem) -> None:
        from sds_actors.inputs.fasta import read_fasta

        self.files = (settings.file,)
        self.genome = read_fasta(settings.file)
        target = "".join(settings.target.split()).upper()
        if not target.isascii():
            raise InputError("problem.target has letters outside A to Z. Give the bases alone.")
        lengths = np.diff(self.genome.starts)
        _check_fit(target, int(lengths.max()), f"the longest record of {settings.file}")
        fits = lengths >= len(target)
        super().__init__(
            self.genome.bases,
            np.frombuffer(target.encode(), np.uint8).reshape(-1, 1),
            np.arange(len(target)),
            self.genome.starts[:-1][fits],
            lengths[fits] - len(target) + 1,
        )

    def describe(self, mapping: int) -> dict[str, Any]:
        record = int(self.genome.starts.searchsorted(mapping, "right")) - 1
        bases = self.genome.bases[self.genome.starts[record] : self.genome.starts[record + 1]]
        at = mapping - int(self.genome.starts[record])
        around = bases[max(0, at - _CONTEXT) : at + _SHOWN + _CONTEXT].tobytes().decode("latin-1")
        return {
            "record": self.genome.names[record],
            "base": at,
            **_context(around, at, self.offsets),
        }


def _tidy(text: str) -> str:
    """A line ending or an accented letter is one character, however it was saved."""
    lines = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    return unicodedata.normalize("NFC", lines)


def _codes(atoms: Atoms) -> NDArray[np.uint32]:
    return np.ascontiguousarray(atoms).view(f"<u{atoms.shape[1]}").ravel()


def _check_fit(target: str, room: int, space: str) -> None:
    if not 0 < len(target) <= MAX_TARGET:
        raise InputError(
            f"problem.target has {len(target):,} characters. Give 1 to {MAX_TARGET:,}."
        )
    if not room:
        raise InputError(f"There is nothing to search: {space} is empty.")
    if len(target) > room:
        raise InputError(
            f"problem.target has {len(target):,} characters, but {space} has only {room:,}. "
            "Shorten the target, or search a longer text."
        )


def _context(around: str, mapping: int, length: int) -> dict[str, str]:
    start = min(mapping, _CONTEXT)
    end = start + min(length, _SHOWN)
    after = around[end : end + _CONTEXT] if length <= _SHOWN else "..."
    return {"before": around[:start], "found": around[start:end], "after": after}
