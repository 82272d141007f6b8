"""The command line. Commands import what they need as they run, so that --help is quick."""

import gc
import io
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

import click

from sds_actors.cli.compare import compare
from sds_actors.cli.example import example
from sds_actors.cli.explain import explain
from sds_actors.cli.predict import predict
from sds_actors.cli.replay import replay
from sds_actors.cli.report import report
from sds_actors.cli.run_commands import run, search
from sds_actors.cli.sweep_commands import merge, sweep
from sds_actors.core.version import __version__
from sds_actors.errors import NO_MEMORY, InputError
from sds_actors.view.words import plain

BAD_INPUT, INTERRUPTED, CLOSED_PIPE = 2, 130, 141


class _Commands(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _explained():  # --help and --version print here
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _explained():
            return super().invoke(ctx)


@contextmanager
def _explained() -> Iterator[None]:
    """Turns the failures that a user can cause into one message and an exit status."""
    try:
        yield
    except KeyboardInterrupt:
        _leave(INTERRUPTED, "Interrupted.")
    except BrokenPipeError:
        _leave(CLOSED_PIPE)
    except MemoryError:
        _leave(BAD_INPUT, NO_MEMORY)
    except OSError as error:
        _leave(BAD_INPUT, f"{error.filename or 'The output'}: {error.strerror or error}.")
    except (click.ClickException, click.exceptions.Exit):
        raise
    except Exception as error:
        from sds_actors.agents.mistakes import explained

        message = explained(error)
        if isinstance(error, InputError):
            _leave(BAD_INPUT, message)
        if message == str(error):  # no user's code had a part in it
            raise
        _leave(BAD_INPUT, f"{type(error).__name__}: {message}")


def _leave(status: int, message: str = "") -> NoReturn:
    """Print a message on stderr and exit, whatever state the output streams are in."""
    if message:
        with suppress(OSError):
            # Line breaks are spelt out like other control characters, but not in an indented list.
            click.echo("\n  ".join(map(plain, message.split("\n  "))), err=True)
    for name in ("stdout", "stderr"):
        try:
            if stream := getattr(sys, name):
                stream.flush()
        except OSError:  # Python would fail again as it flushes at exit, and change the status
            setattr(sys, name, io.StringIO())
    raise click.exceptions.Exit(status)


@click.group(
    cls=_Commands,
    commands=[example, predict, run, search, sweep, merge, compare, replay, report, explain],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="sds-actors")
def commands() -> None:
    """Stochastic Diffusion Search with asynchronous, sporadically connected agents.

    Results go to stdout and progress to stderr. The exit status is 0 when done, 1 if search
    found no match or a sweep had failed runs, 2 for bad input and 130 when interrupted.
    """


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.formatwarning = lambda message, *_, **__: f"{plain(message)}\n"
    # Garbage collection would take a fifth of a short run, since imports make so many objects.
    # So collect rarely, and freeze what is left in order to skip the collection at exit.
    gc.set_threshold(100_000)
    try:
        # On Windows, click would expand `~`, `*` and `$NAME` in a target or a setting.
        commands(prog_name="sds-actors", windows_expand_args=False)
    finally:
        gc.freeze()
