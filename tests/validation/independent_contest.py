"""The voter and majority rules on two options, with nothing imported from the product.

Under Poisson clocks with no latency, the next agent to act is any with equal chance, so time can
be left out. A test's outcome lasts until that agent's next test, which no formula here allows for.
"""

import numpy as np


def first_wins(peers, agents, first, scores, runs):
    """The share of runs that end on option 0, if `first` agents start there and the rest on 1.

    An agent changes sides if all its `peers` show the other option: 1 is the voter rule, and 2 the
    majority rule. All the runs that have not ended take each step together.
    """
    chance, scores = np.random.default_rng(1), np.array(scores)
    option = np.tile(np.arange(agents) >= first, runs).astype(np.int8)
    is_heard = chance.random(len(option)) < scores[option]
    on_second = np.full(runs, agents - first)
    while len(going := np.flatnonzero(on_second % agents)):
        place = chance.integers(agents, size=len(going))
        me = going * agents + place
        changes = np.ones(len(going), bool)
        for _ in range(peers):
            peer = going * agents + (place + chance.integers(1, agents, len(going))) % agents
            changes &= is_heard[peer] & (option[peer] != option[me])
        on_second[going] += changes * (1 - 2 * option[me])
        option[me] ^= changes
        is_heard[me] = chance.random(len(going)) < scores[option[me]]
    return np.mean(on_second == 0)
