"""Arrays that each agent keeps for itself."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from sds_actors import NONE, InputError, PerPeer, Variant, simulate
from tests.support import synthetic

pytestmark = pytest.mark.usefixtures("quick_compiles")

SMALL = synthetic(agents=30, time=20, problem__size=20)


class Wary(Variant):
    tabu: np.ndarray = np.full(8, NONE)
    outcomes: np.ndarray = np.zeros((20, 2), np.int32)  # by mapping: fails and passes
    trust: PerPeer[float] = 1.0
    heard: PerPeer[int] = 0
    has_met: PerPeer[bool] = False

    def test(self):
        passed = super().test()
        self.outcomes[self.mapping, int(passed)] += 1
        if not passed:
            self.tabu[:] = np.roll(self.tabu, 1)
            self.tabu[0] = self.mapping
        return passed

    def on_hint(self, now, peer, mapping, crowded):
        self.heard[peer] += 1
        self.has_met[peer] = True
        self.trust *= 0.99
        if mapping in self.tabu:
            self.trust[peer] /= 2
        is_believed = self.random() < self.trust[peer]
        super().on_hint(now, peer, mapping if is_believed else NONE, crowded)


def wary(**settings):
    return SMALL.replace({"protocol.variant": {"kind": Wary, "share": 0.5, **settings}})


@pytest.mark.parametrize("threads", [1, 3])
def test_arrays_compile_and_make_the_same_run(threads):
    actors, compiled = simulate(wary()), simulate(wary(), engine="compiled", threads=threads)
    assert compiled.fingerprint == actors.fingerprint
    assert_frame_equal(compiled.agents, actors.agents, check_exact=True)


def test_each_agent_has_its_own_in_each_run():
    for _ in range(2):
        result = simulate(wary(share=1))
        assert np.sum(result.agents["outcomes"].to_list()) == result.cycles
        assert result.agents["heard"].n_unique() > 20
    assert not Wary.outcomes.any()


def test_arrays_are_list_columns_and_null_for_other_agents():
    agents = simulate(wary(trust=0.25)).agents
    assert agents.schema["tabu"] == pl.List(pl.Int64)
    assert agents.schema["outcomes"] == pl.List(pl.List(pl.Int32))
    assert agents.schema["has_met"] == pl.List(pl.Boolean)
    assert agents["trust"].is_not_null().equals(agents["wary"])
    assert set(agents["trust"].list.len()) == {30, None}
    assert 0.2 < agents["trust"].list.max().max() <= 0.25


def test_nobody_in_range_is_no_index():
    class Trusting(Variant):
        trust: PerPeer[float] = 1.0

        def before_test(self, now):
            self.trust[self.peer(now)] *= 0.5

    apart = {"protocol.variant": Trusting, "network.topology": {"kind": "mobile", "range": 0.01}}
    with pytest.raises(InputError, match="nobody is in range"):
        simulate(SMALL.replace(apart))


def test_an_array_may_grow_on_the_actors():
    class Diarist(Variant):
        diary: np.ndarray = np.zeros(0)

        def test(self):
            self.diary = np.append(self.diary, self.mapping)
            return super().test()

    result = simulate(SMALL.replace({"protocol.variant": Diarist}))
    assert result.agents["diary"].list.len().sum() == result.cycles


def test_arrays_past_the_limit_are_refused():
    with pytest.raises(InputError, match=r"protocol\.variant .* trust"):
        simulate(wary().replace({"agents": 100_000}))


@pytest.mark.parametrize("hint", [PerPeer, PerPeer[str], "PerPeer[list]"])
def test_per_peer_holds_numbers(hint):
    vague = type("Vague", (Variant,), {"__annotations__": {"trust": hint}, "trust": 1})
    with pytest.raises(InputError, match=r"Vague\.trust"):
        SMALL.replace({"protocol.variant": vague})
