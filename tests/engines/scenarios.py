"""Seeded random scenarios across all settings. Every built-in feature belongs here."""

import random

import networkx as nx
import numpy as np

from sds_actors import NONE, Scenario, Variant

COMMON, PINNED = range(250), range(340)  # later seeds add the rarer settings
NEWER = range(340, 460)  # and these, the settings that came after the first release
SCHEDULED = range(2000, 2016)  # common ones, with groups of start, cut links and reseeds
RECORDED = range(1000, 1008)  # common ones, with recorded movement


def scenario(seed, folder):
    rng = random.Random(seed)
    common = _common(rng, folder)
    if seed in COMMON:
        return common
    if seed in SCHEDULED:
        return common.replace(_scheduled(rng, common))
    if seed in RECORDED:
        return common.replace(_recorded(rng, common, folder))
    rare = common.replace(_rare(rng, common, folder))
    return rare if seed in PINNED else rare.replace(_newer(rng, rare, folder))


def _newer(rng, rare, folder):
    changes = {}
    changes |= _some(rng, {"halt.after": 4})
    if rare.verify:
        changes |= _some(rng, {"verify.vouch": 0.8})
    if rare.problem.kind == "fasta":
        changes |= {"problem.strand": rng.choice(["plus", "minus", "both"]), "start.active": 0}
        changes |= _some(rng, {"problem.target": "ARNTKC"})
    elif rare.problem.kind == "text":
        text = {"space": _letters(rng, "ab \n\u2019", 200), "target": "a' b"}
        changes |= _some(rng, {"problem": text | {"ignore_typography": True}})
    changes |= _own_lengths(rare, folder)
    if not rare.start.active and rare.problem.kind == "synthetic":
        changes |= _some(rng, {"start.share": 0.3})

    if rare.clock.kind != "lockstep":
        service = {"time": rng.choice([0.004, 0.3, 2]), **_some(rng, {"queue": rng.randint(0, 3)})}
        slow = rng.choice([_latency(rng)] * 5 + [{"kind": "constant", "value": 0.7}])
        changes |= _some(rng, {"network.service": service, "protocol.test_time": slow})
    if rare.network.topology.kind in ("complete", "ring", "torus", "random", "scale-free"):
        changes |= _some(rng, {"network.topology": _moving_or_uneven(rng, rare)})
    # Each mixture of movement, space and variant is a program to compile, so few are made.
    if is_mobile := isinstance(changes.get("network.topology"), dict):
        changes = {key: each for key, each in changes.items() if not key.startswith("problem")}
        changes |= {"problem": {"size": 50}, "start.mapping": 0, "protocol.two_way": False}
    if is_mobile or rare.problem.kind in ("fasta", "custom"):
        changes["protocol.variant"] = None
    return changes


def _scheduled(rng, common):
    agents = max(common.agents, 4)
    start = [{"share": 0.3}, {"active": 1, "mapping": 1}]
    start += [{"agents": [0, 3], "mapping": 1, "time": 2}, {"share": 0.5, "time": 3.4}]
    links = [rng.sample(range(4), 2) for _ in range(4)]
    cuts = [{"start": 1, "end": 4, "links": links[:3]}, {"start": 3, "links": links[2:]}]
    plain = {"problem": {"size": 50}, "protocol.two_way": False, "network.topology": "complete"}
    reseeds = [{"time": time, "seed": rng.randrange(9)} for time in (0, 2.4, 3)]
    return plain | {"agents": agents, "start": start, "network.cuts": cuts, "reseeds": reseeds}


def _recorded(rng, common, folder):
    file, places = folder / "fixes.csv", (rng.uniform(0, 0.01) for _ in range(10**6))
    fixes = [(t, agent) for agent in range(common.agents) for t in rng.sample(range(200), 4)]
    rows = [f"{time},r{agent},{next(places):f},{next(places):f}\n" for time, agent in fixes]
    file.write_text("time,robot,lon,lat\n" + "".join(rows))
    ending = {"at_end": rng.choice(["repeat", "silence", "halt"]), "range": rng.choice([90, 400])}
    topology = {"kind": "positions", "file": file, "degrees": True, **ending}
    plain = {"problem": {"size": 50}, "verify": False, "protocol": {}, "start": {}}
    stay = rng.choice([False, False, ["r0"], True])
    return plain | {"network.topology": topology | {"stay": stay}}


def _moving_or_uneven(rng, rare):
    if rng.random() < 0.6:
        ways = {"speed": rng.choice([0, 0.3, 5]), "movement": "waypoint", "edges": "reflect"}
        return {"kind": "mobile", "range": rng.choice([0.05, 0.2, 0.6]), **_some(rng, ways)}
    graph = nx.gnp_random_graph(rare.agents, 0.3, rng.randrange(99), directed=rng.random() < 0.5)
    for *_, own in graph.edges(data=True):
        slow = {"latency": rng.randint(0, 90) / 100} if rare.clock.kind != "lockstep" else {}
        own |= _some(rng, {"loss": rng.random(), **slow})
    return graph


def _own_lengths(rare, folder):
    """The same trace, with a length for each contact."""
    topology = rare.network.topology
    if topology.kind != "contacts" or topology.header is not False:
        return {}
    file, lines = folder / "lengths.csv", topology.file.read_bytes().splitlines()
    file.write_bytes(b"".join(b"%s,%d\n" % (line, i * 7 % 90) for i, line in enumerate(lines)))
    own = {
        "file": file,
        "format": "table",
        "separator": ",",
        "dates": "day-first",
        "duration": 4,
        "contact_length": None,
        "attributes": False,
        "old_log": False,
    }
    return {f"network.topology.{key}": value for key, value in own.items()}


def _common(rng, folder):
    agents = rng.choice([1, 2, 3, 9, 16, 36, 36, 100])
    topology, agents = _topology(rng, agents, folder)
    problem = rng.choice([_text, _text, _fasta, _image, _video, _synthetic, _synthetic])(
        rng, folder
    )
    kind = rng.choice(["poisson", "poisson", "periodic", "lockstep"])
    uneven = {"spread": 0.5, "stragglers": 0.3, "slowdown": 7} if kind != "lockstep" else {}
    return Scenario(
        seed=rng.randrange(2**53),
        agents=agents,
        problem=problem,
        start={"active": rng.choice([0, rng.randint(0, agents)])},
        clock={"kind": kind, "tick": rng.choice([0.01, 0.01, 0.001]), **_some(rng, uneven)},
        protocol={
            "relate": rng.choice(["none", "context-free", "context-sensitive"]),
            **_some(
                rng,
                {
                    "folded": True,
                    "timeout": rng.choice([0.01, 0.05, 0.98, 3]),
                    "on_timeout": "stay",
                    "tests": 3,
                    "combine": "any",
                    "near_miss": rng.randint(1, 3),
                    "crowd": rng.randint(0, 2),
                    "two_way": problem["kind"] in ("text", "fasta"),
                },
            ),
        },
        network={"topology": topology, "latency": _latency(rng), **_faults(rng, agents)},
        halt={
            "rule": rng.choice(["activation", "cluster", "stable", "time", "time", "time"]),
            "max_time": rng.randint(5, 40),
            **_some(rng, {"hold": 3, "threshold": 0.3, "sample_every": 2, "min_cluster": 0}),
        },
        verify=rng.random() < 0.4
        and {
            "agents": min(agents, 3),
            **_some(rng, {"hold": 1, "release": False, "refine": True, "patience": 3}),
        },
    )


class Gossip(Variant):
    """Draws while it answers, asks twice, and has a message of its own."""

    messages = ("rumour",)
    rumour: int = NONE

    def diffuse(self, now):
        if self.active:
            self.tell(now, self.peer(now), "rumour", self.mapping)
        elif self.rumour != NONE:
            self.adopt(now, self.id, self.rumour)
        else:
            super().diffuse(now)
            self.ask(now)
        self.rumour = NONE

    def on_message(self, now, peer, message, content):
        if self.random() < 0.7:
            self.rumour = content


class Coins:
    hypotheses = range(40)

    def test(self, coin, chance):
        return chance < self.score(coin)

    def score(self, coin):
        return coin / 44


def _rare(rng, common, folder):
    agents, problem = common.agents, common.problem
    changes = {"halt.band": 0.1, "network.latency": {"kind": "constant", "value": 0.2}}
    changes = _some(rng, changes | {"protocol.variant": Gossip})
    if agents >= 9:
        changes["network.topology"] = topology = _shaped(rng, agents, folder)
        names = [f"é{n}" for n in (0, 4)] if "file" in topology else [0, 4]
        changes |= _some(rng, {"network.crashes": [{"start": 2, "end": 6, "agents": names}]})
    if problem.kind == "text":
        file = folder / "text.txt"
        file.write_text(problem.space.upper(), "utf-16")
        text = {"file": file, "target": problem.target, "encoding": "utf-16", "ignore_case": True}
        changes |= {"problem": text}
    elif problem.kind in ("image", "video"):
        changes |= {"problem.tolerance": rng.choice([0, 5, 30]), "start.mapping": [1, 2]}
    elif problem.kind == "synthetic":
        divisors = [lambda n, d=d: n % d == 0 for d in (2, 3, 5)]
        own = [Coins(), {"hypotheses": range(1, 50), "tests": divisors}]
        changes |= {"start.mapping": 1, **_some(rng, {"problem": rng.choice(own)})}
    return changes


def _shaped(rng, agents, folder):
    file = folder / "columns.csv"
    pairs = [(a, (a + rng.randint(1, 5)) % agents) for a in list(range(agents)) * 4]
    file.write_text("".join(f"é{a},é{b},{30 * rng.randrange(9)}\n" for a, b in pairs), "cp1252")
    table = {"file": file, "header": False, "encoding": "cp1252"}
    contacts = {"kind": "contacts", "time_scale": 15, "contact_length": 45}
    return rng.choice(
        [
            {"kind": "ring", "degree": 4},
            {"kind": "torus", "rows": {9: 3, 16: 4, 36: 3, 100: 5}[agents]},
            {"kind": "random", "degree": 6},
            {"kind": "small-world", "degree": 6, "rewire": 0.5},
            {"kind": "scale-free", "attach": 3},
            table | {"kind": "file", "columns": [1, 2], "zeros": "keep"},
            table | contacts | {"columns": [3, 1, 2]},
        ]
    )


def _some(rng, options):
    return {key: value for key, value in options.items() if rng.random() < 0.35}


def _latency(rng):
    return rng.choice(
        [
            0,
            0.01,
            0.5,
            {"kind": "uniform", "low": 0.01, "high": 0.3},
            {"kind": "exponential", "mean": 0.4},
            {"kind": "log-normal", "median": 0.5, "sigma": 2.5},
        ]
    )


def _faults(rng, agents):
    faults = {
        "loss": rng.choice([0.1, 0.5, 1]),
        "links": {"up": rng.choice([0, 0.6, 0.9]), "spell": 2},
        "churn": {"up": rng.choice([0.1, 0.7, 0.99]), "spell": rng.choice([1, 4])},
        "partitions": [{"start": 1, "end": 4, "groups": min(agents, 3)}, {"start": 4}],
        "crashes": [{"start": 0, "end": 3, "share": 0.4}, {"start": 2.5, "share": 0.2}],
    }
    if agents < 2:
        del faults["partitions"]
    return _some(rng, faults)


def _topology(rng, agents, folder):
    if agents < 9 or rng.random() < 0.4:
        return "complete", agents
    kind = rng.choice("ring torus random small-world scale-free networkx file contacts".split())  # noqa: SIM905
    if kind == "networkx":
        graph = nx.gnp_random_graph(agents, 0.1, seed=rng.randrange(99), directed=True)
        return {"kind": kind, "graph": graph, "directed": True}, agents
    if kind not in ("file", "contacts"):
        return kind, agents
    pairs = [(a, (a + rng.randint(1, 5)) % agents) for a in list(range(agents)) * 6]
    file = folder / "pairs.csv"
    rows = [f"{20 * rng.randrange(12)},n{a},n{b}\n" for a, b in pairs]
    file.write_text("time,source,target\n" + "".join(rows))
    ending = {"at_end": rng.choice(["repeat", "silence", "halt"])} if kind == "contacts" else {}
    return {"kind": kind, "file": file, **ending}, agents


def _letters(rng, alphabet, length):
    return "".join(rng.choices(alphabet, k=length))


def _text(rng, folder):
    alphabet = rng.choice(["ab", "abcdé\n"])
    target = _letters(rng, alphabet, rng.randint(1, 9))
    return {
        "kind": "text",
        "space": _letters(rng, alphabet, rng.choice([9, 200])),
        "target": target,
    }


def _fasta(rng, folder):
    records = [f">r{n}\n{_letters(rng, 'ACGT', n)}\n" for n in (30, 3, 0, 8, 50)]
    (folder / "genome.fa").write_text("".join(records))
    return {"kind": "fasta", "file": folder / "genome.fa", "target": _letters(rng, "acgt", 8)}


def _pixels(rng, *shape):
    return np.random.default_rng(rng.randrange(99)).integers(0, 40, shape, dtype=np.uint8)


def _image(rng, folder):
    picture = _pixels(rng, 9, 12, rng.choice([1, 3]))
    return {"kind": "image", "file": picture, "target": picture[4:8, 2:5] + rng.choice([0, 2])}


def _video(rng, folder):
    frames = _pixels(rng, 4, 8, 9, rng.choice([1, 3]))
    return {"kind": "video", "file": frames, "target": frames[1, 2:5, 3:6] + 1, "frame_time": 3}


def _synthetic(rng, folder):
    return {
        "kind": "synthetic",
        "size": rng.choice([3, 50, 2**40, 2**53]),
        "scores": [rng.choice([0.7, 0.95, 1]), 0.8],
        "background": rng.choice([0, 0.1, 0.6]),
        **_some(rng, {"changes": [{"time": 4, "scores": [0, 0, 0.9]}]}),
    }
