"""What a run gives back."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from sds_actors.core.network_read import NetworkRead
from sds_actors.core.notebook import display
from sds_actors.errors import InputError
from sds_actors.network.connectivity import Connectivity, of_movement
from sds_actors.scenario import Scenario

if TYPE_CHECKING:
    import polars as pl

FINISHED = ("converged", "verified", "better-unlikely")  # the reasons that count as converging

Record = Mapping[str, Any]
Columns = Mapping[str, tuple[NDArray[Any], NDArray[np.bool_] | None]]  # values, and who has one


class Messages(NamedTuple):
    sent: int
    delivered: int
    dropped: int
    in_flight: int


class Sample(NamedTuple):
    """The swarm at one moment, as `on_sample` sees it."""

    time: float
    activation: float
    largest_cluster: float
    up: int
    cycles: int
    leaders: dict[int, float]  # the shares of the five largest clusters, by the log's mapping
    messages: Messages

    def records(self) -> Iterator[dict[str, Any]]:
        yield {
            "event": "sample",
            "time": self.time,
            "activation": self.activation,
            "largest_cluster": self.largest_cluster,
            "up": self.up,
            "cycles": self.cycles,
            **self.messages._asdict(),
        }
        for mapping, share in self.leaders.items():
            yield {"event": "leader", "time": self.time, "mapping": mapping, "share": share}


class Shares(NamedTuple):
    """One entry for each cluster that was seen at some time, in the order of the times."""

    time: NDArray[np.float64]
    mapping: NDArray[np.int64]
    share: NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Trace:
    """The course of a run. Each array has one entry for each sample."""

    time: NDArray[np.float64]
    activation: NDArray[np.float64]
    largest_cluster: NDArray[np.float64]
    sent: NDArray[np.int64]  # messages so far
    _shares: Shares = field(repr=False)

    def share(self, mapping: "int | Cluster") -> NDArray[np.float64]:
        """One cluster's share of the swarm at each sample. Give it, or the log's mapping.

        It is 0 while the cluster has under two agents, or under 0.5% of the swarm. A replay knows
        only the leaders that the log names, and has 0 for the others.
        """
        index = mapping.index if isinstance(mapping, Cluster) else mapping
        if not isinstance(index, Integral):
            raise InputError(f"mapping is {mapping!r}, but it is a Cluster or the log's number.")
        samples, mappings, seen = self.clusters()
        shares = np.zeros(len(self.time))
        shares[samples[mappings == index]] = seen[mappings == index]
        return shares

    def clusters(self) -> tuple[NDArray[np.intp], NDArray[np.int64], NDArray[np.float64]]:
        """An entry for each cluster of each sample: the sample's index, the mapping, the share."""
        seen = self._shares
        samples = self.time.searchsorted(seen.time)
        is_sampled = np.append(self.time, np.nan)[samples] == seen.time
        return samples[is_sampled], seen.mapping[is_sampled], seen.share[is_sampled]

    def to_dict(self) -> dict[str, list[float]]:
        names = ("time", "activation", "largest_cluster")
        return {name: getattr(self, name).tolist() for name in names}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Trace) and self.to_dict() == other.to_dict()


@dataclass(frozen=True)
class Cluster:
    """A mapping, its share of the swarm and its exact score, and where it lies."""

    mapping: int | tuple[int, int]
    share: float
    score: float
    index: int = field(repr=False)  # the mapping as the log numbers it
    record: str | None = field(default=None, repr=False)  # of a FASTA file
    strand: str | None = field(default=None, repr=False)  # of DNA: "+" or "-"
    page: int | None = field(default=None, repr=False)  # from 1, if a picture has several
    line: int | None = field(default=None, repr=False)
    column: int | None = field(default=None, repr=False)
    before: str = field(default="", repr=False)
    found: str = field(default="", repr=False)
    after: str = field(default="", repr=False)
    hypothesis: Any = field(default=None, repr=False, compare=False)  # of a custom problem
    point: tuple[float, ...] | None = None  # in a box, the centre of its agents

    def __repr__(self) -> str:
        where = f"point={self.point}" if self.point else f"mapping={self.mapping}"
        return f"Cluster({where}, share={self.share}, score={self.score})"

    @classmethod
    def of(cls, record: Record) -> Self:
        index, share, score = record["mapping"], record["share"], record.get("score", math.nan)
        if "row" in record:
            return cls(
                (record["row"], record["column"]), share, score, index, page=record.get("page")
            )
        if "point" in record:
            point = tuple(record["point"])
            return cls(index, share, score, index, hypothesis=point, point=point)
        known = ("record", "strand", "line", "column", "before", "found", "after")
        place = {key: record[key] for key in known if key in record}
        return cls(record.get("base", record.get("character", index)), share, score, index, **place)

    @property
    def context(self) -> str:
        return self.before + self.found + self.after

    def to_dict(self, *extras: str) -> dict[str, Any]:
        mapping = list(self.mapping) if isinstance(self.mapping, tuple) else self.mapping
        known = {
            key: getattr(self, key)
            for key in ("record", "strand", "page", *extras)
            if getattr(self, key)
        }
        known |= {"point": list(self.point)} if self.point else {}
        score = None if math.isnan(self.score) else self.score  # a cut log has no scores
        return {"mapping": mapping, "share": self.share, "score": score, **known}


class Decisions(NamedTuple):
    """Of the honest agents that are up. The times are those of the decisions made so far."""

    decided: float  # their share
    decided_rightly: float | None  # their share on a best mapping, where a scan is cheap
    agreement: float | None  # of those that decided, the share on the commonest mapping
    first_decision: float | None
    median_decision: float | None
    last_decision: float | None

    @classmethod
    def of(cls, record: Record) -> Self:
        return cls._make(map(record.get, cls._fields))


@dataclass(frozen=True)
class Result:
    """What a run found, and how it went. `docs/python.md` describes each attribute."""

    reason: str
    time: float  # of the halt
    converged_at: float | None
    level: float | None  # under the rule `equilibrium`, the winner's settled share
    cycles: int
    activation: float
    winner: Cluster | None  # the swarm's own answer; with verification, `best`
    clusters: tuple[Cluster, ...]
    matches: tuple[Cluster, ...] = field(repr=False)
    track: tuple[Cluster | None, ...] = field(repr=False)
    messages: Messages
    drops: dict[str, int]
    scorings: int | None
    significant: bool | None
    verdict: str | None  # with verification: "match", "no-match" or "unsure"
    note: str | None
    trace: Trace = field(repr=False)
    engine: str | None
    fingerprint: str | None
    scenario: Scenario = field(repr=False)
    messages_to_converge: int | None = field(default=None, repr=False)  # sent by `converged_at`
    discovery: float | None = field(default=None, repr=False, compare=False)
    network: NetworkRead | None = field(default=None, repr=False)
    decisions: Decisions | None = field(default=None, repr=False)
    faulty: int = field(default=0, repr=False)  # agents
    frames: int | None = field(default=None, repr=False, compare=False)  # that a video has
    shares: dict[str, int] = field(default_factory=dict, repr=False)  # the agents in each
    # If it did not converge: the earliest `converged_at` that a longer run could have given.
    _earliest: float | None = field(default=None, repr=False, compare=False)
    _connectivity: Connectivity | None = field(default=None, repr=False, compare=False)
    _columns: Columns | None = field(default=None, repr=False, compare=False)

    @classmethod
    def of(
        cls,
        scenario: Scenario,
        trace: Trace,
        records: Iterable[Record],
        engine: str | None = None,
        discovery: float | None = None,
        network: NetworkRead | None = None,
        columns: Columns | None = None,
        faulty: int = 0,
        shares: dict[str, int] | None = None,
        earliest: float | None = None,
    ) -> Self:
        """Build a result from the log's frame, cluster, match, drops and halt records."""
        events: dict[str, list[Record]] = {
            "frame": [],
            "cluster": [],
            "match": [],
            "decisions": [],
            "connectivity": [],
            "drops": [],
            "halt": [],
        }
        for record in records:
            events[record["event"]].append(record)
        hypotheses = vars(scenario.problem).get("hypotheses")

        def cluster(record: Record) -> Cluster:
            found = Cluster.of(record)
            is_live = engine and hypotheses is not None
            return replace(found, hypothesis=hypotheses[found.index]) if is_live else found  # type: ignore[index]

        (halt,) = events["halt"]
        clusters, matches = (tuple(map(cluster, events[each])) for each in ("cluster", "match"))
        # A log that was cut off, or is of version 1, names no winner. Its largest comes first.
        named = (each for each in clusters if halt.get("mapping") in (None, each.index))
        unvouched = "match" if halt.get("significant") else "unsure"  # version 1 gave no verdict
        return cls(
            reason=halt["reason"],
            time=halt["time"],
            converged_at=halt.get("converged_at"),
            level=halt.get("settled_share"),
            messages_to_converge=halt.get("messages_to_converge"),
            cycles=halt["cycles"],
            activation=halt["activation"],
            winner=next(iter(matches) if scenario.verify else named, None),
            clusters=clusters,
            matches=matches,
            track=tuple(cluster(each) if "mapping" in each else None for each in events["frame"]),
            messages=Messages(*(halt[key] for key in Messages._fields)),
            drops={each["reason"]: each["dropped"] for each in events["drops"]},
            scorings=halt.get("scorings"),
            significant=halt.get("significant"),
            verdict=halt.get("verdict", unvouched if "significant" in halt else None),
            note=halt.get("note"),
            trace=trace,
            engine=engine,
            fingerprint=halt.get("fingerprint"),
            scenario=scenario,
            discovery=discovery,
            network=network,
            decisions=next(map(Decisions.of, events["decisions"]), None),
            faulty=faulty,
            shares=shares or {},
            _earliest=earliest,
            frames=halt.get("frames"),
            _connectivity=next(map(Connectivity.of, events["connectivity"]), None),
            _columns=columns,
        )

    @cached_property
    def agents(self) -> "pl.DataFrame | None":
        """A row for each agent at the halt, with its variants' fields. A replay has none."""
        return None if self._columns is None else agents_frame(self._columns)

    @cached_property
    def connectivity(self) -> Connectivity | None:
        return self._connectivity or of_movement(self.scenario, self.time)

    @property
    def best(self) -> Cluster | None:
        return self.matches[0] if self.matches else None

    @property
    def seed(self) -> int:
        assert self.scenario.seed is not None
        return self.scenario.seed

    def _repr_html_(self) -> str:
        return display(self)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {
            "reason": self.reason,
            "time": self.time,
            "converged_at": self.converged_at,
            "level": self.level,
            "messages_to_converge": self.messages_to_converge,
            "cycles": self.cycles,
            "activation": self.activation,
            "winner": self.winner.to_dict() if self.winner else None,
            "clusters": [cluster.to_dict() for cluster in self.clusters],
            "best": self.best.to_dict() if self.best else None,
            "matches": [
                each.to_dict("line", "column", "found", "context") for each in self.matches
            ],
            "track": [each.to_dict() if each else None for each in self.track],
            "messages": self.messages._asdict(),
            "drops": dict(self.drops),
            "network": self.network and self.network.to_dict(),
            "connectivity": self.connectivity and self.connectivity._asdict(),
            "decisions": self.decisions and self.decisions._asdict(),
            "faulty": self.faulty,
            "shares": self.shares,
            "scorings": self.scorings,
            "significant": self.significant,
            "verdict": self.verdict,
            "note": self.note,
            "trace": self.trace.to_dict(),
            "seed": self.seed,
            "engine": self.engine,
            "fingerprint": self.fingerprint,
            "scenario": self.scenario.to_dict(),
        }


class LogFailed(InputError):
    """The log could not be written to its end. `result` is the run as far as it got."""

    def __init__(self, message: str, result: Result) -> None:
        super().__init__(message)
        self.result = result

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.result)


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped a run. Its log is complete, and `result` is the run so far."""

    def __init__(self, result: Result) -> None:
        super().__init__()
        self.result = result

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.result,)


def agents_frame(columns: Columns) -> "pl.DataFrame":
    import polars as pl

    frame = pl.DataFrame([_series(name, *column) for name, column in columns.items()])
    return frame.select(pl.int_range(pl.len()).alias("agent"), pl.all())


def _series(name: str, values: NDArray[Any], known: NDArray[np.bool_] | None) -> "pl.Series":
    """A column of `Result.agents`. An agent's array is a list, and null where it is not `known`."""
    import polars as pl

    if values.dtype == object:  # arrays whose lengths differ
        series = pl.Series(name, [each.tolist() for each in values], strict=False)
    elif values.ndim > 1 and name != "point":
        lists = pl.Series(values.ravel()[:0]).dtype
        for _ in values.shape[1:]:
            lists = pl.List(lists)
        series = pl.Series(name, values).cast(lists)
    else:
        series = pl.Series(name, values)
    return (
        series if known is None else pl.select(pl.when(pl.Series(known)).then(series)).to_series()
    )
