"""The compiled engine's memory, and the monitor's way into it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sds_actors.agent.world import Tally
from sds_actors.assembly import Setup
from sds_actors.core.happenings import COLUMNS
from sds_actors.engines.compiled import loop
from sds_actors.engines.compiled.bridge import address_of, cells, layout
from sds_actors.engines.compiled.cache import entry_point
from sds_actors.engines.compiled.calendar import CHUNK, LANES, LETTER, Calendar
from sds_actors.engines.compiled.parts import AnySpace, ArrayJournal, any_space
from sds_actors.monitor.monitor import Monitor
from sds_actors.problems.spaces import Space

_CACHE_LINE = 64
_MAX_SLOTS = 2**20


class Compiled:
    """A whole swarm, or the share of one that one thread runs: `newborn` says which agents."""

    def __init__(
        self, setup: Setup, level: int, watched: NDArray[np.int64], newborn: dict[str, NDArray[Any]]
    ) -> None:
        count, low = len(newborn["id"]), int(newborn["id"][0])
        self._run, self._agents = entry_point(), count
        slots = min(1 << (5 * setup.timing.per_unit).bit_length(), _MAX_SLOTS)
        # Untouched memory costs nothing, so the pool starts with room for a usual run.
        chunks = count // 8 + min(count * 2, slots * 2) + 2 * loop.SPARE_CHUNKS
        self._calendar = Calendar(
            letters=_aligned(chunks * CHUNK, LETTER),
            links=np.zeros(chunks, np.int64),
            ends=np.zeros(slots * LANES, np.int64),
            busy=np.zeros(slots, np.uint8),
            low=low,
            high=low + count,
            exports=np.empty(2 * loop.SPARE_CHUNKS, LETTER),
        )
        self._journal = ArrayJournal(np.empty(2 * loop.SPARE_CELLS, np.int64))
        self._world = setup.world(level, watched, self._calendar, self._journal)
        self._held = np.empty(count, np.int64)
        agents = _aligned(count, loop.AGENT)
        self._kept: list[Any] = []  # the arrays that compiled code points into
        state = cells(loop.Loop(self._world, agents, self._held), loop.Loop, self._kept)
        self._block = np.array([state], layout(loop.Loop))
        self._address = address_of(self._block)
        self._state = self._block[0]["world"]
        self._tally = self._state["tally"]
        agents.view(np.uint8).fill(0)
        agents["world"] = self._address  # the world is the loop's first field
        for name, column in newborn.items():
            agents[name] = column

    def run(self, monitor: Monitor) -> None:
        self.start()
        while not monitor.reason:
            monitor.look(self, self._do(loop.ADVANCE, monitor.next_tick))

    def start(self) -> None:
        self._do(loop.START)

    def step(self, until: int, parcels: list[NDArray[Any]]) -> NDArray[Any]:
        """File other threads' messages, reach `until`, and give up the messages for them."""
        for parcel in parcels:
            self._block[0]["parcel"] = address_of(parcel), len(parcel)
            self._do(loop.IMPORT)
        while self._do(loop.ADVANCE, until) < until:
            pass
        calendar = self._state["outbox"]
        exports: NDArray[Any] = self._calendar.exports[: calendar["exported"]]
        calendar["exported"] = 0
        return exports.view(np.uint8).copy().view(LETTER)

    def _do(self, job: int, argument: int = 0) -> int:
        while (answer := self._run(self._address, job, argument)) == loop.NEEDS_ROOM:
            self._make_room()
        return answer

    def _make_room(self) -> None:
        calendar, journal = self._state["outbox"], self._state["journal"]
        if calendar["taken"] + loop.SPARE_CHUNKS > len(self._calendar.links):
            _double(self._calendar, calendar, "letters")
            _double(self._calendar, calendar, "links")
        elif calendar["exported"] + loop.SPARE_CHUNKS > len(self._calendar.exports):
            _double(self._calendar, calendar, "exports")
        else:
            _double(self._journal, journal, "cells")

    def survey(self) -> tuple[int, NDArray[np.int64]]:
        counts = self._run(self._address, loop.SURVEY, 0)
        return self._agents - (counts >> 32), self._held[: counts & 0xFFFFFFFF]

    def tally(self) -> Tally:
        return Tally(*self._tally.item())

    def dropped(self) -> list[int]:
        return list(self._world.dropped)

    def in_flight(self) -> int:
        return self._do(loop.COUNT_IN_FLIGHT)

    def fingerprint(self) -> int:
        return int(self._state["journal"]["fingerprint"])

    def take_rows(self) -> NDArray[np.int64]:
        journal = self._state["journal"]
        rows: NDArray[np.int64] = self._journal.cells[: journal["used"]].reshape(-1, COLUMNS)
        journal["used"] = 0
        return rows

    def release(self, now: int, mapping: int) -> None:
        self._do(loop.SEND_RELEASES, mapping)

    def use(self, space: Space) -> None:
        self._world.space = space  # keeps its arrays alive
        self._block["world"]["space"][0] = cells(any_space(space), AnySpace, [])


def _aligned(length: int, dtype: np.dtype[Any]) -> NDArray[Any]:
    """An array that starts on a cache line, so that no item straddles two."""
    spare = np.empty(length * dtype.itemsize + _CACHE_LINE, np.uint8)
    skip = -address_of(spare) % _CACHE_LINE
    return spare[skip : skip + length * dtype.itemsize].view(dtype)


def _double(owner: object, record: Any, name: str) -> None:
    old = getattr(owner, name)
    new = _aligned(2 * len(old), old.dtype)
    new.view(np.uint8)[: old.nbytes] = old.view(np.uint8)
    setattr(owner, name, new)
    record[name] = address_of(new), len(new)
