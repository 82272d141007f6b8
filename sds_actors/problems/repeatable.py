"""Refusing a user's problem that draws random numbers of its own, which no run could repeat.

Reading its code finds a draw in a branch that is seldom taken, and can name the line. Calling it
finds a draw that is hidden in a library.
"""

import pickle
import random
from collections.abc import Callable
from contextlib import suppress
from inspect import isfunction

import numpy as np

from sds_actors.agents.mistakes import place
from sds_actors.core.code import reads
from sds_actors.core.digest import digest
from sds_actors.core.randomness import is_generator
from sds_actors.errors import InputError

_ADVICE = "no run could repeat. Take all randomness from its argument `chance`."
UNREPEATABLE = f"The problem draws numbers, or keeps a state, in a way that {_ADVICE}"
_CALLS = 24
_SPOTS = [((at + 0.5) / _CALLS, (7 * at % _CALLS + 0.5) / _CALLS) for at in range(_CALLS)]


def refuse_generators(*functions: object) -> None:
    """Raise InputError if these functions, or any that they call, use a random generator."""
    reached = digest(*functions, entries=())
    for function in filter(isfunction, reached.followed):
        for code, line, value in reads(function):
            if is_generator(value):
                raise InputError(f"{place(code, line)}, draws numbers that {_ADVICE}")
    for name, value in reached.read.items():
        if is_generator(value):
            raise InputError(f"The problem uses {name}, which draws numbers that {_ADVICE}")


def is_repeatable(test: Callable[[float, float], object]) -> bool:
    """False if `test` gives two answers to the same numbers, or moves a global generator."""
    is_steady = True
    with suppress(Exception):  # a user's test may raise anything, which the run itself reports
        before = _generators()
        is_steady = all(test(*spot) == test(*spot) for spot in _SPOTS)
        if is_steady and _generators() != before:
            # Another thread may have drawn. A call that draws does so every time.
            is_steady = not any(all(_draws(test, spot) for _ in range(5)) for spot in _SPOTS)
    return is_steady


def _draws(test: Callable[[float, float], object], spot: tuple[float, float]) -> bool:
    before = _generators()
    test(*spot)
    return _generators() != before


def _generators() -> object:
    """The state of `random` and of `numpy.random`."""
    return random.getstate(), pickle.dumps(np.random.get_state(legacy=False))
