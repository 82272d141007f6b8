"""Users' problems: compiled, continuous, comparative and async."""

import inspect
import signal
from itertools import count
from pathlib import Path

import numpy as np
import pytest
import trio

from examples.restaurants import Restaurants
from examples.robust_fit import Line, measurements
from examples.sum_of_terms import Sphere
from sds_actors import (
    CannotCompile,
    InputError,
    Interrupted,
    RunLog,
    Scenario,
    Study,
    compare_engines,
    report,
    simulate,
    simulate_async,
    sweep,
)
from sds_actors.assembly import assemble
from sds_actors.engines.compiled import compiled_swarm
from sds_actors.engines.compiled.program_digest import program_digest
from sds_actors.problems.continuous import groups
from tests.support import command, logged

LINE = Line(*measurements(0))
FAULTS = {"loss": 0.2, "latency": 0.3, "churn": {"up": 0.9, "spell": 3}}


@pytest.mark.parametrize("problem", [LINE, Sphere([1, 2])], ids=["test", "cost"])
@pytest.mark.parametrize("clock", ["poisson", "lockstep"])
def test_a_box_gives_equal_logs(problem, clock):
    scenario = Scenario(seed=1, agents=40, problem=problem, network=FAULTS, clock={"kind": clock})
    assert compare_engines(scenario.replace({"halt.max_time": 30})) is None


class Corner(Sphere):
    def draw(self, chances):
        return chances * chances


def test_own_draws_compile_and_variants_carry_points(quick_compiles):
    variants = ["dual", {"kind": "liar", "share": 0.1}]
    scenario = Scenario(seed=1, agents=40, problem=Corner([1, 2]), network=FAULTS)
    assert (
        compare_engines(scenario.replace({"halt.max_time": 30, "protocol.variant": variants}))
        is None
    )


def test_points_in_slow_messages_outlive_a_sweep_of_the_table():
    slow = {"network.latency": 8, "protocol.timeout": 0.5, "network.loss": 0.1}
    scenario = Scenario(seed=1, problem=LINE, halt={"rule": "time", "max_time": 90})
    for changes in (slow, {"network.latency": 1}):
        plain, compiled = (
            simulate(scenario.replace(changes), engine=e) for e in ("python", "compiled")
        )
        assert plain.fingerprint == compiled.fingerprint
        assert plain.agents.equals(compiled.agents)


def test_new_data_needs_no_new_compile(monkeypatch):
    monkeypatch.setattr(compiled_swarm, "program_for", lambda shape: program_digest(shape).value)
    problems = LINE, Line(np.ones(7), np.zeros(7)), Line(np.ones(7, int), np.zeros(7))
    same, other, whole = (
        compiled_swarm.program(assemble(Scenario(problem=each))) for each in problems
    )
    assert same == other != whole


@pytest.mark.parametrize("seed", range(5))
def test_the_defaults_fit_a_line_and_find_a_minimum(seed):
    line = simulate(Scenario(seed=seed, problem=Line(*measurements(seed))), engine="compiled")
    assert line.winner.point == pytest.approx((1.5, -2), abs=0.15)
    centre = np.linspace(-3, 2, 1 + seed)
    sphere = simulate(Scenario(seed=seed, problem=Sphere(centre)), engine="compiled")
    assert sphere.winner.point == pytest.approx(centre, abs=0.1)
    assert line.reason == sphere.reason == "converged"
    assert sphere.trace.activation[10:].mean() == pytest.approx(0.5, abs=0.03)


def test_drift_is_no_summit():
    flat = {"bounds": [(0, 1)], "test": lambda point, chance: chance < 0.9, "score": lambda _: 0.9}
    result = simulate(Scenario(seed=1, agents=40, problem=flat, halt={"hold": 10, "max_time": 150}))
    assert (result.reason, result.trace.largest_cluster[5:].mean() > 0.2) == ("time-limit", True)


def test_clusters_go_by_distance_on_every_axis():
    rng = np.random.default_rng(1)
    blobs = [rng.normal(at, 0.1, (size, 2)) for at, size in (((0, 0), 3000), ((0, 5), 1000))]
    points = rng.permutation(np.concatenate([*blobs, rng.uniform(10, 900, (2000, 2))]))
    assert [len(rows) for rows in groups(points, np.ones(2))] == [3000, 1000]


def test_noise_is_a_share_of_each_axis_and_draws_may_be_the_problems_own():
    box = {"bounds": [(-50, 50), (-1, 1)], "test": lambda *_: True, "draw": lambda u: (0 * u[0], 0)}
    space = assemble(Scenario(problem=box)).problem.space
    origin = space.draw(0.5)
    copies = [space.near(origin, chance, 0.01, 0.01) for chance in np.arange(2000) / 2001]
    points = np.array([space.hypothesis(each) for each in copies])
    assert points.std(axis=0) == pytest.approx([1, 0.02], rel=0.06)
    assert np.abs(points.mean(axis=0) / [1, 0.02]).max() < 0.08


def test_points_are_in_the_result_the_log_and_sweeps(tmp_path):
    scenario = Scenario(seed=1, agents=200, problem=Sphere([1, 2]), halt={"hold": 30})
    result = simulate(scenario, engine="compiled", log=tmp_path / "log")
    log = RunLog(tmp_path / "log")
    assert log.result.to_dict() == result.to_dict() | {"engine": None}
    assert log.clusters()["point"][0].to_list() == pytest.approx(result.winner.point)
    last = log.events("activate").unique("agent", keep="last").sort("agent")
    active = result.agents.filter("active")
    assert last.join(active, on="agent")["point"].to_list() == active["point"].to_list()
    report(log, tmp_path / "run.html")
    study = Study(scenario, {"problem.tolerance": [0, 0.02]}, replicates=2)
    runs = sweep(study, tmp_path / "sweep", workers=1, engine="compiled").runs
    assert runs["right"].to_list() == [False, False, True, True]
    assert runs["point_1"].to_list() == pytest.approx([2] * 4, abs=0.2)


def test_a_comparison_is_a_question_like_any_other():
    costs = {"hypotheses": range(30), "cost": lambda h, chance: abs(h - 20) + chance}
    scenario = Scenario(seed=1, agents=60, problem=costs, halt={"hold": 20})
    result, log = logged(scenario.replace({"network.loss": 0.1}))
    assert (result.reason, result.winner.hypothesis) == ("converged", 20)
    assert 0 <= len(log("send", kind="test-question")) - result.cycles <= 60
    assert log("drop", kind="test-question")
    cut_off = simulate(scenario.replace({"network.loss": 1, "halt.max_time": 20}))
    assert (cut_off.cycles > 0, cut_off.trace.activation.max()) == (True, 0)


def test_lockstep_compares_within_each_iteration():
    scenario = Scenario(seed=1, agents=9, problem=Sphere([0]), clock={"kind": "lockstep"})
    _, log = logged(scenario.replace({"halt.max_time": 6, "protocol.relate": "context-free"}))
    assert [each["time"] for each in log("test")] == [1 + at // 9 for at in range(54)]


def test_hypotheses_keep_their_names():
    result, log = logged(Scenario(seed=1, agents=100, problem=Restaurants()))
    assert result.winner.found == result.winner.hypothesis == log("leader", mapping=4)[-1]["found"]
    assert result.winner.found == "Sushi"


def test_an_imported_problem_goes_by_its_name_and_takes_changes(tmp_path):
    file = Path(inspect.getfile(Sphere)).read_text() + "bowl = Sphere([1])\n"
    (tmp_path / "mine.py").write_text(file)
    (tmp_path / "run.toml").write_text('seed = 1\nagents = 30\nproblem = "bowl"\n')
    changes = ("--set", "problem.tolerance=0", "--set", "halt.hold=20")
    done = command("run", tmp_path / "run.toml", "--import", tmp_path / "mine.py", *changes)
    assert "improved for 20 units" in done.stdout
    assert "is not within problem.tolerance" in done.stdout


async def coroutine(*_):
    return True


@pytest.mark.parametrize("test", [lambda h, _: 0.3, lambda h, _: None, lambda h, _: coroutine()])
def test_a_test_that_gives_no_outcome_is_an_error(test):
    with pytest.raises(InputError, match="gives True or False"):
        simulate(Scenario(problem={"hypotheses": range(5), "test": test}))


@pytest.mark.parametrize(
    ("problem", "changes", "words"),
    [
        ({"bounds": [(1, 0)], "test": max}, {}, "low first"),
        ({"bounds": [(0, 1)] * 65, "test": max}, {}, "64 axes"),
        ({"bounds": [(0, 1)], "test": max, "cost": max}, {}, "Remove one"),
        ({"bounds": [(0, 1)], "test": lambda point: True}, {}, r"with \(hypothesis, chance\)"),
        ({"hypotheses": [1, 2], "cost": lambda *_: np.nan}, {}, "cost gave nan"),
        ({"hypotheses": [1, 2], "cost": lambda *_: None}, {}, "cost gave None"),
        (Line, {}, r"Write Line\(\)"),
        (LINE, {"verify": True}, "verify is not for"),
        ({"size": 9}, {"protocol.noise": 0.1}, "noise is for a problem with bounds"),
    ],
)
def test_mistakes_are_named(problem, changes, words):
    with pytest.raises(InputError, match=words):
        simulate(Scenario(problem=problem).replace(changes))


class Table:
    hypotheses = np.arange(12.0).reshape(6, 2)

    def __init__(self, rows, scale):
        self.rows, self.scale = np.ones((rows, 3)), scale

    def test(self, pair, chance):
        return np.sum(self.rows[int(pair[0])] * pair[1]) / self.scale > chance


def test_compiled_code_raises_as_python_does(quick_compiles):
    scenario = Scenario(seed=1, agents=20, problem=Table(12, 40), halt={"max_time": 9})
    assert compare_engines(scenario) is None
    # NumPy divides by zero and goes on, so there the engines differ.
    for problem, error in ((Table(3, 40), IndexError), (Table(12, 0), CannotCompile)):
        with np.errstate(divide="ignore"), pytest.raises(error):
            simulate(scenario.replace({"problem": problem}), engine="compiled")


def test_lambdas_run_in_plain_python_and_auto_says_why():
    scenario = Scenario(seed=1, agents=3, problem={"hypotheses": range(10**6), "tests": [bool]})
    with pytest.raises(CannotCompile, match="list of tests"):
        simulate(scenario, engine="compiled")
    with pytest.warns(UserWarning, match="list of tests"):
        assert simulate(scenario, engine="auto").engine == "python"


class Server:
    """Counts the tests that wait together."""

    hypotheses = range(20)

    def __init__(self, then=lambda: None):
        self.waiting = self.most = 0
        self.then = then

    async def test(self, coin, chance):
        self.waiting += 1
        self.most = max(self.most, self.waiting)
        try:
            await (trio.sleep_forever() if self.then() else trio.sleep(0.001 * (chance < 0.1)))
        finally:
            self.waiting -= 1
        return chance < coin / 22


def waiting(server, **changes):
    problem = {"hypotheses": range(20), "test": server.test, "at_once": 25}
    return Scenario(seed=1, agents=40, problem=problem, clock={"kind": "lockstep"}).replace(changes)


@pytest.mark.parametrize("clock", ["lockstep", "poisson"])
def test_async_tests_wait_together_and_make_the_same_run(clock):
    changes = {"clock.kind": clock, "protocol.tests": 2, "halt.max_time": 12}
    scenario = waiting(server := Server(), **changes)
    plain = simulate(scenario.replace({"problem.test": lambda coin, chance: chance < coin / 22}))
    for result in (simulate(scenario), trio.run(simulate_async, scenario)):
        assert (result.fingerprint, result.clusters) == (plain.fingerprint, plain.clusters)
    assert server.most == 25


@pytest.mark.parametrize("ending", [ZeroDivisionError, Interrupted])
def test_an_exception_or_ctrl_c_cancels_the_tests_that_wait(ending):
    usual, calls = signal.signal(signal.SIGINT, signal.default_int_handler), count()

    def then():
        call = next(calls)
        if call == 510:  # the first 400 estimate the background
            signal.raise_signal(signal.SIGINT) if ending is Interrupted else 1 / 0
        return 500 < call <= 510

    with pytest.raises(ending):
        simulate(waiting(server := Server(then)))
    signal.signal(signal.SIGINT, usual)
    assert server.waiting == 0


def test_ctrl_c_before_the_run_is_a_plain_interrupt():
    def press():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        simulate(waiting(Server(press)))
