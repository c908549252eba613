"""Fill holes in the strain so that nothing in them counts (Zackay et al., arXiv:1908.05644).

The filling makes the strain, weighted by 1/PSD, vanish in each hole. A template's overlap then
owes nothing to those seconds, and lines do not ring as they do after a gate.
"""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from bilby.gw.detector import Interferometer
from scipy.linalg import solve_toeplitz

RIDGE = 1e-10  # of the greatest weight. The band alone leaves the filling free, and 1e-13 diverges
SETTLED = 1e-3  # the change in SNR squared at which to stop
MOST_SWEEPS = 50


def inpainted(
    detector: Interferometer, spectrum: np.ndarray, holes: Iterable[Sequence[float]]
) -> np.ndarray:
    """A `spectrum` on the detector's grid, with these spans of GPS time filled."""
    weights = detector.frequency_mask / detector.power_spectral_density_array
    scale = weights.max()
    kernel = np.fft.irfft(weights / scale)
    kernel[0] += RIDGE
    runs = runs_of(within(detector, holes))
    filling = np.zeros(len(kernel))
    filled = spectrum
    # One hole at a time, since its own equations are Toeplitz; they hardly touch another's.
    for _ in range(MOST_SWEEPS):
        before = filled
        for first, end in runs:
            left = np.fft.irfft(filled * weights / scale) + RIDGE * filling
            filling[first:end] -= solve_toeplitz(kernel[: end - first], left[first:end])
            filled = spectrum + np.fft.rfft(filling)
        if 4 / detector.duration * weights @ np.abs(filled - before) ** 2 < SETTLED:
            break
    return filled


def within(detector: Interferometer, holes: Iterable[Sequence[float]]) -> np.ndarray:
    """Whether each of the segment's samples lies in a hole."""
    rate = detector.sampling_frequency
    inside = np.zeros(round(detector.duration * rate), bool)
    for hole in holes:
        first, last = (max(0, (time - detector.start_time) * rate) for time in hole)
        inside[math.floor(first) : math.ceil(last)] = True
    return inside


def runs_of(flags: np.ndarray) -> np.ndarray:
    """The first index of each run of true values, and the one after its last: (runs, 2)."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)
