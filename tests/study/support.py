"""Small studies, and sweeps that need no new process."""

from concurrent.futures import Executor, Future

from sds_actors import Scenario, Study, sweep

TOML = """\
seed = 5
agents = 20
[problem]
size = 200
[halt]
rule = "time"
max_time = 10
[sweep]
replicates = 3
[sweep.grid]
"network.loss" = [0.0, 0.2]
"network.topology" = ["complete", { kind = "ring", degree = 4 }]
"""


class Here(Executor):
    """Does each job at once, and counts them."""

    def __init__(self):
        self.jobs = []

    def submit(self, function, job):
        self.jobs.append(job)
        future = Future()
        future.set_result(function(job))
        return future


def small(grid=None, replicates=3, **changes):
    scenario = Scenario(
        seed=5, agents=20, problem={"size": 200}, halt={"rule": "time", "max_time": 10}
    )
    changes = {name.replace("__", "."): value for name, value in changes.items()}
    grid = {"network.loss": [0.0, 0.2]} if grid is None else grid
    return Study(scenario.replace(changes), grid, replicates)


def quick(study, out, **options):
    return sweep(study, out, **{"executor": Here(), "workers": 1} | options)


def tables(folder):
    return [(folder / name).read_bytes() for name in ("runs.csv", "summary.csv")]


def write_study(folder, text=TOML):
    (folder / "study.toml").write_text(text, encoding="utf-8")
    return folder / "study.toml"
