"""The observers that a scenario calls for."""

from collections.abc import Sequence

from sds_actors.assembly import Setup
from sds_actors.monitor.observer import Observer
from sds_actors.monitor.searching.significance import Significance
from sds_actors.monitor.searching.tracking import Tracker
from sds_actors.monitor.searching.verification import Verifier


def observers(setup: Setup) -> list[Observer]:
    """The tracker comes first, since the verifier forgets its scores when a frame ends."""
    verify, is_video = setup.scenario.verify, setup.scenario.problem.kind == "video"
    verifier = Verifier(setup, verify) if verify else None
    tracker = Tracker(verifier) if is_video or setup.problem.change_times else None
    significance = Significance(verifier, tracker if is_video else None) if verifier else None
    return [each for each in (tracker, verifier, significance) if each]


def with_tracker(given: Sequence[Observer]) -> Sequence[Observer]:
    """The observers of a run whose problem has turned out to change."""
    if any(isinstance(each, Tracker) for each in given):
        return given
    verifier = next((each for each in given if isinstance(each, Verifier)), None)
    return [Tracker(verifier), *given]
