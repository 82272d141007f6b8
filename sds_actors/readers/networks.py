"""Reading a graph, a contact trace or recorded movement, from a file or from data in Python.

Each reader also gives the settings that say how it read the source. The resolved scenario records
them, so a rerun does not depend on how a format, a header or a column is recognised.
"""

import io
import re
import unicodedata
import zipfile
import zlib
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sds_actors.core.files import unpacked
from sds_actors.errors import InputError
from sds_actors.readers import matrices
from sds_actors.readers.agent_labels import read_agents
from sds_actors.readers.columns import as_setting, choose_columns, is_header, with_list_header
from sds_actors.readers.contact_traces import ContactTrace, length_column, to_trace
from sds_actors.readers.fix_tables import lengthened
from sds_actors.readers.fixes import Fixes, to_fixes
from sds_actors.readers.formats import FROM_BYTES, FROM_TEXT, MAX_LINES
from sds_actors.readers.graphs import ATTRIBUTES, IGNORE_THEM, SETTINGS, Edges, Graph, is_attribute
from sds_actors.readers.text_tables import Table, from_frame, from_text
from sds_actors.readers.waypoints import FROM_WAYPOINTS
from sds_actors.scenario.network_settings import (
    FIRST_COLUMNS,
    ContactFile,
    GraphFile,
    PositionFile,
    TableFile,
)

MAX_BYTES = 200_000_000  # after unpacking

Reading = dict[str, object]  # settings, by name
_Settings = TypeVar("_Settings", bound=TableFile)

_BY_START = {
    "gexf": r"\s*<[\s\S]*<gexf\b|\s*<gexf\b",
    "graphml": r"\s*<(\?xml|!--|graphml)",
    "matrix-market": r"\s*%%?matrixmarket",
    "pajek": r"(\s*%.*\n)*\s*\*(vertices|network|partition|vector|permutation|cluster)\b",
    "gml": r"(\s*(#|creator\b|version\b).*\n)*\s*graph\s*\[",
    "konect": r"\s*%\s*(sym|asym|bip)\b",
    "one": r"(.*\n)*?[ \t]*[0-9.e+]+[\s,;]+(conn[\s,;].*\b(up|down)\b|c\s+m\d+(\s+\S+){3})",
    "ns-2": r"(.*\n)*?[ \t]*\$(node_?\(|ns_?\s+at\s)",
}
_BY_SUFFIX = {
    ".graphml": "graphml",
    ".xml": "graphml",
    ".gexf": "gexf",
    ".gml": "gml",
    ".mtx": "matrix-market",
    ".adjlist": "adjacency-list",
    ".sif": "sif",
    ".movements": "bonnmotion",
    ".ns_movements": "ns-2",
}
_PACKED = (".gz", ".bz2", ".xz", ".zip")
_UNREAD = (
    ".dimacs .dl .dot .gdf .gv .graph .json .leda .lgl .mat .metis .npy .npz .ods .parquet .tar "
    ".tgf .tgz .xls .xlsx .zst"
)
_ONLY_FOR = {
    **dict.fromkeys([*FROM_BYTES, *FROM_TEXT, "matrix", "adjacency-list", "sif"], ("file",)),
    **dict.fromkeys(["konect", "one", "two-mode", FIRST_COLUMNS], ("file", "contacts")),
    **dict.fromkeys([*FROM_WAYPOINTS, "wide"], ("positions",)),
}


def read_graph(settings: GraphFile) -> tuple[Graph, Reading]:
    name, source = _open(settings)
    reading: Reading = {}
    if isinstance(source, Table):
        source, reading = _edges_of(source, _with(settings, format=name))
    graph = source.graph(_name(settings), settings.directed, settings.attributes)
    return graph, {"format": name or "table"} | reading


def read_trace(settings: ContactFile) -> tuple[ContactTrace, Reading]:
    name, table = _open(settings)
    assert isinstance(table, Table)
    table, settings = _fixed_by_format(table, _with(settings, format=name))
    table, places = choose_columns(table, settings)
    if settings.attributes and (own := _attributes(table, places)):
        raise InputError(
            f"{table.source} has the column {next(iter(own))!r}, but contacts have no latency or "
            f"loss of their own. {IGNORE_THEM}"
        )
    length = length_column(table, places, settings)
    reading = _reading(table, [*places[:3], length["end"]] if "end" in length else places)
    if "duration" in length:
        reading["duration"] = as_setting(table, length["duration"])
    return to_trace(table, places, length, settings), {"format": name or "table"} | reading


def read_fixes(settings: PositionFile) -> tuple[Fixes, Reading]:
    name, table = _open(settings)
    assert isinstance(table, Table)
    table, places = choose_columns(table, settings)
    reading = _reading(table, places)
    if len(places) == 1:
        name, table, places = "wide", lengthened(table, places[0]), [0, 1, 2, 3]
    stay = name in FROM_WAYPOINTS
    if stay and settings.stay is None:
        settings = _with(settings, stay=True)
    return to_fixes(table, places, settings), {"format": name or "table", "stay": stay} | reading


def _reading(table: Table, places: list[int]) -> Reading:
    columns = tuple(as_setting(table, place) for place in places)
    return {"separator": table.separator, "header": table.has_header, "columns": columns}


def _name(settings: TableFile) -> str:
    return str(settings.file) if isinstance(settings.file, Path) else SETTINGS


def _with(settings: _Settings, **changes: object) -> _Settings:
    return settings.model_copy(update=changes)


def _open(settings: TableFile) -> tuple[str | None, Table | Edges]:
    """The format, if the settings or the source name one, and the contents."""
    if not isinstance(path := settings.file, Path):
        _check_kind(settings, settings.format)
        return _from_python(settings.file, settings)
    data = _read_bytes(path)
    name = settings.format or _format_of(path, data[:4000].decode(settings.encoding, "replace"))
    _check_kind(settings, name)
    if name in FROM_BYTES:
        return name, FROM_BYTES[name](path, data)
    text = _decode(path, data, settings.encoding)
    if name in FROM_TEXT:
        return name, FROM_TEXT[name](path, text)
    if name in FROM_WAYPOINTS:
        assert isinstance(settings, PositionFile)
        return name, FROM_WAYPOINTS[name](str(path), text, settings)
    separator = settings.separator or (" " if name == "konect" else None)
    table = from_text(str(path), text, separator, partial(is_header, settings))
    return name, replace(table, first_line=text.lstrip()[:100].partition("\n")[0].lower())


def _read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file, unpacked(file) as stream:
            data = stream.read(MAX_BYTES + 1)
        if path.suffix.lower() == ".zip" and len(data) <= MAX_BYTES:
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                names = [name for name in archive.namelist() if not re.search("/$|^__MAC", name)]
                if len(names) != 1:
                    raise InputError(f"{path} holds {len(names)} files. Unpack it, and name one.")
                data = archive.open(names[0]).read(MAX_BYTES + 1)
    except (OSError, EOFError, RuntimeError, zlib.error, zipfile.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path} cannot be read: {cause}. Check the path and the file.") from None
    if len(data) > MAX_BYTES:
        raise InputError(f"{path} holds more than the limit of {MAX_BYTES:,} bytes. Use a part.")
    return data


def _decode(path: Path, data: bytes, encoding: str) -> str:
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding).read().removeprefix("\ufeff")
    except (LookupError, ValueError):
        text = "\0"
    if "\0" in text:
        raise InputError(
            f"{SETTINGS}.encoding is {encoding!r}, but {path} cannot be read as such text. "
            'Save it as UTF-8, or name its encoding, such as "cp1252" or "utf-16".'
        )
    if text.count("\n") > MAX_LINES:
        raise InputError(f"{path} has more than the limit of {MAX_LINES:,} lines. Use a part.")
    return unicodedata.normalize("NFC", text)


def _format_of(path: Path, start: str) -> str | None:
    """The format that the file's first lines announce, or else its suffix."""
    start = "\n".join(start.lstrip("\ufeff").splitlines())
    for name, announcement in _BY_START.items():
        if re.match(announcement, start, re.IGNORECASE):
            return name
    suffix = Path(path.stem if path.suffix.lower() in _PACKED else path.name).suffix.lower()
    if suffix in _UNREAD.split():
        raise InputError(f"{path} is a {suffix} file. Unpack it, or save it as CSV or GraphML.")
    return _BY_SUFFIX.get(suffix)


def _check_kind(settings: TableFile, name: str | None) -> None:
    kinds = _ONLY_FOR.get(name or "table")
    if kinds and settings.kind not in kinds:
        holds = "positions" if kinds == ("positions",) else "links"
        raise InputError(
            f"{_name(settings)} is in {name} format, which is read as {holds}, and "
            f'{SETTINGS}.kind is "{settings.kind}". Set {SETTINGS}.kind = "{kinds[0]}".'
        )


def _from_python(data: Any, settings: TableFile) -> tuple[str | None, Table | Edges]:
    if len(data.shape) != 2:
        raise InputError(
            f"{SETTINGS} has the shape {data.shape}, but it is a matrix, or a row for each edge."
        )
    is_matrix = settings.format == "matrix"
    may_be_matrix = settings.kind == "file" and not settings.columns and not settings.format
    is_numeric = isinstance(data, np.ndarray) and data.dtype.kind in "biuf"
    is_square = data.shape[0] == data.shape[1] > 2
    if hasattr(data, "tocoo") or (is_numeric and (is_matrix or (may_be_matrix and is_square))):
        _check_kind(settings, "matrix")
        return "matrix", matrices.from_matrix(SETTINGS, data)
    table = from_frame(data, may_be_matrix=may_be_matrix or is_matrix, is_matrix=is_matrix)
    return settings.format, table


def _fixed_by_format(table: Table, settings: _Settings) -> tuple[Table, _Settings]:
    """The rows and the settings of a named format that is a table underneath."""
    is_trace = isinstance(settings, ContactFile)
    if settings.format == "one":
        table, columns = _contact_events(table.with_header(False)), (1, 3, 4)
    elif settings.format == "konect":  # a b weight time
        table, columns = table.with_header(False), (4, 1, 2)
        if is_trace and not settings.columns and table.width < 4:
            raise InputError(
                f"{table.source} is a KONECT file with no fourth column, so it has no times. To "
                f'link its agents for good, set {SETTINGS}.kind = "file".'
            )
        if "dynamic" in table.first_line:  # a weight of -1 removes the edge
            state = pl.when(table.column(2) == "-1").then(pl.lit("down")).otherwise(pl.lit("up"))
            table = replace(table, rows=table.rows.with_columns(pl.concat_list("cells", state)))
        if "bip" in table.first_line:
            settings = _with(settings, format="two-mode")
    else:
        return table, settings
    return table, _with(settings, columns=settings.columns or columns[0 if is_trace else 1 :])


def _contact_events(table: Table) -> Table:
    """The ONE simulator writes `time CONN a b up`, among events of other kinds."""
    table = table.where(table.column(1).str.to_uppercase() == "CONN")
    if not len(table):
        raise InputError(
            f"{table.source} has the ONE simulator's events, but no contact such as "
            "20 CONN 1 2 up. Use the file that its ConnectivityONEReport writes."
        )
    if (wrong := ~table.column(4).str.to_lowercase().is_in(["up", "down"])).any():
        table.refuse(wrong.arg_true()[0], "but an event reads like: 20 CONN 1 2 up.")
    return table


def _edges_of(table: Table, settings: GraphFile) -> tuple[Edges, Reading]:
    name, is_free = settings.format, not settings.format and not settings.columns
    if name == "matrix" or (is_free and matrices.is_plain_matrix(table, settings.header)):
        edges, has_header = matrices.read_matrix(table, settings.header)
        return edges, {"format": "matrix", "separator": table.separator, "header": has_header}
    if name in ("adjacency-list", "sif"):
        table = with_list_header(table, settings)
        edges = matrices.read_adjacency_list(table, has_relations=name == "sif")
        return edges, {"separator": table.separator, "header": table.has_header}
    table, settings = _fixed_by_format(table, settings)
    table, places = choose_columns(table, settings)
    labels, (a, b) = read_agents(table, places, is_two_mode=settings.format == "two-mode")
    edges = Edges(labels, a, b, attributes=_attributes(table, places))
    if name == "konect" and settings.directed is None:
        edges = replace(edges, directed="asym" in table.first_line)
    if settings.zeros == "drop":  # a loop is a node with no edge
        edges = replace(edges, b=np.where(_ends_in_zero(table, places), a, b))
    elif settings.zeros is None and not settings.old_log:
        _check_not_every_pair(table, places, edges)
    return edges, _reading(table, places)


def _attributes(table: Table, places: list[int]) -> dict[str, list[object]]:
    """The links' own latency and loss, from columns or from networkx's {...}."""
    columns = {
        name: table.column(place)
        for place, name in enumerate(table.header)
        if is_attribute(name) and place not in places
    }
    columns |= {name: table.rows[name] for name in ATTRIBUTES if name in table.rows}
    return {name: cells.to_list() for name, cells in columns.items() if cells.count()}


def _ends_in_zero(table: Table, places: list[int]) -> NDArray[np.bool_]:
    """Whether each row has 0 or false in its last column, apart from a link's latency and loss."""
    own = {place for place, name in enumerate(table.header) if is_attribute(name)}
    further = [place for place in range(max(places) + 1, table.width) if place not in own]
    if not further:
        return np.zeros(len(table), np.bool_)
    return table.column(further[-1]).str.contains(r"(?i)^(0([.,]0*)?|false)$").to_numpy()


def _check_not_every_pair(table: Table, places: list[int], edges: Edges) -> None:
    """A matrix in long form would pass for a complete graph, of one kind of node or of two."""
    nodes, sides = len(edges.labels), [np.count_nonzero(np.bincount(x)) for x in (edges.a, edges.b)]
    is_full = len(table) in (nodes**2, nodes * (nodes - 1), nodes * (nodes - 1) // 2)
    if nodes < 3 or not (is_full or (min(sides) > 1 and len(table) == sides[0] * sides[1])):
        return
    is_each_once = len(np.unique(edges.a * nodes + edges.b)) == len(table)
    if is_each_once and (_ends_in_zero(table, places) & (edges.a != edges.b)).any():
        table.ask(
            "It lists every pair, and some end in 0. If those are not links, set "
            f'{SETTINGS}.zeros = "drop". If they are, set it to "keep".'
        )
