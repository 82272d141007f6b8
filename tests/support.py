"""Small scenarios and logs that many tests share."""

import json
import signal
import subprocess
import sys
from typing import get_args

from sds_actors import Scenario, simulate
from sds_actors.scenario.settings import Settings


def synthetic(alpha=0.8, beta=0.1, *, agents=1000, time=None, seed=1, started=0.25, **changes):
    """A vast space with part of the swarm on its best mapping. `a__b=1` sets `a.b`."""
    return Scenario(
        seed=seed,
        agents=agents,
        problem={"size": 10**12, "scores": [alpha], "background": beta},
        start={"active": int(agents * started)},
        halt={"rule": "time", "max_time": time} if time else {},
    ).replace({name.replace("__", "."): value for name, value in changes.items()})


class Recorder:
    """A logger that keeps its records."""

    def __init__(self):
        self.records = []

    def info(self, **record):
        self.records.append(record)

    def __call__(self, *events, **fields):
        return [
            record
            for record in self.records
            if record["event"] in events and fields.items() <= record.items()
        ]


def logged(scenario, level="messages", engine="python"):
    """The result, and a function that picks records by event and field."""
    log = Recorder()
    return simulate(scenario, engine=engine, log=log, log_level=level), log


def read_log(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


COMMAND = (sys.executable, "-m", "sds_actors")


def command(*arguments, **options):
    """Run the command line in a fresh process."""
    return subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, check=False, **options
    )


def heed_ctrl_c():
    """For a child process, which would ignore it if the tests are a shell's background job."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def setting_names(model=Scenario, prefix="", tables=False):
    """The dotted name of every setting, of whatever kind of table."""

    def models(hint):
        if isinstance(hint, type) and issubclass(hint, Settings):
            return [hint]
        return [found for part in get_args(hint) for found in models(part)]

    names = set()
    for key, field in model.model_fields.items():
        inner = models(field.annotation)
        names |= {name for each in inner for name in setting_names(each, f"{prefix}{key}.", tables)}
        if tables or not inner:
            names.add(prefix + key)
    return sorted(names)
