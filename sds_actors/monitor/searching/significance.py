"""Whether the best match is better than chance would give in a space of this size."""

from sds_actors.monitor.engine_view import Swarm
from sds_actors.monitor.findings import Findings, Scored
from sds_actors.monitor.monitor import Monitor
from sds_actors.monitor.observer import Observer
from sds_actors.monitor.searching.tracking import Tracker
from sds_actors.monitor.searching.verification import Verifier


class Significance(Observer):
    """Gives a search its verdict. With a video's tracker, a match in any frame counts."""

    def __init__(self, verifier: Verifier, tracker: Tracker | None) -> None:
        self.verifier, self.tracker = verifier, tracker
        self.was_seen = False

    def changing(self, monitor: Monitor, swarm: Swarm) -> None:
        if self.tracker:
            self._judge(monitor, self.tracker.best)

    def halted(self, monitor: Monitor, swarm: Swarm, findings: Findings) -> None:
        self.changing(monitor, swarm)
        self._judge(monitor, findings.best)
        findings.facts["significant"] = self.was_seen
        absence = "no-match" if self.verifier.can_vouch(monitor, swarm) else "unsure"
        findings.facts["verdict"] = "match" if self.was_seen else absence

    def _judge(self, monitor: Monitor, best: Scored | None) -> None:
        if best and not self.was_seen:
            self.was_seen = monitor.setup.problem.is_match(best.mapping, best.score)
