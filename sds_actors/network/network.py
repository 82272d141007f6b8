"""A message's delay and fate. Both engines run these methods."""

from dataclasses import dataclass

from sds_actors.core.fates import (
    ARRIVES,
    LINK_DOWN,
    LOST,
    NO_CONTACT,
    PARTITIONED,
    RECEIVER_DOWN,
)
from sds_actors.core.fields import Int64s
from sds_actors.core.randomness import scatter
from sds_actors.network.faults import ALWAYS, Flapping, Outages, Partitions
from sds_actors.network.peers import Peers


@dataclass(slots=True)
class Network:
    peers: Peers
    delays: Int64s  # equally likely; their number is a power of two
    loss: float
    has_faults: bool
    links: Flapping
    outages: Outages
    partitions: Partitions

    def route(self, sender: int, receiver: int, now: int, chance: float) -> tuple[int, int]:
        """A message's arrival tick and fate."""
        # One draw serves twice: its high bits decide the loss, its low bits the delay.
        arrival = now + self.delays[int(chance * 2.0**53) & (len(self.delays) - 1)]
        if self.has_faults:
            fate = self.fault(sender, receiver, arrival)
            if fate != ARRIVES:
                return arrival, fate
        return arrival, LOST if chance < self.loss else ARRIVES

    def fault(self, sender: int, receiver: int, tick: int) -> int:
        if self.outages.happen and self.outages.is_down(receiver, tick):
            return RECEIVER_DOWN
        if len(self.partitions.schedule) and self.partitions.separate(sender, receiver, tick):
            return PARTITIONED
        if not self.peers.in_touch(sender, receiver, tick):
            return NO_CONTACT
        if self.links.up < ALWAYS:
            link = scatter(scatter(0, min(sender, receiver)), max(sender, receiver))
            if self.links.is_down(link, tick):
                return LINK_DOWN
        return ARRIVES
