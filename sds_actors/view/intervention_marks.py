"""What a scenario does to its swarm at set times, for the charts and the player to mark.

A live swarm's calls are in its scenario too. To mark a new kind, add it to `KINDS`.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from sds_actors.network.build import victims
from sds_actors.scenario.network_settings import Cut
from sds_actors.scenario.swarm_settings import start_groups
from sds_actors.view.run_view import Run
from sds_actors.view.words import capitalised, counted, listed, number, plain

_MOST_NAMED = 4  # agents or scores in one sentence


class Turn(NamedTuple):
    """A moment at which an intervention begins or ends."""

    time: float
    sentence: str
    # If it touches only some agents: by id, the sentence for each one's history.
    personal: Mapping[int, str] | None = None


class Intervention(NamedTuple):
    start: Turn
    end: Turn | None = None  # None if it takes no time, or never ends


class Kind(NamedTuple):
    name: str  # for a legend
    find: Callable[[Run], Iterator[Intervention]]
    hatch: str | None = None  # of the band for a kind that lasts
    dashes: tuple[float, ...] = ()  # of the line for any other


def _partitions(run: Run) -> Iterator[Intervention]:
    for each in run.scenario.network.partitions:
        start = Turn(each.start, "A partition splits the swarm.")
        yield Intervention(start, Turn(each.end, "The partition heals.") if each.end else None)


def _crashes(run: Run) -> Iterator[Intervention]:
    agents, seed = run.scenario.agents or 0, run.result.seed
    for index, crash in enumerate(run.scenario.network.crashes):
        down = victims(crash, index, agents, lambda names, _: run.agent_ids(names), seed)
        if not (crash.agents or down):
            continue
        who = _agents(crash.agents) if crash.agents else counted(len(down), "agent")
        start = _for(down, crash.start, f"A crash takes down {who}.")
        end = _for(down, crash.end, f"The crash of {who} ends.") if crash.end else None
        yield Intervention(start, end)


def _cuts(run: Run) -> Iterator[Intervention]:
    for cut in run.scenario.network.cuts:
        if cut.links:
            start = _of_links(run, cut, cut.start, "A cut takes down {}.")
            end = _of_links(run, cut, cut.end, "The cut of {} ends.") if cut.end else None
            yield Intervention(start, end)


def _of_links(run: Run, cut: Cut, time: float, sentence: str) -> Turn:
    """`sentence` has a gap for the links. An agent's history names only its own."""
    peers: defaultdict[int, list[int | str]] = defaultdict(list)
    for link in cut.links:
        for agent, peer in zip(run.agent_ids(link), reversed(link), strict=False):
            peers[agent].append(peer)
    personal = {
        agent: sentence.format(f"its {'link' if len(own) == 1 else 'links'} to {_agents(own)}")
        for agent, own in peers.items()
    }
    first, *more = cut.links
    links = counted(len(cut.links), "link") if more else f"the link between {_agents(first)}"
    return Turn(time, sentence.format(links), personal)


def _placements(run: Run) -> Iterator[Intervention]:
    for group in start_groups(run.scenario.start).values():
        if group.time and (size := group.size(run.scenario.agents or 0)):
            who = _agents(group.agents) if group.agents else counted(size, "agent")
            verb = "is" if size == 1 else "are"
            sentence = f"{capitalised(who)} {verb} placed on {run.name_given(group.mapping)}."
            if group.agents:
                yield Intervention(_for(run.agent_ids(group.agents), group.time, sentence))
            else:
                yield Intervention(Turn(group.time, sentence))


def _changes(run: Run) -> Iterator[Intervention]:
    for change in getattr(run.scenario.problem, "changes", ()):
        is_brief = 0 < len(change.scores) <= _MOST_NAMED
        scores = f" to {listed(list(map(number, change.scores)))}" if is_brief else ""
        yield Intervention(Turn(change.time, f"The scores change{scores}."))


def _reseeds(run: Run) -> Iterator[Intervention]:
    for each in run.scenario.reseeds:
        yield Intervention(Turn(each.time, f"The agents are reseeded, with seed {each.seed}."))


KINDS = (
    Kind("partition", _partitions, hatch="||"),
    Kind("crash", _crashes, hatch="///"),
    Kind("cut links", _cuts, hatch="\\\\\\"),
    Kind("scores change", _changes),
    Kind("agents placed", _placements, dashes=(1, 1.65)),
    Kind("reseeded", _reseeds, dashes=(6, 2, 1, 2)),
)


def interventions(run: Run) -> Iterator[tuple[Kind, list[Intervention]]]:
    """Each kind that the run met before it halted, with those of that kind."""
    for kind in KINDS:
        if met := [each for each in kind.find(run) if each.start.time < run.result.time]:
            yield kind, met


def _for(agents: Sequence[int], time: float, sentence: str) -> Turn:
    return Turn(time, sentence, dict.fromkeys(agents, sentence))


def _agents(names: Sequence[int | str]) -> str:
    """By name if they are few, and otherwise by their number."""
    if len(names) > _MOST_NAMED:
        return counted(len(names), "agent")
    return f"{'agent' if len(names) == 1 else 'agents'} {listed(list(map(plain, names)))}"
