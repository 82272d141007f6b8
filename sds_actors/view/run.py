"""What there is to show of one run, gathered once for all its figures."""

from collections.abc import Iterator
from contextlib import closing
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sds_actors import theory
from sds_actors.errors import InputError
from sds_actors.problems.loading import load_problem
from sds_actors.result import Cluster, Result
from sds_actors.scenario.problem import ImageProblem, VideoProblem
from sds_actors.view.words import lifespan, place, plain, point

if TYPE_CHECKING:
    import polars as pl

    from sds_actors.analysis.log import RunLog

Pixels = NDArray[np.uint8]


class Run:
    """A result, and its log if there is one."""

    def __init__(self, source: "Result | RunLog") -> None:
        self.log = None if isinstance(source, Result) else source.loaded()
        self.result: Result = self.log.result if self.log else source  # type: ignore[assignment]
        self.scenario = self.result.scenario
        self.lockstep = self.scenario.clock.kind == "lockstep"
        bounds = getattr(self.scenario.problem, "bounds", None)
        self.bounds = np.array(bounds) if bounds else None
        self.is_visual = isinstance(self.scenario.problem, ImageProblem | VideoProblem)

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

    def frames(self) -> Iterator[Pixels]:
        """The picture, or each frame of the video, in colour."""
        with closing(self.pixels.frames()) as frames:
            yield from frames

    @cached_property
    def pixels(self) -> Any:
        """The problem, if it is a picture or a video."""
        return load_problem(self.scenario.problem)

    @cached_property
    def last_frame(self) -> Pixels:
        for frame in islice(self.frames(), max(len(self.result.track), 1)):
            last = frame
        return last

    @cached_property
    def plateau(self) -> float | None:
        """The activation that theory predicts between faults. For a text, that takes the text."""
        calm = self.scenario.replace({"network.partitions": (), "network.crashes": ()})
        is_unknown = any(role.is_users for role in calm.protocol.variant or ())
        predicted = None if self.missing or is_unknown else theory.plateau(calm)
        return predicted and predicted.activation

    @cached_property
    def curve(self) -> theory.Curve | None:
        """The mean over runs that theory predicts, for as long as this run lasted."""
        if self.plateau is None or not self.result.time:
            return None
        return theory.curve(self.scenario.replace({"halt.max_time": self.result.time}))

    @cached_property
    def usual_times(self) -> list[float] | None:
        """By which theory expects 10%, half and 90% of runs to converge."""
        law = None if self.plateau is None else theory.convergence_time(self.scenario)
        return law.ppf([0.1, 0.5, 0.9]).tolist() if law else None

    @cached_property
    def lifetime(self) -> str | None:
        time = None if self.plateau is None else theory.lifetime(self.scenario)
        return None if time is None else lifespan(time)

    @cached_property
    def leaders(self) -> "pl.DataFrame | None":
        """Clusters at each sample. A search's are verified and released while still small."""
        if self.log is None:
            return None
        seen = self.log.events("leader", "verify")
        return seen.filter(seen["share"] > 0)

    @cached_property
    def ranking(self) -> list[int]:
        """The mappings that led, the winner first and then by how much and for how long."""
        if self.leaders is None:
            return []
        weights = self.leaders.select("mapping", "share").group_by("mapping", maintain_order=True)
        ranked = weights.sum().sort("share", descending=True, maintain_order=True)["mapping"]
        best = self.result.winner.index if self.result.winner else None
        return sorted(ranked, key=lambda mapping: mapping != best)

    @cached_property
    def lineage(self) -> "tuple[int, float, pl.DataFrame] | None":
        """The cluster most worth tracing: its mapping, a time when it led, and its tree."""
        if self.log is None or self.leaders is None or not self.log.has("changes"):
            return None
        if self.bounds is not None:  # each copy is a new point
            return None
        result, seen = self.result, self.leaders.sort("share", maintain_order=True)
        best = result.winner.index if result.winner else None
        standing = [cluster.index for cluster in result.clusters]
        if best is not None and best not in standing and best in seen["mapping"]:
            mapping, time = best, seen.filter(mapping=best)["time"][-1]  # it has been released
        elif standing:
            mapping, time = best if best in standing else standing[0], result.time
        elif len(seen):
            mapping, time = seen["mapping"][-1], seen["time"][-1]
        else:
            return None
        assert mapping is not None
        tree = self.log.recruitment_tree(mapping, time)
        return (mapping, time, tree) if len(tree) else None

    def name(self, mapping: int) -> str:
        """A mapping of the log, in the words that the result has for it."""
        if mapping in self._names:
            return self._names[mapping]
        if width := self.log.header.width if self.log else 0:
            return place(Cluster(divmod(mapping, width), 0, 0, mapping))
        is_custom = self.scenario.problem.kind == "custom"  # whose hypotheses may be numbers too
        return f"hypothesis #{mapping}" if is_custom else f"mapping {mapping}"

    @cached_property
    def _names(self) -> dict[int, str]:
        names = dict(enumerate(map(plain, self.log.header.names if self.log else ())))
        latest = self.leaders.unique("mapping", keep="last") if self.leaders is not None else None
        for row in [] if latest is None else latest.to_dicts():
            if name := point(row["point"]) if row.get("point") else row["found"]:
                names[row["mapping"]] = plain(name)
        for each in (*self.result.clusters, *self.result.matches):
            brief = place(each).removesuffix(", plus strand")
            names[each.index] = brief if each.line is None else f"character {each.mapping}"
        return names
