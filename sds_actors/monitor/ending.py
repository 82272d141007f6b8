"""The end of a run: the last records of its log, and its result."""

import numpy as np

from sds_actors.agents.messages import DROP_REASONS
from sds_actors.assembly import Setup
from sds_actors.halting.decided import Votes
from sds_actors.log.schema import Record
from sds_actors.monitor.engine_view import Swarm
from sds_actors.monitor.findings import Findings
from sds_actors.monitor.monitor import Monitor
from sds_actors.monitor.sampler import messages_of
from sds_actors.network import connectivity
from sds_actors.result import FINISHED, Columns, Result
from sds_actors.scenario.network_settings import Recording


def result_of(monitor: Monitor, swarm: Swarm, engine: str, *, may_score: bool = True) -> Result:
    """Write the end of the log, and give the result. Unless it `may_score`, scores are NaN."""
    monitor.stop(swarm, may_score)
    setup, time, trace = monitor.setup, monitor.time, monitor.sampler.trace()
    findings = _findings(monitor, swarm, may_score)
    decides, tally, dropped = setup.population.decides, swarm.tally(), swarm.dropped()
    ending = [
        *findings.records(time),
        *([Votes.of(swarm, setup).record(setup, time, may_score)] if decides else []),
        *connectivity.records(setup.wiring, setup.timing, monitor.now, bool(monitor.log)),
        *(
            {"event": "drops", "time": time, "reason": reason, "dropped": number}
            for reason, number in zip(DROP_REASONS, dropped, strict=True)
            if number
        ),
        {
            "event": "halt",
            "time": time,
            "reason": monitor.reason,
            "activation": float(trace.activation[-1]),
            "cycles": tally.cycles,
            **messages_of(tally, dropped)._asdict(),
            "fingerprint": f"{swarm.fingerprint():016x}",
            **findings.facts,
        },
    ]
    for record in ending:
        monitor.write(record)
    largest = max(findings.clusters, key=lambda cluster: cluster.size, default=None)
    leader = largest.mapping if largest else None
    return Result.of(
        setup.scenario,
        trace,
        [*findings.track, *ending],
        engine,
        monitor.discovery(tally.discovery),
        setup.read,
        columns_of(setup, swarm),
        faulty=setup.agents - setup.population.honest,
        shares=setup.shares,
        earliest=None if monitor.reason in FINISHED else monitor.judge.rule.earliest(trace, leader),
    )


def columns_of(setup: Setup, swarm: Swarm) -> Columns:
    """Every agent's state."""
    columns = setup.population.columns(swarm.column)
    if setup.labels:
        columns.setdefault("label", (np.array(setup.labels), None))
    if setup.problem.keeps_points:
        columns["point"] = swarm.points(columns["mapping"][0]), None
    return columns


def _findings(monitor: Monitor, swarm: Swarm, may_score: bool) -> Findings:
    rule, reported = monitor.judge.rule, monitor.sampler.reported
    rule.inspect(swarm)
    census = monitor.census(swarm, min(reported, rule.least))
    winner = rule.winner(census, reported)
    clusters = dict(census.leading(reported))
    if winner is not None:  # it is reported, however small
        clusters[winner] = census.clusters.get(winner, 0)
    findings = Findings(clusters.items(), monitor.setup, may_score)
    for observer in monitor.observers if may_score else ():
        observer.halted(monitor, swarm, findings)
    if winner is not None and not monitor.setup.scenario.verify:
        findings.facts["mapping"] = winner
    if monitor.reason == "converged":
        findings.facts |= _convergence(monitor, rule.began(winner))
        if (share := rule.settled_share()) is not None:
            findings.facts["settled_share"] = share
    elif monitor.reason in FINISHED:
        findings.facts |= _convergence(monitor, monitor.now)
    elif monitor.reason == "time-limit" and (note := _why_not(monitor, findings)):
        findings.facts["note"] = note
    return findings


def _convergence(monitor: Monitor, tick: int) -> Record:
    return {
        "converged_at": tick / monitor.setup.timing.per_unit,
        "messages_to_converge": int(monitor.sampler.history.counts(since=tick).sent[0]),
    }


def _why_not(monitor: Monitor, findings: Findings) -> str | None:
    """What the rule saw, and then what theory can add."""
    setup, seen = monitor.setup, monitor.judge.rule.why_not(monitor.time)
    if seen is None:
        return None
    from sds_actors.theory import explain

    predicted = explain(setup, findings.best.score if findings.best else None)
    sentences = [seen, predicted] if predicted else [seen]
    topology = setup.scenario.network.topology
    can_end = isinstance(topology, Recording) and topology.at_end == "halt"
    if can_end and monitor.now >= setup.wiring.duration:
        sentences.append(
            "The recording ends here, so a longer run needs another network.topology.at_end."
        )
    return " ".join(sentences)
