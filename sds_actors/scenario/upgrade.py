"""What a scenario stored by an earlier release must say to mean the same run today."""

from sds_actors.scenario.nested_tables import Table, overlay
from sds_actors.scenario.problem_settings import names_a_file


def upgraded(table: Table, version: int) -> Table:
    """Give the settings that a scenario of this format could not know their old meaning."""
    if version == 1:
        table = _from_version_1(table)
    return overlay(table, _file_as_read(table)) if version < 4 else table


def _file_as_read(table: Table) -> Table:
    """Up to version 3 a file met fewer checks, and recorded agents were never absent."""
    topology = table.get("network", {}).get("topology")
    if not isinstance(topology, dict) or "file" not in topology:
        return {}
    stay = {"network.topology.stay": True} if topology.get("kind") == "positions" else {}
    return {"network.topology.old_log": True} | stay


def _from_version_1(table: Table) -> Table:
    changes: Table = {"halt.after": 0}
    problem = table["problem"]
    if problem["kind"] == "fasta" and names_a_file(problem["target"]):
        changes["problem.target"] = problem["target"] + "\n"  # it was always taken as letters
    changes |= _network_as_read(table)
    return overlay(table, changes)


def _network_as_read(table: Table) -> Table:
    """Version 1 took a table's named or first columns, and no link had a latency or loss."""
    topology = table.get("network", {}).get("topology")
    if not isinstance(topology, dict) or not topology.keys() & {"file", "graph"}:
        return {}
    name = str(topology.get("file", "")).lower().removesuffix(".gz")
    is_table = name and not name.endswith((".graphml", ".xml"))
    return {"network.topology.attributes": False} | (
        {"network.topology.format": "first-columns"} if is_table else {}
    )
