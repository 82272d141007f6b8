"""The command line. Commands import what they need as they run, so that --help is quick."""

import gc
import io
import os
import signal
import sys
from typing import Any

import click

from sds_actors import __version__
from sds_actors.cli.example import example
from sds_actors.cli.replay import replay
from sds_actors.cli.report import report
from sds_actors.cli.runs import run, search
from sds_actors.cli.sweep import sweep
from sds_actors.errors import InputError
from sds_actors.view.words import plain

BAD_INPUT, INTERRUPTED, CLOSED_PIPE = 2, 130, 141


class _Commands(click.Group):
    """Turns the failures that a user can cause into one message and an exit status."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(INTERRUPTED)
        except BrokenPipeError:
            _abandon_stdout()
            ctx.exit(CLOSED_PIPE)
        except InputError as error:
            message = str(error)
        except MemoryError:
            message = "There is not enough memory for this. Use fewer agents or a smaller input."
        except OSError as error:
            message = f"{error.filename or 'The output'}: {error.strerror or error}."
            _abandon_stdout()
        click.echo(plain(message), err=True)
        ctx.exit(BAD_INPUT)


def _abandon_stdout() -> None:
    """Python would otherwise fail again as it flushes at exit."""
    sys.stdout = open(os.devnull, "w")  # noqa: PTH123, SIM115


@click.group(
    cls=_Commands,
    commands=[example, run, search, sweep, replay, report],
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
    # Collecting among the objects that imports make, then and at exit, is a fifth of a short run.
    gc.set_threshold(100_000)
    try:
        commands(prog_name="sds-actors")
    finally:
        gc.freeze()
