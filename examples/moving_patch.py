"""Track a patch that moves one pixel a frame over a noisy background."""

import numpy as np

from sds_actors import Scenario, simulate

rng = np.random.default_rng(1)
patch = rng.integers(0, 256, (8, 8), np.uint8)
frames = rng.integers(0, 256, (12, 24, 32), np.uint8)
for step, frame in enumerate(frames):
    frame[10:18, 4 + step : 12 + step] = patch

result = simulate(Scenario(seed=1, agents=200, problem={"file": frames, "target": patch}))
for step, best in enumerate(result.track):
    print(f"frame {step:2}: at {(10, 4 + step)}, tracked at {best.mapping if best else None}")
