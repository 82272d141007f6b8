"""Settings as plain nested tables: reading TOML, dotted changes and relative paths."""

import re
import tomllib
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from sds_actors.core.files import read_text
from sds_actors.errors import InputError
from sds_actors.scenario.problem_settings import implied_kind, names_a_file
from sds_actors.scenario.values import spelling
from sds_actors.scenario.variant_settings import with_field

MAX_FILE_BYTES = 20_000_000
MAX_NESTING = 12

Table = dict[str, Any]
FILES = ("problem.file", "problem.target", "network.topology.file")  # settings that may hold a path
_VERBATIM = ("target", "space", "file")
_AS_UTF_8 = "Save it as UTF-8. In PowerShell, write an example with --out FILE, not with >."


def read_table(path: Path) -> Table:
    """A TOML file as nested tables, with each key in its standard spelling."""
    text = read_text(path, "utf-8", limit=MAX_FILE_BYTES, repair=_AS_UTF_8)
    try:
        table: Table = _respell(tomllib.loads(text), 0)
    except RecursionError:
        raise InputError(f"{path} is nested more than {MAX_NESTING} deep.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}. {_cause(text, str(error))}") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    return table


def _cause(text: str, complaint: str) -> str:
    """What is wrong, judged by the character at which tomllib gave up."""
    lines = text.split("\n")
    place = re.search(r"at line (\d+), column (\d+)", complaint)
    row, column = map(int, place.groups()) if place else (len(lines), len(lines[-1]) + 1)
    before, after = lines[row - 1][: column - 1], lines[row - 1][column - 1 :]
    is_in_braces = before.count("{") > before.count("}")
    if re.match("Cannot (overwrite|declare|mutate|redefine)|Duplicate", complaint):
        return "A key or table is given twice. Remove one."
    if "\\" in before and re.match("Unescaped|Invalid hex|Escaped", complaint):
        return "Put a path with backslashes in 'single quotes'."
    if not after[:1].isascii():
        name = unicodedata.name(after[0], "character").lower()
        return f"There is a {name} (U+{ord(after[0]):04X}) there. Retype it as plain text."
    if re.match(r"Illegal character '\\n'|Unterminated|Expected \"'|Found invalid", complaint):
        return "A quotation mark is not closed on its line."
    if is_in_braces and after[:1] in ("", "#"):
        return "A table in { } must close on the same line. Join the lines, or use a [heading]."
    if after.startswith("}") and before.rstrip().endswith(","):
        return "Remove the comma before the closing brace."
    if complaint.startswith("Unclosed array"):
        return "A list needs commas between its values, and a closing ]."
    if re.match(r",\d", after):
        return "Write a number with a point for decimals, and no commas."
    if re.match(r"(True|False)\b", after):
        return "Write true and false in lower case."
    if re.match(r"-?\.\d", after):
        return "Write a digit before the point, as in 0.5."
    return "Write key = value, with text in quotes and a point in decimals."


def _respell(value: Any, depth: int) -> Any:
    if depth > MAX_NESTING:
        raise RecursionError
    if isinstance(value, list):
        return [_respell(item, depth + 1) for item in value]
    if not isinstance(value, dict):
        return value
    table = {spelling(key): _respell(item, depth + 1) for key, item in value.items()}
    if len(table) < len(value):
        raise ValueError(f"one of the keys {', '.join(value)} is given twice")
    return table


def parse_change(text: str) -> tuple[str, Any]:
    """`name=value`, where the value is TOML or else plain text."""
    name, equals, value = text.partition("=")
    if not equals or not name.strip():
        raise InputError(f"--set is {text!r}, but it is NAME=VALUE, such as network.loss=0.2.")
    parsed = _parse_value(value)
    steps = spelling(unquoted(name)).split(".")
    is_text = steps[-1] in _VERBATIM and steps[:2] != ["sweep", "grid"]
    return name.strip(), value if is_text and not isinstance(parsed, str) else parsed


def _parse_value(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return _respell(tomllib.loads(f"value = {text}"), 0)["value"]
    with suppress(ValueError):
        return float(text)  # TOML has no .5
    return {"true": True, "false": False, "null": None}.get(text.strip().lower(), text)


def unquoted(name: object) -> str:
    """A dotted name without the quotes that TOML allows in it, as in `grid."network.loss"`."""
    return re.sub("[\"']", "", str(name))


def overlay(table: Mapping[str, Any], changes: Mapping[str, Any]) -> Table:
    """A copy of `table` in which each dotted name has its new value."""
    result = dict(table)
    for name, value in changes.items():
        # Messages name a list's item as crashes[0], so that is as good as crashes.0.
        steps = [spelling(step) for step in re.sub(r"\[(\d+)]", r".\1", unquoted(name)).split(".")]
        if len(steps) > MAX_NESTING:
            raise InputError(f"{name[:40]}... is not a setting: it is nested too deep.")
        if steps[:2] == ["protocol", "variant"] and steps[2:]:
            protocol = result.get("protocol")
            given = protocol.get("variant") if isinstance(protocol, Mapping) else None
            steps, value = steps[:2], with_field(given, steps[2:], value, name)
        result = _put(result, steps, value, name)
    return result


def _put(place: Any, steps: list[str], value: Any, name: str) -> Any:
    """A copy of `place` with `value` at the end of `steps`. `name` is for messages."""
    if not steps:
        return value
    step, *rest = steps
    if isinstance(place, list | tuple):
        if step not in map(str, range(len(place))):
            raise InputError(f"{name} needs an index below {len(place)} in place of {step!r}.")
        items = [dict(item) if hasattr(item, "model_fields_set") else item for item in place]
        items[int(step)] = _put(items[int(step)], rest, value, name)
        return items
    if isinstance(place, str):  # the shorthand for { kind = "ring" }
        place = {"kind": place}
    table = dict(place) if isinstance(place, Mapping) else {}
    return table | {step: _put(table.get(step), rest, value, name)}


def anchor_paths(table: Table, folder: Path) -> Table:
    """A copy in which the paths of input files are taken from `folder`."""
    # Files come first, since only the file to search tells whether its target is a path.
    table = _anchor(table, [name for name in FILES if name != "problem.target"], folder)
    return _anchor(table, ["problem.target"] if _has_target_file(table) else [], folder)


def _anchor(table: Table, names: list[str], folder: Path) -> Table:
    changes = {}
    for name in names:
        place: Any = table
        for step in name.split("."):
            place = place.get(step) if isinstance(place, dict) else None
        if isinstance(place, str) and place and "\0" not in place:
            changes[name] = folder / place
    return overlay(table, changes)


def _has_target_file(table: Table) -> bool:
    """Is `problem.target` a path here, and not the text to look for?"""
    problem = table.get("problem")
    if not isinstance(problem, dict):
        return False
    kind = spelling(str(problem.get("kind") or implied_kind(problem)))
    return kind in ("image", "video") or (kind == "fasta" and names_a_file(problem.get("target")))
