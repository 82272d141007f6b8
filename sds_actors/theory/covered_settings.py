"""The settings that theory covers. Any other must be at its default, so a new one is safe."""

from sds_actors.scenario.coverage import ANY, Covered, uncovered
from sds_actors.scenario.settings import Settings

SWARM: Covered = {
    "seed": ANY,
    "agents": ANY,
    "problem.kind": ("synthetic", "text", "fasta"),
    "problem.size": ANY,
    "problem.scores": ANY,
    "problem.background": ANY,
    "problem.file": ANY,
    "problem.space": ANY,
    "problem.target": ANY,
    "problem.encoding": ANY,
    "problem.ignore_case": ANY,
    "problem.ignore_typography": ANY,
    "problem.strand": ANY,
    "start.active": ANY,
    "start.share": ANY,
    "start.mapping": ANY,
    "protocol.relate": ("none", "context-free", "context-sensitive"),
    "protocol.folded": ANY,
    "protocol.timeout": ANY,
    "protocol.on_timeout": ("explore", "stay"),
    "protocol.near_miss": (None, 0),
    "protocol.variant": ANY,  # variants.py lists them
    "clock.kind": ("poisson", "lockstep"),
    "clock.tick": ANY,
    "network.topology.kind": ("complete",),
    "network.latency": ANY,
    "network.loss": ANY,
    "halt": ANY,  # it only watches
}


class NoPrediction(Exception):
    """Theory cannot say. The message says why, as the end of a sentence."""


def check(table: Settings, covered: Covered = SWARM, prefix: str = "") -> None:
    """Raises NoPrediction at the first setting that is not covered."""
    if found := uncovered(table, covered, prefix):
        name, value = found
        if name == "start":
            raise NoPrediction("it does not cover a list of start groups")
        shown = f' = "{value}"' if isinstance(value, str) else ""
        raise NoPrediction(f"it does not cover {name}{shown}")
