"""Graphs from edge lists and GraphML files."""

from pathlib import Path
from xml.etree import ElementTree

from sds_actors.errors import InputError
from sds_actors.inputs.graphs import Graph, from_labels
from sds_actors.inputs.labels import read_ends
from sds_actors.inputs.rows import read_bytes
from sds_actors.inputs.tables import Columns, read_table

_OTHER_FORMATS = {".adjlist", ".dot", ".gexf", ".gml", ".json", ".ods", ".xls", ".xlsx", ".zip"}


def read_graph(
    path: Path, *, directed: bool, header: bool | None, columns: Columns, encoding: str
) -> Graph:
    """Read an edge list or, by its suffix, GraphML. Either may end in .gz."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in (".graphml", ".xml"):
        return _read_graphml(path, directed)
    if suffix in _OTHER_FORMATS:
        raise InputError(f"{path} is a {suffix} file. Save it as a CSV edge list or as GraphML.")
    table = read_table(path, timed=False, header=header, columns=columns, encoding=encoding)
    return from_labels(*read_ends(table), directed=directed)


def _read_graphml(path: Path, directed: bool) -> Graph:
    # networkx's reader skips nested graphs and fails on attributes, which are not needed here.
    data = read_bytes(path)
    try:
        graphs = ElementTree.fromstring(data).findall("{*}graph")
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"{path} is not GraphML ({error}). Export it again.") from None
    if len(graphs) != 1 or graphs[0].find(".//{*}hyperedge") is not None:
        raise InputError(f"{path} must hold one GraphML graph, without hyperedges. Export one.")
    [graph] = graphs
    default = "false" if graph.get("edgedefault") == "undirected" else "true"
    nodes = [node.get("id", "") for node in graph.iterfind(".//{*}node")]
    a, b = [], []
    for edge in graph.iterfind(".//{*}edge"):
        ends = [edge.get("source", ""), edge.get("target", "")]
        ways = 2 if directed and edge.get("directed", default) in ("false", "0") else 1
        a += ends[:ways]
        b += ends[::-1][:ways]
    if not (nodes or a) or not all(nodes + a + b):
        raise InputError(
            f"{path} needs nodes, each with an id, and a source and a target for each edge. "
            "Export it again."
        )
    return from_labels(a, b, directed=directed, nodes=nodes)
