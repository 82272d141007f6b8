"""The settings that theory covers. Any other must be at its default, so a new one is safe."""

from collections.abc import Mapping

from sds_actors.scenario.settings import Settings

ANY = ()

# A setting or a whole table, and the values that it may take.
Covered = Mapping[str, tuple[object, ...]]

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
    for key, value in table:
        name, field = prefix + key, type(table).model_fields[key]
        if name in covered:
            fits = covered[name] == ANY or value in covered[name]
        elif isinstance(value, Settings) and any(each.startswith(f"{name}.") for each in covered):
            check(value, covered, f"{name}.")
            continue
        elif name == "start":
            raise NoPrediction("it does not cover a list of start groups")
        else:
            # What the user left out may have been resolved since.
            fits = key not in table.model_fields_set or (value == field.default) is True
        if not fits:
            shown = f' = "{value}"' if isinstance(value, str) else ""
            raise NoPrediction(f"it does not cover {name}{shown}")
