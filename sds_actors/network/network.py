"""How long a message takes, and why it may be dropped. Every engine runs these methods.

Its delay and random loss are drawn when it is sent. Faults are judged when it arrives, so a fault
that is added to a live swarm also meets the messages in flight.
"""

from bisect import bisect_right
from dataclasses import dataclass, replace
from typing import Self

from sds_actors.agents.messages import (
    ARRIVES,
    LINK_DOWN,
    LOST,
    NO_CONTACT,
    NONE,
    PARTITIONED,
    RECEIVER_DOWN,
)
from sds_actors.core.fields import Float64s, Int32s, Int64s, noinline
from sds_actors.network.faults import ALWAYS, Cuts, Flapping, Outages, Partitions, link_key
from sds_actors.network.grid import InRange
from sds_actors.network.peers import Peers


@dataclass(frozen=True, slots=True)
class OwnLinks:
    """Each link's own delay and loss, laid out as the graph's neighbours. Empty if none has any."""

    first: Int64s
    members: Int32s
    delays: Int64s
    losses: Float64s

    def find(self, sender: int, receiver: int) -> int:
        low = self.first[sender]
        at = bisect_right(self.members, receiver, low, self.first[sender + 1]) - 1
        return at if at >= low and self.members[at] == receiver else NONE

    def taken(self, sender: int, receiver: int) -> int:
        """An answer goes back along a one-way link."""
        link = self.find(sender, receiver)
        return self.find(receiver, sender) if link == NONE else link


@dataclass(frozen=True, slots=True)
class Network:
    peers: Peers
    delays: Int64s  # equally likely; their number is a power of two
    loss: float
    is_uneven: bool  # does it matter who sends to whom, and when? If not, skip `own` and `blocks`
    own: OwnLinks
    links: Flapping
    outages: Outages
    partitions: Partitions
    cuts: Cuts
    service_time: float  # ticks that an agent takes over a question
    longest_wait: float  # ticks of work in a full queue

    def fresh(self) -> Self:
        """The network for one run or one thread. Only movement has any state."""
        return replace(self, peers=self.peers.fresh()) if isinstance(self.peers, InRange) else self

    def route(self, sender: int, receiver: int, now: int, uniform: float) -> tuple[int, int]:
        """A message's arrival tick, and LOST or ARRIVES."""
        # One draw serves twice: its high bits decide the loss, its low bits the delay.
        arrival = now + self.delays[int(uniform * 2.0**53) & (len(self.delays) - 1)]
        if self.is_uneven and len(self.own.delays):
            return self.route_link(sender, receiver, arrival, uniform)
        return arrival, LOST if self.loss and uniform < self.loss else ARRIVES

    @noinline
    def route_link(
        self, sender: int, receiver: int, arrival: int, uniform: float
    ) -> tuple[int, int]:
        """Add the link's own delay and loss."""
        loss, link = self.loss, self.own.taken(sender, receiver)
        if link != NONE:
            arrival += self.own.delays[link]
            loss += (1 - loss) * self.own.losses[link]
        return arrival, LOST if uniform < loss else ARRIVES

    @noinline
    def blocks(self, sender: int, receiver: int, tick: int) -> int:
        """The fault that drops a message which arrives at this tick, or else ARRIVES."""
        if self.outages.happen and self.outages.is_down(receiver, tick):
            return RECEIVER_DOWN
        if sender == NONE:  # the monitor, whose link never fails
            return ARRIVES
        if len(self.partitions.schedule) and self.partitions.separate(sender, receiver, tick):
            return PARTITIONED
        if not self.peers.in_touch(sender, receiver, tick):
            return NO_CONTACT
        if self.links.up < ALWAYS and self.links.is_down(link_key(sender, receiver), tick):
            return LINK_DOWN
        if len(self.cuts.pairs) and self.cuts.is_cut(sender, receiver, tick):
            return LINK_DOWN
        return ARRIVES
