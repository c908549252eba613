"""Slow checks of the follow-up, on the simulators of `tests.followup`."""

from collections.abc import Callable
from typing import Any

Cases = dict[str, Callable[[], dict[str, Any]]]  # of a check: each gives one row of results
