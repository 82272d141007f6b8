"""A small study: how much loss can a cluster bear, and does theory agree?"""

import tempfile

from sds_actors import Scenario, Study, sweep

scenario = Scenario(seed=1, agents=100, problem={"size": 300}, halt={"max_time": 200})
study = Study(scenario, {"network.loss": [0.0, 0.2, 0.6]}, replicates=4)

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        summary = sweep(study, folder).summary
    print(
        summary.select(
            "network.loss", "converged", "median_time", "level", "plateau", "predicted_plateau"
        )
    )
