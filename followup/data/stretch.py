"""A long stretch of one detector's strain, whitened once so that many segments can be cut from it.

Each piece of a fixed GPS grid has a PSD of its own, so the result follows drifts, and does not
depend on which triggers asked for it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import fft, ndimage

from followup.data.psd import ROLL_OFF, estimate_curve
from followup.data.segment import USABLE
from followup.data.strain import Strain

RATE = 2048  # Hz
BAND = (16.0, 1000.0)  # Hz: that of cWB's low-frequency search
RAMP = 4.0  # Hz over which each end of the band fades, so that loud glitches do not ring there
PIECE = 64  # seconds that share a PSD
OVERLAP = 1  # seconds by which pieces reach into each other, so that a cut needs only one
MARGIN = 32  # seconds on each side of a piece that also go into its PSD
PSD_SECONDS = 4  # long enough to resolve lines
SHORTEST = 16  # seconds: less holds too few segments for a median
SPOILED = 1  # seconds beside a gap that the taper and the filter's ringing spoil
GAP_ZEROS = 16  # so many zeros in a row are a gate or a gap, and not chance
SLICE = 256  # samples: short enough that most slices hold no glitch, even at one a second
QUIET_SHARE = 0.75  # of the slices; the rest may hold glitches
GAIN_STEP = 0.5  # Hz
GAIN_FREQUENCIES = np.arange(0, RATE / 2 + GAIN_STEP, GAIN_STEP)


@dataclass(frozen=True)
class Whitened:
    """Pieces, each with OVERLAP seconds more at both ends. Where there is no strain, all is NaN.

    Within the band, the noise has the density of unit white noise.
    """

    values: np.ndarray  # (pieces, series, samples): the strain, then any signals that go with it
    gains: np.ndarray  # (pieces, GAIN_FREQUENCIES): 1 / ASD, and zero outside the band


def whiten(strain: Strain, starts: Sequence[int], signals: Strain | None = None) -> Whitened:
    """The pieces that begin at `starts`. `signals` go through the noise's filter."""
    runs = [(math.ceil(a - 1e-6), math.floor(b + 1e-6)) for a, b in _ungated(strain).stretches()]
    shape = len(starts), 1 + bool(signals), (PIECE + 2 * OVERLAP) * RATE
    values = np.full(shape, np.nan, np.float32)
    gains = np.zeros((len(starts), len(GAIN_FREQUENCIES)), np.float32)
    for start, piece, gain in zip(starts, values, gains, strict=True):
        near = [(max(a, start - MARGIN), min(b, start + PIECE + MARGIN)) for a, b in runs]
        begin = start - OVERLAP
        for first, last in sorted(
            near, key=lambda run: run[1] - run[0]
        ):  # the longest's gain stays
            low, high = max(begin, first + SPOILED), min(start + PIECE + OVERLAP, last - SPOILED)
            if low < high and last - first >= SHORTEST:
                white, gain[:] = _whiten_run(strain, signals, first, last - first)
                kept = white[:, (low - first) * RATE : (high - first) * RATE]
                piece[:, (low - begin) * RATE : (high - begin) * RATE] = kept
    return Whitened(values, gains)


def _ungated(strain: Strain) -> Strain:
    if not (zeros := strain.values == 0).any():
        return strain
    gated = ndimage.maximum_filter1d(ndimage.minimum_filter1d(zeros, GAP_ZEROS + 1), GAP_ZEROS + 1)
    return replace(strain, values=np.where(gated, np.nan, strain.values))


def _whiten_run(
    strain: Strain, signals: Strain | None, start: int, seconds: int
) -> tuple[np.ndarray, np.ndarray]:
    spectrum = strain.spectrum(start, seconds, RATE)
    frequencies = np.arange(len(spectrum)) / seconds
    low, high = BAND[0] - RAMP / 2, min(BAND[1], USABLE * strain.rate / 2)
    inside = np.minimum(frequencies - low, high - frequencies) / RAMP
    # Without the far louder noise below the band, which would leak into the estimate.
    passed = fft.irfft(spectrum * _fade(frequencies / low * 4 - 3)) * RATE
    size, edge = PSD_SECONDS * RATE, round(ROLL_OFF * RATE)
    offsets = np.linspace(0, len(passed) - size, 2 * seconds // PSD_SECONDS - 1).astype(int)
    curve = estimate_curve(passed, offsets, size, RATE, (low, high))
    gain = _fade(inside) / np.sqrt(np.interp(frequencies, curve.frequencies, curve.psd))

    def filtered(spectrum: np.ndarray) -> np.ndarray:
        return fft.irfft((spectrum * gain * np.sqrt(2 * RATE)).astype(np.complex64))

    centres, level = _quiet_level(filtered(spectrum)[edge:-edge], (low, high))
    gain /= np.sqrt(np.interp(frequencies, centres, level))
    white = [filtered(spectrum)]
    if signals:
        first = signals.index(start)
        own = signals.values[first : first + round(seconds * signals.rate)]
        filled = replace(
            signals, values=np.nan_to_num(own), start=signals.start + first / signals.rate
        )
        white.append(filtered(filled.spectrum(start, seconds, RATE)))
        lacking = np.isnan(own).reshape(seconds, -1).any(axis=1)
        white[1].reshape(seconds, -1)[lacking] = np.nan
    return np.array(white), np.interp(GAIN_FREQUENCIES, frequencies, gain)


def _fade(x: np.ndarray) -> np.ndarray:
    """From 0 to 1 smoothly, as `x` does."""
    x = np.clip(x, 0, 1)
    return x * x * (3 - 2 * x)


def _quiet_level(white: np.ndarray, band: tuple[float, float]) -> tuple[np.ndarray, np.ndarray]:
    """Frequencies, and the power left at each between the glitches.

    Where most of its segments hold a glitch, even a median overstates the PSD.
    """
    slices = white[: len(white) // SLICE * SLICE].reshape(-1, SLICE)
    frequencies, step = fft.rfftfreq(SLICE, 1 / RATE), RATE / SLICE
    inside = (frequencies >= band[0] + step) & (frequencies <= band[1] - step)
    power = np.abs(fft.rfft(slices, norm="ortho")[:, inside]) ** 2
    excess = ndimage.uniform_filter1d(power / np.median(power, axis=0), 8).max(axis=1)
    quiet = power[excess <= np.quantile(excess, QUIET_SHARE)]
    return frequencies[inside], ndimage.uniform_filter1d(quiet.mean(axis=0), 3)
