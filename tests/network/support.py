from sds_actors import Scenario


def on(topology):
    return Scenario(seed=1, problem={"size": 100, "scores": [0.9]}, network={"topology": topology})
