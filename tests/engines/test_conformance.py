"""All engines make the very same run."""

from dataclasses import replace

import pytest

from sds_actors import simulate
from sds_actors.agents.event_kinds import CHANGES
from sds_actors.assembly import assemble
from sds_actors.engines.compiled import lockstep
from sds_actors.scenario.timing import delays
from tests.engines.scenarios import NEWER, PINNED, RECORDED, SCHEDULED, scenario
from tests.support import read_log, synthetic

LONGEST_GAP = 11.8  # between two beats of a Poisson clock


def both(scenario, folder, level="messages", plain="python"):
    results = [
        simulate(scenario, engine=engine, log=folder / engine, log_level=level, watch=[0])
        for engine in (plain, "compiled")
    ]
    actors, compiled = results
    assert (folder / plain).read_bytes() == (folder / "compiled").read_bytes()
    assert actors.to_dict() == replace(compiled, engine=plain).to_dict()
    assert actors.discovery == compiled.discovery
    assert actors.agents.equals(compiled.agents)
    return actors


def stalled(result, records, questions=2):
    """The agents that were up for longer than a cycle can take, and tested nothing."""
    clock, timeout = result.scenario.clock, result.scenario.protocol.timeout or 0
    slowest = (clock.slowdown if clock.stragglers else 1) / (1 - clock.spread)
    cycle = slowest * (LONGEST_GAP if clock.kind == "poisson" else 1) + questions * timeout + 1.01
    if test_time := result.scenario.protocol.test_time:
        per_unit = round(1 / clock.tick)
        cycle += delays(test_time, per_unit)[-1] / per_unit
    since, found = dict.fromkeys(range(result.scenario.agents), 0), set()
    for record in records:
        if record["event"] in ("test", "crash", "recover"):
            agent, time = record["agent"], record["time"]
            if time - since.pop(agent, time) > cycle:
                found.add(agent)
            if record["event"] != "crash":
                since[agent] = time
    return found | {agent for agent, time in since.items() if result.time - time > cycle}


@pytest.mark.parametrize("seed", [*PINNED, *NEWER, *RECORDED, *SCHEDULED])
def test_any_scenario(seed, tmp_path):
    settings = scenario(seed, tmp_path)
    if getattr(settings.problem, "tests", ()):  # lambdas, which only the actors run
        settings = settings.replace({"problem": {"size": 50}})
    plain = "python" if seed % 3 else "actors"  # they differ only in who calls an agent
    result = both(settings, tmp_path, plain=plain)
    records = read_log(tmp_path / plain)[1:]

    # Every message is delivered, dropped or in flight.
    sent, delivered, dropped, in_flight = result.messages
    assert sent == delivered + dropped + in_flight
    events = [record["event"] for record in records]
    counted = [events.count(event) for event in ("send", "deliver", "drop", "test")]
    assert counted == [sent, delivered, dropped, result.cycles]
    assert sum(result.drops.values()) == dropped

    # The log is ordered by tick, then agent.
    times = [record["time"] for record in records]
    assert times == sorted(times)
    own = [(record["time"], record["agent"]) for record in records if "agent" in record]
    assert own == sorted(own)

    assert not stalled(result, records)

    # The resolved scenario repeats the run, with no log and on any number of threads.
    threads = 1 + seed % 4 if result.time / (result.scenario.clock.tick or 1) < 1500 else 1
    again = simulate(result.scenario, engine="compiled", threads=threads, watch=[0])
    assert replace(again, engine=plain).to_dict() == result.to_dict()
    assert again.discovery == result.discovery


@pytest.mark.parametrize("level", ["samples", "changes"])
def test_lower_log_levels(level, tmp_path):
    assert both(synthetic(agents=200, time=20, network__loss=0.2), tmp_path, level).cycles


def test_every_agent_acts_in_one_tick(tmp_path):
    crowd = synthetic(agents=6000, time=2, clock__kind="lockstep", protocol__relate="context-free")
    assert both(crowd, tmp_path).cycles == 12_000


def test_a_large_swarm_is_the_same_on_any_number_of_threads():
    crowd = synthetic(agents=50_000, time=3, clock__kind="lockstep", network__loss=0.1)
    one, *more = (simulate(crowd, engine="compiled", threads=n) for n in (1, None, 3))
    assert more == [one, one]


def test_letters_pile_up_far_ahead(tmp_path):
    """Answers come so late that the calendar must grow many times over."""
    slow = synthetic(0, 0, agents=300, time=150, network__latency=60, protocol__timeout=0.01)
    assert both(slow, tmp_path, "samples").messages.in_flight > 30_000


def test_mappings_above_32_bits_travel_whole(tmp_path):
    far = 2**53 - 1
    vast = synthetic(1, 1, agents=50, time=20, problem__size=2**53, start__mapping=far)
    result = both(vast.replace({"problem.background": 0.99}), tmp_path)
    assert result.clusters[0].mapping == far


@pytest.mark.parametrize("seed", range(12))
def test_the_short_lockstep_schedule_makes_the_same_run(seed, tmp_path):
    network = {
        "topology": ["complete", "scale-free", {"kind": "ring", "degree": 4}][seed % 3],
        "loss": seed % 2 * 0.3,
        "links": {"up": 0.7, "spell": 2} if seed > 7 else None,
        "partitions": [{"start": 2, "end": 5}] * (seed > 3),
    }
    classic = synthetic(agents=[5, 130, 300][seed // 4], time=15, seed=seed, clock__kind="lockstep")
    scenario = classic.replace({"network": network, "halt.rule": "cluster", "halt.hold": 4})
    assert lockstep.fits(assemble(scenario), CHANGES)
    logged = both(scenario, tmp_path, "changes")
    unlogged = simulate(scenario, engine="compiled", threads=1 + seed % 4 // 2)
    assert replace(unlogged, engine="python") == logged
