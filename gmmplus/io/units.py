"""Durations as analysts write them: `100yr`, `1d`, `6h`."""

import re
from typing import Annotated

from pydantic import BeforeValidator, PlainSerializer

from gmmplus.errors import InputError

YEAR = 365.25 * 86400
_SECONDS = {"yr": YEAR, "d": 86400.0, "h": 3600.0, "min": 60.0, "s": 1.0, "ms": 1e-3}
_SPELLINGS = {
    "yr": "y|yrs?|years?",
    "d": "d|days?",
    "h": "h|hrs?|hours?",
    "min": "mins?|minutes?",
    "s": "s|secs?|seconds?",
    "ms": "ms",
}


def parse_duration(text: object) -> float:
    """Seconds. A bare number is refused: an iFAR of 50 could be years or seconds."""
    for unit, spellings in _SPELLINGS.items():
        pattern = rf"((?:\d{{1,30}}(?:\.\d*)?|\.\d+)(?:e[-+]?\d\d?)?)\s*(?:{spellings})"
        if (match := re.fullmatch(pattern, str(text).strip().lower())) and float(match[1]) > 0:
            return float(match[1]) * _SECONDS[unit]
    raise InputError(
        f"`{text!s:.60}` is not a positive duration with a unit. Write 100yr, 1d, 6h or 2s."
    )


def format_duration(seconds: float) -> str:
    """Three figures, in the largest unit that the duration fills."""
    unit = next((unit for unit, size in _SECONDS.items() if seconds >= size), "s")
    return f"{float(f'{seconds / _SECONDS[unit]:.3g}'):g} {unit}"


Duration = Annotated[
    float, BeforeValidator(parse_duration), PlainSerializer(lambda seconds: f"{seconds!r}s")
]
