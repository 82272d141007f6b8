"""From shares and lists to the agents that have a variant or start on a mapping."""

import random
import tracemalloc

import networkx as nx
import numpy as np
import pytest

from sds_actors import InputError, Scenario, Variant, replay, simulate
from sds_actors.assembly import assemble
from sds_actors.assembly.shares import dealt

BASE = Scenario(
    seed=1, agents=50, problem={"size": 2, "scores": [1, 1]}, halt={"rule": "time", "max_time": 1}
)


def zealots(share, mapping):
    return {"kind": "zealot", "share": share, "mapping": mapping}


def run(changes, **options):
    return simulate(BASE.replace(changes), engine="python", **options)


def sizes(shares, agents):
    bits = dealt(dict(enumerate(shares)), [], agents)
    return [np.count_nonzero(bits >> at & 1) for at in range(len(shares))]


def test_equal_factions_are_equal_and_a_run_says_so(tmp_path):
    variant = [{"kind": "voter", "share": 0.9}, zealots(0.05, 0), zealots(0.05, 1)]
    result = run({"protocol.variant": variant}, log=tmp_path / "log")
    assert [result.agents[name].sum() for name in ("zealot_1", "zealot_2")] == [2, 2]
    assert result.shares == replay(tmp_path / "log").shares
    assert result.shares == {"voter": 46, "zealot-1": 2, "zealot-2": 2}


def test_shares_that_take_turns_fill_the_swarm_and_stay_near_their_size():
    rng = random.Random(1)
    for _ in range(300):
        agents, count = rng.randint(1, 60), rng.randint(2, 6)
        small = [rng.choice([0.03, 0.05])] * count
        shares = rng.sample([*small, 1 - sum(small)], count + 1)
        found = sizes(shares, agents)
        assert sum(found) == agents
        assert len({size for size, share in zip(found, shares, strict=True) if share < 0.1}) == 1
    assert sorted(sizes([0.1] * 10, 15)) == [1] * 5 + [2] * 5
    assert sizes([0.45, 0.45, 0.1], 10) == [4, 4, 2]


@pytest.mark.parametrize("place", range(3))
def test_an_overlapping_share_comes_evenly_from_the_others(place):
    variant = [{"kind": "voter", "share": 0.5}, {"kind": "majority", "share": 0.5}]
    variant.insert(place, zealots(0.1, 0))
    chosen = run({"protocol.variant": variant, "agents": 100}).agents.filter(zealot=True)
    assert (chosen["voter"].sum(), chosen["majority"].sum()) == (5, 5)


def test_shares_that_must_stay_apart_do_so_when_others_overlap():
    """The first and the last would fill the swarm, and leave the second to overlap them both."""
    bits = dealt({0: 0.5, 1: 0.4, 2: 0.5}, [(0, 1)], 100)
    assert [np.count_nonzero(bits & both == both) for both in (1, 2, 4, 3)] == [50, 40, 50, 0]


def test_a_random_start_leaves_listed_agents_alone():
    groups = [{"agents": list(range(25)), "mapping": 0}, {"share": 0.5, "mapping": 1}]
    for order in (groups, groups[::-1]):
        trace = run({"start": order}).trace
        assert (trace.share(0)[0], trace.share(1)[0]) == (0.5, 0.5)
    with pytest.raises(InputError, match="other groups of its time take 25"):
        run({"start": [groups[0], {"share": 0.6}]})


def test_a_start_that_names_no_agent_makes_no_table_of_their_names():
    scenario = BASE.replace({"agents": 100_000, "start.share": 0.5})
    assemble(scenario.replace({"agents": 2}))  # for what it imports
    tracemalloc.start()
    try:
        assemble(scenario)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 60 * scenario.agents  # bytes; such a table takes over 100 for each agent


def test_equal_starts_are_equal():
    result = run({"start": [{"share": 0.05, "mapping": mapping} for mapping in (0, 1)]})
    assert result.shares == {"start[0]": 3, "start[1]": 3}


def test_a_variant_goes_to_the_agents_that_it_names(tmp_path):
    graph = nx.relabel_nodes(nx.star_graph(9), lambda node: "JFK" if node == 0 else f"x{node}")
    variant = [{"kind": "liar", "agents": ["JFK", 4]}, {"kind": "hermit", "share": 0.8}]
    result = run({"agents": 10, "network.topology": graph, "protocol.variant": variant})
    assert result.agents.filter(liar=True)["label"].to_list() == ["JFK", "x4"]
    assert (result.faulty, result.agents.filter(liar=True)["hermit"].any()) == (2, False)

    result = run({"protocol.variant": {"kind": "mute", "agents": [3]}}, log=tmp_path / "log")
    assert simulate(replay(tmp_path / "log").scenario).fingerprint == result.fingerprint


@pytest.mark.parametrize(
    ("variant", "words"),
    [
        ({"kind": "liar", "agents": [50]}, "'50', which is no agent"),
        ({"kind": "liar", "agents": [1], "share": 0.1}, "leave out share"),
        ({"kind": "liar", "agents": [1.5]}, "whole number or a name"),
        ([{"kind": kind, "agents": [1]} for kind in ("voter", "majority")], "no agent can have"),
    ],
)
def test_a_list_that_cannot_be_met_is_refused(variant, words):
    with pytest.raises(InputError, match=words):
        run({"protocol.variant": variant})


def test_a_variants_own_field_of_that_name_comes_first():
    class Crowd(Variant):
        agents: int = 3

    assert set(run({"protocol.variant": {"kind": Crowd, "agents": 7}}).agents["agents"]) == {7}
