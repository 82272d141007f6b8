"""The story's part on interventions: when each began and ended, and what to say of it."""

from collections import defaultdict
from typing import TypedDict

from sds_actors.scenario.timing import Timing
from sds_actors.view.intervention_marks import Turn, interventions
from sds_actors.view.player.positions import Ints
from sds_actors.view.run_view import Run
from sds_actors.view.words import number, shortened

MOST_TURNS = 1000  # ticks with an intervention
_LONGEST = 400  # letters said of one tick


class Notice(TypedDict):
    """All that begins or ends in one tick. Agents go by their place among those shown."""

    tick: int
    words: str
    toAll: str  # for the history of any agent that is not in `personal`; may be empty
    personal: list[tuple[int, str]]


class Marks(TypedDict):
    notices: list[Notice]
    bands: list[tuple[float, float]]  # the start and end of each that lasted
    notes: list[str]


def marks_of(run: Run, shown: Ints, end: float) -> Marks:
    """The interventions up to the time `end`."""
    timing, bands, notes = Timing.of(run.scenario), [], []
    turns: defaultdict[int, list[Turn]] = defaultdict(list)
    for kind, met in interventions(run):
        for each in met:
            if kind.hatch and each.start.time <= end:
                bands.append((each.start.time, min(each.end.time, end) if each.end else end))
            for turn in filter(None, each):
                if turn.time <= end:
                    turns[timing.tick(turn.time)].append(turn)
    ticks = sorted(turns)
    if len(ticks) > MOST_TURNS:
        until = ticks[MOST_TURNS] / timing.per_unit
        bands = [band for band in bands if band[0] < until]
        notes.append(f"Interventions are marked until time {number(until)}, since no more fit.")
    places = {agent: place for place, agent in enumerate(shown.tolist())}
    notices = [_notice(tick, turns[tick], places) for tick in ticks[:MOST_TURNS]]
    return Marks(notices=notices, bands=bands, notes=notes)


def _notice(tick: int, turns: list[Turn], places: dict[int, int]) -> Notice:
    to_all = [turn.sentence for turn in turns if turn.personal is None]
    personal: defaultdict[int, list[str]] = defaultdict(to_all.copy)
    for turn in turns:
        for agent, sentence in (turn.personal or {}).items():
            if agent in places:
                personal[places[agent]].append(sentence)
    return Notice(
        tick=tick,
        words=_joined([turn.sentence for turn in turns]),
        toAll=_joined(to_all),
        personal=[(place, _joined(own)) for place, own in personal.items()],
    )


def _joined(sentences: list[str]) -> str:
    return shortened(" ".join(sentences), _LONGEST)
