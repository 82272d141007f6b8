"""Each of the field's layouts gives the same small network, at once or after one answer."""

import bz2
import gzip
import io
import lzma
import zipfile

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.io
from click.testing import CliRunner

from sds_actors import InputError, RunLog, simulate
from sds_actors.assembly import assemble
from sds_actors.cli import commands
from sds_actors.scenario import Scenario
from sds_actors.scenario.upgrade import upgraded
from sds_actors.view.terminal.run_summary import summary
from tests.network.support import on

PAIRS = [(1, 2), (1, 4), (2, 3), (3, 4), (2, 5), (4, 5), (3, 5), (1, 3), (5, 6), (6, 7), (4, 7)]
GRAPH = nx.Graph()
GRAPH.add_nodes_from(range(1, 8))
GRAPH.add_edges_from(PAIRS)
WORDS = nx.relabel_nodes(GRAPH, dict(enumerate("- ant bee cow doe eel fox gnu".split())))  # noqa: SIM905
MATRIX = nx.to_numpy_array(GRAPH, dtype=int)


def rows(template, head=""):
    """Contact i starts at 1000 + 50 i, and lasts 200."""
    return head + "".join(
        template.format(a=a, b=b, i=i, step=i // 2, start=1000 + 50 * i, end=1200 + 50 * i) + "\n"
        for i, (a, b) in enumerate(PAIRS)
    )


def written(write, *data, **options):
    file = io.BytesIO()
    write(*[file if each is ... else each for each in data], **options)
    return file.getvalue()


def zipped(text):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("edges.txt", text)
    return file.getvalue()


def read_twice(topology):
    """What the resolved scenario records must lead to the same network."""
    setup = assemble(on(topology))
    recorded = {key: value for key, value in setup.scenario.network.topology if value is not None}
    again = assemble(on(recorded))
    assert setup.wiring.reading.keys() <= recorded.keys() | {"separator"}
    assert (again.labels, again.network.peers) == (setup.labels, setup.network.peers)
    assert again.scenario.to_dict() == setup.scenario.to_dict()
    return setup


@pytest.fixture
def load(tmp_path):
    def load(content, name="network.txt", **settings):
        if isinstance(content, str | bytes):
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
            content = tmp_path / name
        return read_twice({"file": content, **settings})

    return load


def links(setup):
    peers = setup.network.peers
    starts = np.repeat(np.arange(setup.agents), np.diff(peers.first))
    return {(a + 1, b + 1) for a, b in zip(starts.tolist(), peers.members, strict=True)}


def meetings(setup):
    """The file's times, to 10, at which each pair is in touch. A unit of time is 20."""
    peers, step = setup.network.peers, setup.timing.per_unit // 2
    return [
        [1000 + 10 * k for k in range(70) if peers.in_touch(a - 1, b - 1, k * step)]
        for a, b in PAIRS
    ]


def lasting(length):
    return [list(range(1000 + 50 * i, 1000 + 50 * i + length, 10)) for i in range(len(PAIRS))]


BOTH_WAYS = {*PAIRS, *((b, a) for a, b in PAIRS)}
EVENTS = "".join(sorted(rows("{start} CONN {a} {b} up\n{end} CONN {b} {a} down").splitlines(True)))
VERTICES = "".join(f'{i} "the {name}" 0.1 0.2\n' for i, name in enumerate(WORDS, 1))
NAMED = pd.DataFrame(MATRIX, *[[f"{name} b" for name in WORDS]] * 2)
SUMO = "timestep_time;vehicle_id;vehicle_x;vehicle_y\n"
GRAPHS = {
    "1.2.gexf": written(nx.write_gexf, GRAPH, ...).replace(
        b"www.gexf.net/1.2draft", b"gexf.net/1.2"
    ),
    "a.graphmlz": gzip.compress(written(nx.write_graphml, GRAPH, ...)),
    "nested.graphml": rows(
        '<edge source="{a}" target="{b}"/>',
        '<graphml><key id="p" for="node" attr.name="pos" attr.type="vector_float"/>'
        '<graph edgedefault="undirected"><node id="1"><graph>',
    )
    + "</graph></node></graph></graphml>",
    "a.paj": rows("{a} {b}", "*Network a\n*Vertices 7\n*Edges\n") + "*Partition p\n*Vertices 7\n1",
    "printed.adjlist": "".join(f"{a}: {list(GRAPH[a])}\n" for a in GRAPH),
    "printed.txt": rows("[{a} {b}]"),
    "r numbers.csv": pd.DataFrame(MATRIX, list(GRAPH), [f"V{i}" for i in GRAPH]).to_csv(),
    "r names.csv": NAMED.rename(columns=lambda name: name.replace(" ", ".")).to_csv(),
    "index.csv": NAMED.reset_index(drop=True).to_csv(),
    "side numbers.csv": pd.DataFrame(MATRIX).to_csv(header=False),
    "capitals.csv": NAMED.rename(columns=str.upper).to_csv(),
    "flags.csv": (NAMED > 0).to_csv(),
    "a.graphml": written(nx.write_graphml, GRAPH, ...),
    "graphml.txt": written(nx.write_graphml, GRAPH, ...),
    "a.gexf": written(nx.write_gexf, GRAPH, ...),
    "a.gml.gz": gzip.compress(written(nx.write_gml, WORDS, ...)),
    "repeats.gml": 'Creator "x"\ngraph\n[\n'
    + "".join(f"node [ id {i} ]\n" for i in GRAPH)
    + rows("edge [ source {a} target {b} ]") * 2
    + "]",
    "a.net": written(nx.write_pajek, WORDS, ...),
    "no arcs.net": rows("{a} {b} 1", f"*Vertices 7\n{VERTICES}*Arcs\n*Edges\n"),
    "lists.net": "*Vertices 7\n*Edgeslist\n" + "\n".join(nx.generate_adjlist(GRAPH)),
    "a.mtx": written(scipy.io.mmwrite, ..., nx.to_scipy_sparse_array(GRAPH)),
    "b.mtx": rows("{b} {a}", "%MatrixMarket matrix coordinate pattern symmetric\n7 7 11\n"),
    "a.adjlist": written(nx.write_adjlist, GRAPH, ...),
    "b.adjlist": "".join(f"{a}: {' '.join(map(str, GRAPH[a]))}\n" for a in GRAPH),
    "a.sif": rows("p{a}\tpp\tp{b}"),
    "savetxt.txt": written(np.savetxt, ..., MATRIX * 0.5),
    "title.csv": "Who knows whom\n\n" + pd.DataFrame(MATRIX).to_csv(index=False, header=False),
    "labelled.csv": nx.to_pandas_adjacency(WORDS).to_csv(),
    "numbered.csv": pd.DataFrame(MATRIX).to_csv(),
    "top labels.csv": nx.to_pandas_adjacency(WORDS).to_csv(index=False),
    "top numbers.csv": pd.DataFrame(MATRIX).to_csv(index=False),
    "r matrix.txt": nx.to_pandas_adjacency(WORDS).to_csv(sep=" ").lstrip(),
    "r rows.txt": rows('"{i}" "v{a}" "v{b}"', '"from" "to"\n'),
    "snap.txt": rows("n{a}\tn{b}", "# Nodes: 7\n# FromNodeId\tToNodeId\n"),
    "series.txt": "n6 n7\n" + rows("n{a} n{b}"),
    "tuples.edgelist": rows("(0, {a}) (0, {b}) {{}}"),
    "intervals.csv": rows("{start},{end},{a},{b}", "start,end,id1,id2\n"),
    "weighted.txt": rows("{a} {b} 0.{i}"),
    "one.txt": EVENTS,
    "pandas words.csv": rows("v{a},v{b}", "0,1\n"),
    "r row names.csv": rows('"{i}","v{a}","v{b}",""', '"","from","V1","reason"\n'),
    "pajek.mat": "*Vertices 7\n*Matrix\n" + written(np.savetxt, ..., MATRIX).decode(),
    "project.paj": rows(
        "{a} {b}", "*Partition p\n*Vertices 2\n1\n1\n*Network a\n*Vertices 7\n*Edges\n"
    ),
    "relations.net": rows("{step}: {a} {b}", "*Vertices 7\n*Edges\n"),
    "mixed.gexf": rows(
        '<edge source="{a}" target="{b}" type="directed"/><edge source="{b}" target="{a}"/>',
        '<gexf xmlns="http://gexf.net/1.3"><graph><attributes class="edge">'
        '<attribute id="0" title="size" type="short"/></attributes><edges>',
    )
    + "</edges></graph></gexf>",
    "a.txt.bz2": bz2.compress(rows("{a} {b}").encode()),
    "a.csv.xz": lzma.compress(rows("{a},{b}").encode()),
    "a.zip": zipped(rows("{a} {b}")),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_a_graph_is_read_from_each_format(load, name):
    assert links(load(GRAPHS[name], name)) == BOTH_WAYS


@pytest.mark.parametrize(
    "data",
    [
        MATRIX,
        MATRIX > 0,
        np.array(PAIRS),
        np.array(PAIRS, float),
        nx.to_scipy_sparse_array(GRAPH),
        nx.to_scipy_sparse_array(GRAPH, format="dok"),
        nx.to_pandas_adjacency(WORDS),
        nx.to_pandas_adjacency(WORDS).iloc[:, [3, 0, 6, 1, 5, 2, 4]],
        pd.DataFrame(MATRIX).iloc[:, [3, 0, 6, 1, 5, 2, 4]],
        nx.to_pandas_edgelist(WORDS),
        nx.to_pandas_edgelist(WORDS).assign(weight=1).set_index(["source", "target"]),
        pd.DataFrame(PAIRS),
        pl.DataFrame(PAIRS, schema=["From", "To"], orient="row"),
    ],
    ids=lambda data: type(data).__name__,
)
def test_a_graph_is_read_from_python(data):
    assert links(read_twice(data)) == BOTH_WAYS


@pytest.mark.parametrize(
    ("content", "length"),
    [
        (EVENTS, 200),
        ("5 C M1 1 2 100\n" + EVENTS.replace(" ", "\t"), 200),
        (EVENTS.replace("CONN ", ""), 200),
        (rows("{a},{b},{start},{end}", "id1,id2,Start,End\n"), 200),
        (rows("{start},v{a},v{b}", "0,1,2\n"), 20),
        (pd.read_csv(io.StringIO(rows("{start},{a},{b}", "t,i,j\n")), index_col="t"), 20),
        (rows("{start};{a};{b};200", "time;source;target;Duration (s)\n"), 200),
        (pd.read_csv(io.StringIO(rows("{start},{end},{a},{b}", "t,end,i,j\n"))), 200),
        (rows("{a} {b} {start}"), 20),
        (rows("{start} p{a} p{b}"), 20),
        (rows("{start} {a} {b} 3A 3A"), 20),
        (rows("{a} {b} 1 {start}", "% asym positive\n% 11 7 7\n"), 20),
        (
            rows("{start},{a},{b},-70\n{start},{a},-1,0\n0,{b},-2,-9", "# t,user_a,user_b,rssi\n"),
            20,
        ),
        (rows("{a},{b},{start},{end}", "i,j,timestamp,end_timestamp\n"), 200),
        (EVENTS.replace("CONN ", "").replace("up", "connect").replace("down", "disconnect"), 200),
        (
            "from,to,date,hour\n"
            + "".join(
                f"{a},{b},2024-01-31,8:{50 * i // 60:02}:{50 * i % 60:02}\n"
                for i, (a, b) in enumerate(PAIRS)
            ),
            20,
        ),
    ],
    ids=range(16),
)
def test_a_trace_is_read_from_each_layout(load, content, length):
    setup = load(content, kind="contacts", at_end="silence")
    assert (setup.agents, meetings(setup)) == (7, lasting(length))


@pytest.mark.parametrize(
    ("content", "answer"),
    [
        (rows("{a} {b}", "7 11\n"), {"header": True}),
        (rows("{a} {b}", "7 7 11\n"), {"header": True}),
        (rows("{a},{b}", "0,1\n"), {"header": True}),
        (rows("v{a},v{b}", "who,whom\n"), {"header": True}),
        (rows("{a},{b}", "Survey\nwho,whom\n"), {"format": "table"}),
        (rows("1{i:02},{a},{b}"), {"columns": [2, 3]}),
        (rows("{start} {a} {b}"), {"columns": [2, 3]}),
        (rows("{start} {a} {b}", "V1 V2 V3\n"), {"columns": [2, 3]}),
        (rows("q{a} pp q{b}"), {"columns": [1, 3]}),
        (rows("v{a} v{b}\t{end}"), {"separator": " "}),
        ("\n".join(nx.generate_adjlist(GRAPH)), {"format": "adjacency-list"}),
        (NAMED.stack().rename_axis(["from", "to"]).to_csv(), {"zeros": "drop"}),
        (written(np.savetxt, ..., MATRIX + np.eye(7)), {"format": "matrix"}),
        (rows("{a} {b} 1 [1-5]", "*Vertices 7\n*Edges\n"), {"attributes": False}),
        (GRAPHS["a.gexf"].replace(b"<edge ", b'<edge start="1" '), {"attributes": False}),
        (GRAPHS["a.gexf"].replace(b"<node ", b'<node timestamp="1" '), {"attributes": False}),
    ],
    ids=range(16),
)
def test_a_graph_that_is_in_doubt_needs_one_answer(load, content, answer):
    with pytest.raises(InputError, match=f"topology.{next(iter(answer))}"):
        load(content)
    assert links(load(content, **answer)) == BOTH_WAYS


@pytest.mark.parametrize(
    ("content", "answer", "length"),
    [
        (rows("{a}\t{b}\t{start}\t{end}\t1\t0"), {"columns": [3, 1, 2, 4]}, 200),
        (rows("{start} {end} {a} {b}"), {"columns": [1, 3, 4, 2]}, 200),
        (rows("{start} {a} {b} 200"), {"duration": 4}, 200),
        (rows("{a} {b} 1 {start}"), {"columns": [4, 1, 2]}, 20),
        (rows("{a},{b},3,{start}", "source,target,weight,when\n"), {"columns": [4, 1, 2]}, 20),
        (rows("{i},{start},{a},{b}"), {"columns": [2, 3, 4]}, 20),
        (rows("{start},{a},{b}", "0,1,2\n"), {"header": True}, 20),
        (
            "".join(sorted(rows("{start} {a} {b}").splitlines(True))[::-1]),
            {"columns": [1, 2, 3]},
            20,
        ),
    ],
    ids=range(8),
)
def test_a_trace_that_is_in_doubt_needs_one_answer(load, content, answer, length):
    with pytest.raises(
        InputError, match=f"(?s)\\[1] +\\[2].*topology.{next(iter(answer))}"
    ) as error:
        load(content, kind="contacts")
    if "columns" in answer:
        assert f"as in {answer['columns'][:3]}" in str(error.value) or "as in [" not in str(
            error.value
        )
    assert meetings(load(content, kind="contacts", at_end="silence", **answer)) == lasting(length)


@pytest.mark.parametrize(
    ("content", "settings"),
    [
        ("% bip unweighted\n1 1\n1 2\n2 2\n2 3\n", {}),
        ("1 1\n1 2\n2 2\n2 3\n", {"format": "two-mode"}),
        ("1 1 0\n0 1 1\n", {"format": "matrix"}),
        (scipy.sparse.csr_array([[1, 1, 0], [0, 1, 1]]), {}),
    ],
)
def test_the_two_sides_of_a_two_mode_graph_stay_apart(load, content, settings):
    setup = load(content, **settings)
    assert [label.split()[0] for label in setup.labels] == ["left"] * 2 + ["right"] * 3
    assert {(a, b) for a, b in links(setup) if a < b} == {(1, 3), (1, 4), (2, 4), (2, 5)}


@pytest.mark.parametrize("write", [nx.write_graphml, nx.write_gexf, nx.write_gml, nx.write_pajek])
def test_a_file_that_says_it_is_directed_is(load, write):
    content = written(write, nx.DiGraph(PAIRS), ...)
    assert links(load(content)) == set(PAIRS)
    assert links(load(content, directed=False)) == BOTH_WAYS
    assert links(load(written(write, GRAPH, ...), directed=True)) == BOTH_WAYS


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        ("time,id,x,y\n0,1,3,4\n0,2,4,5", {"kind": "contacts"}, "positions"),
        ("0 1 0.5 0.25\n0 2 0.25 0.125", {"kind": "contacts"}, "columns"),
        (rows("{a} {b} 0.{i}5 {i}.5"), {}, "columns"),
        ("0 1 1 5 4 1 9 4 6", {"kind": "contacts", "name": "a.movements"}, 'kind = "positions"'),
        ("12.5 C M1 2 4 500\n40 C M2 4 3 120", {"kind": "contacts"}, "no contact"),
        ("\n".join(" ".join(map(str, ends)) for ends in np.transpose(PAIRS)), {}, "transpose"),
        (np.transpose(PAIRS), {}, "transpose"),
        ("t,i,j,end\n50,1,2,\n60,1,2,70", {"kind": "contacts"}, "line 2.*Inf"),
        ("t,i,j,end\n50,1,2,40", {"kind": "contacts"}, "line 2.*ends before it starts"),
        ("t,i,j,duration (min)\n50,1,2,4", {"kind": "contacts"}, "unit"),
        ("t,i,j\n50,1,2", {"kind": "contacts", "duration": "secs"}, "duration is 'secs'"),
        ("t,i,j,loss\n50,1,2,0.5", {"kind": "contacts"}, "attributes = false"),
        ("% sym unweighted\n1 2", {"kind": "contacts"}, "no times"),
        (GRAPHS["a.net"], {"kind": "contacts"}, 'kind = "file"'),
        ("*Vertices 2\n*Edges\n1 3", {}, "line 3.*from 1 to 2"),
        ("*Vertices 99999999999", {}, "up to 10,000,000"),
        ("%%MatrixMarket matrix coordinate real general\n3 3 2\n1 2 1", {}, "not a Matrix Market"),
        ("%%MatrixMarket matrix array real general\n99999 99999\n1", {}, "limit"),
        ("graph [ node [", {}, "not GML"),
        ("<gexf>", {}, "not GEXF"),
        ("0 1 0\n1 0 x\n0 1 0", {"format": "matrix", "header": False}, "line 2"),
        (np.zeros((2, 2, 2)), {}, "shape"),
        (pd.crosstab(*np.transpose(sorted(BOTH_WAYS)), margins=True).to_csv(), {}, "totals"),
        (rows("{a} {b}"), {"format": "first-columns"}, r"old logs.*columns = \[1, 2]"),
        (rows("{i};car{a};{a}.5;{b}.5", SUMO), {}, "positions"),
        (
            "from,to\n" + "".join(f"{a},{' '.join(map(str, GRAPH[a]))}\n" for a in GRAPH),
            {},
            "list of",
        ),
        (
            "\n".join(nx.generate_multiline_adjlist(GRAPH)),
            {"format": "adjacency-list"},
            "multiline",
        ),
        ("t,i,j\n20240131235959,1,2\n20240201000000,1,2", {"kind": "contacts"}, "like a date"),
        (rows("a contact +{start} +{end} {a} {b}"), {"kind": "contacts"}, "columns"),
    ],
    ids=range(29),
)
def test_what_cannot_be_read_names_the_cause(load, content, settings, message):
    with pytest.raises(InputError, match=message):
        load(content, **settings)


EVERY_PAIR = "ant,nest,seen\na1,n1,1\na1,n2,0\na2,n1,1\na2,n2,1\na3,n1,0\na3,n2,0\n"
LISTS = "node,first,second\n1,2,3\n2,4\n3,4\n"
BOUNDED = "1 2 1 9 1 9\n1 2\n2 3\n3 4\n"


@pytest.mark.parametrize(
    ("content", "settings", "answer", "right", "once"),
    [
        (EVERY_PAIR, {"columns": [1, 2]}, {"zeros": "drop"}, (5, 3), (5, 6)),
        (EVERY_PAIR, {"columns": [1, 2], "format": "two-mode"}, {"zeros": "keep"}, (5, 6), (5, 6)),
        (LISTS, {"format": "adjacency-list"}, {"header": True}, (4, 4), (7, 6)),
        (BOUNDED, {"columns": [1, 2]}, {"header": True}, (4, 3), (4, 3)),
    ],
    ids=range(4),
)
def test_a_setting_answers_no_other_question_but_an_old_log_gets_none(
    load, content, settings, answer, right, once
):
    with pytest.raises(InputError, match=f"topology.{next(iter(answer))}"):
        load(content, **settings)
    setup = load(content, **settings, **answer)
    assert setup.read[:2] == right
    stored = {"file": setup.scenario.network.topology.file, **settings}
    old = upgraded({"network": {"topology": stored}}, 2)["network"]["topology"]
    assert read_twice(old).read[:2] == once


def test_pajek_keeps_the_direction_of_arcs_and_of_a_matrix(load):
    one_way = {(1, 2), (2, 1), (2, 3)}
    assert links(load('*Vertices 3\n1 "x"\n2 "x"\n*Arcs\n2 3\n*Edges\n1 2')) == one_way
    assert links(load("*Vertices 3\n*Matrix\n0 1 0\n1 0 1\n0 0 0")) == one_way


@pytest.mark.parametrize("to_file", [False, True])
def test_an_edge_that_equals_pandas_header_is_kept(load, to_file):
    frame = pd.DataFrame([(2, 3), (0, 1), (1, 2), (3, 0)])
    assert load(frame.to_csv(index=False) if to_file else frame, header=True).read.links == 4


def test_two_agents_make_a_matrix_if_it_has_their_labels(load):
    frame = nx.to_pandas_adjacency(nx.Graph([("ant", "bee")]))
    assert load(frame).labels == load(frame.to_csv()).labels == ("ant", "bee")
    assert load(pd.DataFrame([(0, 1), (1, 2)])).labels == ("0", "1", "2")


def test_a_cross_table_of_names_has_each_agent_once(load):
    setup = load(",bee,cow,doe\nant,1,1,0\nbee,0,1,1", format="matrix")
    assert setup.labels == ("ant", "bee", "cow", "doe")


def test_contacts_within_contacts_and_single_sightings(load):
    content = "i j start end\n1 2 0 100\n2 1 20 30\n1 4 50 50\n3 5 0 10\n6 7 0 10"
    setup = load(content, kind="contacts", at_end="silence")
    assert meetings(setup)[:2] == [list(range(1000, 1100, 10)), [1050, 1060]]


def test_a_given_contact_length_stands(load):
    content = rows("{a},{b},{start},{end}", "a,b,start,end\n")
    setup = load(content, kind="contacts", contact_length=40, at_end="silence")
    assert meetings(setup) == lasting(40)


def test_a_first_release_log_keeps_its_reading(load, tmp_path):
    old = load(rows("{a} {b} {step}").replace("1 2 0", "1 2 6"), columns=[1, 2]).scenario.to_dict()
    topology = {"kind": "file", "file": tmp_path / "network.txt", "directed": False}
    old["network"]["topology"] = topology
    with pytest.raises(InputError, match=r"topology\.columns"):
        assemble(Scenario(**old))
    assert links(assemble(Scenario(**upgraded(old, 1)))) == BOTH_WAYS


def test_a_rerun_takes_the_answer_that_an_older_log_lacks(load, tmp_path):
    scenario = load(rows("{a},{b}", "0,1\n"), header=False).scenario.replace({"halt.max_time": 2})
    log = tmp_path / "run.jsonl"
    simulate(scenario, log=log, engine="actors")
    log.write_text(log.read_text().replace('"header":false', '"header":null'))
    rerun = ["replay", str(log), "--rerun"]
    *_, last_row, question = CliRunner().invoke(commands, rerun).stderr.splitlines()
    assert (last_row.split(), "topology.header" in question) == (["2", "3"], True)
    answered = CliRunner().invoke(commands, [*rerun, "--set", "network.topology.header=false"])
    assert answered.exit_code == 0


def test_the_result_and_its_log_say_what_was_read(load, tmp_path):
    scenario = load(EVENTS, kind="contacts").scenario.replace({"halt.max_time": 2})
    result = simulate(scenario, log=tmp_path / "run.jsonl")
    (tmp_path / "network.txt").unlink()
    assert RunLog(tmp_path / "run.jsonl").result.network == result.network
    assert "7 agents, 11 links and 11 contacts. They span 700 of" in summary(result)
