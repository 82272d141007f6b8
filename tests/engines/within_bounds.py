"""A script that drives the compiled engine hard, for a process with NUMBA_BOUNDSCHECK=1.

An index out of bounds raises. Other tests compare these same runs with the actors'.
"""

from unittest import mock

from sds_actors import simulate
from sds_actors.engines import trust
from sds_actors.engines.compiled.compiler.machine_code import WholeProgram
from tests.engines.test_stacks import stacked
from tests.support import logged, synthetic

if __name__ == "__main__":
    # Optimising and trials would take most of the time, and add no check of bounds.
    with (
        mock.patch.object(WholeProgram, "_optimize_final_module"),
        mock.patch.object(trust, "_verdict", return_value=None),
    ):
        for seed in range(24):
            alone, _ = logged(stacked(seed), engine="compiled")
            shared = simulate(alone.scenario, engine="compiled", threads=2 + seed % 2)
            assert shared.fingerprint == alone.fingerprint
        slow = synthetic(0, 0, agents=300, time=150, network__latency=60, protocol__timeout=0.01)
        assert simulate(slow, engine="compiled").messages.in_flight > 30_000
