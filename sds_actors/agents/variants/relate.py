"""The relate rules, which keep a cluster from taking the whole swarm."""

from sds_actors.agents.event_kinds import RELATED, VARIED
from sds_actors.agents.messages import NONE
from sds_actors.agents.port import CONTEXT_FREE, NO_RELATE
from sds_actors.agents.variant import Variant, hears_in


@hears_in("relate")
class Relate(Variant):
    """`protocol.relate`: an active agent asks a peer, and gives way to an active one."""

    def relate(self, now: int) -> None:
        if self.rules.relate != NO_RELATE and not self.rules.folded:
            self.ask(now)

    def on_hint(self, now: int, peer: int, mapping: int, crowded: int) -> None:
        rule = self.rules.relate
        if not self.active or rule == NO_RELATE:
            super().on_hint(now, peer, mapping, crowded)
        elif mapping != NONE and (rule == CONTEXT_FREE or self.agrees(mapping)):
            self.deactivate(now, RELATED)


@hears_in("diffuse")
class Folded(Variant):
    """`protocol.folded`: it asks during diffusion instead, and explores when it gives way."""

    def diffuse(self, now: int) -> None:
        if self.active and self.rules.folded:
            self.ask(now)
        else:
            super().diffuse(now)

    def deactivate(self, now: int, cause: int = VARIED) -> None:
        super().deactivate(now, cause)
        if cause == RELATED and self.rules.folded:
            self.explore()
