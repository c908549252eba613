"""Shapes of one pixel: log-normal in frequency, from a power law to a sine-Gaussian of Q = 100."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from scipy import fft

from followup.coherence.cut import (
    FREQUENCY_RANGE,
    SECONDS,
    SHORTEST,
    TIMING,
    Cut,
    Family,
    Fit,
    power,
)
from followup.data.stretch import BAND
from followup.waveforms.pulses import NOISE_CENTRE, NOISE_WIDTH, log_spectrum

WIDTHS = np.r_[np.geomspace(NOISE_WIDTH, 0.17, 7), np.geomspace(0.11, 0.009, 6)]
SPANS = -np.gradient(np.log(WIDTHS))  # of ln width, that each stands for
CENTRE_STEP = 0.45  # in widths: on average 1% of the energy is lost between two
CENTRES = 6  # on each side of the trigger's frequency
TIME_STEP = 0.7  # of a wavelet's duration: near enough to interpolate its peak
BRIEFEST = 4.5e-4  # seconds: the duration of a wavelet that fills the band
LONGEST = 4  # in durations of the trigger


@dataclass(frozen=True)
class _Bank:
    """Neighbouring wavelets of one width."""

    seconds: float
    bins: slice
    shapes: np.ndarray  # (wavelets, bins), in strain
    duration: float
    size: int  # of the transform back to time
    steps: np.ndarray  # the times that are tried, in steps of `seconds / size`
    table: np.ndarray  # (wavelets, 4): place in frequency and in width, ln prior, and duration


def wavelets(cut: Cut) -> Family:
    """Those that lie near the trigger's frequency, and are not far longer than it."""
    offset = np.log(cut.frequency / NOISE_CENTRE) / CENTRE_STEP
    banks = [_bank(k, round(offset / width)) for k, width in enumerate(WIDTHS)]
    longest = min(max(LONGEST * cut.duration, TIMING), SECONDS / 6)
    banks = [bank for bank in banks if bank.duration <= longest]
    series, norms = [], []
    for bank in banks:
        spectra, gains = (each[:, bank.bins] for each in cut.middle(bank.seconds))
        filtered = fft.ifft(bank.shapes * (spectra * gains)[:, None], bank.size, norm="forward")
        series.append(power(filtered.take(bank.steps, axis=2)))
        norms.append(gains**2 @ bank.shapes.T**2)
    steps, peaks = _peaks(series)
    energies = peaks / np.hstack(norms).clip(1e-20)
    table = np.vstack([bank.table for bank in banks])

    def fit(detector: int, shape: int) -> Fit:
        bank = banks[shape // (2 * CENTRES + 1)]
        spectra, gains = cut.middle(bank.seconds)
        turns = np.arange(bank.bins.start, bank.bins.stop) / bank.size
        placed = np.zeros_like(spectra)
        placed[:, bank.bins] = bank.shapes[shape % (2 * CENTRES + 1)] * np.exp(
            -2j * np.pi * turns * (bank.steps[0] + steps[detector, shape])
        )
        placed *= gains
        own = np.sqrt(power(placed).sum(axis=1)).clip(1e-10)
        phase = np.exp(1j * np.angle(np.vdot(placed[detector], spectra[detector])))
        return Fit(bank.seconds, placed * (phase / own[:, None]), own)

    windows = table[:, 3] * np.sqrt(2 * np.pi / energies.clip(1))
    return Family(energies, np.ones(len(table)), table[:, 2], windows, table[:, :2], fit)


def places(frequency: Any, width: Any) -> tuple[Any, Any]:
    """Where a wavelet lies in frequency and in length, from 0 to 1 evenly under the prior."""
    return np.log(frequency / BAND[0]) / FREQUENCY_RANGE, np.log(NOISE_WIDTH / width) / SPANS.sum()


def _peaks(series: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Where each row peaks, and how high, by a Gaussian through its three highest samples."""
    tops, near = [], []
    for rows in series:
        tops.append(rows[..., 1:-1].argmax(axis=2) + 1)
        flat = tops[-1] + np.arange(0, rows.size, rows.shape[2]).reshape(rows.shape[:2])
        near.append(rows.take(flat[..., None] + (-1, 0, 1)))
    before, top, after = np.log(np.hstack(near).clip(1e-30), dtype=float).transpose(2, 0, 1)
    # Beside a null the Gaussian would overshoot, and at the window's edge there is no peak.
    before, after = before.clip(top - 1, top), after.clip(top - 1, top)
    shift = (after - before) / 2 / (2 * top - before - after + 1e-9)
    return np.hstack(tops) + shift, np.exp(top + shift * (after - before) / 4)


@cache
def _bank(row: int, middle: int) -> _Bank:
    """The wavelets lie on one lattice, whatever the trigger."""
    width = WIDTHS[row]
    centres = (middle + np.arange(-CENTRES, CENTRES + 1)) * CENTRE_STEP * width
    hertz = NOISE_CENTRE * np.exp(centres)
    durations = (1 / (2 * np.pi * width * hertz.clip(*BAND))).clip(BRIEFEST)
    duration = float(durations[CENTRES])
    seconds = float(np.clip(2 ** np.ceil(np.log2(12 * duration)), SHORTEST, SECONDS))
    low, high = np.clip(hertz[[0, -1]] * np.exp([-4 * width, 4 * width]), BAND[0] - 2, BAND[1])
    bins = slice(int(low * seconds), int(high * seconds) + 1)
    shapes = log_spectrum(np.arange(bins.start, bins.stop) / seconds, hertz[:, None], width)
    shapes = np.exp((shapes - shapes.max(axis=1, keepdims=True)).clip(-15)).astype(np.float32)

    size = fft.next_fast_len(max(shapes.shape[1], int(seconds / duration / TIME_STEP)))
    last = int(max(TIMING, 1.5 * duration) * size / seconds) + 1
    prior = CENTRE_STEP * width / FREQUENCY_RANGE * SPANS[row] / SPANS.sum()
    columns = *places(hertz, width), np.log(prior), durations
    table = np.column_stack(np.broadcast_arrays(*columns))
    return _Bank(seconds, bins, shapes, duration, size, np.arange(-last, last + 1), table)
