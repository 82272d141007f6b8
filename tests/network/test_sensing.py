"""`broadcast` and `position`, as a user's variant calls them."""

import numpy as np
import polars as pl
import pytest

from sds_actors import InputError, RunLog, Variant, simulate
from tests.engines.test_conformance import both
from tests.support import synthetic

pytestmark = pytest.mark.usefixtures("quick_compiles")


class Beacon(Variant):
    messages = ("here",)
    heard: int = 0

    def diffuse(self, now):
        self.broadcast(now, "here", self.id)
        super().diffuse(now)

    def on_message(self, now, peer, message, content):
        self.heard += content == peer


class Located(Beacon):
    events = ("x", "y")

    def diffuse(self, now):
        x, y = self.position(now)
        self.log_event(now, "x", x)
        self.log_event(now, "y", y)
        super().diffuse(now)


def told(log):
    """For each broadcast, its time, its sender and the receivers in the order of sending."""
    sent = log.events("send").filter(message="here")
    return sent.group_by("time", "agent", maintain_order=True).agg("peer").rows()


TRACE = pl.DataFrame({"t": [0, 0, 40], "i": [0, 0, 1], "j": [2, 1, 2], "end": [40, 40, 80]})


@pytest.mark.parametrize(
    ("topology", "peers"),
    [
        ("complete", lambda time, agent: {0, 1, 2} - {agent}),
        ({"file": np.array([[1, 2], [0, 1]]), "directed": True}, lambda time, agent: {agent + 1}),
        (
            {"kind": "contacts", "file": TRACE},
            lambda time, agent: ({0} if agent else {1, 2}) if time % 4 < 2 else {3 - agent},
        ),
    ],
    ids=["complete", "graph", "contacts"],
)
def test_a_broadcast_goes_to_every_peer(tmp_path, topology, peers):
    scenario = synthetic(agents=3, time=12, network__topology=topology, protocol__variant=Beacon)
    assert both(scenario, tmp_path).agents["heard"].sum() > 10
    broadcasts = told(RunLog(tmp_path / "compiled"))
    assert len(broadcasts) > 10
    assert all(to == sorted(peers(time, agent)) for time, agent, to in broadcasts)


def test_moving_agents_know_where_they_are_and_reach_those_in_range(tmp_path):
    topology = {"kind": "mobile", "range": 0.15, "speed": 0.2, "edges": "reflect"}
    scenario = synthetic(agents=80, time=3, network__topology=topology, protocol__variant=Located)
    result, log = both(scenario, tmp_path), RunLog(tmp_path / "compiled")
    x, y = log.events("x"), log.events("y")
    reached = {(time, agent): to for time, agent, to in told(log)}
    assert len(x) > 150
    for row, (time, agent) in enumerate(x.select("time", "agent").rows()):
        [at] = log.positions([time])
        assert [x["value"][row], y["value"][row]] == pytest.approx(at[agent])
        near = np.flatnonzero(np.hypot(*(at - at[agent]).T) <= 0.15).tolist()
        assert reached.get((time, agent), []) == [peer for peer in near if peer != agent]
    threaded = simulate(scenario, engine="compiled", threads=3)
    assert threaded.agents.equals(result.agents)


def test_an_agent_that_does_not_move_has_no_position():
    with pytest.raises(InputError, match=r"network\.topology\.kind"):
        simulate(synthetic(agents=3, time=3, protocol__variant=Located), engine="actors")


def test_a_variant_may_use_the_names_for_its_own_things():
    class Counting(Variant):
        position: int = 0

        def broadcast(self):
            self.position += 1

        def diffuse(self, now):
            self.broadcast()
            super().diffuse(now)

    result = simulate(synthetic(agents=3, time=9, protocol__variant=Counting), engine="actors")
    assert result.agents["position"].min() > 0
