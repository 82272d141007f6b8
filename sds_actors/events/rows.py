"""From the rows of integers that engines note to the log's records, in one fixed order."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sds_actors.core import happenings as h
from sds_actors.core.fates import FATES
from sds_actors.core.letters import HINT, NONE, QUESTION, RELATE_QUESTION
from sds_actors.core.randomness import scatter
from sds_actors.network.faults import Partitions

Rows = NDArray[np.int64]

# Facts known before the run, which join the rows at their tick.
NODE, PARTITION, GROUP, HEAL = range(-4, 0)

_MESSAGE_EVENTS = {h.SEND: "send", h.DELIVER: "deliver", h.DROP: "drop"}
_PLAIN_EVENTS = {h.CRASH: "crash", h.RECOVER: "recover", PARTITION: "partition", HEAL: "heal"}


def planned_rows(partitions: Partitions, labelled: int, level: int) -> Rows:
    """Node labels, and each partition with its groups, sorted by tick."""

    def rows(tick: int, what: int, agents: Any, detail: Any = 0) -> Rows:
        block = np.zeros((len(agents), h.COLUMNS), np.int64)
        block[:, 0], block[:, 1], block[:, 2], block[:, -1] = tick, agents, what, detail
        return block

    blocks = [rows(0, NODE, np.arange(labelled))]
    groups = np.asarray(partitions.groups).reshape(-1, partitions.agents)
    for index, tick in enumerate(partitions.schedule):
        blocks.append(rows(tick, HEAL if index % 2 else PARTITION, [NONE]))
        if index % 2 == 0 and level >= h.CHANGES:
            blocks.append(rows(tick, GROUP, np.arange(partitions.agents), groups[index // 2]))
    return np.concatenate(blocks)


def in_order(rows: Rows) -> Rows:
    """By tick, then agent. An agent's own steps keep their order; what commutes goes by a hash."""
    tick, agent, what, peer, _, kind, number, detail = rows.T
    is_question = (kind == QUESTION) | (kind == RELATE_QUESTION)
    commutes = (
        (what == h.DROP) | ((what == h.DELIVER) & is_question) | ((what == h.SEND) & (kind == HINT))
    )
    crashes = (
        (what == h.CRASH) | (what == h.RECOVER) | ((what == h.DEACTIVATE) & (detail == h.CRASHED))
    )
    stage = np.where((what < 0) | crashes | (tick == 0), 0, np.where(commutes, 1, 2))
    tie = scatter(tick, peer) << 28 | (number & 0xFFFFF) << 8 | (15 - what) << 4 | kind & 15
    from_monitor = (agent == NONE) & (what == h.SEND)  # releases go by their receiver's hash
    return rows[np.lexsort((tie * (commutes | from_monitor), agent * 4 + stage, tick))]


def records(
    rows: Rows, per_unit: int, kinds: Sequence[str], labels: Sequence[str]
) -> Iterator[dict[str, Any]]:
    times = (rows[:, 0] / per_unit).tolist()
    for time, agent, what, peer, mapping, kind, number, detail in zip(
        times, *rows.T[1:].tolist(), strict=True
    ):
        if what in _MESSAGE_EVENTS:
            record = {
                "event": _MESSAGE_EVENTS[what],
                "time": time,
                "agent": agent,
                "peer": peer,
                "message": kinds[kind],
                "question": number,
            }
            if mapping != NONE:
                record["mapping"] = mapping
            if detail:
                record["reason"] = FATES[detail]
            if peer == NONE:
                del record["peer"]
        elif what == h.TEST:
            record = {
                "event": "test",
                "time": time,
                "agent": agent,
                "mapping": mapping,
                "passed": detail == 1,
            }
        elif what == h.ACTIVATE:
            record = {"event": "activate", "time": time, "agent": agent, "mapping": mapping}
        elif what == h.DEACTIVATE:
            record = {
                "event": "deactivate",
                "time": time,
                "agent": agent,
                "mapping": mapping,
                "reason": h.CAUSES[detail],
            }
        elif what == h.RECRUIT:
            record = {
                "event": "recruit",
                "time": time,
                "agent": agent,
                "peer": peer,
                "mapping": mapping,
            }
        elif what == h.TIME_OUT:
            record = {"event": "timeout", "time": time, "agent": agent, "question": number}
        elif what == NODE:
            record = {"event": "node", "time": time, "agent": agent, "label": labels[agent]}
        elif what == GROUP:
            record = {"event": "group", "time": time, "agent": agent, "group": detail}
        else:
            record = {"event": _PLAIN_EVENTS[what], "time": time, "agent": agent}
        if agent == NONE:
            del record["agent"]
        yield record
