"""A run as it happens: activation, leading clusters and messages, redrawn in the terminal."""

import signal
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import lru_cache

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from sds_actors.errors import InputError
from sds_actors.problems.loading import load_problem
from sds_actors.result import Cluster, Sample
from sds_actors.scenario import Scenario
from sds_actors.view.words import is_named, number, place, plain

_WIDEST = 110
_CHART_ROWS, _CLUSTER_ROWS, _OTHER_ROWS = 6, 5, 8
_NAP = 0.05  # seconds


class Pace:
    """Holds virtual time back to so many units a second."""

    def __init__(self, units: float) -> None:
        if not units > 0:
            raise InputError(
                f"pace is {units:g}, but it is units of time a second, above 0. Try 5."
            )
        self.units = units
        self.due = self.reached = 0.0
        self.on_interrupt: object = None

    def wait_for(self, moment: float) -> None:
        if not self.due:
            self.due, self.on_interrupt = time.monotonic(), signal.getsignal(signal.SIGINT)
        self.due += (moment - self.reached) / self.units
        self.due, self.reached = max(self.due, time.monotonic() - 1), moment
        # A run answers Ctrl-C by handing the signal back, and should then end without delay.
        while signal.getsignal(signal.SIGINT) is self.on_interrupt:
            if (left := self.due - time.monotonic()) <= 0:
                break
            time.sleep(min(left, _NAP))


class Board:
    """The display, for a terminal of any size."""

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
            Text.assemble((f"Activation {now.activation:.1%}", "bold"), f" of {now.up:,} agents"),
            *_chart([sample.activation for sample in recent[6 - width :]], rows, blocks),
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
            yield Text.assemble(f"{share:6.1%} ", (bar, "yellow"), " ", self.name(mapping))
        for row in range(len(now.leaders), _CLUSTER_ROWS):
            yield Text("" if row else "  none yet", "dim")


def _chart(values: list[float], rows: int, blocks: str) -> Iterator[Text]:
    """The latest samples, a column each."""
    for row in reversed(range(rows)):
        eighths = (min(max(round((value * rows - row) * 8), 0), 8) for value in values)
        scale = "100%" if row == rows - 1 else "0%" * (row == 0)
        yield Text.assemble((f"{scale:>4} |", "dim"), ("".join(blocks[n] for n in eighths), "cyan"))


def _messages(now: Sample, width: int) -> list[Text]:
    parts = [
        f"{count:,} {fate.replace('_', ' ')}" for fate, count in now.messages._asdict().items()
    ]
    rows = [parts] if width >= 80 else [parts[:2], parts[2:]]
    return [Text("Messages", "bold"), *(Text("  " + ", ".join(row)) for row in rows)]


@contextmanager
def live(scenario: Scenario, pace: float | None = None) -> Iterator[Callable[[Sample], None]]:
    """Gives an `on_sample` that draws on stderr. `pace` is in units of time a second."""
    console, brake = Console(stderr=True), None if pace is None else Pace(pace)
    with closing(load_problem(scenario.problem)) as problem:

        @lru_cache(256)
        def name(mapping: int) -> str:
            if problem.axes:  # only the run's own monitor knows where a cluster is
                return f"cluster {mapping}"
            record = {"mapping": mapping, "share": 0, "score": 0, **problem.describe(mapping)}
            cluster = Cluster.of(record)
            if is_named(cluster):
                return place(cluster)
            return f"{place(cluster).partition(' (line')[0]}  {plain(cluster.found)}".rstrip()

        board = Board(name)

        def see(sample: Sample) -> None:
            if brake:
                brake.wait_for(sample.time)
            board.recent.append(sample)

        def render() -> Group:
            return Group(*board.lines(*console.size, ascii_only=console.options.ascii_only))

        with Live(
            console=console, get_renderable=render, refresh_per_second=10, redirect_stdout=False
        ):
            yield see
        if not console.is_terminal:
            console.line()
