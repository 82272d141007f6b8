"""Allow-lists of settings, for a formula or a shortcut that holds only in some scenarios.

A setting that a list does not name must be at its default, so a new one is safe.
"""

from collections.abc import Mapping

from sds_actors.scenario.settings import Settings

ANY = ()

# A setting or a whole table, by its dotted name, and the values that it may take.
Covered = Mapping[str, tuple[object, ...]]


def uncovered(table: Settings, covered: Covered, prefix: str = "") -> tuple[str, object] | None:
    """The name and value of the first setting that is not covered. `prefix` leads to the table."""
    for key, value in table:
        name, field = prefix + key, type(table).model_fields[key]
        if name in covered:
            fits = covered[name] == ANY or value in covered[name]
        elif isinstance(value, Settings) and any(each.startswith(f"{name}.") for each in covered):
            if found := uncovered(value, covered, f"{name}."):
                return found
            continue
        else:
            # What the user left out may have been resolved since.
            fits = key not in table.model_fields_set or (value == field.default) is True
        if not fits:
            return name, value
    return None
