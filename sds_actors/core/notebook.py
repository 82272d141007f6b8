"""How a notebook shows a result or a log. The package's root plugs the views in."""

from collections.abc import Callable
from typing import Any

VIEWS: list[Callable[[Any], str]] = []


def display(subject: Any) -> str:
    return VIEWS[-1](subject)
