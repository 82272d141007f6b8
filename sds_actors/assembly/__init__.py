"""From a scenario to everything that one run needs."""

from sds_actors.assembly.setup import Setup, assemble

__all__ = ["Setup", "assemble"]
