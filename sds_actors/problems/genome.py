"""FASTA files: proteins letter for letter, and DNA with its ambiguity codes and two strands."""

from collections.abc import Iterator
from dataclasses import fields
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np

from sds_actors.core.fields import table
from sds_actors.errors import InputError
from sds_actors.problems.raster import Atoms, Losses
from sds_actors.problems.spaces import Strands
from sds_actors.problems.text import (
    CONTEXT,
    SHOWN,
    Sequence,
    check_fit,
    check_length,
    context,
    sample_of,
)
from sds_actors.readers.fasta import LETTERS, Genome, read_fasta
from sds_actors.scenario.problem_settings import FastaProblem

_IUPAC = {
    **{"A": "A", "C": "C", "G": "G", "T": "T", "U": "T"},
    **{"R": "AG", "Y": "CT", "S": "CG", "W": "AT", "K": "GT", "M": "AC"},
    **{"B": "CGT", "D": "AGT", "H": "ACT", "V": "ACG", "N": "ACGT"},
}
_COMPLEMENT = str.maketrans("ACGTURYKMBVDH", "TGCAAYRMKVBHD")
_SIGNS = {"plus": "+", "minus": "-", "both": "+-"}


class Fasta(Sequence):
    """Letters that match only themselves, on the strand given."""

    def __init__(self, genome: Genome, target: str, settings: FastaProblem, signs: str) -> None:
        self.genome, self.signs = genome, signs  # of the strands searched; a protein has none
        self.files = tuple(
            each for each in (settings.file, settings.target) if isinstance(each, Path)
        )
        lengths = np.diff(genome.starts)
        check_fit(len(target), int(lengths.max()), f"the longest record of {settings.file}")
        fits = lengths >= len(target)
        self.starts, self.lengths = genome.starts[:-1][fits], lengths[fits] - len(target) + 1
        # The minus strand's mappings come after all of the plus strand's.
        shifts = [len(genome.bases) if sign == "-" else 0 for sign in signs or "+"]
        super().__init__(
            genome.bases,
            _atoms(target),
            np.arange(len(target)),
            np.add.outer(shifts, self.starts).ravel(),
            np.tile(self.lengths, len(shifts)),
        )

    def describe(self, mapping: int) -> dict[str, Any]:
        """A match on the minus strand is shown as it reads there, so that it is like the target."""
        is_minus, lowest = divmod(mapping, len(self.genome.bases))
        record = int(self.genome.starts.searchsorted(lowest, "right")) - 1
        bases = self.genome.bases[self.genome.starts[record] : self.genome.starts[record + 1]]
        at = base = lowest - int(self.genome.starts[record])
        if is_minus:
            bases, at = bases[::-1], len(bases) - base - self.offsets
        around = bases[max(0, at - CONTEXT) : at + SHOWN + CONTEXT].tobytes().decode()
        return {
            "record": self.genome.names[record],
            "base": base,
            **({"strand": "+-"[is_minus]} if self.signs else {}),
            **context(around.translate(_COMPLEMENT) if is_minus else around, at, self.offsets),
        }


class Dna(Fasta):
    """Either strand, and letters that stand for several bases."""

    def __init__(self, genome: Genome, target: str, settings: FastaProblem, signs: str) -> None:
        super().__init__(genome, target, settings, signs)
        self.targets = self.target, _atoms(target.translate(_COMPLEMENT)[::-1])
        self.pairs = np.zeros((256, 256), bool)
        for letter in LETTERS:
            self.pairs[ord(letter), _atoms(_matched_by(letter))] = True
        raster = {field.name: getattr(self.space, field.name) for field in fields(self.space)}
        raster["target"] = table(np.array(self.targets, np.int32) * 256, np.int32)
        self.space = Strands(**raster, pairs=table(self.pairs, np.uint8))

    @property
    def background(self) -> float:
        sample = sample_of(self.genome.bases)
        passing = self.pairs @ (np.bincount(sample, minlength=256) / len(sample))
        return min(float(np.mean([passing[self.targets[sign == "-"]] for sign in self.signs])), 1)

    def differences(self, mapping: int) -> Atoms:
        is_minus, lowest = divmod(mapping, len(self.genome.bases))
        return (~self.pairs[self.targets[is_minus], self.window(lowest)]).view(np.uint8).ravel()

    def _points_lost(self) -> Iterator[Losses]:
        for is_minus in (sign == "-" for sign in self.signs):
            ends, target = self.starts + self.lengths, self.targets[is_minus]
            for mappings, lost in self._lost_in(self.starts, ends, target):
                yield mappings + is_minus * len(self.genome.bases), lost

    def _losses(self, planes: Atoms, atom: Atoms) -> Atoms:
        others = (planes[0] != letter for letter in _matched_by(chr(atom[0])).encode())
        lost: Atoms = reduce(np.logical_and, others).view(np.uint8)
        return lost


def load_fasta(settings: FastaProblem) -> Fasta:
    """The problem for a FASTA file. Its letters tell whether it holds proteins, or DNA or RNA."""
    target = _letters(settings.target)
    genome = read_fasta(settings.file)
    counts = np.bincount(sample_of(genome.bases), minlength=256)
    bases, amino_only, blanks = (counts[_atoms(s)].sum() for s in ("ACGTUN", "EFILPQ", "X*-."))
    letters = counts.sum() - blanks
    is_protein = 2 * bases <= letters or 100 * amino_only > letters
    if is_protein:
        if settings.strand == "minus":
            raise InputError(
                f"problem.strand is 'minus', but {settings.file} holds proteins, "
                "which have no strands. Remove it."
            )
        return Fasta(genome, target, settings, "")
    for letter in sorted(set(target) - set(_IUPAC)):
        if not counts[ord(letter)]:
            raise InputError(
                f"problem.target has {letter!r}, but {settings.file} holds DNA or RNA. "
                f"Give only bases and IUPAC codes: {' '.join(_IUPAC)}."
            )
    # With no ambiguity and one strand, comparing bytes is enough, and faster.
    is_literal = settings.strand == "plus" and set(target) <= set("ACGT") and not counts[ord("U")]
    return (Fasta if is_literal else Dna)(genome, target, settings, _SIGNS[settings.strand])


def compare_sequence(settings: FastaProblem, found: str, is_dna: bool) -> list[tuple[bool, str]]:
    """Each letter of a match, and whether it agrees with the target."""
    pairs = zip(found, _letters(settings.target), strict=False)
    return [(atom in (_matched_by(wanted) if is_dna else wanted), atom) for atom, wanted in pairs]


def _matched_by(letter: str) -> str:
    """The letters of a sequence that are sure to be among the bases that `letter` stands for."""
    if letter not in _IUPAC:
        return letter
    bases = set(_IUPAC[letter])
    return "".join(code for code, own in _IUPAC.items() if code != "N" and set(own) <= bases)


def _letters(target: str | Path) -> str:
    """The target's sequence, from a FASTA file, a pasted record or the letters alone."""
    if isinstance(target, Path):
        query = read_fasta(target)
        if len(query.names) > 1:
            raise InputError(
                f"problem.target is {target}, which has {len(query.names):,} records. "
                "Give a file with one."
            )
        check_length(len(query.bases))
        return query.bases.tobytes().decode()
    first, *rest = target.strip().splitlines() or [""]
    letters = "".join(" ".join(rest if rest and first.startswith(">") else [first, *rest]).split())
    check_length(len(letters))
    if strays := letters.translate(dict.fromkeys(map(ord, LETTERS + LETTERS.lower()))):
        raise InputError(
            f"problem.target has {strays[0]!r}, which no sequence has. "
            "Give the letters alone, or the path of a FASTA file."
        )
    return letters.upper()


def _atoms(letters: str) -> Atoms:
    return np.frombuffer(letters.encode(), np.uint8).reshape(-1, 1)
