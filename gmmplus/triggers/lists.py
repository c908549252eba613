"""Lists of GPS times that users keep: veto segments and known events."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from followup.text import COMMENT, guess_delimiters, read_lines, read_text, split_fields
from gmmplus.errors import InputError
from gmmplus.triggers.production import LATEST_GPS
from gmmplus.triggers.segments import coalesce

MAX_MEGABYTES = 100  # some three million segments
GLITCH_TIME = "background_glitch_time"  # the column by which the review's list is known
_NUMBER = re.compile(r"[-+]?\d+(\.\d*)?(e[-+]?\d+)?", re.IGNORECASE)
_PLAIN = re.compile(r"(1\d{9}(?:\.\d*)?)[\s,]+(1\d{9}(?:\.\d*)?)")  # as most lines are
_LIKE_A_TIME = re.compile(r"\d{6}|(\d{3}\D){3}|\d:\d\d:")  # so not a title
_EARLIEST = 6e8


def read_segments(paths: Sequence[Path]) -> np.ndarray:
    """Lists of `start stop` or `index start stop duration`, as (start, stop) rows."""
    segments = []
    for path in paths:
        if GLITCH_TIME in read_text(path, MAX_MEGABYTES, InputError)[:2000].lower():
            raise InputError(
                f"{path}: lists the background's own loudest glitches. Vetoing them would cut off "
                "its tail, and overstate every iFAR. Use vetoes from the detectors' other channels."
            )
        for number, times, _ in _rows(path):
            if len(times) != 2 or times[0] > times[1]:
                raise InputError(
                    f"{path}, line {number}: not a segment. Write its GPS start, then its stop."
                )
            segments.append(times)
    return coalesce(np.reshape(segments, (-1, 2)))


def read_events(path: Path) -> dict[float, str]:
    """Each event's name by its GPS time."""
    events = {}
    for number, times, words in _rows(path):
        if len(times) != 1:
            raise InputError(f"{path}, line {number}: several GPS times. Keep one for each event.")
        events[times[0]] = next(filter(None, words), f"{times[0]:.2f}")
    return events


def _rows(path: Path) -> Iterator[tuple[int, list[float], list[str]]]:
    """Each line's number, GPS times and words. Titles and headers may stand above the first."""
    begun = False
    for number, whole in read_lines(path, MAX_MEGABYTES, InputError):
        if plain := _PLAIN.fullmatch(whole):
            begun = True
            yield number, [float(plain[1]), float(plain[2])], []
            continue
        line = COMMENT.sub("", whole).strip()
        where = f"{path}, line {number}: `{line[:60]}`"
        fields = split_fields(line)
        words = ["".join(filter(str.isprintable, f)) for f in fields if not _NUMBER.fullmatch(f)]
        numbers = [float(field) for field in fields if _NUMBER.fullmatch(field)]
        times = [value for value in numbers if _EARLIEST < value < LATEST_GPS]
        cut_short = guess_delimiters(line) == "," and re.search(r"\d{9},\d{1,8}\b", line)
        if cut_short and len(numbers) > len(times):
            raise InputError(f"{where} may hold a decimal comma. Write GPS times with a point.")
        if times:
            begun = True
            yield number, times, words
        elif fields and (begun or not words or _LIKE_A_TIME.search(line)):
            raise InputError(f"{where} has no GPS time. Write it like 1238400213.97.")
    if not begun:
        raise InputError(f"{path}: lists no GPS time. Fill it in, or leave it out of the config.")
