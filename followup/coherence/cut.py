"""The whitened strain round one trigger, and what a family of shapes makes of it."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy import fft

from followup.data.stretch import BAND, GAIN_STEP, RATE

SECONDS = 2  # of a cut: enough for a sine-Gaussian of Q = 100 at 70 Hz
SHORTEST = 0.25  # seconds: whitening spreads even one cycle over a tenth of a second
TIMING = 0.03  # seconds by which a search may misplace a transient in one detector
FREQUENCY_RANGE = float(np.log(BAND[1] / BAND[0]))


@dataclass(frozen=True)
class Cut:
    """SECONDS of whitened strain round a trigger, on one clock: any slide has been undone."""

    values: np.ndarray  # (detectors, samples)
    gains: np.ndarray  # (detectors, frequencies): 1 / ASD, as in `Whitened`
    frequency: float  # the trigger's, in Hz
    duration: float  # the trigger's spread in time, in seconds
    _parts: dict[float, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)

    def middle(self, seconds: float) -> tuple[np.ndarray, np.ndarray]:
        """The spectra of the middle `seconds`, with time zero at the trigger, and their gains."""
        if seconds not in self._parts:
            centre, half = self.values.shape[1] // 2, round(seconds * RATE / 2)
            spectra = fft.rfft(self.values[:, centre - half : centre + half], norm="ortho")[:, :-1]
            spectra[:, 1::2] *= -1
            merged = round(1 / seconds / GAIN_STEP)
            gains = np.roll(self.gains[:, :-1] / self.gains.max(), merged // 2, axis=1)
            weights = np.full(merged, 1 / merged, np.float32)
            self._parts[seconds] = spectra, gains.reshape(len(gains), -1, merged) @ weights
        return self._parts[seconds]


@dataclass(frozen=True)
class Fit:
    """What one detector holds of a shape, as each detector would see the same strain."""

    seconds: float  # of the `Cut.middle` that it spans
    spectra: np.ndarray  # (detectors, frequencies), each of unit norm
    gains: np.ndarray  # each detector's sensitivity to it


@dataclass(frozen=True)
class Family:
    """Shapes, each a set of orthonormal pixels, and each at its best time in each detector.

    Noise has unit variance in a pixel, so a transient's SNR² is twice its energy.
    """

    energies: np.ndarray  # (detectors, shapes)
    pixels: np.ndarray  # by shape
    log_prior: np.ndarray  # by shape
    windows: np.ndarray  # (detectors, shapes): seconds within which the time is known
    places: np.ndarray  # (shapes, 2): frequency and length, from 0 to 1 evenly under the prior
    fit: Callable[[int, int], Fit]  # from a detector and a shape


def power(values: np.ndarray) -> np.ndarray:
    return values.real**2 + values.imag**2
