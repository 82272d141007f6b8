"""Tables and formats of positions, as trackers and generators write them."""

import io
import json
import re

import numpy as np
import pandas as pd
import pytest

from sds_actors.errors import InputError
from sds_actors.readers.networks import read_fixes
from sds_actors.scenario.network_settings import PositionFile
from sds_actors.scenario.upgrade import upgraded

# The time, the agent, x and y.
FIXES = [(0, 1, 2, 7), (6, 1, 3, 7), (12, 1, 4, 8), (0, 2, 9, 5), (6, 2, 8, 5), (12, 2, 7, 4)]
WIDE = "0,2,7,9,5\n6,3,7,8,5\n12,4,8,7,4\n"


def rows(template, head=""):
    lines = (template.format(t=t, a=a, x=x, y=y, n=n) for n, (t, a, x, y) in enumerate(FIXES, 1))
    return "\n".join([head, *lines])


def listed(fixes):
    agents = [int(fixes.labels[agent][-1]) for agent in fixes.agents]
    return list(zip(fixes.times, agents, fixes.x, fixes.y, strict=True))


@pytest.fixture
def read(tmp_path):
    def read(content, **settings):
        """The settings that a reading records must give the same fixes."""
        if isinstance(content, str):
            (tmp_path / "moves.txt").write_text(content)
            content = tmp_path / "moves.txt"
        settings = {"file": content, "range": 3} | settings
        fixes, reading = read_fixes(PositionFile(**settings))
        again, _ = read_fixes(PositionFile(**reading | settings))
        assert (listed(again), again.stays.tolist()) == (listed(fixes), fixes.stays.tolist())
        return fixes

    return read


SUMO = "timestep_time;vehicle_angle;vehicle_id;vehicle_pos;vehicle_x;vehicle_y"
MOVEBANK = (
    "event-id,visible,timestamp,location-long,location-lat,tag-local-identifier,"
    "individual-local-identifier\n7,false,2021-06-01 09:00:03.000,0,0,t,Fox 1"
)
LAYOUTS = {
    "row numbers": (rows("{n},{a},{t},{x},{y}", "id,trajectory_id,t,x,y"), {}),
    "an empty column": (rows(",{a},{t},{x},{y}", "name,particle,t,x,y"), {}),
    "bounds": (rows("{t} {a} {x} {y}", "0 2 0 10 0 10"), {"columns": [1, 2, 3, 4]}),
    "units": (rows("{t},{a},{x},{y}", "t,id,x,y\ns,,m,m"), {}),
    "units in brackets": (rows("{t};{a};{x};{y}", "Trial\ntime;id;x;y\n[s];-;[cm];[cm]"), {}),
    "no units": (rows("{t},{a},{x},{y}", "t,id,x,y\n,,-,-"), {}),
    "times of day": (rows("14:05:{t:02},{a},{x},{y}", "time,id,x,y"), {}),
    "a date apart": (rows("14:05:{t},{a},{x},{y},1 June 2021", "time,id,x,y,date"), {}),
    "a coarse clock": (rows("{t},{a},{x},{y}", "t,id,x,y\n6,1,2,6\n6,1,4,8"), {}),
    "every row twice": (rows("{t},{a},{x},{y}", rows("{t},{a},{x},{y}", "t,id,x,y")), {}),
    "trackpy": (rows("{t},{y},{x},50,{t},{a}", "frame,y,x,mass,frame,particle"), {}),
    "sumo": (rows("{t}.00;90.00;car{a};5.10;{x}.00;{y}.00", SUMO) + "\n13.00;;;;;", {}),
    "movebank": (
        rows("{n},true,2021-06-01 09:00:{t:02}.000,{x},{y},t,Fox {a}", MOVEBANK),
        {"degrees": False},
    ),
    "wide": ("time,x1,y1,x2,y2\n" + WIDE, {}),
    "wide, label first": ("Arena\nt,bot1_x,bot1_y,bot2_x,bot2_y\ns,m,m,m,m\n" + WIDE, {}),
    "wide, with a gap": ("frame,X_1 (m),Y_1 (m),X_2 (m),Y_2 (m)\n" + WIDE + "18,,,NaN,NaN", {}),
    "wide frame": (pd.read_csv(io.StringIO("t,x1,y1,x2,y2\n" + WIDE), index_col="t"), {}),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_each_layout_gives_the_same_fixes(read, name):
    content, settings = LAYOUTS[name]
    fixes = read(content, **settings)
    assert (listed(fixes), fixes.stays.any()) == (FIXES, False)


@pytest.mark.parametrize(
    ("content", "settings"),
    [
        (rows("{t} {a} {x} {y}", "0 12 0 10 0 10"), {}),
        (rows("{a},{t},{x},{y},{n},", "player,frame,x,y,z,name"), {}),
        (rows("{n},{a},{t},{x},{y}", "id,walker,t,x,y"), {}),
        (rows("{t},{a},{x},{y},{n}", "t,id,x,y,z"), {}),
        (rows("{t} {a} {x} {y}", "0 10 0 10"), {"columns": [1, 2, 3, 4]}),
        (rows("{t} {a} {x} {y}", "0 2 0 10 0"), {"columns": [1, 2, 3, 4]}),
        ("t,ant1_x,ant1_y,bee2_x,bee2_y\n" + WIDE, {}),
    ],
    ids=range(7),
)
def test_the_first_advice_of_a_question_leads_to_the_fixes(read, content, settings):
    with pytest.raises(InputError) as question:
        read(content, **settings)
    advice = r'topology\.(\w+)(?: =| to their numbers, as in) (\[.*?]|".*?"|true)'
    name, value = re.search(advice, str(question.value)).groups()
    assert listed(read(content, **settings | {name: json.loads(value)})) == FIXES


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        (rows("{n},{a},{t},{x},{y}", "id,who,t,x,y"), {"columns": [3, 1, 4, 5]}, "1 is not the"),
        ("time,x1,y1,x2,y2\n" + WIDE, {"columns": [1, 2, 3, 4]}, "one fix"),
        (LAYOUTS["trackpy"][0], {"columns": ["frame", 6, 3, 2]}, "name 'frame'.*1 or 5"),
        (rows("{t},{a},{x},{y},{x},{y}", "frame,thing,x1,y1,x2,y2"), {}, "wide"),  # boxes
        ("t,pos_x,pos_y,vel_x,vel_y\n" + WIDE, {}, "wide"),
        (rows("{t},7,{x},{y}", "t,id,x,y"), {}, "line 5.*line 2.*same time"),
        (rows("{t},{a},{x},{y}", rows("{t},{a},{x}.5,{y}", "t,id,x,y")), {}, "one recording"),
        ("time,id,x,y\n23:59:50,1,0,0\n00:00:10,1,1,1", {}, "line 3.*another day"),
        ("day,time,id,x,y\n1,09:00,1,0,0\n2,09:30,1,1,1", {}, "line 2.*as a time"),
        ("t,id,x,y\nsoon,ant,0,0\n1,ant,1,1\n2,ant,1,1", {}, "line 2"),
        ("t,path\n0,LINESTRING\n1,LINESTRING", {}, "No other layout.*DataFrame"),
        (rows("{t},{a},{x},{y}", "t,id,x,y"), {"stay": ["base"]}, "stay names 'base'"),
        ('$ns_ at 0 "$node_(1) setdest 1 1 1"', {}, "line 1.*never placed"),
        ('$node_(1) set X_ 0\n$ns_ at 3 "$node_(1) set X_ 1"', {}, "line 2.*DataFrame"),
    ],
    ids=range(14),
)
def test_what_would_be_misread_names_the_cause(read, content, settings, message):
    with pytest.raises(InputError, match=message):
        read(content, **settings)


def test_stations_that_are_listed_once_need_to_stay(read):
    content = "id,t,x,y\n" + "".join(f"{i},0,{i},0\n" for i in range(1, 6))
    with pytest.raises(InputError, match="stay = true"):
        read(content)
    assert read(content, stay=True).stays.tolist() == [True] * 5


def test_latitude_is_not_x_except_in_an_old_log(read):
    content = "lat,lon,t,who\n" + "".join(f"60,5.0{a},{t},{a}\n" for t in (0, 9) for a in (1, 2))

    def apart(**settings):
        fixes = read(content, **settings)
        return np.hypot(np.ptp(fixes.x), np.ptp(fixes.y))

    stored = {"kind": "positions", "degrees": True, "columns": [3, 4, 1, 2]}
    with pytest.raises(InputError, match=r"columns = \[3, 4, 2, 1]"):
        apart(**stored)
    assert apart(degrees=True, columns=[3, 4, 2, 1]) == pytest.approx(556, abs=1)
    old = upgraded({"network": {"topology": stored | {"file": ""}}}, 3)["network"]["topology"]
    del old["file"]
    assert apart(**old) == pytest.approx(1112, abs=1)


NS2 = """# nodes: 2, pause: 2.00
$node_(1) set X_ 0.0
$node_(1) set Y_ 0.0
$node_(1) set Z_ 0.0
$god_ set-dist 1 2 1
$ns_ at 2.0 "$node_(1) setdest 6.0 8.0 5.0"
$ns_ at 3.0 "$god_ set-dist 1 2 2"
$ns_ at 8.0 "$node_(1) setdest 0.0 0.0 0.0"
$ns_ at 6.0 "$node_(1) setdest 6.0 100.0 1.0"
$node_(2) set X_ 4.0
$node_(2) set Y_ 5e1
"""


def test_an_ns2_node_waits_arrives_and_is_turned_by_its_next_order(read):
    fixes = read(NS2)
    walk = [(0, 1, 0, 0), (2, 1, 0, 0), (4, 1, 6, 8), (6, 1, 6, 8), (8, 1, 6, 10)]
    assert (listed(fixes), fixes.stays.all()) == ([*walk, (0, 2, 4, 50)], True)


def test_a_slow_last_leg_does_not_prolong_what_setdest_wrote(read):
    content = NS2 + '$ns_ at 8.0 "$node_(2) setdest 4 0 0.01"\n$ns_ at 9 "$node_(1) setdest 6 7 1"'
    assert listed(read(content))[-1] == pytest.approx((12, 2, 4, 49.96))
    assert read(content.replace("$god_", "#").replace('$ns_ at 3.0 "', "")).times.max() == 5008


def test_vehicles_that_sumo_exports_to_ns2_may_come_and_go(read):
    content = "".join(
        f"$node_({node}) set X_ 1\n$node_({node}) set Y_ 0\n"
        f'$ns_ at {time} "$node_({node}) setdest 1 0 0.00"\n'
        f'$ns_ at {time + 1} "$node_({node}) setdest 3 0 2.00"\n'
        for node, time in [(0, 0), (1, 30)]
    )
    with pytest.raises(InputError, match="stay = false"):
        read(content)
    assert read(content, stay=False).times.tolist() == [0, 1, 2, 30, 31, 32]
    assert read(content, stay=True).times.tolist() == [0, 1, 2, 0, 30, 31, 32]
