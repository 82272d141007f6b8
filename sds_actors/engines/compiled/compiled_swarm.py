"""A swarm in the compiled engine's memory, and the monitor's way into it.

`program_shape` says which classes a run consists of, and that decides the program. `Compiled` then
builds the loop (see `loop.py`) as an ordinary Python object, and copies it into one record, which
is all that the program is given. From then on the record is the truth, and the object is gone.

What must stay true:

- The record has the bare addresses of arrays, so `Compiled` keeps each of them alive.
- Memory that compiled code has taken for itself is freed when the `Compiled` is.
"""

import weakref
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sds_actors.agents.event_kinds import COLUMNS, MESSAGES, SAMPLES
from sds_actors.agents.messages import HINT, NONE, OWN, QUESTION, SERVED
from sds_actors.agents.port import Space
from sds_actors.assembly import Setup
from sds_actors.engines.compiled import lockstep, memory
from sds_actors.engines.compiled.box_points import NoPoints, PointTable, buckets_for
from sds_actors.engines.compiled.cache import program_for
from sds_actors.engines.compiled.event_queue import HEAD, LANES, EventQueue
from sds_actors.engines.compiled.layout import (
    Array,
    Constant,
    Kind,
    Number,
    Shape,
    address_of,
    cells,
    point_at_rows,
    shape_for,
    shape_of,
)
from sds_actors.engines.compiled.loop import Job, Loop
from sds_actors.engines.compiled.ordering import Sorter
from sds_actors.engines.compiled.parts import MOVING_PEERS, ArrayJournal, agent_shape
from sds_actors.engines.compiled.program import Program
from sds_actors.engines.compiled.ticking import Ticking
from sds_actors.engines.world import seeded_fields, world_fields
from sds_actors.errors import CannotCompile
from sds_actors.monitor.engine_view import Tally
from sds_actors.monitor.history import smallest_kept
from sds_actors.monitor.monitor import Monitor
from sds_actors.network.network import Network

_MAX_SLOTS = 2**20
_SMALL_SWARM = 50_000  # agents; above this, cache misses cost more than calls from Python
_MESSAGE_LANES = sum(1 << kind for kind in (QUESTION, SERVED, HINT, OWN))


def program(setup: Setup, level: int = SAMPLES) -> Program:
    """Compiles it, unless that is done. Raises CannotCompile."""
    shape = program_shape(setup, level)
    if shape not in setup.programs:
        setup.programs[shape] = program_for(shape)
    found: Program = setup.programs[shape]
    return found


def program_shape(setup: Setup, level: int) -> Shape:
    """The classes that the run's program consists of, with the type of each field."""
    stack, peers = setup.population.compiled, setup.network.peers
    if setup.population.waits:
        raise CannotCompile('Coroutines and calls never compile. Use engine="python".')
    if stack.untyped:
        raise CannotCompile(
            f"Two variants have a field {stack.untyped[0]}, but of different types. "
            "Give it one type, or rename it in one."
        )
    cls: type = stack.cls
    agent, stride = agent_shape(cls), Constant(HEAD + max(stack.width, 1))
    # Most runs need not wait for movement to compile.
    moving = MOVING_PEERS.get(type(peers))
    network: dict[str, Kind] = {"peers": shape_for(moving)} if moving else {}
    fields: dict[str, Kind] = {
        "space": shape_of(setup.problem.space),
        "journal": shape_for(ArrayJournal, width=Constant(stack.width)),
        "points": shape_for(PointTable if setup.problem.keeps_points else NoPoints),
        "agents": Array(agent.dtype),
        "agent": Constant(agent),
    }
    if lockstep.fits(setup, level):
        return lockstep.shape(setup, level, stride, network, fields)
    fields |= {
        "outbox": shape_for(EventQueue, stride=stride),
        "network": shape_for(Network, **network),
    }
    return shape_for(Ticking, **fields)


def empty_swarm(setup: Setup, code: Program) -> NDArray[np.void]:
    """Memory for all of the agents' records."""
    return memory.aligned(setup.agents, code.shape.kind("agents", Array).item)


def whole_swarm(setup: Setup, level: int, watched: NDArray[np.int64]) -> "Compiled":
    """All of the agents, for one thread."""
    code = program(setup, level)
    return Compiled(setup, level, watched, code, empty_swarm(setup, code), setup.initial_state())


class Compiled:
    """A whole swarm, or one thread's block of it: the agents in `initial_state`.

    It is a `monitor.engine_view.Swarm`, where its methods are described.
    """

    def __init__(
        self,
        setup: Setup,
        level: int,
        watched: NDArray[np.int64],
        code: Program,
        swarm: NDArray[np.void],
        initial_state: dict[str, NDArray[np.generic]],
    ) -> None:
        count, low = len(initial_state["id"]), int(initial_state["id"][0])
        self._program, self._setup, shape = code, setup, code.shape
        self._agent = shape.constant("agent", Shape)
        self._agents, self._low = swarm[low : low + count], low
        self._set_fields(initial_state)
        self._samples_in_loop = count <= _SMALL_SWARM

        own: dict[str, object]
        if shape.cls is Ticking:
            outbox: EventQueue | lockstep.Slots = _event_queue(setup, low, count)
            own = _ordering(setup, level, count) | {"agent_words": self._agents.view(np.int64)}
        else:
            outbox, own = lockstep.slots(low, count), {"swarm": swarm}
        world = world_fields(setup, level, watched, outbox, ArrayJournal(0))
        loop: Loop = shape.cls(
            **world,
            **own,
            points=_points(setup),
            agents=self._agents,
            agent=None,
            low=low,
            now=NONE,
            budget=0,
            given=(),
            wanted=(),
            up=0,
            held=np.empty(count, np.int64),
            sizes=np.zeros(4 << count.bit_length() if self._samples_in_loop else 0, np.int64),
            smallest=smallest_kept(setup.population.honest, setup.keeps_all),
            counts=memory.Words(),
            clusters=memory.Words(),
        )
        self._held: NDArray[np.int64] = loop.held
        self._dropped = loop.dropped
        self._scratch = _scratch(loop)
        self._kept: list[object] = []  # the arrays that the record points to
        self._block = np.array([cells(loop, shape, self._kept)], shape.dtype)
        self._state, self._address = self._block[0], address_of(self._block)
        self._counted = self._state["counts"], self._state["clusters"]  # views of the record
        self._bytes = self._block.view(np.uint8)
        weakref.finalize(self, memory.release, self._bytes, _owned(shape)).atexit = False
        self._first_world, self._first_bytes = world, self._bytes.copy()
        self._replaced: dict[str, list[object]] = {}  # by field: the arrays of its present value

    def restart(self, setup: Setup) -> bool:
        """Become a new swarm of another seed, which is much cheaper than making one.

        `setup` comes from this one's `with_seed`. False if it needs another program after all.
        """
        seeded, first = seeded_fields(setup), self._first_world
        is_alike = seeded["space"] is first["space"] and setup.population is self._setup.population
        if not is_alike and program(setup, first["level"]) is not self._program:
            return False
        self._setup = setup
        memory.release(self._bytes, _owned(self._program.shape))
        self._bytes[:] = self._first_bytes
        for array in self._scratch:
            array.fill(0)
        for name, value in seeded.items():
            if value is not first[name]:
                self._replace(name, value)
        self._set_fields(setup.initial_state())
        return True

    def _replace(self, name: str, value: object) -> None:
        """Give a field of the record a new value, and let the arrays of the last one go."""
        kept: list[object] = []
        self._block[name][0] = cells(value, self._program.shape.fields[name], kept)
        self._replaced[name] = kept

    def _set_fields(self, initial_state: dict[str, NDArray[np.generic]]) -> None:
        agents, low, population = self._agents, self._low, self._setup.population
        for name, values in population.starts().items():
            block = values[low : low + len(agents)] if isinstance(values, np.ndarray) else values
            agents[name] = self._stored(name, block)
        for name, values in initial_state.items():
            agents[name] = values
        self._arrays = population.new_arrays(low, len(agents))
        for name, rows in self._arrays.items():
            point_at_rows(agents[name], rows)

    def _stored(self, name: str, values: object) -> object:
        """A field with a choice of options holds the index of one."""
        options = self._agent.kind(name, Number).options
        return sum(at * (values == each) for at, each in enumerate(options)) if options else values

    def follow(self, monitor: Monitor) -> None:
        """Let time pass until the monitor has a reason to halt."""
        while not monitor.reason:
            until = monitor.next_stop(self)
            quiet = monitor.quiet() if self._samples_in_loop else None
            if quiet is None:
                now = self._do(Job.ADVANCE, until)
            else:
                self._give(quiet.ticks)
                now = self._do(Job.SAMPLE, quiet.size)
                monitor.sampler.history.extend(*map(memory.take, self._counted))
            monitor.look(self, now)

    def start(self) -> None:
        self._do(Job.START)

    def step(self, until: int, batches: list[NDArray[np.int64]]) -> NDArray[np.int64]:
        """File other threads' messages, reach `until`, and give up the messages for them."""
        for batch in filter(len, batches):
            self._give(batch)
            self._do(Job.IMPORT)
        while self._do(Job.ADVANCE, until) < until:
            pass
        if self._program.shape.cls is Ticking:
            return memory.take(self._state["outbox"]["exports"])
        return np.zeros(0, np.int64)  # in lock-step, an agent reads its peer's record itself

    def _give(self, values: NDArray[np.int64]) -> None:
        """For the next job to read. Only the address is kept, so the caller holds the array."""
        self._state["given"] = address_of(values), len(values)

    def _do(self, job: Job, argument: int = 0) -> int:
        try:
            return self._program.call(self._address, job, argument)
        except Exception as error:
            time = max(self._state["now"], 0) / self._setup.timing.per_unit
            error.add_note(f"It was in compiled code, at time {time:g}.")
            raise

    def survey(self) -> tuple[int, NDArray[np.int64]]:
        active = self._do(Job.SURVEY)
        return int(self._state["up"]), self._held[:active]

    def column(self, field: str) -> NDArray[Any]:
        if field in self._arrays:
            return self._arrays[field].copy()
        options, values = self._agent.kind(field, Number).options, self._agents[field]
        return np.array(options)[values] if options else np.array(values)

    def points(self, mappings: NDArray[np.int64]) -> NDArray[np.float64]:
        found = np.empty((len(mappings), self._setup.problem.axes))
        self._give(mappings)
        self._state["wanted"] = address_of(found), found.size
        self._do(Job.LOOK_UP)
        return found

    def tally(self) -> Tally:
        return Tally(*self._state["tally"].item())

    def note_elsewhere(self, under_way: int) -> None:
        self._state["tally"]["elsewhere"] = under_way

    def dropped(self) -> list[int]:
        return list(self._dropped)

    def fingerprint(self) -> int:
        return int(self._state["journal"]["fingerprint"])

    def take_rows(self) -> NDArray[np.int64]:
        rows = memory.take(self._state["journal"]["rows"])
        return rows.reshape(-1, COLUMNS + self._setup.population.compiled.width)

    def release(self, now: int, mappings: NDArray[np.int64]) -> None:
        self._give(mappings)
        self._do(Job.RELEASE)

    def place(self, now: int, agents: NDArray[np.int64], mapping: int) -> None:
        self._give(agents)
        self._do(Job.PLACE, mapping)

    def reseed(self, streams: NDArray[np.uint64]) -> None:
        self._agents["stream"] = streams[self._low : self._low + len(self._agents)]

    def forget_discovery(self) -> None:
        self._state["tally"]["discovery"] = NONE

    def use(self, space: Space) -> None:
        self._replace("space", space)


def _scratch(loop: Loop) -> list[NDArray[Any]]:
    """The arrays that begin as zeros and that a run writes to, but does not own."""
    arrays: list[Any] = [loop.agents.view(np.uint8), loop.dropped, loop.busy_until]
    if isinstance(loop, Ticking):
        arrays += loop.outbox.ends, loop.outbox.busy, loop.sorter.latest if loop.sorter else ()
    elif isinstance(loop, lockstep.Lockstep):
        arrays.append(loop.outbox.messages)
    if loop.points:
        arrays.append(loop.points.buckets)
    return [np.asarray(array) for array in arrays if len(array)]


def _event_queue(setup: Setup, low: int, count: int) -> EventQueue:
    """Its wheel spans five units of time or more, so few messages wait for a second turn."""
    slots = min(1 << (5 * setup.timing.per_unit).bit_length(), _MAX_SLOTS)
    ends, busy = np.zeros(slots * LANES, np.int64), np.zeros(slots, np.uint16)
    queue = EventQueue(0, ends, busy, low, low + count)
    if count > _SMALL_SWARM:  # NumPy asks for huge pages, which it needs. Those untouched are free.
        queue.messages = memory.Words(memory.aligned(16 * count, np.dtype(np.int64)))
    return queue


def _ordering(setup: Setup, level: int, count: int) -> dict[str, object]:
    """A standard agent's messages commute: their order shows only in the log or in a queue."""
    if setup.population.roles or level == MESSAGES or setup.network.service_time:
        return {"ordered": _MESSAGE_LANES, "sorter": Sorter(np.zeros(count, np.int64))}
    return {"ordered": 0, "sorter": None}


def _points(setup: Setup) -> PointTable | None:
    axes = setup.problem.axes
    return PointTable(axes, np.zeros(buckets_for(setup.agents), np.int64)) if axes else None


@lru_cache(256)
def _owned(shape: Shape) -> tuple[int, ...]:
    return tuple(memory.owned(shape))
