"""Compiled code fails as Python does: it neither crashes, nor goes on wrongly, nor hangs."""

import inspect
import math
import os
import signal
import subprocess
import sys
import threading
import time
import warnings
from enum import IntEnum
from pathlib import Path
from typing import Literal

import numba
import numpy as np
import pytest

from sds_actors import (
    NONE,
    CompiledOverflow,
    InputError,
    PerPeer,
    Study,
    Variant,
    compare_engines,
    simulate,
)
from sds_actors.agents.mistakes import explained
from sds_actors.assembly import assemble
from sds_actors.engines import choosing
from sds_actors.engines.compiled.compiled_swarm import program_shape
from sds_actors.engines.compiled.compiler.building import Builder
from sds_actors.engines.compiled.compiler.complaints import Complaint
from sds_actors.engines.compiled.compiler.types import Dialect, View
from sds_actors.engines.compiled.layout import Shape
from tests.study.support import quick
from tests.support import Recorder, synthetic

pytestmark = pytest.mark.usefixtures("untried")

TABLE, PAIR, BYTES = np.arange(3.0), (1, 2), np.zeros(1, np.uint8)
SMALL = synthetic(agents=8, time=3, problem__size=50)
ENDLESS, FLOOD, BEYOND_PYTHON, OVERFLOW, NUMPY_GOES_ON, FIELD_OVERFLOW = range(20, 26)


@numba.njit
def looked_up(index):
    return TABLE[index]


class Stage(IntEnum):
    NEW = 0
    SEEN = 1


class Skipped(Variant):
    def test(self):
        return False


class Careless(Skipped):
    """One program holds every slip."""

    messages = ("echo",)
    events = ("slipped",)
    slip: int = 0
    zero: int = 0
    value: float = 0.0
    mood: Literal["rash", "calm"] = "rash"
    stage: int = Stage.NEW
    last: int = NONE
    spread: float = math.inf
    trust: PerPeer[float] = 1.0

    def before_test(self, now):
        slip, zero, far = self.slip, self.zero, self.zero + 10**10
        self.value = math.log(zero + 2) + int(now / 3) + (1 << zero + 62) % 7 + 2.0 ** (zero - 1)
        self.value += looked_up(zero - 1) + math.exp(-math.inf) + 3**zero
        if slip == 1:
            self.value = TABLE[-far]
        elif slip == 2:
            self.value = PAIR[far]
        elif slip == 3:
            self.value = self.rules.gaps[far]
        elif slip == 4:
            self.value = 1 % zero
        elif slip == 5:
            self.value = math.log(zero)
        elif slip == 6:
            self.value = math.sqrt(zero - 1)
        elif slip == 7:
            self.value = math.exp(far)
        elif slip == 8:
            self.mapping = int(zero * math.inf)
        elif slip == 10:
            self.log_event(now + 9, "slipped")
        elif slip == 11:
            self.deactivate(now, 99)
        elif slip == 12:
            self.tell(now, -2, "echo")
        elif slip == 14:
            self.value = self.trust[zero + NONE]
        elif slip == 15:
            self.trust[NONE] = 0.5
        elif slip == 16:
            self.trust[np.arange(2) - 1] = 0.5
        elif slip == 17:
            self.value = self.trust[TABLE > 0][0]
        elif slip == FIELD_OVERFLOW:
            self.value = far
            self.value = (self.value * self.value + 1) % 2
        elif slip == FLOOD:
            self.on_message(now, self.id, "echo", 0)
        elif slip == BEYOND_PYTHON:
            self.value = looked_up(far)
        elif slip == OVERFLOW:
            self.value = now**9 % 7  # from the second unit of time on
        elif slip == NUMPY_GOES_ON and self.to_time(now) > 2:
            self.value = 1 / TABLE[zero]
        self.remember()
        while slip == ENDLESS:
            self.value += 1

    def remember(self):
        """It follows the advice of each refusal of a field."""
        if self.stage == Stage.NEW:
            self.mood = "calm"
        else:
            self.mood = "rash"
        self.zero, self.stage = int(BYTES[0]), Stage.SEEN
        self.last = self.mapping if self.active else NONE
        self.trust[self.id] *= np.exp(-self.random())
        self.spread = np.clip(self.trust.std(), 0.01, 1)
        self.spread += np.sort(self.trust)[-1] + self.trust[1:][-1] + self.trust.sum()

    def on_message(self, now, peer, message, content):
        for _ in range(50):
            self.tell(now, self.peer(now), "echo")

    def test(self):
        if self.slip == 13:
            self.mapping = -7
            return False
        return super(Skipped, self).test()


def slipping(slip):
    return SMALL.replace({"protocol.variant": Careless, "protocol.variant.slip": slip})


def test_sound_code_passes_the_checks():
    assert compare_engines(slipping(0), threads=2) is None


@pytest.mark.parametrize("engine", ["actors", "compiled"])
@pytest.mark.parametrize(
    ("slips", "error"),
    [
        ((1, 2, 3, 17), IndexError),
        ((4,), ZeroDivisionError),
        ((5, 6, 8), ValueError),
        ((7,), OverflowError),
        ((10, 11, 12, 13, 14, 15, 16), InputError),
    ],
)
def test_both_engines_raise_alike(slips, error, engine):
    for slip in slips:
        with pytest.raises(error) as caught:
            simulate(slipping(slip), engine=engine)
        assert caught.type is error


def test_an_error_names_its_value_and_line_after_the_lines_have_moved():
    """The second class has the first one's program."""
    for blank_lines in (0, 5):
        text = "import math, numpy as np\n" + "\n" * blank_lines + inspect.getsource(Careless)
        exec(text, scope := dict(globals()))
        moved = SMALL.replace({"protocol.variant": {"kind": scope["Careless"], "slip": 12}})
        line = 1 + text[: text.index("-2, ")].count("\n")
        with pytest.raises(InputError, match="peer is -2") as caught:
            simulate(moved, engine="compiled")
        assert f"Careless.before_test, at line {line}." in explained(caught.value)


def test_a_helper_under_njit_is_checked_too():
    with pytest.raises(IndexError):
        simulate(slipping(BEYOND_PYTHON), engine="compiled")


@pytest.fixture
def eager(monkeypatch):
    """`auto` compiles even the smallest run."""
    monkeypatch.setattr(choosing, "WORTH_COMPILING", 0)


def test_compiled_raises_where_a_number_outgrows_it():
    with pytest.raises(CompiledOverflow) as caught:
        simulate(slipping(OVERFLOW), engine="compiled")
    assert "now**9" in explained(caught.value)
    with pytest.raises(CompiledOverflow, match="exactly as a float"):
        simulate(slipping(FIELD_OVERFLOW), engine="compiled")


def test_a_study_under_auto_makes_such_a_run_on_the_actors(eager, tmp_path):
    study = Study(slipping(OVERFLOW), replicates=2, plateau=False)
    runs = {name: quick(study, tmp_path / name, engine=name).runs for name in choosing.ENGINES}
    assert runs["auto"].equals(runs["actors"])
    assert set(runs["compiled"]["reason"]) == {"error"} != set(runs["auto"]["reason"])


@pytest.mark.parametrize("slip", [OVERFLOW, NUMPY_GOES_ON])
@pytest.mark.filterwarnings("ignore:divide by zero")
def test_auto_starts_again_on_the_actors_and_shows_everything_once(slip, eager, tmp_path):
    seen = {}
    for engine in ("actors", "auto"):
        logger, samples = Recorder(), []
        with warnings.catch_warnings(record=True) as warned:
            warnings.simplefilter("always", UserWarning)
            simulate(slipping(slip), engine=engine, log=logger, on_sample=samples.append)
            result = simulate(slipping(slip), engine=engine, log=tmp_path / engine)
        assert len(warned) == (2 if engine == "auto" else 0)
        assert result.engine == ("python" if engine == "auto" else "actors")
        seen[engine] = (
            logger.records,
            [each.time for each in samples],
            (tmp_path / engine).read_bytes(),
        )
    assert seen["auto"] == seen["actors"]


@pytest.mark.parametrize(
    ("field", "line", "advice"),
    [
        ("seen: list = []", "self.seen.append(1)", "`seen: np.ndarray = np.zeros(8)`"),
        ("seen: dict = {}", "self.seen[1] = 1", "`seen: PerPeer[float] = 0.0`"),
        ("seen: tuple = (0, 0)", "self.seen = (1, 2)", "`seen: np.ndarray = np.zeros(8)`"),
        ("seen = np.zeros(2)", "self.seen[0] = 1", "np.ndarray = np.zeros(8)`"),
        ("seen: np.ndarray = np.zeros(2)", "self.seen = self.seen + 1", "`self.seen[:] = ...`"),
        ("seen: int = 0", "self.seen = BYTES[0]", "int(...)"),
        ("seen: int | None = None", "if self.seen is None: self.seen = 1", "use NONE"),
        ("seen: int = 0", "self.seen = 1 if self.active else None", "use NONE"),
        ("seen: Literal['a', 'b']", "self.seen = 'a' if self.active else 'b'", "each branch"),
        ("seen: Literal['a', 'b']", "self.seen = 'a' if self.active else self.seen", "each branch"),
        ("seen: PerPeer[float]", "(self.seen if self.active else TABLE)[0]", "[:] after"),
        ("pass", "self.seen = 1", "`seen: int = 0`"),
    ],
)
def test_a_field_that_does_not_compile_is_told_what_does(field, line, advice):
    """`Careless` and test_memory.py follow each piece of advice."""
    # With no more to follow, newer Pythons copy a store into each branch, and then it compiles.
    more = "for _ in range(2): self.random()"
    text = f"class Mine(Variant):\n {field}\n def before_test(self, now):\n  {line}\n  {more}"
    exec(text, scope := dict(globals()))
    root = program_shape(assemble(SMALL.replace({"protocol.variant": scope["Mine"]})), 0)
    builder, agent = Builder(root, "refused", {}), View(root.constant("agent", Shape), root)
    with pytest.raises(Complaint):  # the hook alone, which spares compiling the engine
        builder.compiled(scope["Mine"].before_test, [agent, numba.int64], Dialect.ENGINE)
    assert str(builder.failures[-1]).startswith("Mine.before_test, at line 4")
    assert advice in str(builder.failures[-1])


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("threads", [1, 2])
def test_a_second_ctrl_c_ends_an_endless_loop(threads):
    simulate(slipping(0), engine="compiled")
    heard = threading.Event()

    def interrupt(*_):
        heard.set()
        raise KeyboardInterrupt

    def press_twice():
        """The first press counts once the run has put its own handler in front."""
        while signal.getsignal(signal.SIGINT) is interrupt:
            heard.wait(0.01)
        heard.wait(0.2)
        os.kill(os.getpid(), signal.SIGINT)
        heard.wait()
        time.sleep(0.1)
        os.kill(os.getpid(), signal.SIGINT)

    usual = signal.signal(signal.SIGINT, interrupt)
    threading.Thread(target=press_twice, daemon=True).start()
    try:
        with pytest.raises(KeyboardInterrupt) as caught:
            simulate(slipping(ENDLESS), engine="compiled", threads=threads)
    finally:
        signal.signal(signal.SIGINT, usual)
    assert caught.type is KeyboardInterrupt


CAPPED = """
import resource, psutil
from tests.engines.test_checks import *
simulate(slipping(0), engine="{0}")
limit = psutil.Process().memory_info().vms + 20_000_000
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
try:
    simulate(slipping(FLOOD), engine="{0}")
except MemoryError as error:
    print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on memory")
@pytest.mark.parametrize("engine", ["actors", "compiled"])
def test_a_flood_of_messages_ends_in_an_error(engine):
    command = [sys.executable, "-c", CAPPED.format(engine)]
    done = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert (done.returncode, "messages" in done.stdout) == (0, True)
    # If memory runs out in trio's own loop, Python complains as it collects the abandoned tasks.
    assert not done.stderr or (engine == "actors" and done.stderr.startswith("Exception ignored"))
