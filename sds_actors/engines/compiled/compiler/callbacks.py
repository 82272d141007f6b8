"""What a running program has Python do. It holds these objects as pickles."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from sds_actors.core.per_peer import check_peer
from sds_actors.errors import CompiledOverflow


@dataclass(frozen=True, eq=False)
class NumpyCall:
    """A call that NumPy makes itself. `names` belong to its last arguments."""

    function: Callable[..., object]
    names: Sequence[str]
    form: object  # that of the result, as the program was compiled for it
    takes_peer: bool  # is the second argument an index into a `PerPeer` field?

    def __call__(self, *values: object) -> object:
        if self.takes_peer:
            check_peer(values[1])
        args, named = split(values, self.names) if self.names else (values, {})
        result = self.function(*args, **named)
        if form_of(result) != self.form:
            raise CompiledOverflow(
                f"NumPy's {self.function.__name__} has given another type of result than compiled "
                "code has room for. Work it out in another way, or run in plain Python."
            )
        return result


def split(
    values: Sequence[object], names: Sequence[str]
) -> tuple[Sequence[object], dict[str, object]]:
    """The arguments that are given by position, and the last ones by their names."""
    count = len(values) - len(names)
    return tuple(values[:count]), dict(zip(names, values[count:], strict=True))


def form_of(value: object) -> object:
    """All that decides a value's type in compiled code."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim, value.flags.writeable
    if isinstance(value, tuple):
        return [*map(form_of, value)]
    return None if value is None else (np.dtype(type(value)),)


def raise_with(cls: type[Exception], arguments: Sequence[object], *values: object) -> None:
    """For a `raise` whose arguments are worked out as it runs. `values` fill each `...`."""
    filling = iter(values)
    raise cls(*(next(filling) if each is ... else each for each in arguments))
