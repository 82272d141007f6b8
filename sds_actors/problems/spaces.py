"""What an agent can do with a search space. Every engine runs these methods."""

from bisect import bisect_right
from dataclasses import dataclass

from sds_actors.core.fields import Bytes, Int32s, Int64s

# Where a test passes with some probability and has no atoms, the target counts as this many
# offsets. `offset / FINE` is then a uniform number from 0 to 1.
FINE = 2**52


@dataclass(frozen=True, slots=True)
class Raster:
    """Text, sequences and pictures: atoms of `depth` bytes each, laid out in one line.

    A mapping is the index of the atom under the target's start. The target may not overhang an
    edge, so the mappings come in ranges: one for a text, and one for each record of a genome or row
    of a picture. An atom matches if none of its bytes is further than `tolerance` from the
    target's.
    """

    atoms: Bytes
    depth: int
    target: Int32s
    places: Int64s  # how far each of the target's atoms lies from the mapping
    tolerance: int
    size: int
    starts: Int64s  # each range's first mapping
    before: Int64s  # the number of mappings before each range, then the total

    def draw(self, uniform: float) -> int:
        index = int(uniform * self.size)
        if len(self.starts) == 1:
            return self.starts[0] + index
        span = bisect_right(self.before, index, 0, len(self.starts)) - 1
        return self.starts[span] + index - self.before[span]

    def holds(self, mapping: int) -> bool:
        span = bisect_right(self.starts, mapping, 0, len(self.starts)) - 1
        return span >= 0 and mapping - self.starts[span] < self.before[span + 1] - self.before[span]

    def passes(self, mapping: int, offset: int) -> bool:
        atom, depth = mapping + self.places[offset], self.depth
        worst = abs(self.atoms[atom * depth] - self.target[offset * depth])
        byte = 1
        while byte < depth:
            apart = abs(self.atoms[atom * depth + byte] - self.target[offset * depth + byte])
            worst = max(worst, apart)
            byte += 1
        return worst <= self.tolerance


@dataclass(frozen=True, slots=True)
class Strands(Raster):
    """DNA. The minus strand's mappings follow the plus strand's, over the same atoms.

    `target` holds the target and then its reverse complement, each letter as a row of `pairs`.
    """

    pairs: Bytes  # at 256 * a target's letter + a sequence's letter: 1 if they match

    def passes(self, mapping: int, offset: int) -> bool:
        minus = 1 if mapping >= len(self.atoms) else 0
        atom = self.atoms[mapping - minus * len(self.atoms) + offset]
        return self.pairs[self.target[minus * len(self.places) + offset] + atom] == 1


@dataclass(frozen=True, slots=True)
class ScoreTable:
    """Mapping `i` passes at `matching[i]` of FINE offsets, and all others at `background`."""

    size: int
    matching: Int64s
    background: int

    def draw(self, uniform: float) -> int:
        return int(uniform * self.size)

    def holds(self, mapping: int) -> bool:
        return 0 <= mapping < self.size

    def passes(self, mapping: int, offset: int) -> bool:
        is_special = mapping < len(self.matching)
        return offset < (self.matching[mapping] if is_special else self.background)
