"""Starting again in plain Python, when a compiled run meets a number that it cannot hold.

Up to that moment both engines make the same run. So what a caller has been shown of it stands, and
the second attempt passes on only what follows.
"""

import os
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace

from sds_actors.engines.opening import Options


class Restartable:
    """The options for a first attempt at a run, and for a second."""

    def __init__(self, options: Options) -> None:
        self._relays: list[_Relay] = []
        if options.on_sample:
            options = options._replace(on_sample=self._relay(options.on_sample))
        if callable(getattr(options.log, "info", None)):  # from Python 3.14 on, a Path has one too
            from sds_actors.log.log_writer import tell_logger

            logger = options.log
            info = self._relay(lambda **record: tell_logger(logger, record))
            options = options._replace(log=SimpleNamespace(info=info), retried=(ArithmeticError,))
        self.first = options

    def _relay(self, receiver: Callable[..., object]) -> "_Relay":
        self._relays.append(_Relay(receiver))
        return self._relays[-1]

    @property
    def can_restart(self) -> bool:
        """A file can be written anew, but a pipe cannot."""
        log = self.first.log
        return not isinstance(log, str | os.PathLike) or Path(log).is_file()

    def second(self) -> Options:
        for relay in self._relays:
            relay.repeats = relay.calls
        return self.first._replace(force=True, retried=())  # the file is the first attempt's own


class _Relay:
    """Passes calls on, except for the next `repeats` of them."""

    def __init__(self, receiver: Callable[..., object]) -> None:
        self._receiver, self.calls, self.repeats = receiver, 0, 0

    def __call__(self, *args: object, **named: object) -> object:
        if self.repeats:
            self.repeats -= 1
            return None
        self.calls += 1
        return self._receiver(*args, **named)
