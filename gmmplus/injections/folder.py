"""Write a population's frames and lists to a folder: all of them, or none."""

import csv
import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from gwpy.timeseries import TimeSeries

from followup.waveforms.populations.schedule import Schedule
from followup.waveforms.populations.signals import Signal
from gmmplus.cores import track
from gmmplus.errors import InputError
from gmmplus.injections.lists import PYCWB_HEADER, cwb_line, pycwb_entry, table_row
from gmmplus.io.files import buffered, locked, writing

FRAME = 256  # seconds in a file, which is all of the span that is ever in memory
LONGEST_PATH = 400  # bytes: cWB reads 512 of a line
TAG = "MDC"  # of the channels and the files
UNFINISHED = ".unfinished-injections"
LIST, TABLE, PYCWB, RECORD = "injections.txt", "injections.csv", "pycwb.yaml", "injections.json"


def write_injections(schedule: Schedule, folder: Path, record: Mapping[str, Any]) -> None:
    """`record` says how the schedule was made."""
    detectors, rate = schedule.detectors, schedule.rate
    final = folder.absolute()
    _check_listable(str(final))
    frame_lists = {detector: f"{detector}_{TAG}.in" for detector in detectors}
    texts = [*frame_lists.values(), RECORD, TABLE, PYCWB, LIST]
    with _whole(folder, ["frames", "pycwb", *texts]) as scratch, ExitStack() as stack:
        (scratch / "frames").mkdir()
        (scratch / "pycwb").mkdir()
        files = {
            name: stack.enter_context((scratch / name).open("w", encoding="utf-8", newline=""))
            for name in texts
        }
        json.dump({"format": 1, "gmmplus": version("gmmplus"), **record}, files[RECORD], indent=2)
        files[PYCWB].write(PYCWB_HEADER)
        table = csv.writer(files[TABLE], lineterminator="\n")
        for start, end, signals in _by_frame(schedule):
            for detector in detectors:
                name = f"frames/{detector[0]}-{detector}_{TAG}-{start}-{end - start}.gwf"
                values = added_up(signals, detector, start, end, rate)
                write_frame(scratch / name, f"{detector}:{TAG}", values, start, rate)
                files[frame_lists[detector]].write(f"{final / name}\n")
            name = f"pycwb/{start}.waves"  # HDF5, but not by a suffix that is searched for strain
            with buffered(scratch / name) as memory, h5py.File(memory, "w") as waves:
                for signal in (each for each in signals if start <= each.time < end):
                    files[LIST].write(cwb_line(signal, start))
                    files[PYCWB].write(pycwb_entry(signal, rate, waves, final / name))
                    row = table_row(signal)
                    table.writerows([row.values()] if files[TABLE].tell() else [row, row.values()])
            if start == schedule.start:
                _check_room(scratch, (schedule.end - end) / FRAME)


def _check_listable(path: str) -> None:
    # cWB ends a frame's path at a blank, and pycWB may run its config as a Jinja template.
    if not path.isprintable() or set(" {") & set(path) or len(path.encode()) > LONGEST_PATH:
        raise InputError(
            f"{path!r}: cWB's and pycWB's lists cannot hold this path. Choose an output whose "
            f"full path has no blank or brace, and at most {LONGEST_PATH} characters."
        )


def _check_room(scratch: Path, frames_left: float) -> None:
    """Judge the rest of the span by its first frame."""
    needed = frames_left * sum(path.stat().st_size for path in scratch.glob("*/*"))
    if needed > (free := shutil.disk_usage(scratch).free):
        raise InputError(
            f"{scratch.parent}: the span needs about {needed / 1e9:.3g} GB, and {free / 1e9:.3g} "
            "GB are free. Shorten it, or choose another output."
        )


@contextmanager
def _whole(folder: Path, names: list[str]) -> Iterator[Path]:
    """A scratch folder, whose `names` move into `folder` only if the block succeeds."""
    scratch = folder / UNFINISHED
    with locked(folder / f"{UNFINISHED}.lock", folder), writing(folder):
        if taken := [name for name in names if os.path.lexists(folder / name)]:
            raise InputError(f"{folder}: already holds {taken[-1]}. Choose another output.")
        shutil.rmtree(scratch, ignore_errors=True)  # what a killed run left
        scratch.mkdir()
        try:
            yield scratch
            for name in names:
                (scratch / name).rename(folder / name)
        finally:
            shutil.rmtree(scratch)


def _by_frame(schedule: Schedule) -> Iterator[tuple[int, int, list[Signal]]]:
    """Each frame's start and end, with every signal that may reach into it."""
    coming = iter(schedule)
    signals = [next(coming)]
    for start in track(range(schedule.start, schedule.end, FRAME), "Injecting"):
        end = min(start + FRAME, schedule.end)
        # Signals never overlap, so only one on each side of the frame can reach it.
        while signals[-1].time < end and (signal := next(coming, None)):
            signals.append(signal)
        yield start, end, signals
        signals = signals[-2:]


def added_up(signals: list[Signal], detector: str, start: int, end: int, rate: int) -> np.ndarray:
    """What one detector sees of them between two GPS seconds."""
    values = np.zeros((end - start) * rate)
    for arrival in (signal.arrivals[detector] for signal in signals):
        offset = arrival.first - start * rate
        part = arrival.strain[max(0, -offset) : max(0, len(values) - offset)]
        values[max(0, offset) :][: len(part)] += part
    return values


def write_frame(path: Path, channel: str, values: np.ndarray, start: int, rate: int) -> None:
    series = TimeSeries(values, t0=start, sample_rate=rate, name=channel, channel=channel)
    try:
        series.write(path, format="gwf")
    except RuntimeError as error:  # all that the frame library says of a full disk
        raise OSError("the frame library failed") from error
