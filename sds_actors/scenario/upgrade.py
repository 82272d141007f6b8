"""What a scenario stored by an earlier release must say to mean the same run today."""

from sds_actors.scenario.nested_tables import Table, overlay
from sds_actors.scenario.problem_settings import names_a_file


def upgraded(table: Table, version: int) -> Table:
    """Give the settings that a scenario of this format could not know their old meaning."""
    return _from_version_1(table) if version == 1 else table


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
