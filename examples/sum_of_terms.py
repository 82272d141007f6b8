"""The least of a sum. An agent compares itself with a peer on one term, and never adds them up."""

import numpy as np

from sds_actors import Scenario, simulate


class Sphere:
    def __init__(self, centre):
        self.best = np.array(centre, float)
        self.bounds = [(-5, 5)] * len(centre)

    def cost(self, point, chance):
        axis = int(chance * len(point))
        apart = point[axis] - self.best[axis]
        return apart * apart


if __name__ == "__main__":
    result = simulate(Scenario(seed=1, problem=Sphere([1, -2, 3])), engine="compiled")
    print("The least is near", np.round(result.winner.point, 1), f"at time {result.time:g}")
