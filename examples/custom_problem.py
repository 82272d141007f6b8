"""A problem of your own: which line passes through most of these points?"""

from itertools import product

from sds_actors import Scenario, simulate

points = [(x, 3 * x - 4) for x in range(16)] + [(1, 9), (5, -2), (8, 40), (11, 0)]
lines = list(product(range(-10, 11), repeat=2))  # slope and intercept
tests = [lambda line, x=x, y=y: line[0] * x + line[1] == y for x, y in points]

result = simulate(Scenario(seed=1, agents=200, problem={"hypotheses": lines, "tests": tests}))
print(f"slope and intercept {result.best.hypothesis} fit {result.best.score:.0%} of the points")
