"""Theory's predictions, for the terminal."""

import json
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from sds_actors.halting import RULES
from sds_actors.halting.equilibrium_test import REACHED
from sds_actors.scenario.swarm_settings import Halt
from sds_actors.theory import ConvergenceTime, Curve, Forecast
from sds_actors.view.words import duration, lifespan, number, percent, plain

_CURVE_ROWS = 8
_SETTLED = 0.003  # how near its last value a curve must stay, to count as settled


def as_text(forecast: Forecast) -> str:
    """What `predict` prints: each answer, and then why theory cannot give the others."""
    reasons = set(forecast.reasons.values())
    if not forecast.answers and len(reasons) == 1:
        return f"Theory cannot say: {plain(reasons.pop())}."
    return "\n".join(_lines(forecast))


def _lines(forecast: Forecast) -> Iterator[str]:
    for name, answer in forecast.answers.items():
        yield f"{_title(name)}: {_words(name, answer, forecast)}"
    if forecast.reasons:
        yield "\nTheory cannot say:"
    for name, reason in forecast.reasons.items():
        yield f"  {_title(name)}: {plain(reason)}."


def _title(name: str) -> str:
    return name.replace("_", " ").capitalize()


def _words(name: str, answer: Any, forecast: Forecast) -> str:
    match name:
        case "plateau" if answer.cluster:
            activation, cluster = percent(answer.activation), percent(answer.cluster)
            return f"activation {activation}, best cluster {cluster}."
        case "plateau":
            return f"activation {percent(answer.activation)}, and no cluster."
        case "weakest_match" if answer >= 1:
            return "not even an exact match can hold a cluster."
        case "weakest_match":
            return f"a match must score above {answer:.3f} to hold a cluster."
        case "first_hit":
            return f"at time {duration(answer)} on average."
        case "lifetime":
            return f"the starting cluster {lifespan(answer)}."
        case "convergence_time":
            return "\n  ".join(_convergence(answer, forecast.scenario.halt))
    return "the mean over runs.\n" + "\n".join(_rows(answer))


def _convergence(time: ConvergenceTime, halt: Halt) -> Iterator[str]:
    low, median, high = map(number, time.ppf([0.1, 0.5, 0.9]))
    yield f"mean {duration(time.mean())}, median {median}, 10% by {low} and 90% by {high}."
    level = f"{percent(time.level)} of the swarm"
    watches = RULES[str(halt.rule)].watches
    if watches is None:
        yield f"That is when the best cluster reaches {percent(REACHED)} of its level, {level}."
    else:
        watched = "activation" if watches == "activation" else "the best cluster"
        threshold = percent(halt.threshold or 0)
        yield f"From then on {watched} holds {threshold}. The cluster's level is {level}."
    limit = f"the time limit, {number(halt.max_time or 0)}"
    if time.converged is None:
        yield f"Many runs may be cut off by {limit}: a run halts well after it has converged."
    else:
        yield f"{percent(time.converged, 0)} of runs halt as converged within {limit}."


def _rows(curve: Curve) -> Iterator[str]:
    """A few samples, up to the one at which it has settled."""
    left_to_go = np.maximum(*(abs(each - each[-1]) for each in (curve.activation, curve.cluster)))
    last = int(np.flatnonzero(left_to_go > _SETTLED).max(initial=0)) + 1
    step = math.ceil(last / _CURVE_ROWS)
    yield f"  {'time':>10}  activation  best cluster"
    for at in range(0, min(last + step, len(curve.time)), step):
        time, activation, cluster = curve.time[at], curve.activation[at], curve.cluster[at]
        yield f"  {number(time):>10}  {percent(activation):>10}  {percent(cluster):>12}"


def to_json(forecast: Forecast) -> str:
    """JSON has no infinity, so an endless lifetime is the text "inf"."""
    answers = {name: _for_json(answer) for name, answer in forecast.answers.items()}
    return json.dumps(answers | dict.fromkeys(forecast.reasons) | {"reasons": forecast.reasons})


def _for_json(answer: Any) -> object:
    if isinstance(answer, ConvergenceTime):
        quantiles = zip(("p10", "median", "p90"), answer.ppf([0.1, 0.5, 0.9]), strict=True)
        return {
            "mean": answer.mean(),
            **dict(quantiles),
            "level": answer.level,
            "converged": answer.converged,
        }
    if hasattr(answer, "_asdict"):
        return {key: np.asarray(each).tolist() for key, each in answer._asdict().items()}
    return answer if math.isfinite(answer) else "inf"
