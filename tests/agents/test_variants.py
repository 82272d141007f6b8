"""Relate rules with several matches, and users' own problems and variants."""

import pytest

from sds_actors import Scenario, Variant, simulate
from tests.agents.version_1 import Canvasser, Recruiter, Stubborn
from tests.support import logged, synthetic


@pytest.mark.parametrize(("relate", "held"), [("context-sensitive", {0, 1, 2}), ("none", {0})])
def test_context_sensitive_relate_holds_several_matches(relate, held):
    problem = {"size": 200, "scores": [0.95, 0.9, 0.85], "background": 0.05}
    result = simulate(
        synthetic(time=300, started=0, problem=problem, protocol__relate=relate), engine="compiled"
    )
    assert {cluster.mapping for cluster in result.clusters} == held


@pytest.mark.parametrize(
    ("variant", "fingerprint"),
    [
        (Stubborn, "b5ab8f1f5d5c98f4"),
        (Recruiter, "c46040930e8559e7"),
        (Canvasser, "a3bb5957f1944f92"),
    ],
)
def test_a_variant_of_version_1_keeps_its_run(variant, fingerprint):
    scenario = synthetic(agents=40, time=30, started=0, problem__size=50, network__loss=0.2)
    changes = {"network.churn.up": 0.9, "protocol": {"variant": variant, "timeout": 0.2}}
    assert simulate(scenario.replace(changes)).fingerprint == fingerprint


@pytest.mark.parametrize("variant", [Recruiter, Canvasser])
def test_a_variant_repeats_exactly_where_its_messages_tie(variant):
    changes = {"clock.tick": 0.1, "network.loss": 0.2, "network.churn.up": 0.9}
    scenario = synthetic(0.7, 0.5, agents=40, time=30, protocol__variant=variant).replace(changes)
    (result, first), (_, second) = logged(scenario), logged(scenario)
    assert first.records == second.records
    assert first.records[0]["rerunnable"] is True
    assert result.messages.sent == sum(result.messages[1:])
    assert result.drops["lost"]


def test_simultaneous_messages_come_in_random_order():
    first_heard = []

    class Crowd(Variant):
        messages = ("hello",)
        heard_at = None

        def diffuse(self, now):
            if self.id:
                self.tell(now, 0, "hello")

        def on_message(self, now, peer, message, content):
            if self.heard_at != now:
                first_heard.append(peer)
            self.heard_at = now

    simulate(synthetic(agents=3, time=400, clock__kind="lockstep", protocol__variant=Crowd))
    assert first_heard.count(1) == pytest.approx(200, abs=35)


@pytest.mark.parametrize("peer", [-2, 5])
def test_a_message_to_no_agent_is_refused(peer):
    class Astray(Recruiter):
        def peer(self, now):
            return peer

    with pytest.raises(ValueError, match=f"peer is {peer}"):
        simulate(synthetic(1, agents=5, started=1, protocol__variant=Astray))


def test_a_problem_as_a_small_class():
    class Coins:
        hypotheses = ("fair", "heavy", "light")

        def score(self, coin):
            return {"fair": 0.5, "heavy": 0.9, "light": 0.1}[coin]

        def test(self, coin, chance):
            return chance < self.score(coin)

    result = simulate(
        Scenario(seed=1, agents=100, problem=Coins(), halt={"threshold": 0.7}), engine="auto"
    )
    assert (result.best.hypothesis, result.best.score, result.engine) == ("heavy", 0.9, "python")


def test_a_users_exception_surfaces_as_itself():
    scenario = Scenario(
        problem={"hypotheses": range(5), "tests": [lambda h: 1 / 0]}, clock={"kind": "lockstep"}
    )
    with pytest.raises(ZeroDivisionError):
        simulate(scenario)


def test_a_variant_that_keeps_notes_outside_sees_only_its_run():
    notes = []

    class Spy(Variant):
        def test(self):
            notes.append(self.id)
            return super().test()

    assert simulate(synthetic(agents=20, protocol__variant=Spy)).cycles == len(notes)


def test_only_a_variant_that_may_decide_has_decisions():
    def settle(agent, now):
        agent.decide(now)

    class Hasty(Variant):
        def relate(self, now):
            settle(self, now)

    assert simulate(synthetic(agents=9, time=2, protocol__variant="hermit")).decisions is None
    assert simulate(synthetic(agents=9, protocol__variant=Hasty)).decisions.decided > 0
