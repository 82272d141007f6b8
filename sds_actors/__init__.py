"""Stochastic Diffusion Search with asynchronous, sporadically connected agents."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sds_actors.errors import InputError, Interrupted, LogFailed
    from sds_actors.events.log import RunLog, replay
    from sds_actors.protocol.letters import NONE
    from sds_actors.protocol.variant import Variant
    from sds_actors.result import Cluster, Result, Sample
    from sds_actors.scenario import Scenario
    from sds_actors.searching import search
    from sds_actors.simulation import simulate, simulate_async
    from sds_actors.study import Study, Sweep, load_sweep, sweep
    from sds_actors.truth import Truth, scan
    from sds_actors.view.showing import figures, report

__version__ = "0.1.0"

# Loaded on first use, so that the command line starts quickly.
_HOMES = {
    "Cluster": "result",
    "InputError": "errors",
    "Interrupted": "errors",
    "LogFailed": "errors",
    "NONE": "protocol.letters",
    "Result": "result",
    "RunLog": "events.log",
    "Sample": "result",
    "Scenario": "scenario",
    "Study": "study",
    "Sweep": "study",
    "Truth": "truth",
    "Variant": "protocol.variant",
    "figures": "view.showing",
    "load_sweep": "study",
    "replay": "events.log",
    "report": "view.showing",
    "scan": "truth",
    "search": "searching",
    "simulate": "simulation",
    "simulate_async": "simulation",
    "sweep": "study",
}

__all__ = [
    "NONE",
    "Cluster",
    "InputError",
    "Interrupted",
    "LogFailed",
    "Result",
    "RunLog",
    "Sample",
    "Scenario",
    "Study",
    "Sweep",
    "Truth",
    "Variant",
    "figures",
    "load_sweep",
    "replay",
    "report",
    "scan",
    "search",
    "simulate",
    "simulate_async",
    "sweep",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
