"""The graph formats that are not tables."""

import io
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from sds_actors.errors import InputError
from sds_actors.readers.graphs import Edges, edges_of, is_attribute
from sds_actors.readers.matrices import from_matrix
from sds_actors.readers.text_tables import cells
from sds_actors.scenario.network_settings import MAX_AGENTS

MAX_LINES = 5_000_000

_GEXF_TIMES = {"start", "end", "startopen", "endopen", "timestamp", "timestamps", "intervals"}
_PAJEK_TIMES = re.compile(r"\s\[[0-9][-0-9,* ]*\]\s*$")  # as in [1-5,7]
_BARE_EXPONENT = re.compile(r'"[^"]*"|(?<![\w.])([0-9]+)(?=[eE][-+]?[0-9])')  # outside strings


class _Edge(NamedTuple):
    a: str
    b: str
    is_one_way: bool
    attributes: Mapping[str, object]


@contextmanager
def _parsing(path: Path, name: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError:
        raise
    except Exception as error:  # parsers meet a damaged file with errors of every type
        cause = repr(str(error)[:200])
        raise InputError(f"{path} is not {name} ({cause}). Export it again.") from None


def _mixed(nodes: Iterable[str], edges: list[_Edge]) -> Edges:
    """A graph in which some edges may be one-way, and the others lead both ways."""
    directed = any(edge.is_one_way for edge in edges)
    if directed:
        edges = edges + [e._replace(a=e.b, b=e.a) for e in edges if not e.is_one_way]
    names = dict.fromkeys(name for edge in edges for name in edge.attributes)
    return replace(
        Edges.between([edge.a for edge in edges], [edge.b for edge in edges], nodes),
        directed=directed,
        attributes={name: [edge.attributes.get(name) for edge in edges] for name in names},
    )


def _from_xml(path: Path, graph: ElementTree.Element, edges: list[_Edge]) -> Edges:
    nodes = [node.get("id", "") for node in graph.iterfind(".//{*}node")]
    if not (nodes or edges) or not all(nodes) or not all(edge.a and edge.b for edge in edges):
        raise InputError(
            f"{path} needs nodes, each with an id, and a source and a target for each edge. "
            "Export it again."
        )
    return _mixed(nodes, edges)


def read_graphml(path: Path, data: bytes) -> Edges:
    # networkx drops nested graphs in silence, and fails on attributes such as graph-tool's vectors.
    with _parsing(path, "GraphML"):
        root = ElementTree.fromstring(data)
    graphs = root.findall("{*}graph")
    if len(graphs) != 1 or graphs[0].find(".//{*}hyperedge") is not None:
        raise InputError(f"{path} must hold one GraphML graph, without hyperedges. Export one.")
    [graph] = graphs
    keys = [key for key in root.iterfind("{*}key") if key.get("for", "all") in ("edge", "all")]
    names = {key.get("id"): key.get("attr.name") or key.get("id", "") for key in keys}
    defaults = {names[key.get("id")]: key.findtext("{*}default") for key in keys}
    defaults = {name: value for name, value in defaults.items() if is_attribute(name)}
    usual = "false" if graph.get("edgedefault") == "undirected" else "true"
    edges = []
    for edge in graph.iterfind(".//{*}edge"):
        own = defaults
        if defaults:
            given = {names.get(each.get("key")): each.text for each in edge}
            own = {name: given.get(name, default) for name, default in defaults.items()}
        one_way = edge.get("directed", usual) not in ("false", "0")
        edges.append(_Edge(edge.get("source", ""), edge.get("target", ""), one_way, own))
    found = _from_xml(path, graph, edges)
    is_said = graph.get("edgedefault") or graph.find(".//{*}edge[@directed]") is not None
    return found if is_said else replace(found, directed=None)


def read_gexf(path: Path, data: bytes) -> Edges:
    # networkx knows few of the versions, and refuses mixed directions and some types of attribute.
    with _parsing(path, "GEXF"):
        [graph] = ElementTree.fromstring(data).findall("{*}graph")
    declared = graph.findall("{*}attributes[@class='edge']/{*}attribute")
    declared = [each for each in declared if is_attribute(each.get("title"))]
    names = {each.get("id"): each.get("title", "") for each in declared}
    defaults = {each.get("title", ""): each.findtext("{*}default") for each in declared}
    usual = graph.get("defaultedgetype")
    edges = []
    timed = [*graph.iterfind(".//{*}node"), *graph.iterfind(".//{*}spell")]
    for edge in graph.iterfind(".//{*}edge"):
        values = [each for each in edge.iterfind(".//{*}attvalue") if each.get("for") in names]
        own = defaults | {names[each.get("for")]: each.get("value") for each in values}
        one_way = edge.get("type", usual) == "directed"
        edges.append(_Edge(edge.get("source", ""), edge.get("target", ""), one_way, own))
        timed += [edge, *values]
    has_times = any(not _GEXF_TIMES.isdisjoint(each.attrib) for each in timed)
    return replace(_from_xml(path, graph, edges), has_times=has_times)


def read_gml(path: Path, text: str) -> Edges:
    import networkx

    # igraph writes 1e-05, which networkx would read as 1, followed by a key `e` of -5.
    text = _BARE_EXPONENT.sub(lambda found: f"{found[1]}.0" if found[1] else found[0], text)
    # Published files repeat edges without saying so, which networkx would refuse.
    text = re.sub(r"\bmultigraph\s+[01]\b", "", text)
    text = re.sub(r"(?m)(^|\s)graph\s*\[", r"\g<0> multigraph 1 ", text, count=1)
    with _parsing(path, "GML"):
        graph = networkx.parse_gml(text, label="id")
        labels = {node: str(own["label"]) for node, own in graph.nodes.items() if "label" in own}
        is_named = len(set(labels.values())) == len(graph)
        return edges_of(networkx.relabel_nodes(graph, labels) if is_named else graph)


def read_matrix_market(path: Path, text: str) -> Edges:
    import scipy.io

    # Network Repository writes the first line with one % sign.
    text = "%%" + "\n".join(filter(None, map(str.strip, text.split("\n")))).lstrip("%") + "\n"
    with _parsing(path, "a Matrix Market file"):
        height, width, entries, *_, symmetry = scipy.io.mminfo(io.BytesIO(text.encode()))
        if entries > 2 * MAX_LINES:
            raise InputError(f"{path} has more than the limit of {MAX_LINES:,} lines. Use a part.")
        if not height or not width or (symmetry != "general" and height != width):
            raise ValueError(f"a {symmetry} matrix of {height} by {width}")
        edges = from_matrix(path, scipy.io.mmread(io.BytesIO(text.encode())), base=1)
    return edges


def read_pajek(path: Path, text: str) -> Edges:
    # networkx misreads *Edgeslist, *Arcs beside *Edges and repeated labels, all in silence.
    network = _PajekNetwork()
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip() and not line.lstrip().startswith("%"):
            with _parsing(path, f"a Pajek network at line {number}"):
                network.read(line)
    labels = network.labels
    if len(set(labels)) < len(labels):
        labels = [str(i + 1) for i in range(len(labels))]
    edges = [_Edge(labels[a - 1], labels[b - 1], one_way, {}) for a, b, one_way in network.edges]
    return replace(_mixed(labels, edges), has_times=network.has_times)


class _PajekNetwork:
    """The one network of a Pajek file, as far as it has been read. Vertices count from 1."""

    def __init__(self) -> None:
        self.labels: list[str] = []
        self.edges: list[tuple[int, int, bool]] = []  # the ends, and whether it is one-way
        self.has_times = False
        self._section = ""
        self._is_skipping = False  # a project file has other things beside its network
        self._matrix_row = 0
        self._first_mode = 0  # how many vertices are of the first kind, in a two-mode network

    def read(self, line: str) -> None:
        row = cells(line, " ") or line.split()
        if row[0].startswith("*"):
            self._start_section(row[0].lower(), row[1:])
        elif not self._is_skipping:
            self.has_times |= bool(_PAJEK_TIMES.search(line))
            self._read_row(row[1:] if row[0].endswith(":") else row)  # 2: names a relation

    def _start_section(self, section: str, sizes: list[str]) -> None:
        self._section, self._matrix_row = section, 0
        if section in ("*network", "*partition", "*vector", "*permutation", "*cluster"):
            self._is_skipping = section != "*network"
        elif section == "*vertices" and not self._is_skipping:
            if self.labels or _whole(sizes, 0) > MAX_AGENTS:
                raise ValueError(f"one network of up to {MAX_AGENTS:,} vertices is read")
            self.labels = [str(i + 1) for i in range(_whole(sizes, 0))]
            self._first_mode = _whole(sizes, 1) if len(sizes) > 1 else 0

    def _read_row(self, row: list[str]) -> None:
        section = self._section
        if section == "*matrix":
            self._matrix_row += 1
            entries = enumerate(row, self._first_mode + 1)
            ends = [self._matrix_row, *(vertex for vertex, entry in entries if float(entry))]
        elif section in ("*edgeslist", "*arcslist"):
            ends = [_whole(row, place) for place in range(len(row))]
        elif section in ("*edges", "*arcs"):
            ends = [_whole(row, 0), _whole(row, 1)]
        elif section == "*vertices":
            ends = [_whole(row, 0)]
        else:
            raise ValueError("it is outside *Vertices, *Edges, *Arcs and *Matrix")
        if not all(0 < end <= len(self.labels) for end in ends):
            raise ValueError(f"vertices are numbered from 1 to {len(self.labels)}")
        if section == "*vertices" and len(row) > 1:
            self.labels[ends[0] - 1] = row[1]
        one_way = "arcs" in section or (section == "*matrix" and not self._first_mode)
        self.edges += [(ends[0], end, one_way) for end in ends[1:]]


def _whole(row: list[str], place: int) -> int:
    if place >= len(row) or not row[place].isdecimal():
        raise ValueError(f"item {place + 1} must be a whole number")
    return int(row[place])


FROM_BYTES: dict[str, Callable[[Path, bytes], Edges]] = {"graphml": read_graphml, "gexf": read_gexf}
FROM_TEXT: dict[str, Callable[[Path, str], Edges]] = {
    "gml": read_gml,
    "pajek": read_pajek,
    "matrix-market": read_matrix_market,
}
