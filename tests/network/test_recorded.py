"""Recorded movement: places against exact values, and peers against brute force."""

import numpy as np
import polars as pl
import pytest

from sds_actors import InputError, RunLog, simulate
from sds_actors.agents.messages import NONE
from sds_actors.assembly import assemble
from sds_actors.network.connectivity import of_movement
from sds_actors.view.terminal.run_summary import summary
from tests.network.support import on

# Ant walks east past bee, who has a single fix. They are within 5 from time 2 to time 8.
PASSING = "time,agent,x,y\n0,ant,-5,4\n100,ant,5,4\n40,bee,0,0\n"


@pytest.fixture
def recorded(tmp_path):
    def recorded(text=PASSING, name="fixes.csv", **settings):
        (tmp_path / name).write_text(text)
        usual = {"kind": "positions", "file": tmp_path / name, "range": 5, "time_scale": 10}
        return on(usual | {"stay": True} | settings)

    return recorded


def places(scenario, *times):
    setup = assemble(scenario)
    moving, ticks = setup.network.peers, [setup.timing.tick(time) for time in times]
    each = [[list(moving.position(i, tick)) for i in range(setup.agents)] for tick in ticks]
    assert np.array(list(moving.positions(ticks))).tolist() == each
    return each


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        (PASSING, {}),
        ("Arena 2\n\nY (m);X (m);Robot ID;Time (s)\n4,0;5;1;107,5\n0;0;2;47,5\n4;-5;1;7,5\n", {}),
        ("t,id,x,y,z\n0,1,-5,4,0\n50,1,NaN,NaN,0\n100,1,5,4,0\n100,1,5,4,0\n40,2,0,0,0", {}),
        ("1 0 -5.000 4.000\n1 100 5.000 4.000\n2 40 0 0", {"columns": [2, 1, 3, 4]}),
        ("0 -5 4 100 5 4\n40 0 0\n", {"name": "walk.movements"}),
        ("date,id,x,y\n2024-01-31 23:59,1,-5,4\n2024-02-01 00:00:40,1,5,4\n2024-02-01,2,0,0", {}),
    ],
)
def test_agents_go_straight_between_fixes_and_may_stay_outside_them(recorded, text, settings):
    found = places(recorded(text, at_end="silence", **settings), 0, 2.5, 10, 12.5)
    assert found == [[[x, 4], [0, 0]] for x in (-5, -2.5, 5, 5)]


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        ("0 1 0.5 0.25\n0 2 0.25 0.125", {}, "topology.columns"),
        ("t,id,lon,lat\n0,1,3,50", {}, "topology.degrees"),
        ("t,id,x,y,z\n0,1,3,4,5\n1,1,3,4,6", {}, r"topology.columns = \[1, 2, 3, 4]"),
        ("t,id,x,y\n0,1,3,4\n0,1,3,15", {}, "line 3.*line 2"),
        ("t,id,x,y\n0,1,3,4\n0,2,,", {}, "line 3"),
        ("t,id,x,y\n0,1,3,inf", {}, "line 2"),
        ("t,id,lon,lat\n0,1,3,50\n1,1,3,50\n2,1,0,0", {"degrees": True}, "line 4"),
        ("0 1 2 3", {"name": "walk.movements"}, "2D"),
    ],
)
def test_doubt_stops_with_the_cause(recorded, text, settings, message):
    with pytest.raises(InputError, match=message):
        assemble(recorded(text, **settings))


def test_degrees_become_metres_also_across_the_date_line(recorded):
    text = "t,id,lat,lon\n0,a,60,179.999\n0,b,60,-179.999\n0,c,60.001,179.999"
    [[a, b, c]] = np.array(places(recorded(text, degrees=True), 0))
    assert [*(b - a), *(c - a)] == pytest.approx([111.2, 0, 0, 111.2], abs=0.1)


@pytest.mark.parametrize(
    ("at_end", "end", "together"), [("repeat", 20, 12), ("silence", 20, 6), ("halt", 10, 6)]
)
def test_the_end_of_a_recording(recorded, tmp_path, at_end, end, together):
    scenario = recorded(at_end=at_end).replace({"halt": {"rule": "time", "max_time": 20}})
    result = simulate(scenario, engine="actors", log=tmp_path / "run.jsonl")
    assert (result.time, result.network.fixes, result.network.area) == (end, 3, (-5, 0, 5, 4))
    assert result.connectivity.peers == pytest.approx(together / end, abs=0.02)
    assert result.connectivity == simulate(scenario, engine="actors").connectivity
    log = RunLog(tmp_path / "run.jsonl")
    assert next(log.positions([12.5])).tolist() == [[-2.5 if at_end == "repeat" else 5, 4], [0, 0]]
    (tmp_path / "fixes.csv").unlink()
    assert (log.result.network, log.result.connectivity) == (result.network, result.connectivity)


# Three take turns in one corridor, each for a fifth of the time. The base is seen once.
TURNS = "t,id,x,y\n0,a,0,0\n20,a,1,0\n40,b,0,0\n60,b,1,0\n80,c,0,0\n100,c,1,0\n30,base,0,1\n"


@pytest.mark.parametrize(
    ("stay", "peers", "absent"), [(None, 0, 0.85), (["base"], 0.3, 0.6), (True, 3, None)]
)
def test_an_agent_that_is_not_there_has_no_peers(recorded, tmp_path, stay, peers, absent):
    scenario = recorded(TURNS, stay=stay).replace({"halt": {"rule": "time", "max_time": 10}})
    result = simulate(scenario, engine="actors", log=tmp_path / "run.jsonl")
    had, log = result.connectivity, RunLog(tmp_path / "run.jsonl")
    assert (had.peers, had.absent) == pytest.approx((peers, absent), abs=0.01)
    assert log.result.connectivity == had
    assert (result.messages[0] > 0) == (peers > 0)
    assert ("absent for" in summary(result)) == (absent is not None)
    is_placed = ~np.isnan(next(log.positions([5]))).any(axis=1)
    assert is_placed.tolist() == [stay is True, True, bool(stay), stay is True]


def test_a_contact_ends_when_an_agent_leaves(recorded):
    visits = "".join(f"{i},v{i},0,0\n{i + 10},v{i},1,0\n" for i in range(60))
    scenario = recorded("t,id,x,y\n" + visits, stay=None, range=2)
    # Two visits that overlap do so for half of their length, on average.
    assert of_movement(scenario, 7).contact == pytest.approx(0.5, rel=0.2)


@pytest.mark.parametrize(("stride", "stray"), [(0, 0), (3, 0), (40, 0), (3, 1e6)])
def test_peers_are_those_in_range_whatever_the_speed(stride, stray):
    rng = np.random.default_rng(1)
    steps = rng.normal(0, stride, (8, 150, 2)).cumsum(0)
    paths = rng.uniform(0, 200, (150, 2)) + steps + np.array([-100, 5e6])
    paths[3, 0] += stray
    times, (x, y) = (
        np.arange(8)[:, None] * 20 + rng.uniform(0, 15, (8, 150)),
        paths.reshape(-1, 2).T,
    )
    fixes = pl.DataFrame({"t": times.ravel(), "id": np.tile(np.arange(150), 8), "x": x, "y": y})
    moving = assemble(on({"kind": "positions", "file": fixes, "range": 14})).network.fresh().peers
    ticks, found = np.sort(rng.integers(0, 2000, 12)).tolist(), 0
    for tick, at in zip(ticks, moving.positions(ticks), strict=True):
        now = moving.moment(tick) / 5
        at = np.where(((times[0] <= now) & (now <= times[-1]))[:, None], at, np.nan)
        for agent in range(0, 150, 5):
            near = set(np.flatnonzero(np.hypot(*(at - at[agent]).T) <= 14).tolist()) - {agent}
            assert {i for i in range(150) if moving.in_touch(agent, i, tick)} - {agent} == near
            count = moving.count_peers(agent, tick)
            assert [moving.nth_peer(agent, tick, i) for i in range(count)] == sorted(near)
            assert moving.pick(agent, tick, rng.random()) in (near or {NONE})
            found += count
    assert found > 100
