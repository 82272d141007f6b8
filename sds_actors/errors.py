"""The exceptions that users are meant to handle."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sds_actors.result import Result


class InputError(ValueError):
    """Bad input. The message names the setting or file, the value and the repair."""


class LogFailed(InputError):
    """The log could not be written to its end. `result` is the run as far as it got."""

    def __init__(self, message: str, result: "Result") -> None:
        super().__init__(message)
        self.result = result


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped a run. Its log is complete, and `result` is the run so far."""

    def __init__(self, result: "Result") -> None:
        super().__init__()
        self.result = result
