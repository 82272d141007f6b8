"""The `[problem]` table: what is searched for, and where."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from inspect import signature
from pathlib import Path
from typing import Annotated, Any, Self, get_args

import numpy as np
from pydantic import BeforeValidator, WrapValidator, model_validator

from sds_actors.scenario.kinds import kind_of
from sds_actors.scenario.settings import Mistake, Settings, by_kind, show
from sds_actors.scenario.values import (
    MAX_INTEGER,
    Duration,
    Encoding,
    File,
    Flag,
    Items,
    Probability,
    Share,
    Text,
    Time,
    choose,
    expect,
    number,
    one_of,
    to_path,
    whole,
)


def _to_pixels(value: object) -> object:
    return value if isinstance(value, np.ndarray) else to_path(value)


def names_a_file(target: object) -> bool:
    """Is a FASTA problem's target a path? A sequence has no slash, nor anything like a suffix."""
    if isinstance(target, str) and "\n" not in target and not target.startswith(">"):
        return bool(re.search(r"[/\\]|[^.]\.\w{1,8}$", target))
    return isinstance(target, Path)


def _to_query(value: object, as_text: Callable[[object], object]) -> object:
    return to_path(value) if names_a_file(value) else as_text(value)


Pixels = Annotated[Any, BeforeValidator(_to_pixels)]
Target = Annotated[
    Text, expect(lambda text: text != "", "the text to look for. Give at least one character")
]
Tolerance = Annotated[int, whole(0, 255)]


class TextProblem(Settings):
    """A phrase to find in a file, or in the text given as `space`."""

    kind: str = "text"
    file: File | None = None
    space: Text | None = None
    target: Target
    encoding: Encoding = "utf-8"
    ignore_case: Flag = False
    ignore_typography: Flag = False

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if self.file is None and self.space is None:
            raise Mistake("file", 'is missing. Name a file, or give the text as space = "...".')
        if self.file is not None and self.space is not None:
            raise Mistake("file", "and problem.space are both given. Remove one.")
        return self


class FastaProblem(Settings):
    """A sequence to find in the records of a FASTA file."""

    kind: str = "fasta"
    file: File
    target: Annotated[Target, WrapValidator(_to_query)]  # or a Path
    strand: Annotated[str, one_of("plus", "minus", "both")] = "plus"


class ImageProblem(Settings):
    """A patch to find in a picture. Each is a path or an array."""

    kind: str = "image"
    file: Pixels
    target: Pixels
    tolerance: Tolerance = 16


class VideoProblem(Settings):
    """A patch to follow through frames, each of which lasts `frame_time`."""

    kind: str = "video"
    file: Pixels
    target: Pixels
    tolerance: Tolerance = 12
    frame_time: Duration = 50.0


class Change(Settings):
    """From `time` on, the first mappings have these scores."""

    time: Time
    scores: Items[Probability]


class SyntheticProblem(Settings):
    """The first mappings pass a test with the chances `scores`, and the rest with `background`."""

    kind: str = "synthetic"
    size: Annotated[int, whole(1, MAX_INTEGER)] = 1000
    scores: Items[Probability] = (0.8,)
    background: Probability = 0.1
    changes: Items[Change] = ()

    @model_validator(mode="after")
    def _scores_fit(self) -> Self:
        most = max([len(self.scores), *(len(change.scores) for change in self.changes)])
        if most > self.size:
            raise Mistake("size", f"is {self.size}, but there are {most} scores. Raise it.")
        return self


def _is_sequence(value: Any) -> bool:
    try:
        return hasattr(value, "__getitem__") and 0 < len(value) <= MAX_INTEGER
    except (TypeError, OverflowError):
        return False


MAX_AXES = 64


def _to_bounds(value: Any) -> Any:
    with suppress(TypeError, ValueError):
        bounds = np.array(value, float)
        fits = bounds.ndim == 2 and 0 < len(bounds) <= MAX_AXES and bounds.shape[1] == 2
        if fits and np.abs(bounds).max() < 1e300 and (bounds[:, 0] < bounds[:, 1]).all():
            return tuple(map(tuple, bounds.tolist()))
    raise ValueError(f"it has a finite (low, high) for each of up to {MAX_AXES} axes, low first.")


Function = Annotated[Any, expect(callable, "a Python function")]


class CustomProblem(Settings):
    """`hypotheses` or `bounds`, with `test`, `cost` or a list of `tests`."""

    kind: str = "custom"
    hypotheses: (
        Annotated[Any, expect(_is_sequence, "a Python sequence of 1 to 2**53 hypotheses")] | None
    ) = None
    bounds: Annotated[Any, BeforeValidator(_to_bounds)] | None = None
    names: Items[Text] | None = None  # of a box's axes
    tests: Items[Function] = ()
    test: Function | None = None
    cost: Function | None = None
    score: Function | None = None
    draw: Function | None = None
    best: Items[Annotated[float, number(-1e300, 1e300, "a number")]] | None = None
    tolerance: Share = 0.02
    at_once: Annotated[int, whole(1, 100_000)] = 100

    @model_validator(mode="after")
    def _can_be_tested(self) -> Self:
        if (self.hypotheses is None) == (self.bounds is None):
            raise Mistake("hypotheses", "lists the candidates, or bounds gives a box. Give one.")
        if not (self.tests or self.test or self.cost):
            raise Mistake("tests", "is missing. Give a list of functions, or test, or cost.")
        if self.cost and (self.tests or self.test):
            raise Mistake("cost", "and a test are both given. Remove one.")
        if self.bounds and self.tests:
            raise Mistake("tests", "needs hypotheses. For a box, give test(point, chance).")
        for name in ("draw", "best", "names"):
            if getattr(self, name) and not self.bounds:
                raise Mistake(name, "is for a box. Remove it.")
        if self.bounds and self.names is not None and len(self.names) != len(self.bounds):
            raise Mistake("names", f"needs {len(self.bounds)} names, one for each axis.")
        if self.bounds and self.best is not None and len(self.best) != len(self.bounds):
            raise Mistake("best", f"needs {len(self.bounds)} numbers, one for each axis.")
        for name, given in _ARGUMENTS.items():
            function = next(iter(self.tests), None) if name == "tests" else getattr(self, name)
            if function and not _takes(function, given):
                raise Mistake(name, f"is called with ({', '.join(given)}). Take just those.")
        return self


_ARGUMENTS = {
    **dict.fromkeys(("test", "cost"), ("hypothesis", "chance")),
    **dict.fromkeys(("tests", "score"), ("hypothesis",)),
    "draw": ("chances",),
}


def _takes(function: Any, given: tuple[str, ...]) -> bool:
    """Can the function be called with this many arguments?"""
    try:
        with suppress(ValueError):  # a built-in function may have no signature
            signature(function, follow_wrapped=False).bind(*given)
    except TypeError:
        return False
    return True


def implied_kind(table: dict[str, Any]) -> str:
    """The kind of a `[problem]` table that does not state one."""
    file = table.get("file")
    if isinstance(file, np.ndarray):
        is_picture = file.ndim == 2 or (file.ndim == 3 and file.shape[2] in (1, 3, 4))
        return "image" if is_picture else "video"
    if isinstance(file, str | Path):
        return "video" if "frame_time" in table else kind_of(Path(file), table.get("target"))
    if table.keys() & {"hypotheses", "bounds"}:
        return "custom"
    return "synthetic" if table.keys() & {"size", "scores", "background"} else "text"


NAMED: dict[str, Any] = {}  # the problems of files that --import has run


def is_problem(value: object) -> bool:
    """An object, or a class that may make one."""
    has_space = any(hasattr(value, part) for part in ("hypotheses", "bounds"))
    return has_space and any(hasattr(value, part) for part in ("tests", "test", "cost"))


def _named(name: str) -> Any:
    """The problem that --import has made known by this name."""
    if not NAMED:
        raise ValueError("it is a table, or the name of a problem in a file given with --import.")
    found = NAMED[choose(name, NAMED)]
    try:
        return found() if isinstance(found, type) else found
    except TypeError as error:
        raise ValueError(f"that class needs arguments ({error}). Name an object of it.") from None


def _expand(value: Any) -> Any:
    """A table of settings from whatever `problem` was given: a table, a name or an object."""
    if isinstance(value, Settings):
        return value
    if isinstance(value, str):
        value = _named(value)
    elif isinstance(value, Mapping) and value.get("kind") in list(NAMED):  # with some changes
        changes = {key: each for key, each in value.items() if key != "kind"}
        return _expand(value["kind"]) | changes
    if isinstance(value, type) and is_problem(value):
        raise ValueError(f"it is an object, not a class. Write {value.__name__}().")
    if any(hasattr(value, part) for part in ("hypotheses", "bounds")):
        is_box = not hasattr(value, "hypotheses")
        space = ("bounds", "names", "draw", "best") if is_box else ("hypotheses", "tests")
        is_tested = any(hasattr(value, part) for part in ("test", "tests"))
        parts = (*space, "test" if is_tested else "cost", "score")
        value = {part: getattr(value, part) for part in parts if hasattr(value, part)}
    if not isinstance(value, Mapping):
        raise ValueError(f"it is a table, such as {show({'file': 'a.txt', 'target': 'word'})}.")
    return value


_Kinds = TextProblem | FastaProblem | ImageProblem | VideoProblem | SyntheticProblem | CustomProblem
ProblemSettings = Annotated[_Kinds, by_kind(*get_args(_Kinds), expand=_expand, imply=implied_kind)]
