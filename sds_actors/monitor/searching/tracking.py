"""Following the best cluster through a space that changes."""

from sds_actors.log.schema import Record
from sds_actors.monitor.engine_view import Swarm
from sds_actors.monitor.findings import Findings, Scored, placed, score_all
from sds_actors.monitor.monitor import Monitor
from sds_actors.monitor.observer import Observer
from sds_actors.monitor.searching.verification import Verifier

TRACKED = 10  # clusters that are scored at the end of a frame


class Tracker(Observer):
    """Notes the best of the leading clusters at the end of each frame."""

    needs_samples = False

    def __init__(self, verifier: Verifier | None) -> None:
        self.verifier = verifier
        self.track: list[Record] = []
        self.best: Scored | None = None  # of the frame that ended last

    def changing(self, monitor: Monitor, swarm: Swarm) -> None:
        leaders = monitor.census(swarm, 2).leading(2)[:TRACKED]
        verified = self.verifier.verified.values() if self.verifier else ()
        candidates = [*score_all(leaders, monitor.setup), *verified]
        self.best = max(candidates, key=lambda scored: scored.score, default=None)
        record = {"event": "frame", "time": monitor.time, "frame": len(self.track)}
        if self.best:
            record |= placed("frame", monitor.time, self.best, monitor.setup)
        self.track.append(record)
        monitor.write(record)

    def halted(self, monitor: Monitor, swarm: Swarm, findings: Findings) -> None:
        self.changing(monitor, swarm)
        findings.track = self.track
        if monitor.setup.scenario.problem.kind == "video":
            findings.facts["frames"] = len(monitor.setup.problem.change_times) + 1
