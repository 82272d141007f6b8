"""The engines beside what people would write, and users' own code beside the built-in."""

import time
from typing import NamedTuple

import numpy as np

from examples.robust_fit import Line, measurements
from examples.straight_line import Straight
from sds_actors import NONE, Variant, simulate
from tests.benchmarks import rivals
from tests.benchmarks.measure import TARGET, TEXT, cycles, rates, workload


class Tip(NamedTuple):
    mapping: int
    passes: int


class Tipster(Variant):
    """Two fields and two kinds of message."""

    messages = {"tip": Tip, "thanks": int}  # noqa: RUF012
    streak: int = 0
    tip: int = NONE

    def advertise(self, now):
        self.streak += 1
        self.tell(now, self.peer(now), "tip", Tip(self.mapping, self.streak))

    def on_message(self, now, peer, message, content):
        if message == "tip":
            self.tip = content.mapping
            self.tell(now, peer, "thanks", content.passes)
        else:
            self.streak = 0

    def diffuse(self, now):
        if self.active or self.tip == NONE:
            super().diffuse(now)
        else:
            self.adopt(now, self.id, self.tip)
        self.tip = NONE


class Tabu(Variant):
    """It ignores hints of the last eight mappings that failed its test."""

    tabu: np.ndarray = np.full(8, NONE)
    oldest: int = 0

    def test(self):
        passed = super().test()
        if not passed:
            self.tabu[self.oldest], self.oldest = self.mapping, (self.oldest + 1) % 8
        return passed

    def on_hint(self, now, peer, mapping, crowded):
        super().on_hint(now, peer, NONE if mapping in self.tabu else mapping, crowded)


class Crier(Variant):
    """Now and then an agent that passes tells every peer."""

    messages = {"cry": int}  # noqa: RUF012
    heard: int = NONE

    def advertise(self, now):
        if self.random() < 0.001:
            self.broadcast(now, "cry", self.mapping)

    def on_message(self, now, peer, message, content):
        self.heard = content


class Letters:
    """The workload's text, as a user's own problem."""

    def __init__(self):
        self.text, self.target = (np.frombuffer(each.encode(), np.uint8) for each in (TEXT, TARGET))
        self.hypotheses = range(len(TEXT) - len(TARGET) + 1)

    def test(self, place, chance):
        offset = int(chance * len(self.target))
        return self.text[place + offset] == self.target[offset]


def _rounded(number):
    """To two digits, which is as far as a measurement repeats."""
    rounded = float(f"{number:.2g}")
    return f"{rounded:,.0f}" if rounded >= 10 else f"{rounded:#.2g}"


def _row(name, agents, engine, rival, changes=None):
    """The faster side runs for longer, so that each round takes a similar time."""
    ours = max((3_000_000 if engine == "compiled" else 40_000) // agents, 10)
    theirs = ours if rival is rivals.with_numpy else max(40_000 // agents, 10)
    own, other = rates(
        cycles(workload(agents, ours, changes), engine),
        lambda: rival(TEXT, TARGET, agents, theirs)[0],
    )
    beside = {rivals.with_simpy: "SimPy", rivals.with_heapq: "`heapq`"}.get(rival, "NumPy")
    return name, f"{agents:,}", _rounded(own), beside, f"{_rounded(own / other)}x"


LOCKSTEP = {"clock.kind": "lockstep", "network": {}, "protocol": {}}
HEAD = "Work", "Agents", "Cycles a second", "Beside", "Times as fast"


def headline(folder):
    yield HEAD
    yield _row("actors", 1000, "actors", rivals.with_simpy)
    yield _row("plain loop", 1000, "python", rivals.with_simpy)
    yield _row("plain loop", 1000, "python", rivals.with_heapq)
    yield _row("compiled", 1000, "compiled", rivals.with_heapq)
    own = {"protocol.variant": Tipster}
    yield _row("compiled, your own variant", 1000, "compiled", rivals.with_heapq, own)
    for agents in (1000, 100_000):
        yield _row("compiled, lock-step", agents, "compiled", rivals.with_numpy, LOCKSTEP)


def others(folder):
    yield HEAD
    for agents in (100, 10_000):
        yield _row("actors", agents, "actors", rivals.with_simpy)
        yield _row("plain loop", agents, "python", rivals.with_simpy)
        yield _row("compiled", agents, "compiled", rivals.with_heapq)
    straight = {"protocol.variant": Straight}
    yield _row("plain loop, as a coroutine", 1000, "python", rivals.with_simpy, straight)
    box = {"problem": Line(*measurements(1))}
    own = {"your own problem": {"problem": Letters()}, "a box": box}
    for name, changes in (own | {"a tabu list of 8": {"protocol.variant": Tabu}}).items():
        yield _row(f"compiled, {name}", 1000, "compiled", rivals.with_heapq, changes)


def variants(folder):
    def cost(variant):
        """CPU time for a message and for a cycle, in a swarm that has found its match."""
        found = {"problem": {"size": 10**12}, "start.share": 0.5, "protocol.variant": variant}
        scenario, start = workload(1000, 1000, found), time.process_time()
        result = simulate(scenario, engine="compiled")
        return (time.process_time() - start) / np.array([result.messages.sent, result.cycles])

    named = "active dual several-peers hermit optimist voter majority cross-inhibition"
    rules = {f"`{name}`": {"kind": name} for name in named.split()}
    rules["`quorum`"] = {"kind": "quorum", "threshold": 0.89}
    rules |= {f"`{name}`": {"kind": name, "share": 0.1} for name in ("liar", "zealot", "mute")}
    rules |= {"your own, with messages": Tipster, "your own, with `broadcast`": Crier}
    yield "Time over the standard protocol's", "For each message", "For each cycle"
    for name, variant in rules.items():
        plain, changed = np.min([(cost(None), cost(variant)) for _ in range(4)], axis=0)
        yield name, *(f"{ratio:.2f}x" for ratio in changed / plain)
