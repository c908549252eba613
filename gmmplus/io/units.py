"""Durations as analysts write them, `100yr`, `1d` or `6h`; and GPS times as dates."""

import re
from functools import cache
from typing import Annotated

import erfa
import numpy as np
from pydantic import BeforeValidator, PlainSerializer

from gmmplus.errors import InputError

YEAR = 365.25 * 86400
_GPS_EPOCH = np.datetime64("1980-01-06", "ms")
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


def utc(gps: np.ndarray) -> np.ndarray:
    """To the millisecond. A leap second itself reads as the second after it."""
    starts, behind = _leaps()
    seconds = gps - behind[np.searchsorted(starts, gps, "right").clip(1) - 1]
    return _GPS_EPOCH + np.rint(1e3 * seconds).astype("timedelta64[ms]")


@cache
def _leaps() -> tuple[np.ndarray, np.ndarray]:
    """The GPS times from which UTC lags by another number of seconds, and those numbers."""
    table = erfa.leap_seconds.get()
    months = (12 * (table["year"] - 1970) + table["month"] - 1).astype("datetime64[M]")
    behind = table["tai_utc"] - 19
    return (months - _GPS_EPOCH) / np.timedelta64(1, "s") + behind, behind


Duration = Annotated[
    float, BeforeValidator(parse_duration), PlainSerializer(lambda seconds: f"{seconds!r}s")
]
