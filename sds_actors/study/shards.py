"""Splitting a study into parts, which separate jobs make, and checking that parts belong together.

Every job deals out the whole study in the same way, and keeps its own share, so jobs need not talk.
A run depends only on its cell and replicate, and a sequential design only on its own cell. So the
runs of all parts together are those of one undisturbed sweep.
"""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sds_actors.errors import InputError
from sds_actors.scenario.settings import show
from sds_actors.study.plan import CHECKED_FIRST, Planner
from sds_actors.study.store import Description, reading
from sds_actors.study.terms import Terms

MAX_SHARDS = 10_000
_NAMED = 10  # missing parts that a message lists
_SWEEP_KEYS = (
    "grid",
    "cases",
    "replicates",
    "plateau",
    "precision",
    "compare",
    "boundary",
    "branch_at",
    "rare",
)


def checked_shard(shard: object) -> tuple[int, int]:
    match shard:
        case (int(number), int(count)) if 1 <= number <= count <= MAX_SHARDS:
            return number, count
    raise InputError(
        f"shard is {show(shard)}, but it is the Kth of N parts: K is from 1 to N, and N is at "
        f"most {MAX_SHARDS:,}."
    )


def deal(planner: Planner, number: int, count: int) -> dict[int, range]:
    """The replicates that part `number` of `count` makes, by the place of each cell that it has.

    Each part gets an equal share of each cell's replicates. Those left over go to the parts with
    the least work so far, dearest cells first. A cell of a sequential study is not divided.
    """
    study = planner.study
    units = 1 if study.is_sequential else study.replicates
    each, left_over = divmod(units, count)
    loads, mine = np.zeros(count, np.int64), {}
    for place, cost in _costs(planner):
        sizes = np.full(count, each)
        lightest = np.argsort(loads, kind="stable")[:left_over]
        sizes[lightest] += 1
        loads[lightest] += cost
        start, size = int(sizes[: number - 1].sum()), int(sizes[number - 1])
        if size:
            mine[place] = range(start, study.replicates if study.is_sequential else start + size)
    return mine


def _costs(planner: Planner) -> list[tuple[int, int]]:
    """Each cell's place and the cost of its runs, dearest first."""
    cells = planner.study.cells
    if cells > CHECKED_FIRST:  # their costs are not known yet, but so many even out when shuffled
        order = np.random.RandomState(0).permutation(cells)  # the same in every NumPy
        return [(place, 1) for place in order.tolist()]
    costs = Counter[int]()
    for cell in planner.first:
        costs[cell.place] += cell.cost
    return costs.most_common()


class Part(NamedTuple):
    """What a folder says of the part that it holds."""

    folder: Path
    description: Description
    is_finished: bool
    errors: int

    @classmethod
    def of(cls, folder: Path) -> "Part":
        with reading(folder) as store:
            if not (store.is_current and store.study["shard"]):
                raise InputError(f"{folder} is not a part: it was not made with --shard.")
            return cls(folder, store.study, store.is_finished(), store.errors())

    @property
    def number(self) -> int:
        return int(self.description["shard"]["number"])

    @property
    def out_of(self) -> int:
        return int(self.description["shard"]["count"])


def one_of_each(folders: Sequence[Path]) -> list[Part]:
    """The parts of one study, in order, if all are there and finished. A repeat counts once."""
    if not folders:
        raise InputError("There is nothing to merge. Name the folders of the parts.")
    parts = [Part.of(folder) for folder in folders]
    for part in parts[1:]:
        if difference := _difference(parts[0], part):
            raise InputError(
                f"{parts[0].folder} and {part.folder} are not parts of one sweep: they differ in "
                f"{difference}."
            )
    chosen: dict[int, Part] = {}
    for part in sorted(parts, key=lambda part: (not part.is_finished, part.errors)):
        chosen.setdefault(part.number, part)
    count = parts[0].out_of
    problems = []
    if missing := [str(number) for number in range(1, count + 1) if number not in chosen]:
        problems.append(f"missing: {_listed(missing)}")
    if unfinished := [f"{n} ({part.folder})" for n, part in chosen.items() if not part.is_finished]:
        problems.append(f"unfinished: {_listed(unfinished)}")
    if problems:
        raise InputError(
            f"Of the {count:,} parts, these are {'; and these are '.join(problems)}. "
            f"Sweep each with --shard K/{count}, and merge again."
        )
    return [chosen[number] for number in sorted(chosen)]


def _difference(one: Part, other: Part) -> str | None:
    """The first thing that shows two parts not to be of one sweep."""

    def facts(part: Part) -> dict[str, object]:
        study = part.description
        origin = study["saved"]["sweep"]["origin"]
        return {
            "the release of sds-actors": study["release"],
            "the number of parts": part.out_of,
            "the seed": study["seed"],
            **study["fixed"],
            **{f"the {key}": (study["terms"] or {}).get(key) for key in Terms._fields},
            **{f"sweep.{key}": study[key] for key in _SWEEP_KEYS},
            "their measures": list(study["measures"]),
            **{f"the code of {each['name']}": each["digest"] for each in origin["code"]},
            **{f"the input {each['file']}": each["digest"] for each in origin["inputs"]},
            "the settings, inputs or code of some cell": study["cells"],
        }

    first, second = facts(one), facts(other)
    for name in first | second:
        if show(first.get(name)) != show(second.get(name)):
            return f"{name}, {show(first.get(name))} and {show(second.get(name))}"
        if first.get(name) != second.get(name):  # too long to show how
            return name
    return None


def _listed(words: list[str]) -> str:
    more = f" and {len(words) - _NAMED:,} more" if len(words) > _NAMED else ""
    return ", ".join(words[:_NAMED]) + more
