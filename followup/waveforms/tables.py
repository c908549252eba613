"""Waveforms from tables in time: a simulated supernova's h+ and hx, or any one time series."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.interpolate import CubicSpline

from followup.errors import FollowupError
from followup.text import read_numbers
from followup.waveforms.family import Model
from followup.waveforms.supernovae import at_distance

DISTANCE = 10  # kpc, at which a table gives the strain
COLUMNS = ["t|time", r"h?(\+|p|plus)", r"h?(x|\N{MULTIPLICATION SIGN}|c|cross)"]
SERIES_COLUMNS = [COLUMNS[0], "h|strain"]
MAX_MEGABYTES = 100
LONGEST = 60  # seconds; a longer table is likely to be in milliseconds
PEAKS = (1e-27, 1e-16)  # of strain at that distance. Tables of h times distance, in cm, are common
FINE_RATE = 2**16  # Hz: above any simulation's content, so that resampling aliases nothing
AUDIBLE = (30, 1000)  # Hz. The energy there sets the arrival time, which memory must not move


def supernova_table(file: str | Path) -> Model:
    table = _Table(*_read(Path(file), COLUMNS, "time, h+ and hx"))
    return replace(at_distance(table.at_distance, {}), name=Path(file).stem, longest=table.longest)


def time_series(file: str | Path) -> Model:
    """Linearly polarised. `amplitude` multiplies it."""
    table = _Table(*_read(Path(file), SERIES_COLUMNS, "time and strain"))
    return Model(table.scaled, {"amplitude": "LogUniform(1e-3, 1e3)"}, longest=table.longest)


class _Table:
    """The strain is taken to keep its first value before the table, and its last one after."""

    def __init__(self, times: np.ndarray, strain: np.ndarray) -> None:
        fine = np.arange(times[0], times[-1], 1 / FINE_RATE)
        # Differences end at zero, so memory leaves no step where the table stops.
        self._changes = np.diff(CubicSpline(times, strain)(fine), axis=0).T
        self._length = len(fine) / FINE_RATE
        self._spectra: dict[float, np.ndarray] = {}
        self._centre = _centre(self._transform, self._length)

    def scaled(self, frequencies: np.ndarray, amplitude: float) -> np.ndarray:
        step = frequencies[1] - frequencies[0]
        spectrum = self._transform(step)[:, np.rint(frequencies / step).astype(int)]
        return amplitude * spectrum * np.exp(2j * np.pi * frequencies * self._centre)

    def at_distance(self, frequencies: np.ndarray, luminosity_distance: float) -> np.ndarray:
        return self.scaled(frequencies, DISTANCE / luminosity_distance)

    def longest(self, prior: object, band: object) -> tuple[float, float]:
        return self._centre, self._length - self._centre

    def _transform(self, step: float) -> np.ndarray:
        if step not in self._spectra:
            spectrum = np.fft.rfft(self._changes, round(FINE_RATE / step))[:, 1:]
            turn = np.exp(2j * np.pi * step * np.arange(1, spectrum.shape[1] + 1) / FINE_RATE)
            self._spectra[step] = np.pad(spectrum / (turn - 1) / FINE_RATE, ((0, 0), (1, 0)))
        return self._spectra[step]


def _read(path: Path, columns: list[str], names: str) -> tuple[np.ndarray, np.ndarray]:
    count = {2: "two", 3: "three"}[len(columns)]
    table = np.array(read_numbers(path, MAX_MEGABYTES, columns, f"{count} numbers: a {names}"))
    if len(table) < 4 or not np.isfinite(table).all() or np.any(np.diff(table[:, 0]) <= 0):
        raise FollowupError(f"{path}: needs finite rows of {names}, by rising time.")
    times, strain = table[:, 0] - table[0, 0], table[:, 1:]
    if not 1 / AUDIBLE[1] <= times[-1] <= LONGEST:
        raise FollowupError(
            f"{path}: lasts {times[-1]:g} s, not from 1 ms to {LONGEST} s. Give times in seconds."
        )
    if not PEAKS[0] < (peak := np.ptp(strain, axis=0).max()) < PEAKS[1]:
        raise FollowupError(
            f"{path}: varies by {peak:.2g}, which is no strain at {DISTANCE} kpc. "
            "If it is in centimetres, divide it by 3.086e22."
        )
    return times, strain


def _centre(transform: Callable[[float], np.ndarray], length: float) -> float:
    """The seconds from the table's start to the middle of its audible energy."""
    step = 2 ** -np.ceil(np.log2(length + 1))
    spectrum = transform(step)
    frequencies = step * np.arange(spectrum.shape[1])
    audible = (frequencies > AUDIBLE[0]) & (frequencies < AUDIBLE[1])
    power = (np.fft.irfft(spectrum * audible)[:, : round(length * FINE_RATE)] ** 2).sum(axis=0)
    return float(np.average(np.arange(len(power)), weights=power)) / FINE_RATE
