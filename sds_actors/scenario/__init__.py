"""What a user may ask for: typed, frozen and validated."""

from sds_actors.scenario.scenario import Scenario

__all__ = ["Scenario"]
