"""Each of the field's layouts gives the same small network, at once or after the repair shown."""

import bz2
import gzip
import io
import lzma
import re
import tomllib
import zipfile

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.io

from sds_actors import InputError, RunLog, simulate
from sds_actors.assembly import assemble
from sds_actors.scenario import Scenario
from sds_actors.scenario.upgrade import from_version_1
from sds_actors.view.terminal.run import summary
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


@pytest.fixture
def load(tmp_path):
    def load(content, name="network.txt", **settings):
        if isinstance(content, str | bytes):
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
            content = tmp_path / name
        return assemble(on({"file": content, **settings}))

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
        nx.to_pandas_edgelist(WORDS),
        pd.DataFrame(PAIRS),
        pl.DataFrame(PAIRS, schema=["From", "To"], orient="row"),
    ],
    ids=lambda data: type(data).__name__,
)
def test_a_graph_is_read_from_python(data):
    assert links(assemble(on(data))) == BOTH_WAYS


@pytest.mark.parametrize(
    ("content", "length"),
    [
        (EVENTS, 200),
        ("5 C M1 1 2 100\n" + EVENTS.replace(" ", "\t"), 200),
        (EVENTS.replace("CONN ", ""), 200),
        (rows("{a}\t{b}\t{start}\t{end}\t1\t0"), 200),
        (rows("{start} {end} {a} {b}"), 200),
        (rows("{a},{b},{start},{end}", "id1,id2,Start,End\n"), 200),
        (rows("{a},{b},{start},{end}", "badge,seen,start,end\n"), 200),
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
    ids=range(17),
)
def test_a_trace_is_read_from_each_layout(load, content, length):
    setup = load(content, kind="contacts", at_end="silence")
    assert (setup.agents, meetings(setup)) == (7, lasting(length))


@pytest.mark.parametrize(
    ("content", "kind", "right"),
    [
        (rows("{a} {b}", "7 11\n"), "file", BOTH_WAYS),
        (rows("{a} {b}", "7 7 11\n"), "file", BOTH_WAYS),
        (rows("v{a},v{b}", "0,1\n"), "file", BOTH_WAYS),
        (rows("{a},{b}", "0,1\n"), "file", BOTH_WAYS),
        (rows("{a},{b}", "Survey\nwho,whom\n"), "file", BOTH_WAYS),
        (rows("v{a},v{b}", "who,whom\n"), "file", BOTH_WAYS),
        (rows("{i},{a},{b}"), "file", BOTH_WAYS),
        (rows("{start} {a} {b}"), "file", BOTH_WAYS),
        (rows("p{a} pp p{b}"), "file", BOTH_WAYS),
        ("\n".join(nx.generate_adjlist(GRAPH)), "file", BOTH_WAYS),
        (written(np.savetxt, ..., MATRIX + np.eye(7)), "file", BOTH_WAYS),
        (rows("{start} {a} {b} 200"), "contacts", lasting(200)),
        (rows("{a} {b} {start} 200"), "contacts", lasting(200)),
        (rows("{a} {b} 1 {start}"), "contacts", lasting(20)),
        (rows("{a},{b},3,{start}", "source,target,weight,when\n"), "contacts", lasting(20)),
        (rows("{i},{start},{a},{b}"), "contacts", lasting(20)),
        (rows("{i},{a},{b},{start},0", ",u,i,ts,label\n"), "contacts", lasting(20)),
    ],
    ids=range(17),
)
def test_every_repair_gives_what_it_says_and_one_is_right(load, content, kind, right):
    with pytest.raises(InputError) as refusal:
        load(content, kind=kind)
    found = []
    for agents, typed in re.findall(r"^  (\d+) agents.*?: (.*)", str(refusal.value), re.MULTILINE):
        repair = tomllib.loads(typed.replace(" and ", "\n"))["network"]["topology"]
        setup = load(
            content, kind=kind, **repair, **{"at_end": "silence"} if kind != "file" else {}
        )
        assert setup.agents == int(agents)
        found += [links(setup) if kind == "file" else meetings(setup)] if agents == "7" else []
    assert right in found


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
        ("0 1 0.5 0.25\n0 2 0.25 0.125", {"kind": "contacts"}, "positions"),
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
        (NAMED.stack().rename_axis(["from", "to"]).to_csv(), {}, "every pair"),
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
    ids=range(22),
)
def test_what_cannot_be_read_names_the_cause(load, content, settings, message):
    with pytest.raises(InputError, match=message):
        load(content, **settings)


def test_pajek_keeps_the_direction_of_arcs_and_of_a_matrix(load):
    one_way = {(1, 2), (2, 1), (2, 3)}
    assert links(load('*Vertices 3\n1 "x"\n2 "x"\n*Arcs\n2 3\n*Edges\n1 2')) == one_way
    assert links(load("*Vertices 3\n*Matrix\n0 1 0\n1 0 1\n0 0 0")) == one_way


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
    with pytest.raises(InputError, match="in doubt"):
        assemble(Scenario(**old))
    assert links(assemble(Scenario(**from_version_1(old)))) == BOTH_WAYS


def test_the_result_and_its_log_say_what_was_read(load, tmp_path):
    scenario = load(EVENTS, kind="contacts").scenario.replace({"halt.max_time": 2})
    result = simulate(scenario, log=tmp_path / "run.jsonl")
    (tmp_path / "network.txt").unlink()
    assert RunLog(tmp_path / "run.jsonl").result.network == result.network
    assert "7 agents, 11 links and 11 contacts. They span 700 of" in summary(result)
