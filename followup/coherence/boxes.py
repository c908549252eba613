"""Shapes of many pixels: boxes of time and frequency, which hold any waveform that fits in them."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import fft

from followup.coherence.cut import FREQUENCY_RANGE, SHORTEST, TIMING, Cut, Family, Fit, power
from followup.data.stretch import BAND, RATE

DURATIONS = 2.0 ** np.arange(-6, 1)  # seconds
STEPS = 4  # positions within one box's duration
REACH = np.geomspace(4, 1024, 11)  # Hz from the trigger's frequency to either edge
# In durations of the trigger. A longer box would take in glitches that are no part of it.
LONGEST = 16
MOST_RATIO = 3  # between two detectors' gains, about its mean: beyond it lies a line


@dataclass(frozen=True)
class _Bank:
    """Boxes of one duration."""

    samples: np.ndarray  # (times, samples): where each lies, from the cut's centre
    twist: np.ndarray  # moves the frequencies up by half a step, so that no pixel is real
    edges: np.ndarray  # (2, boxes): each one's first pixel, and the one after its last
    table: np.ndarray  # (boxes, 5): place in frequency and duration, ln prior, step, and pixels


def boxes(cut: Cut) -> Family:
    """Those that hold the trigger's frequency."""
    rows = np.flatnonzero(max(LONGEST * cut.duration, SHORTEST / 2) >= DURATIONS)
    banks = [_bank(row, round(cut.frequency / REACH[0])) for row in rows]
    centre, contents, energies = cut.values.shape[1] // 2, [], []
    for bank in banks:
        slices = cut.values.take(centre + bank.samples, axis=1) * bank.twist
        contents.append(fft.fft(slices, norm="ortho")[..., : len(bank.twist) // 2])
        running = power(contents[-1]).cumsum(axis=2, dtype=float)
        low, high = (running.take(edge - 1, axis=2) for edge in bank.edges)
        energies.append(np.where(bank.edges[0] > 0, high - low, high))
    table = np.vstack([bank.table for bank in banks])
    firsts = np.cumsum([0, *(len(bank.table) for bank in banks)])

    def fit(detector: int, shape: int) -> Fit:
        k = np.searchsorted(firsts, shape, "right") - 1
        bank, box = banks[k], shape - firsts[k]
        time, band = energies[k][detector, :, box].argmax(), slice(*bank.edges[:, box])
        kept = np.zeros_like(bank.twist)
        kept[band] = contents[k][detector, time, band]
        seconds = max(2 * len(kept) / RATE, SHORTEST)
        series = np.zeros(round(seconds * RATE), np.float32)
        series[bank.samples[time]] = (fft.ifft(kept) / bank.twist).real
        return _as_others_see(fft.rfft(series)[:-1], cut.middle(seconds)[1], detector, seconds)

    best = np.hstack([each.max(axis=1) for each in energies])
    windows = np.broadcast_to(table[:, 3], best.shape)
    return Family(best, table[:, 4], table[:, 2], windows, table[:, :2], fit)


def _as_others_see(spectrum: np.ndarray, gains: np.ndarray, detector: int, seconds: float) -> Fit:
    own = np.sqrt(gains**2 @ power(spectrum)).clip(1e-10)
    ratios = gains / own[:, None] + 1e-10
    spectra = spectrum * (ratios / ratios[detector]).clip(1 / MOST_RATIO, MOST_RATIO)
    norms = np.sqrt(power(spectra).sum(axis=1, keepdims=True)).clip(1e-10)
    return Fit(seconds, spectra / norms, own)


@cache
def _bank(row: int, middle: int) -> _Bank:
    duration, frequency = DURATIONS[row], middle * REACH[0]
    size, last = round(duration * RATE), int(STEPS * max(TIMING / duration, 0.5))
    starts = np.arange(-last, last + 1) * size // STEPS - size // 2
    below = np.unique(np.rint((frequency - REACH).clip(BAND[0]) * duration))
    above = np.unique(np.rint((frequency + REACH).clip(max=BAND[1]) * duration))
    edges = np.array([np.repeat(below, len(above)), np.tile(above, len(below))], int)
    edges = edges[:, edges[1] - edges[0] > 1]  # one pixel is a wavelet's part
    pixels = edges[1] - edges[0]
    # A narrow band could have been in many other places.
    prior = np.minimum(1, pixels / duration / frequency / FREQUENCY_RANGE) / len(pixels)
    place = np.log(edges.mean(axis=0) / duration / BAND[0]) / FREQUENCY_RANGE
    length = (row + 0.5) / len(DURATIONS)
    columns = place, length, np.log(prior / len(DURATIONS)), duration / STEPS, pixels
    twist = np.exp(-1j * np.pi * np.arange(size) / size).astype(np.complex64)
    table = np.column_stack(np.broadcast_arrays(*columns))
    return _Bank(starts[:, None] + np.arange(size), twist, edges, table)
