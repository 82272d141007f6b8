"""What links' own latency and loss, and peers' queues, add to a question's round trip."""

import math
from typing import NamedTuple

import numpy as np

from sds_actors.agents.variants.recruitment import SeveralPeers
from sds_actors.agents.variants.rivals import Majority
from sds_actors.network.contacts import Ints
from sds_actors.network.peers import Contacts, Neighbours
from sds_actors.network.topology import Wiring
from sds_actors.scenario import Scenario
from sds_actors.scenario.latency import Reals
from sds_actors.scenario.timing import COVERED, Timing, link_delays

_LEVELS = (np.arange(32) + 0.5) / 32


class ExtraDelay(NamedTuple):
    usual: tuple[float, ...] = (0,)  # equally likely, in ticks
    longest: int = 0  # over the slowest link, and all but the rarest waits at the busiest peer
    passing: float = 1.0  # the share of questions that neither a link nor a full queue drops


def extra_delay(scenario: Scenario, wiring: Wiring, timing: Timing) -> ExtraDelay:
    peers, service = wiring.peers, scenario.network.service
    if timing.lockstep:
        service = None  # it is refused later
    if not service and wiring.latency is None and wiring.loss is None:
        return ExtraDelay()
    # Each of these has an item for each link, or one for all.
    used, ticks, passing = np.ones(1), np.zeros(1), np.ones(1)
    asked: Reals
    askers: Reals
    asked, askers = np.ones(1), np.full(1, wiring.agents - 1.0)
    if isinstance(peers, Neighbours) and len(peers.members):
        degrees, peer = np.diff(peers.first), np.asarray(peers.members, np.int64)
        asker = np.repeat(np.arange(wiring.agents), degrees)
        used, back = 1 / degrees[asker], _ways_back(asker, peer, wiring.agents)
        asked, askers = (np.bincount(peer, each)[peer].astype(float) for each in (used, None))
        ticks, passing = np.zeros(len(peer)), np.ones(len(peer))
        if wiring.latency is not None:
            one_way = link_delays(wiring.latency, timing)
            ticks += one_way + one_way[back]
        if wiring.loss is not None:
            passing = (1 - wiring.loss) * (1 - wiring.loss[back])
    longest = ticks
    if service:
        questions, room = _questions(scenario), math.inf if service.queue is None else service.queue
        waiting, served = _queueing(service.time, asked * questions, room)
        if isinstance(peers, Contacts):  # at worst, all of its contacts ask one agent
            askers = asked = np.diff(peers.rows.first).max(keepdims=True).astype(float)
        busiest, _ = _queueing(service.time, asked * questions, math.inf)
        # The tail of a queue's wait is close to exponential.
        rare = 2 * service.time - math.log(1 - COVERED) * busiest
        full = service.time * np.minimum(room, np.maximum(askers * questions - 1, 0))
        longest = ticks + (service.time + np.minimum(rare, full)) * timing.per_unit
        ticks, passing = ticks + (service.time + waiting) * timing.per_unit, passing * served
    usual = np.quantile(ticks, _LEVELS, weights=used, method="inverted_cdf")
    return ExtraDelay(
        tuple(usual), math.ceil(longest.max()), float(np.average(passing, weights=used))
    )


def _ways_back(asker: Ints, peer: Ints, agents: int) -> Ints:
    """The link that each answer takes: the opposite one, or else the same."""
    links, opposites = asker * agents + peer, peer * agents + asker
    found = links.searchsorted(opposites) % len(links)
    return np.where(links[found] == opposites, found, np.arange(len(links)))


def _questions(scenario: Scenario) -> int:
    """The most that an agent is likely to ask in a cycle."""
    protocol, roles = scenario.protocol, scenario.protocol.variant or ()
    several = (role for role in roles if issubclass(role.at_hand(), SeveralPeers | Majority))
    first: int = max((dict(role.settings)["peers"] for role in several), default=1)
    compares = bool(getattr(scenario.problem, "cost", None))
    return first + compares + bool(roles or protocol.relate != "none")


def _queueing(time: float, asked: Reals, room: float) -> tuple[Reals, Reals]:
    """The mean wait and the share served, by M/D/1 with askers who are slowed by their wait."""
    load = time * asked
    excess = load - 1 - time
    waiting = np.minimum((excess + np.sqrt(excess**2 + 2 * time * load)) / 2, room * time)
    return waiting, np.minimum((1 + time + waiting) / load, 1)
