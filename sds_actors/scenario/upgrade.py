"""What a scenario stored by an earlier release must say to mean the same run today."""

from sds_actors.scenario.tables import Table, overlay


def from_version_1(table: Table) -> Table:
    """`table` is a resolved scenario. Settings that it could not know get their old meaning."""
    changes: Table = {
        "halt.after": 0,
    }
    return overlay(table, changes)
