"""From a contact trace to who is in contact with whom at each tick."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sds_actors.agents.messages import FIRST_BEAT
from sds_actors.core.fields import table
from sds_actors.errors import InputError
from sds_actors.network.peers import Contacts, Neighbours
from sds_actors.scenario.latency import Reals
from sds_actors.scenario.network_settings import ContactFile, Recording
from sds_actors.scenario.timing import Timing
from sds_actors.scenario.values import MAX_TIME

if TYPE_CHECKING:
    from sds_actors.readers.contact_traces import ContactTrace

MAX_ENTRIES = 200_000_000
USUAL_LENGTH = 20.0  # of a contact, as in SocioPatterns
FOREVER = 2**62  # ticks

Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]


class Meetings(NamedTuple):
    """Each unbroken contact of each pair, in ticks."""

    starts: Ints
    ends: Ints
    gaps: Ints  # since the pair's previous contact, which may be in the trace's previous round
    is_first: Flags  # of its pair


def schedule_contacts(
    trace: "ContactTrace", settings: ContactFile, timing: Timing
) -> tuple[Contacts, Meetings]:
    scale, lengths = settings.time_scale, lengths_of(trace, settings)
    check_duration(float((trace.times + lengths).max()), 2 * len(lengths), settings, timing)
    if settings.contact_length or trace.lengths is None:
        _check_length(float(lengths[0]), scale, timing)
    starts, ends = _in_ticks(trace.times, lengths, scale, timing)
    is_first = np.append(True, (np.diff(trace.a) != 0) | (np.diff(trace.b) != 0))
    kept, ends = _joined(is_first, starts, ends)
    starts, is_first = starts[kept], is_first[kept]
    first, ticks, rows = _stretches(trace.a[kept], trace.b[kept], starts, ends, len(trace.labels))
    shift = FIRST_BEAT if timing.lockstep else 0
    period = int(ends.max()) if settings.at_end == "repeat" else FOREVER
    contacts = Contacts(table(first, np.int64), table(ticks, np.int64), rows, shift, period)
    before = np.roll(ends, 1)
    before[is_first] = ends[np.roll(is_first, -1)] - period
    return contacts, Meetings(starts, ends, starts - before, is_first)


def check_duration(span: float, rows: int, settings: Recording, timing: Timing) -> None:
    """`span` is in the file's time. A row's number and a tick must fit in one integer."""
    most = min(MAX_TIME, FOREVER // rows // timing.per_unit)
    if span / settings.time_scale > most:
        raise InputError(
            f"network.topology.time_scale is {settings.time_scale:g}, so the recording lasts more "
            f"than the limit of {most:,} units of time. Raise it."
        )


def lengths_of(trace: "ContactTrace", settings: ContactFile) -> Reals:
    """In the file's time. A single sighting, which ends as it starts, lasts one unit of time."""
    if settings.contact_length or trace.lengths is None:
        return np.full(len(trace.times), settings.contact_length or USUAL_LENGTH)
    return np.where(trace.lengths > 0, trace.lengths, settings.time_scale)


def _check_length(length: float, scale: float, timing: Timing) -> None:
    if not timing.lockstep:
        timing.span(length / scale, "network.topology.contact_length over time_scale")
    elif not math.isclose(length / scale, round(length / scale)):
        raise InputError(
            f"network.topology.contact_length is {length:g}, but lockstep counts whole iterations "
            f"of time_scale = {scale:g}. Write {math.ceil(length / scale) * scale:g}."
        )


def _in_ticks(times: Reals, lengths: Reals, scale: float, timing: Timing) -> tuple[Ints, Ints]:
    """When each contact starts and ends."""
    if not timing.lockstep:
        starts, ends = (np.round(at / scale * timing.per_unit) for at in (times, times + lengths))
        return starts.astype(np.int64), np.maximum(ends, starts + 1).astype(np.int64)
    # Lock-step has no latency, so a contact must not end between a question and its answer.
    first = np.floor(times / scale + 1e-6).astype(np.int64)
    iterations = np.ceil(lengths / scale * (1 - 2e-9)).astype(np.int64)
    return first * timing.per_unit, (first + iterations) * timing.per_unit


def _joined(is_first: Flags, starts: Ints, ends: Ints) -> tuple[Flags, Ints]:
    """Join each pair's contacts where they touch: which rows open one, and when each one ends.

    Rows are sorted by pair and start, and `is_first` marks each pair's first.
    """
    # Each pair gets a range of ticks of its own, so one running maximum serves them all.
    offsets = is_first.cumsum() * (ends.max() + 1)
    ends = np.maximum.accumulate(ends + offsets) - offsets
    opens = is_first | (starts > np.roll(ends, 1))
    return opens, ends[np.roll(opens, -1)]


def _stretches(
    a: Ints, b: Ints, starts: Ints, ends: Ints, agents: int
) -> tuple[Ints, Ints, Neighbours]:
    """Cut each agent's time wherever one of its contacts starts or ends.

    Gives each agent's first stretch, each stretch's first tick, and each stretch's peers.
    """
    agent, peer = np.concatenate([a, b]), np.concatenate([b, a])
    span = int(ends.max()) + 1  # agent * span + tick sorts by agent, and then by tick
    zeros = np.arange(agents + 1) * span
    opens, closes = agent * span + np.tile(starts, 2), agent * span + np.tile(ends, 2)
    order = np.argsort(opens)  # sorted keys are found several times faster
    opens, closes, peer = opens[order], closes[order], peer[order]
    cuts = np.sort(np.concatenate([zeros[:-1], opens, closes]))
    cuts = cuts[np.append(True, cuts[1:] != cuts[:-1])]
    low = cuts.searchsorted(opens)
    covered = cuts.searchsorted(closes) - low
    if covered.sum() > MAX_ENTRIES:
        raise InputError(
            "The trace keeps too many contacts open at once. Use a part of it, or set a shorter "
            "network.topology.contact_length."
        )
    stretch = np.repeat(low - (covered.cumsum() - covered), covered) + np.arange(covered.sum())
    members = np.sort(stretch << 32 | np.repeat(peer, covered)).astype(np.int32)
    row_starts = np.append(0, np.bincount(stretch, minlength=len(cuts)).cumsum())
    rows = Neighbours(table(row_starts, np.int64), table(members, np.int32))
    return cuts.searchsorted(zeros), cuts % span, rows
