"""The `intervention` event: how a live swarm's scenario changed after the log had begun.

It names one setting and holds its new value as JSON text. Of a list it holds only the end: the
first `kept` entries are as they were.
"""

from itertools import takewhile
from typing import Any

import orjson

from sds_actors.log.schema import Record
from sds_actors.scenario.scenario import plain
from sds_actors.scenario.settings import Settings

Value = Settings | tuple[Settings, ...]


def intervention_record(time: float, call: str, setting: str, old: Value, new: Value) -> Record:
    record = {"event": "intervention", "time": time, "label": call, "setting": setting}
    if isinstance(old, tuple) and isinstance(new, tuple):
        same = takewhile(lambda pair: pair[0] == pair[1], zip(old, new, strict=False))
        record["kept"] = kept = len(list(same))
        new = new[kept:]
    return record | {"entries": orjson.dumps(plain(new)).decode()}


def amend(scenario: dict[str, Any], record: Record) -> None:
    """Change a logged scenario as the record says."""
    *tables, key = record["setting"].split(".")
    for table in tables:
        scenario = scenario[table]
    value = orjson.loads(record["entries"])
    scenario[key] = scenario[key][: record["kept"]] + value if "kept" in record else value
