"""The best candidates' whitened strain, lined up so that the report can lay it over itself."""

import textwrap
from collections.abc import Iterator

import numpy as np
import pandas as pd

from followup.data.stretch import RATE
from gmmplus.jobs.local import run_all
from gmmplus.settings import Settings
from gmmplus.strain.blocks import BLOCK, Block, Sources
from gmmplus.strain.weighing import LONGEST_DELAY, samples_of

SHOWN = 10  # candidates of each analysis
_BAND = 0.7  # the width in ln f that is kept round the trigger's frequency
_REACH = (4, 0.03, 0.5)  # in the trigger's durations, and in seconds at least and at most
_COLUMNS = ["gps_time", "inputs_id", "detector", "seconds", "strain"]


def overlays(candidates: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """A row for each sample, of those in a table from `score` that were weighed."""
    rows = candidates[candidates["log_coherence"].notna()]
    slid = (rows["lag"] != 0) | (rows["slag"] != 0)
    rows = rows[~slid | ("rehearsal" in rows)].groupby("analysis", observed=True).head(SHOWN)
    sources = Sources(settings)
    parts = [part for _, row in rows.iterrows() for part in _overlay(row, sources)]
    return pd.concat(parts) if parts else pd.DataFrame(columns=_COLUMNS)


def _overlay(row: pd.Series, sources: Sources) -> Iterator[pd.DataFrame]:
    detectors = textwrap.wrap(row["network"], 2)
    [samples] = samples_of(np.array([[row[f"time_{name}"] for name in detectors]])).tolist()
    pairs = zip(detectors, samples, strict=True)
    series = [_filtered(_cut(sources, *pair), row["frequency[0]"]) for pair in pairs]
    half = round(np.clip(_REACH[0] * row["duration[0]"], *_REACH[1:]) * RATE)
    middle, shown, most = len(series[0]) // 2, np.arange(-half, half), round(LONGEST_DELAY * RATE)
    for name, own in zip(detectors, series, strict=True):
        near = own[middle - half - most : middle + half + most]
        matches = np.correlate(near, series[0][middle + shown])
        lag = 0 if own is series[0] else np.abs(matches).argmax() - most
        sign = np.sign(matches[lag + most])
        label = f"{name}, moved {-1e3 * lag / RATE:+.1f} ms" if lag else name
        label += ", inverted" if sign < 0 else ""
        values = label, shown / RATE, sign * own[middle + lag + shown]
        yield pd.DataFrame(dict(zip(_COLUMNS, (*row[_COLUMNS[:2]], *values), strict=True)))


def _cut(sources: Sources, detector: str, sample: int) -> np.ndarray:
    job = sources.job(detector, sample // (BLOCK * RATE), simulated=False)
    assert job
    run_all([] if job.done() else [job])
    cut = Block(sources.folder, job.name).cut(sample)
    assert cut
    return cut[0][0]


def _filtered(values: np.ndarray, frequency: float) -> np.ndarray:
    """The noise keeps unit variance."""
    logs = np.log(np.fft.rfftfreq(len(values), 1 / RATE).clip(1) / max(frequency, 1))
    window = np.exp(-((logs / _BAND) ** 2) / 2)
    return np.fft.irfft(np.fft.rfft(values) * window / np.sqrt(np.mean(window**2)))
