"""GWOSC's masks of hardware injections and data quality, from the files that hold the strain."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path

import h5py
import numpy as np
from gwpy.io import gwf
from gwpy.timeseries import TimeSeries

from followup.data.frames import Catalogue
from followup.settings import Settings

REACH = 0.5  # seconds beyond the time window in which a flag counts
# In every release the first bits are these, and a set bit means that all is well. Injections of
# continuous waves and of noise are on for months, and look like no burst.
INJECTIONS = {"CBC": 0, "burst": 1, "detector-characterisation": 2}
QUALITY = {
    f"{kind}_CAT{n}": first + n for kind, first in (("CBC", 0), ("BURST", 3)) for n in (1, 2, 3)
}
DATASETS = {"INJMASK": "quality/injections/Injmask", "DQMASK": "quality/simple/DQmask"}


def check(settings: Settings, times: Mapping[str, float]) -> tuple[dict[str, list[str]], list[str]]:
    """The kinds of hardware injection at each detector's time, and notes on the rest."""
    injections, notes, reach = {}, [], settings.time_window + REACH
    for name, time in times.items():
        sources = settings.of("data_source", name)
        if sources == ["gwosc"]:
            notes.append(
                f"{name} was downloaded without GWOSC's masks, so hardware injections are not "
                "ruled out. Name GWOSC's files in data_source to have them read."
            )
        elif not settings.simulates(name):
            span = math.floor(time - reach), math.ceil(time + reach)
            paths = Catalogue(sources).holding(name, *span)
            masks = [mask for path in paths for mask in _masks(path, name, span)]
            if kinds := _failed(masks, "INJMASK", INJECTIONS):
                injections[name] = kinds
            if flags := _failed(masks, "DQMASK", QUALITY):
                notes.append(f"{name} fails GWOSC's quality flags {', '.join(flags)} at this time.")
    return injections, notes


def _failed(masks: list[tuple[str, np.ndarray]], kind: str, bits: Mapping[str, int]) -> list[str]:
    values = np.concatenate([[], *(mask for own, mask in masks if own == kind)]).astype(int)
    return [name for name, bit in bits.items() if not (values >> bit & 1).all()]


def _masks(path: Path, detector: str, span: tuple[int, int]) -> Iterator[tuple[str, np.ndarray]]:
    for kind, start, step, values in _read(path, detector):
        times = start + step * np.arange(len(values))
        yield kind, values[(times >= span[0]) & (times < span[1])]


def _read(path: Path, detector: str) -> Iterator[tuple[str, float, float, np.ndarray]]:
    if h5py.is_hdf5(path):
        with h5py.File(path) as file:
            for kind, key in DATASETS.items():
                if key in file and file["meta/Detector"].asstr()[()] == detector:
                    start = file[key].attrs.get("Xstart", file["strain/Strain"].attrs["Xstart"])
                    yield kind, float(start), 1.0, file[key][:]
        return
    for channel in gwf.get_channel_names(str(path)):
        for kind in DATASETS:
            if channel.startswith(f"{detector}:") and channel.endswith(kind):
                series = TimeSeries.read(path, channel)
                yield kind, series.t0.value, series.dt.value, series.value
