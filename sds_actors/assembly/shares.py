"""From shares of the swarm to whole agents."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

_SLACK = 1e-9


def fitted(sizes: Sequence[int], shares: Sequence[float], room: int) -> list[int]:
    """Mend the rounded `sizes` of groups that take turns, so that they fit in `room` agents.

    `shares` are their exact sizes. If those fill the room, so do the mended ones. Equal shares keep
    equal sizes wherever the last share, or a larger one, can make up the difference alone.
    """
    mended, left = list(sizes), room - sum(sizes)
    if not shares or (left >= 0 and sum(shares) < room * (1 - _SLACK)):
        return mended
    tied = [share for share in shares if shares.count(share) > 1]
    larger = (at for at, share in enumerate(shares) if share > min(tied, default=0))
    for at in (len(shares) - 1, *sorted(larger, key=lambda at: -shares[at])):
        if shares[at] not in tied and mended[at] + left >= 0:
            mended[at] += left
            return mended
    step = 1 if left > 0 else -1
    # One each, first to those that were rounded furthest the other way.
    order = sorted(range(len(shares)), key=lambda at: (step * (sizes[at] - shares[at]), -at))
    for at in order[: abs(left)]:
        mended[at] += step
    return mended


def dealt(
    shares: Mapping[int, float], apart: Iterable[tuple[int, int]], agents: int
) -> NDArray[np.int16]:
    """For each place in a shuffle of the agents, a bit for each share that it belongs to.

    Shares take turns, and overlap only if they add up to more than 1. Then as many as can still
    take turns, with the pairs that must stay `apart` both in or both out. Each of the others has
    the agents that are left, and takes the rest evenly from those with the fewest shares.
    """
    bits, first = np.zeros(agents, np.int16), 0
    turns = _taking_turns(shares, [pair for pair in apart if set(pair) <= shares.keys()])
    exact = [shares[at] * agents for at in turns]
    sizes = fitted(list(map(round, exact)), exact, agents)
    for at, size in zip(turns, sizes, strict=True):
        bits[first : first + size] |= 1 << at
        first += size
    for at in shares:
        if at not in turns:
            bits[_spread(bits, round(shares[at] * agents))] |= 1 << at
    return bits


def _taking_turns(shares: Mapping[int, float], apart: list[tuple[int, int]]) -> tuple[int, ...]:
    """The shares that together come nearest to the whole swarm. Among equals, the first listed."""
    if sum(shares.values()) <= 1 + _SLACK:
        return tuple(shares)
    best: tuple[int, ...] = ()
    most = 0.0
    choices = (each for count in range(1, len(shares)) for each in combinations(shares, count))
    for chosen in sorted(choices):
        total = sum(shares[at] for at in chosen)
        is_whole = all((one in chosen) == (other in chosen) for one, other in apart)
        if is_whole and most + _SLACK < total <= 1 + _SLACK:
            best, most = chosen, total
    return best


def _spread(bits: NDArray[np.int16], count: int) -> NDArray[np.intp]:
    """So many places: those with the fewest bits, and among them some of each kind alike."""
    along = np.zeros(len(bits))  # from 0 to 1, within its kind
    for kind in np.unique(bits):
        places = np.flatnonzero(bits == kind)
        along[places] = (np.arange(len(places)) + 0.5) / len(places)
    chosen: NDArray[np.intp] = np.lexsort((along, np.bitwise_count(bits)))[:count]
    return chosen
