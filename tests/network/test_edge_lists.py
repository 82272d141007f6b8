import gzip

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sds_actors.errors import InputError
from sds_actors.readers import networks, text_tables
from sds_actors.readers.networks import read_graph
from sds_actors.scenario.network_settings import SEPARATORS, GraphFile

PATH = {("1", "2"), ("2", "10")}
CHAIN = "".join(f"{i},{i + 1}\n" for i in range(1, 13))


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("edges")

    def read(content, name="edges.csv", **options):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_graph(GraphFile(file=folder / name, **{"directed": True} | options))[0]

    return read


def edges(graph):
    starts = np.repeat(graph.labels, np.diff(graph.first)).tolist()
    return {(a, graph.labels[b]) for a, b in zip(starts, graph.neighbours, strict=True)}


@pytest.mark.parametrize(
    "text",
    [
        "1 2\n2 10",
        "Friends\n1,2\n2,10\n1,2",
        "2\t10\r1\t2\r1\t2\r2\t2\r",
        "\ufeffSource,Target\r\n1,2\r\n\r\n2,10\r\n,\r\n",
        "weight;TO;From\n0,5;2;1\n1,5;10;2\n",
        '"Node A", "Node B",\n"1", "2",\n 2 ,10,\n',
        "Flights from here to there\n\nsrc|dst\n1|2\n2|10\n",
        "sep=;\nu;v\n1;2\n2;10\n",
        "```\nsource target\n1 2 # remark\n2   10\n```\n",
        "# Nodes: 3\n# ToNodeId\tFromNodeId\n2\t1\n10\t2\n",
        "# edges from here to there\n#made by my script\n1 2\n2 10\n",
        "% sym\n1 2 0,5\n2 10 1,5\n",
        "1 2 {}\n2 10 {'weight': 3, 'kind': 'a'}\n",
        ",source,target\n0,1,2.0\n1,2,1.0e+01\n",
        ",source,target,weight\n0,1,2,5\n1,2,10,5\n2,1,2,5\n",
        "source,target\n1,2\nsource,target\n2,10\n",
        'from,to,note\n1,2,"two\nlines"\n2,10\n',
    ],
)
def test_ordinary_files_give_the_same_graph(read, text):
    graph = read(text)
    assert (graph.labels, edges(graph)) == (("1", "2", "10"), PATH)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("who,whom\n1,2\n2,10", {"header": True}),
        ("id,Whom,who\n7,2,1\n8,10,2", {"columns": ("who", "whom")}),
        ("7 2 1\n8 10 2 x", {"columns": (3, 2)}),
        ("from,to\n2,1\n10,2", {"columns": (2, 1)}),
        ("1,2\n2,10".encode("utf-16"), {"encoding": "utf-16"}),
        (gzip.compress(b"1,2\n2,10"), {"name": "edges.CSV.GZ"}),
    ],
)
def test_settings_decide_the_rest(read, text, options):
    assert edges(read(text, **options)) == PATH


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("007,7\n8,8", ("7", "007", "8")),
        ("ann bob\nbob cy", ("ann", "bob", "cy")),
        ("Doe, A;Roe, B\nRoe, B;New York", ("Doe, A", "New York", "Roe, B")),
        ("from,to\nZo\u00eb,NA\nZoe\u0308,NA", ("NA", "Zo\u00eb")),
        ("#sds,#trio\n#trio,#ants", ("#ants", "#sds", "#trio")),
    ],
)
def test_labels_are_kept(read, text, labels):
    assert read(text).labels == labels


def test_an_edge_that_reads_like_a_header_needs_the_setting(read):
    with pytest.raises(InputError, match=r"topology\.header"):
        read("a b\nb c")
    assert edges(read("a b\nb c", header=False)) == {("a", "b"), ("b", "c")}
    assert edges(read("a b\nb c", header=True)) == {("b", "c")}


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("user,film\n1,1\n1,2\n2,1", {}, 'topology.format.*"two-mode"'),
        ("who,whom\nann,bob\nbob,cy", {}, r"topology\.header"),
        ("Survey 2\n1 2\n2 3", {}, r"topology\.header"),
        ("ann,bob\nfrom,to\nbob,cy", {}, "line 1.*header = false"),
        ("id,who,whom\n1,2,3", {"header": True}, r"topology\.columns"),
        ("".join(f"e{i},{i},{i + 1}\n" for i in range(12)), {}, r"topology\.columns"),
        ("1 2\n1 3\n2 3 4", {}, "line 3"),
        ("from,to\nDoe, A,Roe", {}, "line 2.*quotes"),
        ('from,to\n"ann,bob\nbob,cy', {}, "line 2.*quotes"),
        ("from,to\n1,2\n3,", {}, "line 3"),
        ("#DIV/0!,2\n2,3", {}, "line 1.*comment"),
        ("1,2\n#2,3", {}, "line 2.*comment"),
        ("from,to\na\x1b[0m,b", {}, r"a\\x1b.*control"),
        ("from,to\nJFK,BOS\nJFK,LAX\njfk,SFO", {}, "line 4.*'JFK'"),
        ("from,to\n1.23457E+17,2", {}, "rounded"),
        (CHAIN + "Total,12", {}, "line 13.*'Total'"),
        (CHAIN + "1,NaN\n2,NaN", {}, "line 13.*'NaN'"),
        ("from,to\n", {}, "no rows"),
        ("", {"header": True}, "no rows"),
        ("1,2", {"columns": (0, 1)}, "from 1"),
        ("1,2", {"columns": (1, 1)}, "twice"),
        ("from,to\n1,2", {"columns": ("from", "too")}, "(?s)from +to.*'too'"),
        (b"Zo\xeb,1", {}, r"topology\.encoding"),
        ("1,2", {"name": "edges.zip"}, "cannot be read"),
        ("1,2", {"name": "edges.xlsx"}, "CSV"),
        ("<graphml>", {"name": "g.graphml"}, "not GraphML"),
        ("<graphml><graph/></graphml>", {"name": "g.graphml"}, "needs nodes"),
    ],
)
def test_doubt_stops_with_the_cause(read, text, options, message):
    with pytest.raises(InputError, match=message):
        read(text, **options)


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_LINES", "MAX_LINE_LENGTH"])
def test_limits_hold_after_unpacking(read, monkeypatch, limit):
    monkeypatch.setattr(text_tables if "LENGTH" in limit else networks, limit, 2)
    with pytest.raises(InputError, match="limit of 2 "):
        read(gzip.compress(b"1,2\n" * 200), "edges.gz")


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph])
@pytest.mark.parametrize("directed", [False, True])
def test_graphml_keeps_lone_nodes_and_direction(read, kind, directed):
    source = kind([("b", "a")])
    source.add_node("alone")
    graph = read("".join(nx.generate_graphml(source)), "g.GraphML", directed=directed)
    assert graph.labels == ("a", "alone", "b")
    one_way = directed and kind is nx.DiGraph
    assert edges(graph) == ({("b", "a")} if one_way else {("a", "b"), ("b", "a")})


@settings(derandomize=True, deadline=None, database=None, max_examples=40)
@given(
    st.lists(st.tuples(*[st.integers(0, 30).map(str)] * 2), min_size=1),
    st.sampled_from(SEPARATORS),
    st.sampled_from([[], [("Source", "Target")]]),
)
def test_written_edges_are_read_back(read, pairs, separator, header):
    pairs = [("1", "2"), *pairs]  # other first rows may look like counts
    graph = read("\n".join(map(separator.join, header + pairs)))
    assert edges(graph) == {(a, b) for a, b in pairs if a != b}
    assert graph.labels == tuple(sorted({end for pair in pairs for end in pair}, key=int))


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(
    st.lists(st.sampled_from([*'\n\n\n,,;\t "#%{}\0é12ab', "from", "to", ".0"])).map("".join)
    | st.binary(),
    st.sampled_from([None, True, False]),
    st.sampled_from([None, None, (2, 1), (1, 9), ("from", 2)]),
)
def test_any_file_gives_a_graph_or_a_message(read, content, header, columns):
    try:
        graph = read(content, header=header, columns=columns)
    except InputError:
        return
    assert graph.nodes == len(set(graph.labels)) > 0
