"""Running a user's file, so that scenarios can name its variants and problems."""

import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from traceback import extract_tb

import cloudpickle

from sds_actors.agents.traits import name_of
from sds_actors.agents.variant import Variant
from sds_actors.agents.variants import LIBRARY
from sds_actors.core.code import is_ours
from sds_actors.errors import InputError
from sds_actors.scenario.problem_settings import NAMED, is_problem


def import_file(path: Path) -> None:
    """Run the file as a module. Raises InputError, with the line, if that fails."""
    spec = spec_from_file_location(f"imported_{path.stem.replace('.', '_')}", path)
    if not (spec and spec.loader and path.is_file()):
        raise InputError(f"--import is {str(path)!r}, but it is an existing file that ends in .py.")
    module = sys.modules[spec.name] = module_from_spec(spec)
    folder, before = path.absolute().parent, set(sys.modules)
    sys.path.append(str(folder))  # for the files beside it
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        own = [
            each.lineno for each in extract_tb(error.__traceback__) if each.filename == spec.origin
        ]
        where = f" at line {own[-1]}" if own else ""
        raise InputError(f"{path} fails{where}: {type(error).__name__}: {error}") from None
    # A worker may not have these files, so their code travels with the scenario.
    for each in (module, *(sys.modules[name] for name in set(sys.modules) - before)):
        if Path(getattr(each, "__file__", None) or "/").absolute().parent == folder:
            cloudpickle.register_pickle_by_value(each)
    for name, value in vars(module).items():
        if isinstance(value, type) and issubclass(value, Variant):
            if name_of(value) in LIBRARY and not is_ours(value):
                raise InputError(f"{path}: {name} has the name of a built-in variant. Rename it.")
        elif is_problem(value):
            NAMED[name_of(value) if isinstance(value, type) else name] = value
