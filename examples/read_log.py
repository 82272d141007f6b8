"""Write a log, then ask it who found the match, how the news spread, and how stale hints were."""

import tempfile
from pathlib import Path

from sds_actors import RunLog, Scenario, simulate

scenario = Scenario(seed=1, agents=200, problem={"size": 2000}, network={"latency": 0.2})

with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "run.jsonl.gz")
    simulate(scenario, log=path, log_level="messages")

    log = RunLog(path)
    tree = log.recruitment_tree(log.result.best)
    first = tree.filter(generation=0).row(0, named=True)
    print(f"agent {first['agent']} found the match at time {first['time']}")
    print(f"the news passed through up to {tree['generation'].max()} agents")
    print(f"{log.staleness().share_left:.1%} of hints came from an agent that had moved on")
    print(log.events("sample").select("time", "activation", "largest_cluster").tail(3))
