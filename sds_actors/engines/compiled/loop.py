"""The event loop. It allocates nothing: when it is short of room it returns and asks for more."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from sds_actors.agent.cycle import Agent
from sds_actors.agent.world import World
from sds_actors.core.fields import Many
from sds_actors.core.happenings import COLUMNS
from sds_actors.core.letters import FATE, TICK, TO
from sds_actors.engines.compiled import parts  # noqa: F401 (teaches numba the rules)
from sds_actors.engines.compiled.bridge import layout, prefetch, viewer
from sds_actors.engines.compiled.calendar import CHUNK, LANES, LETTER, read
from sds_actors.monitor.swarm import release

ADVANCE, SURVEY, START, SEND_RELEASES, COUNT_IN_FLIGHT, IMPORT = range(6)
NEEDS_ROOM = -1

# More than one chunk of letters can cause: each posts three letters and notes nine rows at most.
SPARE_CHUNKS = 4 * CHUNK
SPARE_CELLS = 16 * CHUNK * COLUMNS

_SLICE = 500_000  # letters or ticks between two chances to stop: Ctrl-C waits for compiled code
_SLICE_CELLS = 8192 * COLUMNS

AGENT = layout(Agent)
as_agent = viewer(Agent)


@dataclass
class Loop:
    world: World
    agents: Annotated[Any, Many(AGENT)]
    held: Annotated[Any, Many(np.int64)]
    parcel: Annotated[Any, Many(LETTER)] = ()  # another thread's exports
    now: int = 0  # the tick in hand, or the last one finished
    kind: int = 0  # of the lane in hand
    end: int = 0  # of what is left of that lane
    visited: int = 0  # agents, or letters of the parcel

    def is_short(self) -> bool:
        calendar: Any = self.world.outbox
        journal: Any = self.world.journal
        return bool(
            calendar.taken + SPARE_CHUNKS > len(calendar.links)
            or calendar.exported + SPARE_CHUNKS > len(calendar.exports)
            or journal.used + SPARE_CELLS > len(journal.cells)
        )

    def advance(self, until: int) -> int:
        """Let time pass up to `until`, or for one slice. Returns the last tick finished."""
        calendar: Any = self.world.outbox
        journal: Any = self.world.journal
        budget, wheel = _SLICE, len(calendar.busy) - 1
        while True:
            while self.end:
                if self.is_short():
                    return NEEDS_ROOM
                budget -= self.hand_out_chunk()
            while not calendar.busy[np.uint64(self.now & wheel)] >> self.kind:
                if self.now == until or budget < 0 or journal.used > _SLICE_CELLS:
                    self.kind = LANES
                    return self.now
                self.now += 1
                self.kind = 0
                budget -= 1
            self.open_lane(self.now & wheel)

    def open_lane(self, slot: int) -> None:
        calendar: Any = self.world.outbox
        lanes = np.int64(calendar.busy[np.uint64(slot)])
        kind = self.kind + _LOWEST_BIT[lanes >> self.kind]
        calendar.busy[np.uint64(slot)] = lanes ^ (1 << kind)
        self.end = calendar.ends[np.uint64(slot * LANES + kind)]
        calendar.ends[np.uint64(slot * LANES + kind)] = 0
        self.kind = kind + 1

    def hand_out_chunk(self) -> int:
        calendar: Any = self.world.outbox
        end, kind, agents, low = self.end, self.kind - 1, self.agents, calendar.low
        chunk = (end - 1) >> _CHUNK_BITS
        first = chunk * CHUNK
        self.end = calendar.links[np.uint64(chunk)]
        # In a large swarm nearly every agent and letter is a cache miss. So while one chunk is
        # read, the next one's agents and the letters of the one after that are on their way.
        ahead = max(self.end - CHUNK, 0) - first if len(agents) > _CACHED_AGENTS else 0
        further = max(calendar.links[np.uint64((first + ahead) >> _CHUNK_BITS)] - CHUNK, 0) - first
        for at in range(first, end):
            if ahead and self.end:
                prefetch(agents[np.uint64(calendar.letters[np.uint64(at + ahead)].to - low)])
                prefetch(calendar.letters[np.uint64(at + further)])
            letter = read(calendar.letters[np.uint64(at)], kind)
            if letter[TICK] != self.now:
                calendar.file(letter)
            elif letter[FATE]:
                self.world.drop(letter, letter[FATE])
            else:
                as_agent(agents[np.uint64(letter[TO] - low)]).receive(letter)
        calendar.free_chunk(chunk)
        return end - first

    def visit(self, job: int, mapping: int) -> int:
        while self.visited < len(self.agents):
            if self.is_short():
                return NEEDS_ROOM
            agent = as_agent(self.agents[self.visited])
            if job == START:
                agent.start()
            else:
                release(agent, self.now, mapping)
            self.visited += 1
        self.visited = 0
        return 0

    def unpack(self) -> int:
        calendar: Any = self.world.outbox
        for at in range(self.visited, len(self.parcel)):
            if calendar.taken + SPARE_CHUNKS > len(calendar.links):
                self.visited = at
                return NEEDS_ROOM
            entry = self.parcel[at]
            if calendar.serves(entry.to):
                calendar.file(read(entry, entry.kind))
        self.visited = 0
        return 0

    def survey(self) -> int:
        """Gather the active agents' mappings. Returns `down << 32 | active`."""
        active = down = 0
        held, agents = self.held, self.agents
        for index in range(len(agents)):
            agent = as_agent(agents[index])
            held[np.uint64(active)] = agent.mapping
            active += agent.active
            down += agent.down
        return down << 32 | active


_CHUNK_BITS = CHUNK.bit_length() - 1
_CACHED_AGENTS = 4096
_LOWEST_BIT = np.array([(bits & -bits).bit_length() - 1 for bits in range(2**LANES)], np.int8)

as_loop = viewer(Loop)


def run(address: int, job: int, argument: int) -> Any:
    """The one entry point, so that there is one thing to compile and cache."""
    loop = as_loop(address)
    if job == ADVANCE:
        return loop.advance(argument)
    if job == SURVEY:
        return loop.survey()
    if job == COUNT_IN_FLIGHT:
        return loop.world.outbox.in_flight()
    if job == IMPORT:
        return loop.unpack()
    return loop.visit(job, argument)
