"""One large swarm on several cores.

Each thread runs a block of the agents, with a loop and an event queue of its own. Time passes in
steps. During one, a block keeps what it sends to other blocks' agents in a batch. At the start of
the next, each block reads the others' batches, and files the messages that are for its agents.

What must stay true:

- A step is no longer than the shortest latency, so no message is due before it has been filed.
- The run is the same with any number of threads. That holds because each agent has its own random
  stream, and the order in which it reads its messages does not depend on when they were filed.
- The monitor looks only between steps, when every thread is at rest.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import partial
from numbers import Integral
from typing import Any, TypeVar

import numba
import numpy as np
from numpy.typing import NDArray

from sds_actors.agents.event_kinds import COLUMNS, SAMPLES
from sds_actors.agents.messages import NONE
from sds_actors.agents.port import Space
from sds_actors.assembly import Setup
from sds_actors.core.interrupts import interruptible_pool
from sds_actors.engines.compiled.compiled_swarm import Compiled, empty_swarm, program, whole_swarm
from sds_actors.engines.compiled.program import Program
from sds_actors.errors import InputError
from sds_actors.monitor.engine_view import Tally
from sds_actors.monitor.monitor import Monitor

MAX_THREADS = 8  # each one reads all the others' messages
_WORTH_A_THREAD = 2500  # cycles between two swaps
_LONGEST_STEP = 400_000  # cycles, since Ctrl-C waits for a step

_Answer = TypeVar("_Answer")


def compiled_swarm(
    setup: Setup, level: int, watched: NDArray[np.int64], threads: int | None
) -> "Compiled | Threaded":
    """The swarm for a run, by default on as many threads as pay.

    A box gets one thread, since its points are in one table. So does a log of the agents' events,
    since writing it would keep the others waiting.
    """
    per_tick = setup.agents / setup.timing.per_unit
    quickest, own = setup.network.delays[0], setup.network.own.delays
    # A user's variant may write to an agent that it has no link with.
    if len(own) and not any(role.is_users for role in setup.population.roles):
        quickest += int(np.min(own))
    step = max(1, min(quickest, setup.sample_every, int(_LONGEST_STEP / per_tick)))
    if threads is None:
        threads = int(step * per_tick / _WORTH_A_THREAD)
        if threads > 1:
            from loky import cpu_count  # it knows a container's quota

            threads = min(threads, cpu_count(), numba.config.NUMBA_NUM_THREADS)
    elif not isinstance(threads, Integral) or threads < 1:
        raise InputError(f"threads is {threads!r}, but it is a whole number from 1 up.")
    threads = min(threads, setup.agents, MAX_THREADS)
    if threads < 2 or level > SAMPLES or setup.problem.keeps_points:
        return whole_swarm(setup, level, watched)
    return Threaded(setup, watched, program(setup, level), threads, step)


class Threaded:
    """A `monitor.engine_view.Swarm` that is made of blocks. `step` is in ticks."""

    def __init__(
        self, setup: Setup, watched: NDArray[np.int64], code: Program, threads: int, step: int
    ) -> None:
        split = {
            name: np.array_split(column, threads) for name, column in setup.initial_state().items()
        }
        shares = [{name: parts[index] for name, parts in split.items()} for index in range(threads)]
        block = partial(Compiled, setup, SAMPLES, watched, code, empty_swarm(setup, code))
        with ThreadPoolExecutor(threads) as pool:
            self._blocks = list(pool.map(block, shares))
        self._step, self._now = step, 0
        self._batches: dict[Compiled, NDArray[np.int64]] = {}  # sent in the last step
        self._pool: ThreadPoolExecutor | None = None  # while it runs

    def start(self) -> None:
        self._each(Compiled.start)

    def follow(self, monitor: Monitor) -> None:
        """Let time pass until the monitor has a reason to halt."""
        with interruptible_pool(len(self._blocks) - 1) as self._pool:
            while not monitor.reason:
                self._now = min(self._now + self._step, monitor.next_stop(self))
                self._batches = dict(zip(self._blocks, self._each(self._advance), strict=True))
                if monitor.setup.population.roles:  # only a variant can make a flood
                    self._count_under_way()
                monitor.look(self, self._now)
        self._pool = None

    def _count_under_way(self) -> None:
        """A message is sent in one block and arrives in another, so only the sum means anything."""
        counts = [block.tally().under_way(sum(block.dropped())) for block in self._blocks]
        for block, own in zip(self._blocks, counts, strict=True):
            block.note_elsewhere(sum(counts) - own)

    def _advance(self, block: Compiled) -> NDArray[np.int64]:
        batches = [batch for sender, batch in self._batches.items() if sender is not block]
        return block.step(self._now, batches)

    def _each(self, job: Callable[[Compiled], _Answer]) -> list[_Answer]:
        """Have every block do this. While the swarm runs, they do it at once."""
        if self._pool is None:
            return list(map(job, self._blocks))
        first, *rest = self._blocks
        others = [self._pool.submit(job, block) for block in rest]
        return [job(first), *(other.result() for other in others)]

    def survey(self) -> tuple[int, NDArray[np.int64]]:
        up, held = zip(*self._each(Compiled.survey), strict=True)
        return sum(up), np.concatenate(held)

    def points(self, mappings: NDArray[np.int64]) -> NDArray[np.float64]:
        raise NotImplementedError("A box runs on one thread, since its points are in one table.")

    def tally(self) -> Tally:
        tallies = [asdict(block.tally()) for block in self._blocks]
        total = Tally(**{name: sum(each[name] for each in tallies) for name in tallies[0]})
        found = [each["discovery"] for each in tallies if each["discovery"] != NONE]
        total.discovery = min(found, default=NONE)
        return total

    def dropped(self) -> list[int]:
        return [sum(counts) for counts in zip(*map(Compiled.dropped, self._blocks), strict=True)]

    def column(self, field: str) -> NDArray[Any]:
        return np.concatenate([block.column(field) for block in self._blocks])

    def fingerprint(self) -> int:
        return sum(map(Compiled.fingerprint, self._blocks)) % 2**64

    def take_rows(self) -> NDArray[np.int64]:
        return np.zeros((0, COLUMNS), np.int64)

    def release(self, now: int, mappings: NDArray[np.int64]) -> None:
        for block in self._blocks:
            block.release(now, mappings)

    def place(self, now: int, agents: NDArray[np.int64], mapping: int) -> None:
        for block in self._blocks:
            block.place(now, agents, mapping)

    def reseed(self, streams: NDArray[np.uint64]) -> None:
        for block in self._blocks:
            block.reseed(streams)

    def forget_discovery(self) -> None:
        for block in self._blocks:
            block.forget_discovery()

    def use(self, space: Space) -> None:
        for block in self._blocks:
            block.use(space)
