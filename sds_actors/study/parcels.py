"""Bringing a scenario and its measures to a worker, with the user's code as this process has it."""

import pickle
import sys
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from typing import Any

import cloudpickle

from sds_actors.core.code import is_installed
from sds_actors.errors import InputError


class Parcel:
    """Any executor can carry it, even with lambdas inside. `code` is classes and functions."""

    def __init__(self, contents: object, code: Iterable[object]) -> None:
        self._contents: object = contents
        self._pickle = _pickled(contents, code)

    def open(self) -> Any:
        """Unpickling a class where it was made would cut its methods off from their globals."""
        return pickle.loads(self._pickle) if self._contents is None else self._contents

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_contents": None}


def _pickled(contents: object, code: Iterable[object]) -> bytes:
    """A worker that imported the code itself could have an earlier or later edit of its file."""
    homes = {
        each.__module__
        for each in code
        if getattr(each, "__module__", None) in sys.modules and not is_installed(each)
    }
    with ExitStack() as stack, suppress(pickle.PicklingError, TypeError):
        for name in homes - cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(sys.modules[name])
            stack.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
        return bytes(cloudpickle.dumps(contents))
    try:  # its file holds something that cannot travel, such as a lock
        return bytes(cloudpickle.dumps(contents))
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(
            f"The scenario or a measure cannot be sent to a worker: {error}. "
            "Open files, locks and the like inside your functions."
        ) from None
