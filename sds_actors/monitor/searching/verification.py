"""Scoring clusters in full, and remembering the best."""

import numpy as np

from sds_actors.assembly import Setup
from sds_actors.core.clusters import Census
from sds_actors.halting.held import Streaks
from sds_actors.monitor.engine_view import Swarm
from sds_actors.monitor.findings import Findings, Scored
from sds_actors.monitor.monitor import Monitor
from sds_actors.monitor.observer import Observer
from sds_actors.monitor.searching.thoroughness import Coverage
from sds_actors.scenario.swarm_settings import Verify

_PERSISTENCE = 4  # in order to vouch, a search may go on for this many times its patience


class Verifier(Observer):
    """Scores each cluster that has lasted, releases it, and halts the run when the search is over.

    A cluster is ripe once it has had `verify.agents` members for `verify.hold`.
    """

    def __init__(self, setup: Setup, settings: Verify) -> None:
        self.least = settings.agents
        self.problem, self.settings = setup.problem, settings
        self.streaks = Streaks(setup.timing.tick(settings.hold))
        self.is_tracking = setup.scenario.problem.kind == "video"
        self.scorings = 0
        self.coverage = Coverage(setup.scenario)
        self.was_thorough = True  # in every frame so far
        # Draws that do not count as searching: an agent that has just started or been released
        # asks for a hint, and so moves again, before it tests.
        self.untested = setup.agents
        self.forget()

    def sampled(self, monitor: Monitor, swarm: Swarm, census: Census) -> str | None:
        ripe, new = self.review(census)
        for mapping, size, score in new:
            found = {
                "mapping": mapping,
                "share": size / monitor.setup.population.honest,
                "score": score,
            }
            monitor.write({"event": "verify", "time": monitor.time, **found})
        reason = monitor.reason
        if monitor.may_converge:
            if self.is_done:
                reason = "verified"
            elif not self.is_patient(swarm.tally().draws):
                reason = reason or self._reason_to_give_up(monitor, swarm)
        if not reason and (released := self.release(ripe, census)):
            swarm.release(monitor.now, np.sort(released))
            monitor.write_rows(swarm)
        return reason

    def changing(self, monitor: Monitor, swarm: Swarm) -> None:
        self.forget()
        self.was_thorough &= self.coverage.is_thorough(monitor, swarm)
        self.coverage.restart(monitor, swarm)
        if not monitor.may_converge:  # draws from the old space say nothing about the new one
            self.untested = swarm.tally().draws

    def halted(self, monitor: Monitor, swarm: Swarm, findings: Findings) -> None:
        findings.rank(self.verified.values())
        findings.facts["scorings"] = self.scorings

    def forget(self) -> None:
        """Scores hold only until the space changes."""
        self.scores: dict[int, float] = {}
        self.verified: dict[int, Scored] = {}
        self.best = -1.0

    def review(self, census: Census) -> tuple[list[int], list[Scored]]:
        """The mappings whose clusters are ripe, and the matches newly verified."""
        large = [mapping for mapping, size in census.clusters.items() if size >= self.least]
        ripe = self.streaks.held(census.tick, large)
        new = [
            Scored(mapping, census.clusters[mapping], self._score(mapping))
            for mapping in ripe
            if mapping not in self.verified
        ]
        if new:
            best = max(new, key=lambda scored: scored.score)
            if self.settings.refine and self.best < best.score:
                new += self._refine(best)
            self.best = max(self.best, *(scored.score for scored in new))
            self.verified |= {scored.mapping: scored for scored in new}
        return ripe, new

    @property
    def is_done(self) -> bool:
        """An exact match ends a search, but a video is followed to its last frame."""
        return self.best == 1 and not self.is_tracking

    def release(self, ripe: list[int], census: Census) -> list[int]:
        """Choose the clusters to release. In a video a real match stays, to follow the target."""
        if not (self.settings.release and ripe):
            return []
        if self.is_tracking:
            best = max(ripe, key=self._score)
            if self.problem.is_match(best, self._score(best)):
                ripe = [mapping for mapping in ripe if not self.problem.overlap(mapping, best)]
        released = sum(census.clusters[mapping] for mapping in ripe)
        self.untested += released
        self.coverage.released += released
        return ripe

    def is_patient(self, draws: int) -> bool:
        """Are these still too few draws to give up on a better match?"""
        patience = self.settings.patience
        return patience is None or draws - self.untested < patience * self.problem.size

    def _reason_to_give_up(self, monitor: Monitor, swarm: Swarm) -> str | None:
        """Why to halt once patience has run out, or None if more draws would let it vouch."""
        if not self.settings.vouch or self.coverage.is_thorough(monitor, swarm):
            return "better-unlikely"
        most = _PERSISTENCE * (self.settings.patience or 0)
        return "unsure" if self.coverage.draws_needed(monitor, swarm) > most else None

    def can_vouch(self, monitor: Monitor, swarm: Swarm) -> bool:
        """Would a good match have been found? A video's must have been, in any of its frames."""
        if self.is_tracking:
            has_ended = monitor.time > max(self.problem.change_times, default=0)
            ran_its_course = has_ended and self.was_thorough
        else:
            ran_its_course = monitor.reason == "better-unlikely"
        return ran_its_course and self.coverage.is_thorough(monitor, swarm)

    def _score(self, mapping: int) -> float:
        if mapping not in self.scores:
            self.scores[mapping] = self.problem.score(mapping)
            self.scorings += 1
        return self.scores[mapping]

    def _refine(self, start: Scored) -> list[Scored]:
        """Climb to the nearest peak, and make the test as strict as that peak allows."""
        peak, problem = start.mapping, self.problem
        while self._score(peak) < 1:
            around = filter(problem.space.holds, (peak + step for step in problem.steps(1)))
            higher = max([peak, *around], key=self._score)
            if higher == peak:
                break
            peak = higher
        problem.tighten(peak)
        return [] if peak == start.mapping else [Scored(peak, 0, self._score(peak))]
