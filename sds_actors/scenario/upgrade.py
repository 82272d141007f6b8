"""What a scenario stored by an earlier release must say to mean the same run today."""

from sds_actors.scenario.nested_tables import Table, overlay
from sds_actors.scenario.problem_settings import names_a_file
from sds_actors.scenario.values import spelling


def upgraded(table: Table, version: int) -> Table:
    """Give the settings that a scenario of this format could not know their old meaning."""
    if version == 1:
        table = _from_version_1(table)
    return with_file_as_read(table, version)


def with_file_as_read(table: Table, version: int) -> Table:
    """Up to version 3 a network's file met fewer checks, and recorded agents were never absent.

    `table` need not be resolved, and a `stay` that it has stands.
    """
    network = table.get("network")
    topology = network.get("topology") if isinstance(network, dict) else None
    if version > 3 or not isinstance(topology, dict) or "file" not in topology:
        return table
    changes: Table = {"network.topology.old_log": True}
    if spelling(str(topology.get("kind"))) == "positions":
        changes["network.topology.stay"] = topology.get("stay", True)
    return overlay(table, changes)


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
