"""The one check that every output passes: it never replaces an input or a sweep's store."""

import os
import sys
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from sds_actors.core.files import READ, sha256
from sds_actors.errors import InputError

DATABASE, LOCK, STUDY_FILE = "sweep.sqlite", "sweep.lock", "sweep-study.toml"
TABLES = ("runs.csv", "summary.csv", "comparisons.csv", "boundary.csv", "curves.csv", "rare.csv")
_KEPT = (DATABASE, f"{DATABASE}-journal", LOCK, STUDY_FILE, *TABLES)


def check_output(
    path: Path, noun: str, force: bool, inputs: Iterable[Path] = (), digests: Collection[str] = ()
) -> None:
    """Raise InputError unless `path` may be written. `noun` says what the output is.

    `force` lets it replace a file, but never an input or anything that a sweep keeps.
    """
    real = Path(os.path.realpath(path))
    if real.name.lower() in _KEPT and os.path.exists(real.with_name(DATABASE)):  # noqa: PTH110
        raise InputError(f"The {noun} {path} is a file that the sweep keeps. Choose another name.")
    if is_input(path, inputs, digests):
        raise InputError(f"The {noun} {path} is also an input. Choose another name.")
    if os.path.isfile(path) and not force:  # noqa: PTH113
        raise InputError(
            f"The {noun} {path} exists already. Choose another name, or overwrite it with "
            "--force (in Python, force=True)."
        )


def is_input(path: Path, inputs: Iterable[Path] = (), digests: Collection[str] = ()) -> bool:
    """Is it one of `inputs`, or settings, data or code that this process has read?

    A log or a sweep's folder knows its inputs only by their `digests`.
    """
    if not os.path.isfile(path):  # noqa: PTH113
        return False
    code = [getattr(each, "__dict__", {}).get("__file__") for each in list(sys.modules.values())]
    for other in filter(None, (*inputs, *READ.copy(), *code)):
        with suppress(OSError):
            if path.samefile(other):
                return True
    with suppress(OSError):  # what cannot be read was no input
        return bool(digests) and sha256(path) in digests
    return False
