"""The outermost layer of a stack that has variants. It makes their mistakes errors."""

from sds_actors.agent.variant import Variant, checked_peer, refuse, truth, whole
from sds_actors.core.happenings import VARIED
from sds_actors.core.letters import NONE


class Guarded(Variant):
    """Compiled spaces and networks trust their arguments, so nothing wrong may reach them."""

    def test(self) -> bool:
        passed = truth(super().test(), "test gave {}, but it gives True or False.")
        if passed:
            self.check_mapping(self.mapping)
        return passed

    def passes(self, mapping: int, offset: int) -> bool:
        number = whole(offset, "An offset is {}, but it is a whole number.")
        if not 0 <= number < self.rules.offsets:
            refuse("An offset is {}, which is outside the target.", number)
        return super().passes(self.check_mapping(mapping), number)

    def shows(self, now: int, asker: int) -> int:
        shown = whole(super().shows(now, asker), "shows gave {}, not a mapping.")
        return shown if shown == NONE else self.check_mapping(shown)

    def peer(self, now: int) -> int:
        return checked_peer(super().peer(now), self.rules.agents)

    def adopt(self, now: int, peer: int, mapping: int) -> None:
        if not self.has_decided:
            if self.active:  # or the log would lose track of its cluster
                self.deactivate(now, VARIED)
            super().adopt(now, checked_peer(peer, self.rules.agents), self.check_mapping(mapping))

    def deactivate(self, now: int, cause: int = VARIED) -> None:
        if self.active and (self.down or not self.has_decided):
            super().deactivate(now, cause)

    def check_mapping(self, mapping: int) -> int:
        number = whole(mapping, "A mapping is {}, but it is a whole number.")
        if not self.space.holds(number):
            refuse("A mapping is {}, which is outside the search space.", number)
        return number
