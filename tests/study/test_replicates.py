"""A study's runs share a part of their set-up, and must not show it."""

import pytest

from examples.robust_fit import Line, measurements
from sds_actors import Scenario, simulate
from sds_actors.simulation import Replicates

BASE = Scenario(agents=16, problem={"size": 30}, halt={"rule": "time", "max_time": 6})


@pytest.mark.parametrize(
    "changes",
    [
        {"start.share": 0.25, "clock.spread": 0.5, "network.topology": "ring"},
        {"clock.kind": "lockstep", "network.loss": 0.2},
        {"network.service": {"time": 0.3}, "network.latency": 3},
        {"protocol.variant": "majority", "problem.size": 3},
        {"problem": Line(*measurements(1)), "halt.max_time": 30},
        {"network.links": {"up": 0.6, "spell": 1}},
        {"network.crashes": [{"start": 1, "share": 0.5}]},
        {"protocol.variant": {"kind": "liar", "share": 0.25}},
        {"problem.changes": [{"time": 3, "scores": [0.1, 0.9]}]},
        {"network.topology": "scale-free", "network.service": {"time": 0.1}},
        {"network.topology": {"kind": "mobile", "range": 0.4, "speed": 0.1}},
    ],
)
@pytest.mark.parametrize("engine", ["python", "compiled"])
def test_a_later_run_is_the_one_that_its_seed_gives_alone(changes, engine):
    scenario = BASE.replace(changes)
    runs = Replicates(scenario, settles=False)
    made = {seed: runs.run(seed, engine).result for seed in (1, 2, 3)}
    for seed, result in made.items():
        alone = simulate(scenario.replace({"seed": seed}), engine=engine)
        assert result == alone
        assert result.agents.equals(alone.agents)
