"""Which library a module belongs to, and in which version, wherever it lies."""

import re
import sys
import sysconfig
from functools import cache
from pathlib import Path

OURS, PYTHON = __name__.partition(".")[0], "Python"
_NUMERIC = ("numpy", "scipy", "numba")
# Python has no distribution, so it is asked where its modules are. Windows has some in DLLs.
_PYTHONS = sysconfig.get_path("stdlib"), str(Path(sys.base_exec_prefix, "DLLs"))


def standard_library(module: str, file: str) -> str | None:
    """As `library`, but only for Python, this package, NumPy, SciPy and numba.

    Those never hold a user's code, and they are known without reading any file.
    """
    package = module.partition(".")[0]
    if package == OURS:
        return OURS
    if package in _NUMERIC and package in sys.modules:
        return f"{package} {sys.modules[package].__version__}"
    if package in sys.stdlib_module_names:  # unless a user's module has taken the name
        is_pythons = file.startswith(_PYTHONS) if file else package in sys.builtin_module_names
        return PYTHON if is_pythons else None
    return None


def library(module: str, file: str) -> str | None:
    """The distribution that has this module, such as "pandas 3.1.2". None if there is none.

    Python and this package have no version here, since their callers know them by other means.
    """
    package = module.partition(".")[0]
    if found := standard_library(module, file):
        return found
    top = getattr(sys.modules.get(package), "__dict__", {})
    for place in filter(None, top.get("__path__") or [top.get("__file__")]):
        if package != "__main__" and (not file or file.startswith(place)):
            return _distribution(package, str(Path(place).parent))
    return None


@cache
def _distribution(package: str, folder: str) -> str | None:
    """Only metadata beside the package counts, so that of an editable install does not."""
    from importlib.metadata import distributions

    listed = re.compile(rf"^{re.escape(package)}\b", re.MULTILINE)
    found = list(distributions(name=package, path=[folder])) or [
        each  # this reads many files, so it comes second
        for each in distributions(path=[folder])
        if listed.search(each.read_text("RECORD") or each.read_text("top_level.txt") or "")
    ]
    # A build leaves metadata with a list of sources in the project's own folder.
    installed = (each for each in found if not each.read_text("SOURCES.txt"))
    return ", ".join(sorted(f"{each.name} {each.version}" for each in installed)) or None
