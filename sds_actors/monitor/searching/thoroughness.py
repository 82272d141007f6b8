"""Whether a search has been thorough enough to vouch that it missed no good match."""

import math
from typing import NamedTuple

from sds_actors.monitor.engine_view import Swarm
from sds_actors.monitor.monitor import Monitor
from sds_actors.problems.problem import LUCK
from sds_actors.scenario import Scenario

GOOD = 0.75  # the lowest score that a search vouches for, unless `verify.vouch` gives another


class _Counts(NamedTuple):
    time: float
    draws: int
    sent: int
    delivered: int


class Coverage:
    """What the swarm has done since the space last changed."""

    def __init__(self, scenario: Scenario) -> None:
        assert scenario.verify
        self.settings, self.applies = scenario.verify, _mixes_well(scenario)
        self.start = _Counts(0.0, 0, 0, 0)
        self.released = 0  # agents; each release is one message and one draw that do not count

    def restart(self, monitor: Monitor, swarm: Swarm) -> None:
        """Count from now on, because the space has changed."""
        tally = swarm.tally()
        self.start = _Counts(monitor.time, tally.draws, tally.sent, tally.delivered)
        self.released = 0

    def is_thorough(self, monitor: Monitor, swarm: Swarm) -> bool:
        """Have there been so many draws that a good match would have been found?"""
        draws = swarm.tally().draws - self.start.draws - self.released - monitor.setup.agents
        return draws >= self.draws_needed(monitor, swarm) * monitor.setup.problem.size

    def draws_needed(self, monitor: Monitor, swarm: Swarm) -> float:
        """Draws per mapping that would seldom miss a good match, given how many hints arrive.

        A small cluster is a branching process: a member recruits whoever gets its hint and
        passes, and leaves when it fails. It takes hold with chance 1 - leaving / recruiting.
        """
        tally, since = swarm.tally(), self.start.time
        sent = tally.sent - self.start.sent - self.released
        delivered = tally.delivered - self.start.delivered - self.released
        if not self.applies or min(sent, delivered) <= 0 or monitor.time == since:
            return math.inf
        arriving, agents = delivered / sent, monitor.setup.agents
        hints = sent / (1 + arriving) * arriving**2  # each question that arrives is answered
        score = self.settings.vouch or GOOD
        takes_hold = 1 - (1 - score) / (score * hints / agents / (monitor.time - since))
        if takes_hold * agents < 2 * self.settings.agents:  # it would stay too small to be verified
            return math.inf
        return -math.log(LUCK) / (score * takes_hold)


def _mixes_well(scenario: Scenario) -> bool:
    """Does the formula in `draws_needed` hold?

    It does not on a graph, under churn or with other rules, where a cluster may die out although
    hints arrive.
    """
    protocol, verify = scenario.protocol, scenario.verify
    is_plain = not (protocol.variant or protocol.two_way) and protocol.relate == "none"
    return (
        is_plain
        and (protocol.tests == 1 or protocol.combine == "any")
        and scenario.network.topology.kind == "complete"
        and not scenario.network.churn
        and bool(verify and verify.release)
    )
