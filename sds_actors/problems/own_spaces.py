"""What an agent can do with a user's own problem. Both engines run these methods."""

from dataclasses import dataclass
from typing import Any

from sds_actors.agent.variant import truth
from sds_actors.problems.spaces import FINE

_NO_OUTCOME = (
    "The problem's test gave {}, but it gives True or False. Compare a number with a limit, or "
    "name the function `cost`. A function that waits is an `async def`."
)


@dataclass(frozen=True, slots=True)
class Own:
    own: Any  # has `test` or `cost`
    size: int

    def hypothesis(self, mapping: int) -> Any:
        raise NotImplementedError

    def draw(self, chance: float) -> int:
        return int(chance * self.size)

    def holds(self, mapping: int) -> bool:
        return 0 <= mapping < self.size

    def passes(self, mapping: int, offset: int) -> bool:
        return truth(self.own.test(self.hypothesis(mapping), offset / FINE), _NO_OUTCOME)

    def cost(self, mapping: int, offset: int) -> float:
        return float(self.own.cost(self.hypothesis(mapping), offset / FINE))


@dataclass(frozen=True, slots=True)
class Listed(Own):
    hypotheses: Any

    def hypothesis(self, mapping: int) -> Any:
        return self.hypotheses[mapping]


@dataclass(frozen=True, slots=True)
class Ranged(Own):
    """A range may be far too long to make an array of."""

    first: int
    step: int

    def hypothesis(self, mapping: int) -> Any:
        return self.first + self.step * mapping


@dataclass(frozen=True, slots=True)
class Tested(Listed):
    """`own` is a list of functions, one for each offset. Only the actors can call those."""

    def passes(self, mapping: int, offset: int) -> bool:
        return truth(self.own[offset](self.hypotheses[mapping]), _NO_OUTCOME)
