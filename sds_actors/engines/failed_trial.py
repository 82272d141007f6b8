"""What to tell a user whose code ended its trial differently on the two engines."""

import sys
from inspect import isfunction
from types import CodeType, FrameType
from typing import Any

from sds_actors.agents.cycle import Agent
from sds_actors.agents.mistakes import place
from sds_actors.core.digest import Digest
from sds_actors.engines.comparing import Difference
from sds_actors.engines.trial import Trial


def where_they_part(trial: Trial, difference: Difference, code: Digest) -> str:
    """The first event that differs, and the user's line that came before it in Python."""
    python, compiled = difference.actors or {}, difference.compiled or {}
    first = min(filter(None, (python, compiled)), key=lambda event: event.get("time", 0))
    time, agent = first.get("time", 0), first.get("agent")
    if all(python.get(key) == compiled.get(key) for key in ("event", "time", "agent")):
        key = next(key for key in python | compiled if python.get(key) != compiled.get(key))
        what = f"{key} = {python.get(key)!r} in Python, and {compiled.get(key)!r} compiled"
    else:
        what = "come only in Python" if first is python else "come only in compiled code"
    whose = "the" if agent is None else f"agent {agent}'s"
    words = f"At time {time:g} of a trial, {whose} {first['event']} event has {what}."
    line = _last_line(trial.until(time), agent, code)
    return f"{words} The last of your lines before it is in {line}." if line else words


def repair(code: Digest) -> str:
    """Plain Python always works. A function under `njit` is the one known cause with a cure."""
    jitted = [name for name, each in code.read.items() if getattr(each, "signatures", None)]
    way_out = 'With engine="python", the code runs as it is.'
    if not jitted:
        return way_out
    name = jitted[0].rpartition(".")[2]
    return (
        f"Python runs {name} with the globals that it had when numba compiled it. If they have "
        f"changed, call {name}.recompile(); or else take its @njit away. {way_out}"
    )


def _last_line(trial: Trial, agent: int | None, code: Digest) -> str | None:
    """Run the trial in Python, and watch which of the user's lines this agent runs."""
    users = {each.__code__ for each in code.followed if isfunction(each)}
    last: tuple[CodeType, int] | None = None

    def on_call(frame: FrameType, event: str, value: object) -> Any:
        return on_line if frame.f_code in users and agent in (None, _agent_of(frame)) else None

    def on_line(frame: FrameType, event: str, value: object) -> Any:
        nonlocal last
        last = frame.f_code, frame.f_lineno
        return on_line

    usual = sys.gettrace()
    sys.settrace(on_call)
    try:
        trial.ending("python")
    finally:
        sys.settrace(usual)
    return place(*last) if last else None


def _agent_of(frame: FrameType | None) -> int | None:
    """The agent whose method led to this call."""
    while frame:
        if isinstance(owner := frame.f_locals.get("self"), Agent):
            return owner.id
        frame = frame.f_back
    return None
