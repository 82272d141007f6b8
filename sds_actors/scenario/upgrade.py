"""What a scenario stored by an earlier release must say to mean the same run today."""

from sds_actors.scenario.problem import names_a_file
from sds_actors.scenario.tables import Table, overlay


def from_version_1(table: Table) -> Table:
    """`table` is a resolved scenario. Settings that it could not know get their old meaning."""
    changes: Table = {
        "halt.after": 0,
    }
    problem = table["problem"]
    if problem["kind"] == "fasta" and names_a_file(problem["target"]):
        changes["problem.target"] = problem["target"] + "\n"  # it was always taken as letters
    return overlay(table, changes)
