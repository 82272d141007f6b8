"""Each condition of equilibrium, on a made-up series that meets all the others."""

from types import SimpleNamespace

import numpy as np
import pytest

from sds_actors import Scenario
from sds_actors.agents.cycle import EPOCHS_PER_CYCLE
from sds_actors.agents.messages import NONE
from sds_actors.assembly import assemble
from sds_actors.core.clusters import Census
from sds_actors.halting.equilibrium_test import Equilibrium, EquilibriumTest, Obstacle
from sds_actors.monitor.history import History

AGENTS = 1000
BEST, AS_GOOD, LESSER, ANY = 0, 1, 2, 50
USUAL = Scenario(
    seed=1, agents=AGENTS, problem={"size": 100, "scores": [0.9, 0.9, 0.7], "background": 0.1}
)


def blocks(*means, wobble=20):
    """A cluster's sizes at the times 0 to 50. The first judgement has blocks of five from 26 on."""
    later = [mean + wobble * side for mean in means for side in (0, 1, -1, 1, -1)]
    return [means[0]] * 26 + later


def steady(mean, wobble=20):
    return blocks(*[mean] * 5, wobble=wobble)


def swarm_with(clusters, *, drew=0, slow=0, down=0, cycles=50):
    """So many of the first agents drew their mapping, and so many of the last are slow or down."""
    held, place = np.repeat([*clusters], [*clusters.values()]).astype(int), np.arange(AGENTS)
    mapping = np.pad(held, (0, AGENTS - len(held)))
    columns = {
        "active": place < len(held),
        "mapping": mapping,
        "last_drawn": np.where(place < drew, mapping, NONE),
        "phase_epoch": EPOCHS_PER_CYCLE * np.where(place < AGENTS - slow, cycles, 19),
        "down": place >= AGENTS - down,
    }
    return SimpleNamespace(column=columns.get, points=None)


def verdict(series, changes=(), **agents):
    """That of the first judgement. `series` has the sizes of each mapping's cluster."""
    setup, history = assemble(USUAL.replace(dict(changes))), History(AGENTS)
    test = EquilibriumTest(setup, history)
    origin = setup.timing.tick(setup.scenario.halt.after)
    for time in range(51):
        clusters = {mapping: sizes[time] for mapping, sizes in series.items() if sizes[time]}
        tick, sizes = origin + time * test.step, clusters.values()
        up = AGENTS - agents.get("down", 0)
        history.add(Census(tick, up, sum(sizes), max(sizes, default=0), clusters), sent=0)
        if tick == test.due:
            test.judge(swarm_with(clusters, **agents) if time else swarm_with(clusters))
    return test.found or Obstacle(test.why_not)


def is_met(series, changes=(), **agents):
    return isinstance(verdict(series, changes, **agents), Equilibrium)


def test_a_steady_cluster_is_at_equilibrium_with_the_means_of_its_later_half():
    series = {BEST: [900] * 26 + steady(600)[26:], LESSER: steady(100, wobble=0)}
    assert verdict(series, down=125) == Equilibrium(BEST, level=0.6, activation=0.8)


def test_the_leader_is_the_largest_over_the_later_half_and_not_at_its_end():
    series = {BEST: steady(300, wobble=0), LESSER: steady(320, wobble=30)}
    assert verdict(series).mapping == LESSER


def test_the_cluster_must_have_lasted():
    def missing_at(*times):
        return {BEST: [0 if time in times else size for time, size in enumerate(steady(600))]}

    assert is_met(missing_at(31, 36))
    assert verdict(missing_at(31, 36, 41, 46)) == Obstacle.NO_CLUSTER
    assert verdict({}) == Obstacle.NO_CLUSTER
    assert verdict(missing_at(*range(40))) == Obstacle.UNSTEADY  # it may yet last


def test_a_cluster_on_the_background_must_be_unanimous():
    assert verdict({ANY: steady(999, wobble=0)}) == Obstacle.BACKGROUND
    assert is_met({ANY: steady(1000, wobble=0)})
    assert is_met({ANY: steady(900, wobble=0)}, down=100)


def test_a_quarter_of_the_cluster_must_have_been_recruited():
    series = {BEST: steady(400, wobble=0), LESSER: steady(200)}
    assert is_met(series, drew=300)
    assert verdict(series, drew=301) == Obstacle.UNHEARD


def test_the_rise_must_be_over_before_the_later_half():
    def rising_until(end, level):
        return {BEST: [level[-5] * time // end for time in range(end)] + level[end:]}

    assert is_met(rising_until(12, steady(600)))
    assert verdict(rising_until(20, steady(600))) == Obstacle.UNSTEADY
    assert is_met(rising_until(20, steady(600, wobble=0)))  # it has plainly stopped


def test_the_blocks_must_scatter_little():
    assert is_met({BEST: blocks(600, 500, 700, 600, 600)})
    assert verdict({BEST: blocks(600, 470, 730, 600, 600)}) == Obstacle.UNSTEADY


def test_a_few_agents_that_sit_still_scatter_as_a_count_does():
    assert is_met({BEST: steady(20, wobble=0)})
    assert verdict({BEST: steady(10, wobble=0)}) == Obstacle.UNSTEADY


@pytest.mark.parametrize("end", [0, 4], ids=["first", "last"])
@pytest.mark.parametrize("side", [1, -1], ids=["above", "below"])
def test_neither_end_block_may_show_a_trend(end, side):
    def off_by(agents):
        return {BEST: blocks(*(600 + side * agents * (block == end) for block in range(5)))}

    assert is_met(off_by(5))  # within the noise of counting
    assert verdict(off_by(10)) == Obstacle.UNSTEADY


def test_no_rival_may_be_growing():
    def beside(*rival):
        return {BEST: steady(600), LESSER: blocks(*rival, wobble=0), ANY: steady(8, wobble=0)}

    assert is_met(beside(50, 40, 30, 20, 10))
    assert is_met(beside(10, 10, 30, 10, 30))
    assert verdict(beside(10, 10, 10, 15, 15)) == Obstacle.UNSTEADY


def test_agents_may_drift_between_mappings_that_tie_but_not_to_another():
    waning, growing = blocks(500, 480, 460, 440, 420), blocks(100, 120, 140, 160, 180)
    assert verdict({BEST: waning, AS_GOOD: growing}) == Equilibrium(BEST, 0.46, 0.6)
    assert verdict({BEST: waning, LESSER: growing}) == Obstacle.UNSTEADY


def test_enough_agents_must_have_come_and_gone():
    assert is_met({BEST: steady(600, wobble=7)})
    assert verdict({BEST: steady(600, wobble=5)}) == Obstacle.UNSTEADY


def test_the_leader_must_stand_clear_of_an_even_share():
    two = {"problem": {"size": 2, "scores": [0.9, 0.8]}}
    assert is_met({0: steady(450), 1: steady(400)}, two)
    assert verdict({0: steady(450), 1: steady(415)}, two) == Obstacle.EVEN


def test_mappings_that_tie_must_stand_clear_of_as_many_even_shares():
    series = {BEST: steady(310), AS_GOOD: steady(300), LESSER: steady(290)}
    assert verdict(series, {"problem.size": 3}) == Obstacle.EVEN


def test_nearly_every_agent_that_is_up_must_have_had_the_time_to_join():
    series = {BEST: steady(600)}
    assert is_met(series, slow=10, cycles=20)
    assert verdict(series, slow=11) == Obstacle.SLOW_AGENTS
    assert is_met(series, slow=100, down=100)


def test_cycles_before_halt_after_do_not_count():
    series, later = {BEST: steady(600)}, {"halt.after": 30}  # by when each agent has made 50
    assert is_met(series, later, cycles=70)
    assert verdict(series, later, cycles=69) == Obstacle.SLOW_AGENTS
