import pytest

from sds_actors import Scenario, Study, sweep


@pytest.fixture(scope="session")
def swept(tmp_path_factory):
    """At loss 0.6 theory lets a match of 0.95 hold a cluster, but none of 0.7."""
    problem = {"size": 100, "scores": [0.8]}
    base = Scenario(seed=1, agents=40, problem=problem, halt={"max_time": 60, "hold": 30})
    study = Study(base, {"network.loss": [0.6, 0.0], "problem.scores": [[0.7], [0.95]]}, 6)
    return sweep(study, tmp_path_factory.mktemp("view") / "swept", engine="actors", workers=1)
