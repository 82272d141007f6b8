"""Near-miss landing and two-way offsets. Both engines run these functions."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sds_actors.agent.cycle import Agent


def count_recruit(recruiter: "Agent", now: int) -> int:
    """Is its mapping crowded? All who ask in one tick get the same answer."""
    crowd = recruiter.world.rules.crowd
    if recruiter.asked_at != now:
        recruiter.asked_at = now
        recruiter.crowded = recruiter.given >= crowd
    recruiter.given = min(recruiter.given + 1, crowd)
    return 1 if recruiter.crowded else 0


def near(recruit: "Agent", mapping: int) -> int:
    """A small random step away from a crowded mapping, unless that leaves the space."""
    steps = recruit.world.rules.steps
    landing = mapping + steps[int(recruit.random() * len(steps))]
    return landing if recruit.world.space.holds(landing) else mapping


def look_both_ways(agent: "Agent") -> bool:
    """Test as if the agent stood at the target's start, or else at its end."""
    space, last = agent.world.space, agent.world.rules.offsets - 1
    offset = int(agent.random() * (2 * last + 1)) - last
    if offset >= 0 and space.passes(agent.mapping, offset):
        return True
    start = agent.mapping - last
    if offset <= 0 and space.holds(start) and space.passes(start, last + offset):
        agent.mapping = start
        return True
    return False
