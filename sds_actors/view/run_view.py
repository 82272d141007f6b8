"""What there is to show of one run, gathered once for all its figures and its player."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sds_actors import theory
from sds_actors.errors import InputError
from sds_actors.network.build import ids_by_name
from sds_actors.problems.loading import load_problem
from sds_actors.problems.picture import Image, Video
from sds_actors.result import Cluster, Result
from sds_actors.scenario.problem_settings import ImageProblem, VideoProblem
from sds_actors.view.better_match import Audit, audit
from sds_actors.view.outcome import best_frame
from sds_actors.view.words import axis_names, place, plain, point

if TYPE_CHECKING:
    import polars as pl

    from sds_actors.replaying.run_log import RunLog

_MOST_PLACED = 100  # leaders in a text, since each takes a pass over it

Pixels = NDArray[np.uint8]


class Lineage(NamedTuple):
    """Who recruited whom into the cluster that stood on `mapping` at `time`."""

    mapping: int
    time: float
    tree: "pl.DataFrame"  # as `RunLog.recruitment_tree` gives it


class UsualTimes(NamedTuple):
    """By which theory expects 10%, half and 90% of runs to have converged."""

    early: float
    median: float
    late: float
    level: float  # the share of the swarm at which it expects the best cluster to settle


class Run:
    """A result, and its log if there is one. Whatever is costly is worked out on first use."""

    def __init__(self, source: "Result | RunLog") -> None:
        self.log: RunLog | None = None
        if isinstance(source, Result):
            self.result = source
        else:
            self.log = source.loaded()
            self.result = self.log.result
        self.scenario = self.result.scenario
        self.lockstep = self.scenario.clock.kind == "lockstep"
        bounds = getattr(self.scenario.problem, "bounds", None)
        self.bounds = np.array(bounds) if bounds else None  # of a box, a row for each axis
        self.axes = axis_names(self.scenario)
        self.is_video = isinstance(self.scenario.problem, VideoProblem)
        self.is_visual = isinstance(self.scenario.problem, ImageProblem | VideoProblem)

    @cached_property
    def findings(self) -> list[Cluster]:
        """A search's matches, best first. Of any other run, its clusters, with the winner first.

        A search of a video has one, from its best frame.
        """
        if self.scenario.verify and self.is_video and (best := best_frame(self.result)):
            return [best[1]]
        if self.scenario.verify:
            return list(self.result.matches)
        return sorted(self.result.clusters, key=lambda each: each != self.result.winner)

    @cached_property
    def audit(self) -> Audit:
        """Whether the answer is the best there is."""
        if self.log is None:
            return audit(self.result)
        return audit(self.result, self.log.path.name, self.log.header)

    @cached_property
    def missing(self) -> str | None:
        """Why the search space cannot be looked at, or None if it can."""
        if self.log is None:
            problem = self.scenario.problem
            files = (getattr(problem, key, None) for key in ("file", "target"))
            gone = any(isinstance(file, Path) and not file.exists() for file in files)
            return "An input file is gone." if gone else None
        if any(isinstance(value, np.ndarray) for value in dict(self.scenario.problem).values()):
            return "The pictures were arrays in Python, which a log only names."
        try:
            self.log.header.check_inputs("problem")
        except InputError as error:
            return str(error)
        return None

    @cached_property
    def picture(self) -> Image | Video:
        """The loaded problem. Only for a run that `is_visual`, and whose inputs are there."""
        problem = load_problem(self.scenario.problem)
        assert isinstance(problem, Image | Video)
        return problem

    def frames(self) -> Iterator[Pixels]:
        """The picture, or each frame of the video, in colour."""
        with closing(self.picture.frames()) as frames:
            yield from frames

    def frame(self, index: int) -> Pixels:
        """One of `frames`, or the last if there are fewer."""
        for each in islice(self.frames(), index + 1):
            latest = each
        return latest

    @cached_property
    def plateau(self) -> float | None:
        """The activation that theory predicts between faults. For a text, that takes the text."""
        calm = self.scenario.replace({"network.partitions": (), "network.crashes": ()})
        if self.missing or any(role.is_users for role in calm.protocol.variant or ()):
            return None
        predicted = theory.plateau(calm)
        return predicted and predicted.activation

    @cached_property
    def curve(self) -> theory.Curve | None:
        """The mean over runs that theory predicts, for as long as this run lasted."""
        if self.plateau is None or not self.result.time:
            return None
        return theory.curve(self.scenario.replace({"halt.max_time": self.result.time}))

    @cached_property
    def usual_times(self) -> UsualTimes | None:
        times = None if self.plateau is None else theory.convergence_time(self.scenario)
        if times is None:
            return None
        early, median, late = times.ppf([0.1, 0.5, 0.9]).tolist()
        return UsualTimes(early, median, late, times.level)

    @cached_property
    def lifetime(self) -> float | None:
        """How long theory expects the starting cluster to last."""
        return None if self.plateau is None else theory.lifetime(self.scenario)

    @cached_property
    def leaders(self) -> "pl.DataFrame | None":
        """The log's leading clusters at each sample.

        A search releases its clusters while they are too small to lead, so verified ones count too.
        """
        if self.log is None:
            return None
        seen = self.log.events("leader", "verify")
        return seen.filter(seen["share"] > 0)

    @cached_property
    def ranking(self) -> list[int]:
        """The mappings that led: the winner first, and then by how much and for how long.

        A mapping's place in this list gives it its colour, in every chart and in the player.
        """
        winner = [self.result.winner.index] if self.result.winner else []
        if self.leaders is None:
            return winner
        weights = self.leaders.select("mapping", "share").group_by("mapping", maintain_order=True)
        ranked = weights.sum().sort("share", descending=True, maintain_order=True)["mapping"]
        return list(dict.fromkeys([*winner, *ranked]))

    @cached_property
    def lineage(self) -> Lineage | None:
        """Of the cluster most worth tracing. A box has none, since each copy is a new point."""
        if self.log is None or not self.log.has("changes") or self.bounds is not None:
            return None
        if (traced := self._worth_tracing()) is None:
            return None
        tree = self.log.recruitment_tree(*traced)
        return Lineage(*traced, tree) if len(tree) else None

    def _worth_tracing(self) -> tuple[int, float] | None:
        """A mapping and a time: the winner's if it ever led, else the largest cluster's."""
        assert self.leaders is not None
        result, largest_last = self.result, self.leaders.sort("share", maintain_order=True)
        at_halt = [cluster.index for cluster in result.clusters]
        if result.winner:
            winner = result.winner.index
            if result.converged_at and result.reason == "converged":
                return winner, result.converged_at  # later, the tree shows only who came and went
            if winner in at_halt:
                return winner, result.time
            if winner in largest_last["mapping"]:  # a search has released it
                return winner, largest_last.filter(mapping=winner)["time"][-1]
        if at_halt:
            return at_halt[0], result.time
        if len(largest_last):
            return largest_last["mapping"][-1], largest_last["time"][-1]
        return None

    def name(self, mapping: int) -> str:
        """A mapping of the log, in the words that the result has for it."""
        if mapping in self._names:
            return self._names[mapping]
        if self.log and (width := self.log.header.width):
            return place(Cluster(divmod(mapping, width), 0, 0, mapping))
        is_custom = self.scenario.problem.kind == "custom"  # whose hypotheses may be numbers too
        return f"hypothesis #{mapping}" if is_custom else f"mapping {mapping}"

    def index_given(self, mapping: int | Sequence[int]) -> int:
        """The log's number for a mapping as a setting gives it: in a picture, by row and column."""
        if isinstance(mapping, int):
            return mapping
        return mapping[0] * (self.log.header.width if self.log else 0) + mapping[1]

    def name_given(self, mapping: int | Sequence[int]) -> str:
        """A mapping as a setting gives it, in words."""
        if not isinstance(mapping, int):
            return place(Cluster((mapping[0], mapping[1]), 0, 0, 0))
        # The log numbers a text's atoms, which need not be its characters.
        return (
            f"character {mapping}" if self.scenario.problem.kind == "text" else self.name(mapping)
        )

    @cached_property
    def labels(self) -> dict[int, str]:
        """The agents' names by id, if the log has a graph that gives them any."""
        nodes = self.log.events("node").select("agent", "label").iter_rows() if self.log else ()
        return dict(nodes)

    def agent_ids(self, names: Iterable[int | str]) -> list[int]:
        """Of the agents that a setting names. Without the log, those with labels are left out."""
        found = (self._ids.get(str(name)) for name in names)
        return [agent for agent in found if agent is not None]

    @cached_property
    def _ids(self) -> dict[str, int]:
        return ids_by_name(self.labels, self.scenario.agents or 0)

    @cached_property
    def _names(self) -> dict[int, str]:
        names = dict(enumerate(map(plain, self.log.header.names if self.log else ())))
        if self.leaders is not None:
            for row in self.leaders.unique("mapping", keep="last").to_dicts():
                if row.get("point"):
                    names[row["mapping"]] = point(row["point"], self.axes)
                elif row["found"]:
                    names[row["mapping"]] = plain(row["found"])
        for each in (*self._leaders_in_text(), *self.result.clusters, *self.result.matches):
            names[each.index] = place(each, self.axes, brief=True)
        return names

    def _leaders_in_text(self) -> Iterator[Cluster]:
        """The log has only their numbers. The text knows at which character or base each lies."""
        if self.scenario.problem.kind not in ("text", "fasta") or self.missing:
            return
        with suppress(InputError), closing(load_problem(self.scenario.problem)) as problem:
            for mapping in self.ranking[:_MOST_PLACED]:
                if 0 <= mapping < problem.size:  # a damaged log may have any number
                    yield Cluster.of(
                        {"mapping": mapping, "share": 0, "score": 0, **problem.describe(mapping)}
                    )
