"""A run as it happens: activation, leading clusters and messages, redrawn in the terminal."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import lru_cache
from types import FrameType
from typing import NoReturn

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from sds_actors.core.interrupts import handlers, installed, intercepting
from sds_actors.errors import InputError
from sds_actors.problems.loading import load_problem
from sds_actors.result import Cluster, Sample
from sds_actors.scenario import Scenario
from sds_actors.view.words import is_named, number, percent, place, plain

_WIDEST = 110  # columns
_CHART_ROWS, _CLUSTER_ROWS, _OTHER_ROWS = 6, 5, 8
_SCALE_WIDTH = 6  # the columns to the left of the chart
_LONGEST_SLEEP = 0.05  # seconds, so that Ctrl-C is noticed soon


class SpeedLimit:
    """Holds virtual time back to so many units a second."""

    def __init__(self, units_a_second: float) -> None:
        if not units_a_second > 0:
            raise InputError(
                f"pace is {units_a_second:g}, but it is units of time a second, above 0. Try 5."
            )
        self._units_a_second = units_a_second
        self._reached = 0.0  # in virtual time
        self._due: float | None = None  # when that is to be shown, by the wall clock
        self._is_lifted = False

    def lift(self, _frame: FrameType | None) -> NoReturn:
        """For Ctrl-C. A run only notes the interrupt, and cannot end until the wait does."""
        self._is_lifted = True
        raise KeyboardInterrupt

    def wait_for(self, moment: float) -> None:
        """Sleep until the virtual time `moment` is due, or until the limit is lifted."""
        if self._due is None:
            self._due = time.monotonic()
        self._due += (moment - self._reached) / self._units_a_second
        self._reached = moment
        # A run that has fallen behind makes up at most a second, so that it does not then rush.
        self._due = max(self._due, time.monotonic() - 1)
        while not self._is_lifted:
            left = self._due - time.monotonic()
            if left <= 0:
                break
            time.sleep(min(left, _LONGEST_SLEEP))


class Dashboard:
    """The display, for a terminal of any size. `name` gives a mapping's place in words."""

    def __init__(self, name: Callable[[int], str]) -> None:
        self.name = name
        self.recent: deque[Sample] = deque(maxlen=_WIDEST)

    def lines(self, width: int, height: int, *, ascii_only: bool = False) -> list[Text]:
        recent = list(self.recent.copy())  # rich draws from a thread of its own
        if not recent:
            return [Text("Starting...")]
        now, width = recent[-1], min(width, _WIDEST)
        blocks = " ...::::#" if ascii_only else " ▁▂▃▄▅▆▇█"
        rows = min(max(height - _OTHER_ROWS - _CLUSTER_ROWS, 1), _CHART_ROWS)
        lines = [
            Text.assemble((f"Time {number(now.time)}", "bold"), f"   {now.cycles:,} cycles"),
            Text.assemble(
                (f"Activation {percent(now.activation)}", "bold"), f" of {now.up:,} agents"
            ),
            *_chart([sample.activation for sample in recent[_SCALE_WIDTH - width :]], rows, blocks),
            Text("Leading clusters", "bold"),
            *self._clusters(now, width, blocks[-1]),
            *_messages(now, width),
        ]
        for line in lines:
            line.truncate(width, overflow="crop")
        return lines

    def _clusters(self, now: Sample, width: int, block: str) -> Iterator[Text]:
        room = min(max(width // 4 - 4, 1), 24)
        for mapping, share in now.leaders.items():
            bar = (block * max(round(share * room), 1)).ljust(room)
            yield Text.assemble(f"{percent(share):>6} ", (bar, "yellow"), " ", self.name(mapping))
        for row in range(len(now.leaders), _CLUSTER_ROWS):
            yield Text("" if row else "  none yet", "dim")


def _chart(values: list[float], rows: int, blocks: str) -> Iterator[Text]:
    """The latest samples, a column each."""
    for row in reversed(range(rows)):
        eighths = (min(max(round((value * rows - row) * 8), 0), 8) for value in values)
        scale = {0: "0%", rows - 1: "100%"}.get(row, "")
        yield Text.assemble((f"{scale:>4} |", "dim"), ("".join(blocks[n] for n in eighths), "cyan"))


def _messages(now: Sample, width: int) -> list[Text]:
    parts = [
        f"{count:,} {name.replace('_', ' ')}" for name, count in now.messages._asdict().items()
    ]
    rows = [parts] if width >= 80 else [parts[:2], parts[2:]]
    return [Text("Messages", "bold"), *(Text("  " + ", ".join(row)) for row in rows)]


@contextmanager
def live(scenario: Scenario, pace: float | None = None) -> Iterator[Callable[[Sample], None]]:
    """Gives an `on_sample` that draws on stderr. `pace` is in units of time a second."""
    console = Console(stderr=True)
    limit = None if pace is None else SpeedLimit(pace)
    with closing(load_problem(scenario.problem)) as problem:

        @lru_cache(256)
        def name(mapping: int) -> str:
            if not problem.has_fixed_mappings:  # only the monitor knows where a cluster is
                return f"cluster {mapping}"
            record = {"mapping": mapping, "share": 0, "score": 0, **problem.describe(mapping)}
            cluster = Cluster.of(record)
            if is_named(cluster):
                return place(cluster)
            return f"{place(cluster, brief=True)}  {plain(cluster.found)}".rstrip()

        board = Dashboard(name)

        def see(sample: Sample) -> None:
            if limit:
                limit.wait_for(sample.time)
            board.recent.append(sample)

        def render() -> Group:
            return Group(*board.lines(*console.size, ascii_only=console.options.ascii_only))

        with (
            installed(intercepting(handlers(), limit.lift) if limit else {}),
            Live(
                console=console, get_renderable=render, refresh_per_second=10, redirect_stdout=False
            ),
        ):
            yield see
        if not console.is_terminal:
            console.line()
