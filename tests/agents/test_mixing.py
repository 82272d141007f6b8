"""In a mixed swarm, each agent follows its own variants and no others."""

import numpy as np
import pytest

from sds_actors import CannotCompile, InputError, Scenario, Variant, simulate
from tests.support import logged

pytestmark = pytest.mark.usefixtures("quick_compiles")

TWO = Scenario(
    seed=1, agents=40, problem={"size": 2, "scores": [1, 1]}, halt={"rule": "time", "max_time": 20}
)
FACTIONS = [{"kind": "zealot", "share": 0.1, "mapping": mapping} for mapping in (0, 1)]


def mixed(*variants, **changes):
    return TWO.replace({"protocol.variant": list(variants), **changes})


class Counting(Variant):
    """Two subclasses share this base, a field, an array, a method and a message."""

    messages = ("ping",)
    count: int = 0
    pings: int = 0
    seen: np.ndarray = np.zeros(2)

    def test(self):
        self.count += self.step()
        return super().test()

    def advertise(self, now):
        self.tell(now, self.peer(now), "ping", self.step())

    def on_message(self, now, peer, message, content):
        self.pings += content != self.step()


class Plus(Counting):
    def step(self):
        return 1


class Minus(Counting):
    count: int = -100
    seen: np.ndarray = np.ones(2)

    def step(self):
        return -1


@pytest.mark.parametrize("engine", ["actors", "compiled"])
def test_variants_for_different_agents_may_have_the_same_names(engine):
    scenario = mixed({"kind": Plus, "share": 0.5}, {"kind": Minus, "share": 0.25})
    agents = simulate(scenario, engine=engine).agents
    plus, minus, rest = (
        agents.filter("plus"),
        agents.filter("minus"),
        agents.filter(plus=False, minus=False),
    )
    assert (len(plus), len(minus), rest["count"].null_count()) == (20, 10, 10)
    assert plus["count"].min() > 0
    assert minus["count"].max() < -100
    assert (plus["seen"][0].to_list(), minus["seen"][0].to_list()) == ([0, 0], [1, 1])
    assert min(plus["pings"].sum(), minus["pings"].sum()) > 0  # they hear each other


def test_a_hook_of_two_variants_with_shares_reaches_only_their_own_agents():
    """Hermits that never show a mapping, beneath liars who replace the same hook."""
    hermits, liars = {"kind": "hermit", "silence": 1, "share": 0.5}, {"kind": "liar", "share": 0.1}
    result, log = logged(mixed(hermits, liars))
    showing = {each["agent"] for each in log("send", kind="hint") if "mapping" in each}
    agents = result.agents
    assert showing & set(agents.filter(hermit=False, liar=False)["agent"])
    assert not showing & set(agents.filter("hermit")["agent"])


def test_a_variant_may_occur_twice_and_each_has_a_dotted_name():
    scenario = mixed("voter", *FACTIONS)
    for name in ("zealot-2", "2"):
        agents = simulate(scenario.replace({f"protocol.variant.{name}.share": 0.25})).agents
        assert agents.filter("zealot_1")["mapping"].to_list() == [0] * 4
        assert agents.filter("zealot_2")["mapping"].to_list() == [1] * 10
    with pytest.raises(InputError, match="zealot-1, zealot-2"):
        scenario.replace({"protocol.variant.zealot.share": 0.2})


def test_a_rule_for_all_leaves_out_the_agents_of_an_alternative():
    agents = simulate(mixed("voter", {"kind": "majority", "share": 0.25})).agents
    assert (agents["voter"].sum(), agents["majority"].sum()) == (30, 10)
    assert (agents["voter"] != agents["majority"]).all()


@pytest.mark.parametrize("agents", [5, 7, 10])
def test_shares_that_add_up_to_one_give_every_agent_one_variant(agents):
    shares = {"voter": 0.35, "majority": 0.35, "cross-inhibition": 0.3}
    scenario = mixed(*({"kind": kind, "share": shares[kind]} for kind in shares), agents=agents)
    members = simulate(scenario).agents.select("voter", "majority", "cross_inhibition")
    assert members.sum_horizontal().to_list() == [1] * agents


def test_a_field_of_two_types_runs_on_the_actors():
    class Halves(Variant):
        count: float = 0.5

    scenario = mixed({"kind": Plus, "share": 0.5}, {"kind": Halves, "share": 0.5})
    assert simulate(scenario).agents.filter("halves")["count"].to_list() == [0.5] * 20
    with pytest.raises(CannotCompile, match="count"):
        simulate(scenario, engine="compiled")


class Limited(Variant):
    LIMIT = 3


class Unlimited(Variant):
    LIMIT = 99


@pytest.mark.parametrize(
    ("variants", "named"),
    [
        (["voter", "majority"], "voter and majority"),
        (["zealot", "zealot"], "twice"),
        ([{"kind": "voter", "share": 0.6}, {"kind": "majority", "share": 0.6}], "shares"),
        ([{"kind": Limited, "share": 0.5}, {"kind": Unlimited, "share": 0.5}], "LIMIT"),
    ],
)
def test_a_mixture_that_has_no_one_meaning_is_refused(variants, named):
    with pytest.raises(InputError, match=named):
        simulate(mixed(*variants))


def test_a_zealot_keeps_its_mapping_through_starts_and_crashes_and_asks_nobody():
    start = [{"share": 1, "mapping": 1}, {"share": 1, "mapping": 1, "time": 5}]
    crashes = [{"start": 8, "end": 10, "share": 1}]
    result, log = logged(mixed("voter", FACTIONS[0], start=start, **{"network.crashes": crashes}))
    zealots = set(result.agents.filter("zealot")["agent"])
    sent = [each for each in log("send") if each["agent"] in zealots]
    assert {(each["kind"], each.get("mapping", 0)) for each in sent} == {("hint", 0)}
    assert set(result.agents.filter("active")["mapping"]) == {0}


@pytest.mark.parametrize("rule", ["voter", "majority", "cross-inhibition"])
def test_a_rival_converges_under_the_default_rule_and_decides_by_quorum(rule):
    five = Scenario(seed=2, agents=40, problem={"size": 5, "scores": [0.95, 0.6, 0.5, 0.4, 0.3]})
    result = simulate(five.replace({"protocol.variant": rule}))
    assert (result.reason, result.winner.mapping, result.level) == ("converged", 0, 1)
    decided = simulate(five.replace({"protocol.variant": [rule, "quorum"]})).decisions
    assert decided.decided_rightly == 1
