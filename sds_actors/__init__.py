"""Stochastic Diffusion Search with asynchronous, sporadically connected agents."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sds_actors.core.notebook import VIEWS
from sds_actors.core.version import __version__ as __version__

if TYPE_CHECKING:
    from sds_actors.agents.event_kinds import VARIED
    from sds_actors.agents.messages import DIFFUSING, NONE, RELATING, RESTING, TESTING
    from sds_actors.agents.variant import PerPeer, Setting, Variant
    from sds_actors.agents.waits import Hint
    from sds_actors.engines.comparing import compare_engines
    from sds_actors.errors import CannotCompile, CompiledOverflow, InputError
    from sds_actors.live.live_swarm import LiveSwarm, open_swarm
    from sds_actors.replaying.run_log import RunLog, replay
    from sds_actors.result import Cluster, Interrupted, LogFailed, Result, Sample
    from sds_actors.scenario import Scenario
    from sds_actors.simulation import search, simulate, simulate_async
    from sds_actors.study import Study, Sweep, load_sweep, merge, sweep
    from sds_actors.truth import Truth, scan
    from sds_actors.view.explanation import Explanation, explain
    from sds_actors.view.showing import figures, report


# Loaded on first use, so that the command line starts quickly.
_HOMES = {
    "CannotCompile": "errors",
    "Cluster": "result",
    "CompiledOverflow": "errors",
    "Setting": "agents.variant",
    "compare_engines": "engines.comparing",
    "Hint": "agents.waits",
    "InputError": "errors",
    "Interrupted": "result",
    "LiveSwarm": "live.live_swarm",
    "open_swarm": "live.live_swarm",
    "LogFailed": "result",
    **dict.fromkeys(("NONE", "RESTING", "DIFFUSING", "TESTING", "RELATING"), "agents.messages"),
    "VARIED": "agents.event_kinds",
    "PerPeer": "agents.variant",
    "Result": "result",
    "RunLog": "replaying.run_log",
    "Sample": "result",
    "Scenario": "scenario",
    "Study": "study",
    "Sweep": "study",
    "Truth": "truth",
    "Variant": "agents.variant",
    "explain": "view.explanation",
    "Explanation": "view.explanation",
    "figures": "view.showing",
    "load_sweep": "study",
    "merge": "study",
    "replay": "replaying.run_log",
    "report": "view.showing",
    "scan": "truth",
    "search": "simulation",
    "simulate": "simulation",
    "simulate_async": "simulation",
    "sweep": "study",
}

__all__ = [
    "DIFFUSING",
    "NONE",
    "RELATING",
    "RESTING",
    "TESTING",
    "VARIED",
    "CannotCompile",
    "Cluster",
    "CompiledOverflow",
    "Explanation",
    "Hint",
    "InputError",
    "Interrupted",
    "LiveSwarm",
    "LogFailed",
    "PerPeer",
    "Result",
    "RunLog",
    "Sample",
    "Scenario",
    "Setting",
    "Study",
    "Sweep",
    "Truth",
    "Variant",
    "compare_engines",
    "explain",
    "figures",
    "load_sweep",
    "merge",
    "open_swarm",
    "replay",
    "report",
    "scan",
    "search",
    "simulate",
    "simulate_async",
    "sweep",
]

VIEWS.append(lambda each: import_module(f"{__name__}.view.pages.run_page").notebook_display(each))


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
