"""Scenarios as people write them, right and wrong."""

import json
import math

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sds_actors import InputError, Scenario, Variant, simulate
from sds_actors.assembly import assemble
from sds_actors.scenario.nested_tables import parse_change
from tests.support import setting_names, synthetic

CLEAN = """\
seed = 1
[problem]
file = "book.txt"
target = "ab"
[protocol]
relate = "context-free"
on_timeout = "stay"
"""


@pytest.fixture
def folder(tmp_path):
    place = tmp_path / "my études"
    place.mkdir()
    (place / "book.txt").write_text("xxabxx")
    return place


def load(folder, text, changes=None):
    (folder / "run.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return Scenario.load(folder / "run.toml", changes)


def test_paths_are_relative_to_the_file(folder):
    assert load(folder, CLEAN).problem.file == folder / "book.txt"


@pytest.mark.parametrize(
    "retype",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("problem", "Problem").replace("file", "FILE"),
        lambda text: text.replace("on_timeout", "on-timeout").replace("stay", "Stay"),
        lambda text: text.replace("context-free", "Context_Free").replace("= 1", "= 1.0"),
    ],
)
def test_other_spellings_make_no_difference(folder, retype):
    assert load(folder, retype(CLEAN)) == load(folder, CLEAN)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "problem is missing"),
        ("agents = 1,5", "not valid TOML.*line 1"),
        (CLEAN.encode("utf-16"), "is UTF-16.*Save it as UTF-8"),
        ("agents =\u00a05", "no-break space"),
        ("\u00a0agents = 5", "no-break space"),
        ("problem.target = \u201cword\u201d", "left double quotation mark"),
        ("problem = {\n  size = 5 }", "same line"),
        ("problem = { size = 5, # few\n background = 0.1 }", "same line"),
        ("problem = { size = 5, }", "comma"),
        ("agents = 5\nagents = 6", "twice"),
        ('problem.file = "C:\\Users\\me.txt"', "backslashes"),
        ("problem.file = 'C:\\me.txt'\nverify = True", "lower case"),
        ('problem.target = "word\nagents = 5', "not closed"),
        ("a = " + "[" * 5000 + "]" * 5000, "nested more than"),
        ("Seed = 2\n" + CLEAN, "given twice"),
        (CLEAN + "[sweep]\n", "it is a study"),
        (CLEAN + "loss = 0.1\n", "protocol.loss is not a setting. Did you mean network.loss"),
    ],
    ids=range(17),
)
def test_bad_files(folder, text, words):
    with pytest.raises(InputError, match=f"run.toml.*{words}"):
        load(folder, text)


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        (
            "network.loss",
            20,
            "network.loss is 20, but it is a probability from 0 to 1. For 20%, write 0.2.",
        ),
        ("network.loss", math.nan, "network.loss is nan, but"),
        ("network.loss", True, "network.loss is true, but"),
        ("network.loss", "0.2", "Write it without quotes."),
        ("network.los", 0.2, "network.los is not a setting. Did you mean loss?"),
        ("agents", 0, "agents is 0, but it is a whole number from 1 to 10,000,000."),
        ("agents", 2.5, "agents is 2.5"),
        ("agents", 10**9, "from 1 to 10,000,000"),
        ("seed", -1, "seed is -1"),
        ("halt.max_time", math.inf, "halt.max_time is inf"),
        ("halt.max_time", 10**8, "raise halt.sample_every to 10"),
        ("halt", 3, "halt is 3, but it is a table"),
        ("protocol.relate", "context-fre", "Did you mean context-free?"),
        ("problem.scores", 0.8, "Write it in square brackets."),
        ("problem.scores", [0.5, 2], "problem.scores[1] is 2"),
        ("problem.size", 2**53 + 1, "problem.size is 9007199254740993"),
        ("problem.kind", "sound", "problem.kind is 'sound', but it is one of text"),
        ("problem", {"space": "ab", "target": ""}, "problem.target is '', but"),
        ("problem", {"space": "ab", "target": "abc"}, "has only 2. Shorten the target"),
        ("problem", {"target": "abc"}, "problem.file is missing"),
        (
            "problem",
            {"file": "absent.txt", "target": "a"},
            "problem.file is 'absent.txt', which cannot be read",
        ),
        (
            "problem",
            {"space": "a", "target": "a", "encoding": "rot13"},
            "problem.encoding is 'rot13'",
        ),
        (
            "network.latency",
            0.001,
            "network.latency averages 0.001, which ticks of 0.01 would distort. "
            "Set clock.tick = 0.001.",
        ),
        ("network.latency", {"kind": "uniform", "low": 2, "high": 1}, "network.latency.low is 2"),
        ("network.latency", {"kind": "uniform", "low": 2}, "network.latency.high is missing"),
        ("network.latency", "fast", "network.latency is 'fast', but it is a time"),
        ("network.topology", "rng", "Did you mean ring?"),
        ("network.topology", "edges.csv", 'Write { kind = "file", file = "..." }'),
        ("protocol.variant", dict, "a subclass of Variant"),
        ("protocol.variant", type("One", (Variant,), {"messages": "hello"}), '("name",)'),
        ("verify.agents", 2000, "verify.agents is 2000, but there are 1000 agents"),
        ("protocol.timeout", 0.015, "Set clock.tick = 0.001."),
        ("clock.tick", 0.03, "does not divide 1"),
        ("clock", {"kind": "lockstep", "spread": 0.1}, "clock.spread makes clocks uneven"),
        ("start.active", 2000, "start.active is 2000, but there are 1000 agents"),
        ("start.mapping", 10**13, "start.mapping is 10000000000000"),
        ("protocol.two_way", True, "needs a text or sequence"),
    ],
)
def test_a_mistake_is_named_with_its_repair(name, value, words):
    with pytest.raises(InputError) as caught:
        assemble(synthetic().replace({name: value}))
    assert words in str(caught.value)


@pytest.mark.parametrize(
    ("text", "change"),
    [
        ("network.loss=0.2", ("network.loss", 0.2)),
        ("network.loss=.2", ("network.loss", 0.2)),
        ("network.loss = 0.2", ("network.loss", 0.2)),
        ("clock.kind=lockstep", ("clock.kind", "lockstep")),
        ("problem.target=1984", ("problem.target", "1984")),
        ("problem.target=True", ("problem.target", "True")),
        ("problem.target=a=b", ("problem.target", "a=b")),
        ("problem.ignore_case=True", ("problem.ignore_case", True)),
        ("network.links={up=0.5}", ("network.links", {"up": 0.5})),
    ],
)
def test_set_reads_toml_or_plain_text(text, change):
    assert parse_change(text) == change


def test_a_change_reaches_into_shorthand_and_lists():
    changes = {"network.topology": "ring", "network.crashes": [{"start": 1, "share": 0.1}]}
    deeper = {"network.topology.degree": 6, "network.crashes.0.share": 0.5}
    for scenario in (
        synthetic().replace(changes | deeper),
        synthetic().replace(changes).replace(deeper),
    ):
        assert (scenario.network.topology.degree, scenario.network.crashes[0].share) == (6, 0.5)


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        ({"clock.kind": "Lock-step"}, {"clock.kind": "lockstep"}),
        ({"network.topology": "smallworld"}, {"network.topology": "small-world"}),
        ({"network.partitions[0].groups": 3.0}, {"network.partitions.0.groups": 3}),
    ],
)
def test_other_ways_to_type_a_change(typed, clean):
    scenario = synthetic(network__partitions=[{"start": 1}])
    assert scenario.replace(typed) == scenario.replace(clean)


@pytest.mark.parametrize(
    "changes",
    [
        {"network.latency": 0.3},
        {"halt.rule": "activation"},
        {"agents": 49},
        {"problem.size": 10**7},
        {"clock.tick": 0.1},
        {"network.topology.kind": "ring"},
    ],
)
def test_what_was_left_out_follows_a_change_to_a_resolved_scenario(changes):
    given = Scenario(problem={"size": 9}, network={"topology": "torus"}, halt={"max_time": None})
    resolved = assemble(given).scenario
    afresh = given.replace(changes | {"seed": resolved.seed})
    assert assemble(resolved.replace(changes)).scenario == assemble(afresh).scenario


@pytest.mark.parametrize(("stated", "kind"), [({}, "fasta"), ({"kind": "text"}, "text")])
def test_an_implied_kind_follows_the_file(stated, kind):
    scenario = Scenario(problem={"file": "book.txt", "target": "a", **stated}).replace({"seed": 1})
    assert scenario.replace({"problem.file": "genome.fa"}).problem.kind == kind


def test_no_default_is_refused():
    resolved = assemble(synthetic(agents=5, verify=True, clock__tick=0.004)).scenario
    assert (resolved.verify.agents, resolved.network.latency) == (5, 0.012)


def test_a_result_as_json_repeats_its_run(folder):
    scenario = load(folder, CLEAN, {"seed": None, "agents": 30, "network.topology": "ring"})
    first = simulate(scenario).to_dict()
    assert simulate(Scenario(**json.loads(json.dumps(first))["scenario"])).to_dict() == first
    assert simulate(scenario).seed != first["seed"]


WORDS = st.sampled_from(
    [
        "0",
        "1",
        "-1",
        "0.5",
        "1e-7",
        "3",
        "1e400",
        "nan",
        "true",
        "[]",
        "{}",
        "[0.5]",
        "[[1], [2]]",
        "[{start=1}]",
        "[{start=0,share=0.5}]",
        "{up=0.5}",
        "ring",
        "torus",
        "random",
        "lockstep",
        "scale-free",
        "small-world",
        "stable",
        "contacts",
        "file",
        "null",
        "1979-05-27",
        "9" * 5000,
        ".",
    ]
)


@settings(
    max_examples=600,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(
    st.lists(
        st.tuples(st.sampled_from(setting_names(tables=True)), WORDS | st.text(max_size=5)),
        max_size=3,
    )
)
def test_any_set_gives_a_result_or_a_clear_error(pairs):
    base = Scenario(seed=1, agents=16, problem={"size": 9}, halt={"max_time": 3})
    try:
        scenario = base.replace(dict(parse_change(f"{name}={value}") for name, value in pairs))
        outcome = simulate(
            scenario, engine="compiled", on_sample=lambda sample: sample.time > 2
        ).reason
    except InputError as error:
        outcome = str(error)
    assert outcome
    assert "pydantic" not in outcome
