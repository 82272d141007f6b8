"""The player in a browser. The helpers keep to what both browsers' pages can do."""

import re
from collections import Counter
from html import unescape
from unittest.mock import patch

import networkx as nx
import numpy as np
import polars as pl
import pytest
from scipy.spatial.distance import pdist

from sds_actors import RunLog, Scenario, Variant, simulate
from sds_actors.view.intervention_marks import interventions
from sds_actors.view.player import story
from sds_actors.view.run_view import Run
from tests.replay.runs import noisy, write_log
from tests.support import synthetic
from tests.view.firefox import in_both_browsers
from tests.view.test_layout import visits
from tests.view.test_own_problems import box, menu

HOSTILE = "</script><img/src=x/onerror=alert(1)>"
BLUE = [0, 114, 178, 255]
QUORUM = [{"kind": "quorum", "threshold": 0.2}, {"kind": "mute", "share": 0.1}]


@pytest.fixture
def watch(visit):
    """Opens a log's player alone, which spares the report's charts, and waits for it to start."""

    def watch(log, is_focused=True):
        page = visit(html=unescape(re.search('srcdoc="(.*)"', log._repr_html_(), re.DOTALL)[1]))
        page.evaluate(
            """async (isFocused) => {
            const player = document.querySelector(".player");
            while (player.hidden) await new Promise(requestAnimationFrame);
            if (isFocused) player.focus();
        }""",
            is_focused,
        )
        return page

    return watch


@pytest.fixture(scope="module")
def eventful(tmp_path_factory):
    return write_log(tmp_path_factory.mktemp("run"), noisy(protocol__variant=QUORUM), "messages")


def each(page, selector, expression="part.textContent"):
    return page.evaluate(f"[...document.querySelectorAll({selector!r})].map(part => {expression})")


def text(page, selector):
    return each(page, selector)[0]


def put(page, selector, value):
    each(page, selector, f"(part.value = {value}, part.dispatchEvent(new Event('change')))")


def seek(page, time):
    put(page, ".clock", time)


def clock(page):
    return float(each(page, ".clock", "part.value")[0])


def census(page, column=-1):
    rows = each(page, ".census tr", "[...part.cells].map(cell => cell.textContent)")[1:]
    return Counter({row[0]: int(row[column].replace(",", "")) for row in rows})


def pixel(page, x, y):
    """The most opaque of the stage's pixels around a point."""
    block = f"[...part.getContext('2d').getImageData({x - 1}, {y - 1}, 3, 3).data]"
    return max(np.reshape(each(page, ".stage", block), (9, 4)).tolist(), key=lambda rgba: rgba[3])


def test_the_counts_are_what_the_log_says(eventful, watch):
    result, log = eventful
    page, best, seen = watch(log), result.winner, Counter()
    faulty = set(log.events("faulty")["agent"])
    for time in (0, 3.3, 10, 16, 31.25, 40):
        seek(page, time)
        shown, clusters = census(page), log.clusters(time)
        past = log.events("crash", "recover", "decide").filter(pl.col("time") <= time)
        down = set(past.filter(event="crash")["agent"]) - set(past.filter(event="recover")["agent"])
        active = sum(count for name, count in shown.items() if name[:3] in ("cha", "map", "act"))
        leading = clusters.filter(mapping=best.index)["agents"].sum()
        assert shown[f"character {best.mapping}"] == leading
        assert active == clusters["agents"].sum()
        assert (shown["crashed"], shown["mute"]) == (len(down), len(faulty - down))
        assert shown["decided"] == len(set(past.filter(event="decide")["agent"]) - down - faulty)
        assert shown["inactive"] == 60 - active - len(down | faulty)
        assert text(page, ".split") == ("Partitioned into 2 sides" if 8 <= time < 12 else "")
        seen += shown
    assert all(seen[name] for name in ("crashed", "mute", "decided", "waiting"))

    seek(page, 10)
    for side, held in enumerate(np.split(next(log.holdings([10])), 2), start=1):
        shown = census(page, side)
        assert shown[f"character {best.mapping}"] == np.sum(held == best.index)
        assert shown["inactive"] + shown["mute"] == np.sum(held < 0)


def test_each_leading_cluster_has_a_colour_of_its_own(tmp_path, watch):
    problem = {"size": 60, "scores": [0.9] * 40}
    halt = {"rule": "time", "max_time": 60}
    _, log = write_log(
        tmp_path,
        Scenario(
            seed=1, agents=60, problem=problem, halt=halt, protocol={"relate": "context-sensitive"}
        ),
    )
    page, leaders = watch(log), log.events("leader")
    assert leaders["mapping"].n_unique() > 16
    for time in range(10, 61, 10):
        seek(page, time)
        fills = each(page, ".census div path", "part.getAttribute('fill')")
        colours = dict(zip(each(page, ".census div"), fills, strict=True))
        leading = {colours[f"mapping {each}"] for each in leaders.filter(time=time)["mapping"]}
        assert len(leading - {colours["active elsewhere"]}) == len(leaders.filter(time=time))


@in_both_browsers
def test_moving_agents_and_their_links_are_drawn_as_they_are(tmp_path, watch):
    topology = {"kind": "mobile", "range": 0.5, "speed": 0.05, "edges": "reflect"}
    network = {"topology": topology, "links": {"up": 0.5, "spell": 3}, "latency": 0.4}
    _, log = write_log(
        tmp_path, synthetic(agents=6, time=30, started=0.5, network=network), "messages"
    )
    page = watch(log)
    arrivals = log.events("deliver", "drop").filter(pl.col("reason").ne_missing("late"))
    for arrival in arrivals.group_by("reason", maintain_order=True).head(4).iter_rows(named=True):
        seek(page, arrival["time"])
        put(page, ".chooser", arrival["agent"])
        peers = re.findall(r"\d+", text(page, ".state").split("It can talk to")[1])
        assert (str(arrival["peer"]) in peers) == (arrival["reason"] is None)
    assert set(arrivals["reason"]) == {None, "link-down", "no-contact"}

    put(page, ".speed", 0.01)  # so that no message lingers
    seek(page, 17.3)
    each(page, ".stage", "part.scrollIntoView()")
    (frame,) = each(page, ".stage", "part.getBoundingClientRect().toJSON()")
    margin, places = 0.052 * frame["width"] + 16, next(log.positions([17.3]))
    spots = margin + (places * [1, -1] + [0, 1]) * (frame["width"] - 2 * margin)
    ends = 0
    for agent, (x, y) in enumerate(spots):
        page.mouse.click(frame["x"] + x, frame["y"] + y)
        assert each(page, ".chooser", "part.value") == [str(agent)]
        assert (pixel(page, x, y) == BLUE) == (next(log.holdings([17.3]))[agent] == 0)
        for peer in map(int, re.findall(r"\d+", text(page, ".state").split("It can talk to")[1])):
            assert pixel(page, *(spots[agent] + spots[peer]) / 2)[3] > 200
            ends += 1
    in_range = int(np.sum(pdist(places) <= 0.5))
    assert each(page, "[data-links] b") == [str(ends // 2), str(in_range - ends // 2)]
    assert 0 < ends // 2 < in_range


def test_a_large_complete_graph_shows_its_cuts_while_they_last(tmp_path, watch):
    cuts = [{"start": 2, "end": 5, "links": [[7, 3], [3, 9]]}, {"start": 4, "links": [[0, 1]]}]
    page = watch(write_log(tmp_path, synthetic(agents=40, time=8, network__cuts=cuts))[1])
    for time, down in ((1.99, "0"), (2, "2"), (4.99, "3"), (5, "1")):
        seek(page, time)
        assert each(page, "[data-links]", "[part.dataset.links, part.children[1].textContent]") == [
            ["down", down]
        ]


def test_drops_timeouts_recruitments_and_decisions_are_a_key_away(eventful, watch):
    _, log = eventful
    page = watch(log)

    def first(event, key):
        put(page, ".chooser", -1)
        page.keyboard.press("Home")
        page.keyboard.press(key)
        found = log.events(event).row(0, named=True)
        assert clock(page) == found["time"]
        return found

    def latest_of(agent):
        put(page, ".chooser", agent)
        return text(page, ".history li span")

    drop = first("drop", "d")
    assert re.fullmatch(
        f"misses .* from agent {drop['peer']}: .* by chance", latest_of(drop["agent"])
    )
    assert re.fullmatch(
        f"fails to reach agent {drop['agent']} .* by chance", latest_of(drop["peer"])
    )
    timeout = first("timeout", "t")
    question = log.events("send").filter(agent=timeout["agent"], message="question")
    assert latest_of(timeout["agent"]) == f"times out waiting for agent {question['peer'][0]}"
    recruit = first("recruit", "r")
    assert latest_of(recruit["peer"]).startswith(f"recruits agent {recruit['agent']} to")
    decision = first("decide", "c")
    put(page, ".chooser", decision["agent"])
    page.keyboard.press("End")
    assert f"decided at time {decision['time']:g}" in text(page, ".state")
    page.keyboard.press("Shift+C")
    assert clock(page) == decision["time"]
    page.click("[aria-label='Next decision']")
    assert (clock(page), text(page, ".latest")[:23]) == (
        decision["time"],
        "The player has no later",
    )

    seek(page, 30)
    page.keyboard.press(" ")  # the history is shorter while it plays
    page.wait_for_selector(".history .cut")
    page.click(".play")
    page.click(".scrubber")
    assert clock(page) == pytest.approx(20, abs=0.1)


class Checking(Variant):
    calls = ("confirm",)

    async def diffuse(self):
        hint = None if self.active else await self.hint()
        if hint and await self.call(hint.peer, "confirm", hint.mapping):
            self.adopt(self.now, hint.peer, hint.mapping)

    def on_call(self, now, peer, call, content):
        return self.active


def test_a_drop_leads_to_the_timeout_that_it_caused_and_back(tmp_path, watch):
    # A lost hint is due in the very tick of its timeout, which the log has first.
    network = {"loss": 0.3, "latency": 0.2}
    scenario = synthetic(
        agents=30, time=9, started=0.6, network=network, protocol__variant=Checking
    )
    _, log = write_log(tmp_path, scenario, "messages")
    page, drops, timeouts = watch(log), log.events("drop"), log.events("timeout")
    seen = []
    for _ in range(14):
        page.keyboard.press("d")
        dropped, said = clock(page), text(page, ".latest")
        drop = drops.filter(time=dropped, agent=int(re.search(r"Agent (\d+)", said)[1]))
        asker = drop["agent" if drop["message"][0] in ("hint", "confirm-reply") else "peer"][0]
        (time,) = timeouts.filter(agent=asker, question=drop["question"][0])["time"]
        page.keyboard.press("t")
        assert text(page, ".latest").startswith(f"{time:g}: Agent {asker} times out")
        page.keyboard.press("Shift+D")
        assert text(page, ".latest") == said
        page.keyboard.press("t")
        seen.append((dropped, asker, drop["message"][0]))
    assert len(set(seen)) == 14
    assert {message for *_, message in seen} == {"hint", "question", "confirm", "confirm-reply"}


@pytest.mark.parametrize("name", ["bee", 1])
def test_an_intervention_touches_its_agent_whether_named_by_label_or_by_id(tmp_path, name):
    network = {
        "topology": nx.complete_graph(["ant", "bee", "cat"]),
        "crashes": [{"start": 2, "agents": [name]}],
    }
    halt = {"rule": "time", "max_time": 4}
    scenario = Scenario(seed=1, problem={"size": 9}, network=network, halt=halt)
    simulate(scenario, log=tmp_path / "run.jsonl")
    [(_, [crash])] = interventions(Run(RunLog(tmp_path / "run.jsonl")))
    assert list(crash.start.personal) == [1]


def test_interventions_are_marked_told_and_a_key_away(tmp_path, watch):
    names = ["ant", "bee", "cat", "dog", "eel", "fox"]
    network = {
        "topology": nx.complete_graph(names),
        "cuts": [{"start": 1, "end": 3, "links": [["ant", "bee"], ["cat", "ant"]]}],
        "crashes": [{"start": 2, "end": 3, "agents": ["dog"]}, {"start": 99, "share": 0.5}],
        "partitions": [{"start": 4}],
    }
    scenario = Scenario(
        seed=1,
        problem={"size": 9, "changes": [{"time": 6, "scores": [0.1, 0.9]}]},
        start=[{"agents": ["eel"], "mapping": 7, "time": 5}],
        network=network,
        halt={"rule": "time", "max_time": 8},
    )
    page = watch(write_log(tmp_path, scenario)[1])
    told = [
        "1: A cut takes down 2 links.",
        "2: A crash takes down agent dog.",
        "3: The crash of agent dog ends. The cut of 2 links ends.",
        "4: A partition splits the swarm.",
        "5: Agent eel is placed on mapping 7.",
        "6: The scores change to 0.1 and 0.9.",
    ]
    for sentence in told:
        page.keyboard.press("i")
        assert text(page, ".latest") == sentence
    assert each(page, ".turn", "part.x1.baseVal.value") == [125 * time for time in range(1, 7)]
    spans = each(page, ".bands rect", "[part.x.baseVal.value, part.width.baseVal.value]")
    assert sorted(spans) == [[125, 250], [250, 125], [500, 500]]

    page.click(".finder")
    page.keyboard.type("Cat")  # whose letters are keys elsewhere
    page.keyboard.press("Enter")
    assert each(page, ".history [data-kind=intervention] span") == [
        "The scores change to 0.1 and 0.9.",
        "A partition splits the swarm.",
        "The cut of its link to agent ant ends.",
        "A cut takes down its link to agent ant.",
    ]
    page.click(".flags button:nth-child(2)")
    assert (text(page, ".latest"), census(page)["crashed"]) == (told[1], 1)
    page.fill(".finder", "yak")
    assert text(page, ".state") == "No agent has that name."

    page.click(".clock")
    for typed in ("7", "2.5"):
        page.keyboard.type(typed)
        page.keyboard.press("Enter")
        assert clock(page) == float(typed)
    assert text(page, ".news").endswith(told[1])


def test_each_faction_has_a_colour_and_a_count(tmp_path, watch):
    zealots = [{"kind": "zealot", "share": (1 + at) / 10, "mapping": at} for at in (0, 1)]
    scenario = Scenario(
        seed=1,
        agents=40,
        problem={"size": 2, "scores": [1, 1]},
        protocol={"variant": [*zealots, {"kind": "liar", "share": 0.05}]},
        halt={"rule": "time", "max_time": 5},
    )
    page = watch(write_log(tmp_path, scenario)[1])
    seek(page, 5)
    factions = {"zealot-1, for mapping 0": 4, "zealot-2, for mapping 1": 8, "liar": 2}
    assert factions.items() <= census(page).items()
    fills = each(page, ".census div path", "part.getAttribute('fill')")
    colours = dict(zip(each(page, ".census div"), fills, strict=True))
    assert len({colours[name] for name in factions}) == 3
    assert colours["zealot-2, for mapping 1"] == colours["mapping 1"]


@in_both_browsers
def test_the_keys_work_and_focus_shows_anywhere_in_the_player(tmp_path, watch):
    _, log = write_log(tmp_path, noisy(agents=20, halt__max_time=15), "messages")
    page, times, visited = watch(log, is_focused=False), log.events().filter(agent=0)["time"], []
    page.evaluate("void addEventListener('keydown', press => self.taken = press.defaultPrevented)")
    page.keyboard.press("ArrowDown")
    assert page.evaluate("self.taken") is False  # so the page scrolls
    each(page, ".player", "part.focus()")
    for _ in range(8):
        for key in ("Home", "ArrowDown", "ArrowRight", "ArrowRight", "ArrowLeft"):
            page.keyboard.press(key)
        assert (clock(page), each(page, ".chooser", "part.value")) == (times[0], ["0"])
        for key in ("Shift+ArrowRight", "Escape", "+", "-", "-"):
            page.keyboard.press(key)
        assert clock(page) == pytest.approx(times[0] + 1)
        assert each(page, ".chooser, .speed", "part.value") == ["-1", "0.1"]
        for label in ("Pause", "Play"):
            page.keyboard.press(" ")
            assert text(page, ".play") == label
        put(page, ".speed", 0.3)
        page.keyboard.press("Tab")
        if each(page, ".finder:focus"):  # where keys spell a name
            page.keyboard.press("Tab")
        assert each(page, ":focus", "getComputedStyle(part).outlineStyle") == ["solid"]
        visited += each(page, ":focus", "part.className || part.tagName")
    assert {"stage", "chooser", "scrubber", "play", "speed", "clock", "BUTTON"} <= set(visited)


@in_both_browsers
def test_a_few_agents_with_long_names_get_a_table_and_a_chart_that_fit(tmp_path, watch):
    names = [HOSTILE, *(f"sensor-node-in-building-{letter}-east" for letter in "ABCDEFG")]
    network = {"topology": nx.complete_graph(names), "loss": 0.3}
    halt = {"rule": "time", "max_time": 4}
    scenario = Scenario(
        seed=2, problem={"size": 30}, clock={"kind": "lockstep"}, network=network, halt=halt
    )
    _, log = write_log(tmp_path, scenario, "messages")
    page, tests = watch(log), log.events("test")
    for width in (1280, 390):
        page.set_viewport_size({"width": width, "height": 800})
        seek(page, 4)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert not any(each(page, ".few :is(th, td)", "part.scrollWidth > part.clientWidth + 1"))
        lanes = each(page, ".lane", "part.x1.baseVal.value")
        crosses = each(page, ".cross", "part.getBBox().x + part.getBBox().width / 2")
        receivers = [int(np.argmin(np.abs(np.subtract(lanes, x)))) for x in crosses]
        assert sorted(receivers) == sorted(log.events("drop")["agent"]) != []
        assert np.abs(np.subtract.outer(lanes, crosses)).min() > 8
    assert each(page, ".steps td") == [str(mapping) for mapping in tests["mapping"]]
    assert each(page, ".steps td", "part.className === 'active'") == tests["passed"].to_list()
    assert len(each(page, ".sequence [marker-end]")) == len(log.events("deliver")) > 0
    assert set(names) < set(each(page, ".lanes th"))
    assert each(page, "img") == []


@pytest.mark.parametrize(
    ("agents", "limits", "said", "counted"),
    [
        (60, {"CHANGES": 200}, "shows a random sample of", "A sample: "),
        (60, {"MESSAGES": 9000, "BYTES": 15_000}, "Messages and tests are", "waiting, in a sample"),
        (8, {"CHANGES": 30}, "The player ends at time", "8 agents"),
    ],
)
def test_what_does_not_fit_is_sampled(tmp_path, watch, monkeypatch, agents, limits, said, counted):
    for name, limit in limits.items():
        monkeypatch.setattr(story, name, limit)
    _, log = write_log(tmp_path, noisy(agents=agents), "messages")
    page = watch(log)
    page.keyboard.press("End")
    assert said in text(page, ".notes")
    assert counted in text(page, ".census")
    shown = list(map(int, each(page, ".chooser option")[1:]))
    held = next(log.holdings([clock(page)]))[shown]
    assert census(page)["inactive"] + census(page)["crashed"] == np.sum(held < 0)


def test_hypotheses_and_points_have_names_in_a_notebook_and_a_report(tmp_path, visit):
    frame = visit(html=write_log(tmp_path, menu(), "messages")[1]._repr_html_()).frames[1]
    frame.fill(".clock", "2")
    frame.press(".clock", "Enter")
    assert "Soup" in each(frame, ".steps td")  # which no cluster ever holds
    result, log = write_log(tmp_path, box(1), name="box.jsonl")
    with patch("sds_actors.view.pages.page.address", return_value="data:,"):  # spare the charts
        page = visit(log)
    page.press(".stage", "End")
    assert census(page)[f"({result.winner.point[0]:.5g})"] == round(60 * result.winner.share)


def test_an_absent_agent_is_counted_and_said_to_be(tmp_path, watch):
    page = watch(visits(tmp_path))
    put(page, ".chooser", 1)
    for time, absent in [(1, 1), (4, 0)]:
        seek(page, time)
        assert f"of all these, absent and not drawn{absent}" in each(page, "tr")
        assert ("It is absent" in text(page, ".state")) == bool(absent)
