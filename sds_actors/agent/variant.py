"""The base class for a user's own variant of the protocol."""

from typing import Any, ClassVar

from sds_actors.agent.cycle import Agent
from sds_actors.core.letters import FIRST, KIND, KINDS, NONE, SENDER, TICK, Letter


class Variant(Agent):
    """An agent to subclass. Override a phase, or name new kinds of message in `messages`."""

    messages: ClassVar[tuple[str, ...]] = ()

    def tell(self, now: int, peer: int, message: str, content: Any = None) -> None:
        """Send a message of one's own kind, with the network's latency, loss and faults."""
        if message not in self.messages:
            raise ValueError(f"{message!r} is not in {type(self).__name__}.messages. Add it.")
        if peer == NONE:
            return
        network = self.world.network
        if not 0 <= peer < network.partitions.agents:
            raise ValueError(f"peer is {peer}, which is no agent's id. Choose one with peer(now).")
        arrival, fate = network.route(self.id, peer, now, self.random())
        kind = KINDS + self.messages.index(message)
        self.world.send(now, (arrival, kind, peer, self.id, self.number, fate, content, 0))

    def on_message(self, now: int, peer: int, message: str, content: Any) -> None:
        """Called when a message sent with `tell` arrives."""

    def receive(self, letter: Letter) -> None:
        if letter[KIND] < KINDS:
            super().receive(letter)
        else:
            self.world.deliver(letter)
            message = self.messages[letter[KIND] - KINDS]
            self.on_message(letter[TICK], letter[SENDER], message, letter[FIRST])
