"""How other work joins a run. The monitor calls its observers in the order that it was given."""

from typing import TYPE_CHECKING

from sds_actors.core.clusters import Census
from sds_actors.monitor.engine_view import Swarm
from sds_actors.monitor.findings import Findings
from sds_actors.scenario.network_settings import MAX_AGENTS

if TYPE_CHECKING:
    from sds_actors.monitor.monitor import Monitor


class Observer:
    least = MAX_AGENTS  # the smallest cluster that it needs in a census
    needs_samples = True  # if not, an engine may take them by itself

    def sampled(self, monitor: "Monitor", swarm: Swarm, census: Census) -> str | None:
        """The halting rule has seen this sample. Return a reason in order to halt the run."""
        return None

    def changing(self, monitor: "Monitor", swarm: Swarm) -> None:
        """The search space is about to change."""

    def halted(self, monitor: "Monitor", swarm: Swarm, findings: Findings) -> None:
        """Add to `findings` what belongs in the result."""
