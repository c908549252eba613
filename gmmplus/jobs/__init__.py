"""Work as a plain list of jobs, so that one list can go to any scheduler."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Job:
    """A call that needs no other job of its list, and leaves its result in a file."""

    function: Callable[..., None]
    arguments: tuple[Any, ...]
