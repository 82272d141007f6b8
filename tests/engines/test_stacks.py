"""Both engines make the very same run with variants that do their worst."""

import random
from typing import NamedTuple

import pytest

from sds_actors import NONE, Variant, simulate
from tests.engines.test_conformance import both, stalled
from tests.support import read_log, synthetic


class Report(NamedTuple):
    mapping: int
    weight: float
    is_sure: bool


class Moody(Variant):
    """Draws while it answers, declines, and remembers who asked in which order."""

    moods: float = 0.2
    askers: int = 0

    def answers(self, now, asker):
        self.askers = (self.askers * 31 + asker) % 1_000_003
        return self.random() >= self.moods and super().answers(now, asker)

    def shows(self, now, asker):
        return NONE if self.askers % 7 == 0 else super().shows(now, asker)


class Flood(Variant):
    """Sends many messages at once, of many kinds, most of them to a few agents."""

    messages = {"report": Report, "weight": float, "a": int, "b": int, "c": int, "d": bool}  # noqa: RUF012
    timers = ("again", "never")
    events = ("flooded",)
    flood: int = 3
    heard: float = 0.0

    def advertise(self, now):
        super().advertise(now)
        if self.random() < 0.2:
            self.log_event(now, "flooded", self.heard)
            self.set_timer(now, "again", 5.12 * int(3 * self.random()))
            for count in range(self.flood):
                self.tell(now, count % 2, "report", Report(self.mapping, count, count > 1))
                self.tell(now, self.peer(now), "c", count)

    def on_timer(self, now, timer):
        self.tell(now, self.peer(now), "weight", self.heard)
        self.tell(now, self.id, "d", timer == "again")
        self.ask(now)

    def on_message(self, now, peer, message, content):
        if message == "report":
            self.heard = blend(self.heard, content.weight + content.is_sure + peer)
            if content.weight == 1 and self.random() < 0.1:
                self.adopt(now, peer, content.mapping)
        else:
            self.heard = blend(self.heard, content)
            if message == "c" and content == 0:
                self.tell(now, peer, "a", self.id)


def blend(old, new):
    """Depends on the order of the messages."""
    return 0.9 * old + new


class Eager(Variant):
    """Asks a crowd, and asks again when nobody answers."""

    asked: int = 2

    def diffuse(self, now):
        super().diffuse(now)
        for _ in range(self.asked):
            self.ask(now)

    def on_timeout(self, now):
        super().on_timeout(now)
        if not self.waiting and not self.rules.lockstep and self.random() < 0.02:
            self.ask(now)


def stacked(seed):
    rng = random.Random(seed)
    variants = [
        {"kind": Moody, "moods": rng.choice([0, 0.3, 1]), "share": rng.choice([0.5, 0.9])},
        {"kind": Flood, "flood": rng.choice([3, 3, 300])},
        {"kind": Eager, "asked": rng.choice([0, 2, 40]), "share": 0.7},
    ]
    kind = rng.choice(["poisson", "periodic", "lockstep"])
    latencies = [0, 5.12, {"kind": "uniform", "low": 0.01, "high": 0.1}]
    return synthetic(
        agents=rng.choice([2, 7, 30]),
        time=rng.randint(8, 16),
        seed=seed,
        started=0.5,
        clock__kind=kind,
        protocol={"variant": variants, "relate": "context-sensitive", "folded": seed % 2 == 0},
        network={
            "latency": rng.choice(latencies),
            "loss": rng.choice([0, 0.2]),
            "churn": rng.choice([None, {"up": 0.8, "spell": 2}]),
            "service": {"time": 0.02, "queue": 5} if kind == "periodic" else None,
        },
    )


@pytest.mark.parametrize("seed", range(24))
def test_any_stack(seed, tmp_path):
    result = both(stacked(seed), tmp_path)
    assert not stalled(result, read_log(tmp_path / "python")[1:], questions=4)
    again = simulate(result.scenario, engine="compiled", threads=2 + seed % 2)
    assert (again.fingerprint, again.messages) == (result.fingerprint, result.messages)
    assert again.agents.equals(result.agents)
