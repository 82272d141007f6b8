"""What a halting rule is: its defaults, its judgement of a run, and its sentences."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, ClassVar, Literal, NamedTuple

from sds_actors.core.clusters import Census, by_lot

if TYPE_CHECKING:
    from sds_actors.assembly import Setup
    from sds_actors.halting.equilibrium_test import EquilibriumTest
    from sds_actors.monitor.engine_view import Swarm
    from sds_actors.monitor.history import History
    from sds_actors.result import Result, Trace
    from sds_actors.scenario import Scenario

HOLD = 10.0  # beats


class Outlook(NamedTuple):
    """What is known of a swarm before it runs, for a rule's defaults. Times are in units."""

    agents: int
    honest: int
    deciders: int | None  # honest agents that can decide. None if no variant decides
    beat: float  # the mean length of a cycle in which an agent asks nobody
    cycle: float  # and of one in which it asks a peer
    untested: int  # the most agents that a start or a change can put on a worthless mapping
    leaving: float  # the rate at which they leave it


def usual_threshold(agents: int) -> float:
    """A twentieth of the swarm, and at least 10 agents or half of the swarm."""
    return max(0.05, min(10 / agents, 0.5))


class Rule(ABC):
    """Decides when a run has converged. The monitor makes one for each run.

    A rule must have a `name`, its two sentences and the abstract methods. Nothing applies
    `threshold` or `hold` for it.
    """

    name: ClassVar[str]  # in `halt.rule`
    # Its sentences. {threshold} is as "5%", {hold} as "10", {size} as "at least 5% of the swarm".
    met: ClassVar[str]  # ends "Halted at time 30 (converged): ..."
    began_when: ClassVar[str]  # ends "Converged at time 20, ..."
    # What it sets against `halt.threshold`, so that charts draw that line and theory explains it.
    watches: ClassVar[Literal["activation", "cluster"] | None] = None
    can_converge: ClassVar[bool] = True

    # Before a run

    @classmethod
    def defaults(cls, scenario: Scenario, outlook: Outlook) -> dict[str, float]:
        """For the keys of `[halt]` that the scenario leaves out. Raises InputError if unsuited."""
        return {"hold": HOLD * round(outlook.beat), "threshold": usual_threshold(outlook.honest)}

    @classmethod
    def time_needed(cls, scenario: Scenario, to_settle: float) -> float:
        """The default time limit, given the time in which nearly every such swarm settles."""
        return to_settle

    @classmethod
    def expected_cycles(cls, setup: Setup) -> float:
        """Roughly how many all agents make until it is met. `engine="auto"` goes by this."""
        return 3 * setup.problem.size + setup.agents * (setup.scenario.halt.hold + 10)

    # During a run

    def __init__(self, setup: Setup, history: History) -> None:
        self.setup, self.history = setup, history
        self.threshold = setup.scenario.halt.threshold or 0.0
        self.hold = setup.timing.tick(setup.scenario.halt.hold)  # ticks
        # A census may leave out smaller clusters, so lower this to read `census.clusters`.
        self.least = setup.population.honest + 1
        # A rule that has such a test is also asked at the test's own looks, between samples.
        self.test: EquilibriumTest | None = None

    def inspect(self, swarm: Swarm) -> None:  # noqa: B027
        """Called before each census, for a rule that needs more of the agents than that."""

    def needs_to_see(self) -> int | None:
        """It may be spared the samples with no cluster of this size. None: it needs them all."""
        return None

    @abstractmethod
    def converged(self, census: Census) -> bool:
        """Called with each sample after `halt.after`. True halts the run."""

    # At the halt

    @abstractmethod
    def began(self, winner: int | None) -> int:
        """Once it is met: the tick of the sample that becomes `converged_at`."""

    @abstractmethod
    def why_not(self, time: float) -> str | None:
        """Why a run that reached its time limit did not converge, as a sentence for its result."""

    def earliest(self, trace: Trace, leader: int | None) -> float:
        """If it is not met: the earliest `converged_at` that a longer run could have given.

        Studies take this as the bound of a censored run. `leader` has the largest cluster. The
        default is right if `began` is the halt or at most `hold` before it.
        """
        return max(float(trace.time[-1]) - self.setup.scenario.halt.hold, 0.0)

    def winner(self, census: Census, least: int) -> int | None:
        """The swarm's own answer at the halt: by default its largest cluster of `least` or more."""
        return self.largest(census, [mapping for mapping, _ in census.leading(least)])

    def settled_share(self) -> float | None:
        """Once it is met: `Result.level`, if it has measured one."""
        return None

    def largest(self, census: Census, mappings: list[int]) -> int | None:
        """The one of these mappings that has the most agents, if there is any."""
        most = max((census.clusters[mapping] for mapping in mappings), default=0)
        tied = [mapping for mapping in mappings if census.clusters[mapping] == most]
        return by_lot(tied, self.setup.seed) if tied else None

    # Of a result, which may have been read from a log

    @classmethod
    def level(cls, result: Result) -> float | None:
        """The share of the swarm that a converged run's time refers to, if there is one."""
        return result.level

    @classmethod
    def leader_title(cls, result: Result) -> str:
        """What to call `result.winner` if the run did not converge."""
        return "largest cluster at the halt"


class TimeRule(Rule):
    """Never converges, so the run goes on to its time limit."""

    name, met, began_when, can_converge = "time", "", "", False

    @classmethod
    def defaults(cls, scenario: Scenario, outlook: Outlook) -> dict[str, float]:
        return {"threshold": usual_threshold(outlook.honest)}

    @classmethod
    def expected_cycles(cls, setup: Setup) -> float:
        return float("inf")

    def needs_to_see(self) -> int:
        return self.least

    def converged(self, census: Census) -> bool:
        return False

    def began(self, winner: int | None) -> int:
        raise AssertionError("The rule time is never met.")

    def why_not(self, time: float) -> None:
        return None

    def earliest(self, trace: Trace, leader: int | None) -> float:
        return float(trace.time[-1])
