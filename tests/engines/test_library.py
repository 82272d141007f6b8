"""The built-in variants make the same run on both engines, under every clock, graph and fault."""

import random

import pytest

from sds_actors import simulate
from tests.engines.scenarios import NEWER, scenario
from tests.engines.test_conformance import both, stalled
from tests.support import read_log


def stack(rng, first):
    """Shares below 1 switch each variant on and off, so one program serves each `first`."""
    honest = [
        {"kind": first},
        {
            "kind": "several-peers",
            "peers": rng.randint(1, 4),
            "combine": rng.choice(["any", "all"]),
        },
        {"kind": "hermit"},
        {"kind": "optimist"},
        {"kind": "quorum", "threshold": rng.choice([0.1, 0.4]), "decay": 0.7},
    ]
    faulty = [{"kind": "liar", "mapping": rng.choice([-1, 1])}, {"kind": "mute"}]
    return [
        *(each | {"share": rng.choice([0, 0.5, 0.999])} for each in honest),
        *(each | {"share": rng.choice([0, 0.2])} for each in faulty),
    ]


def rivals(rng):
    """Three rules side by side, with two factions of zealots and some agents that decide."""
    rules = [{"kind": "voter"}, {"kind": "majority", "peers": rng.randint(1, 5)}]
    rules += [{"kind": "cross-inhibition"}]
    zealots = [{"kind": "zealot", "share": 0.1, "mapping": mapping} for mapping in (0, 1)]
    quorum = {"kind": "quorum", "threshold": 0.3, "decay": 0.7, "share": rng.choice([0, 0.9])}
    return [*(each | {"share": rng.choice([0, 0.25])} for each in rules), *zealots, quorum]


@pytest.mark.parametrize("seed", NEWER[:48])
def test_any_mixture(seed, tmp_path, quick_compiles):
    rng, drawn = random.Random(seed), scenario(seed, tmp_path)
    refined = {
        "protocol.tests": 2,
        "protocol.two_way": False,
        "protocol.variant": stack(rng, "dual"),
    }
    basic = {"protocol": {"variant": stack(rng, "active")}}
    changes = {
        "problem": {"size": 30, "scores": [0.95, 0.8], "background": 0.3},
        "start": {"share": 0.3},
        "halt": {"max_time": 15},
    }
    if seed % 4 == 0:
        basic = {"protocol": {"variant": rivals(rng)}}
    is_refined = seed % 2 or drawn.network.topology.kind == "mobile"
    result = both(drawn.replace(changes | (refined if is_refined else basic)), tmp_path)
    records = read_log(tmp_path / "python")[1:]
    decided = {each["agent"] for each in records if each["event"] == "decide"}
    assert stalled(result, records) <= decided
    assert result.messages.sent == sum(result.messages[1:])
    again = simulate(result.scenario, engine="compiled", threads=1 + seed % 3)
    assert (again.fingerprint, again.decisions) == (result.fingerprint, result.decisions)
