"""Refuse a supplied PSD that the strain contradicts in some band.

The whitened strain is cut into pixels of time and frequency. Under the right PSD, half of them lie
above noise's median power. Pixels are counted, not summed, so a transient's loudness does not tell.
"""

import math

import numpy as np
from scipy import ndimage, signal
from scipy.special import rel_entr

from followup.data.psd import ROLL_OFF, Curve, taper
from followup.data.strain import Strain
from followup.errors import FollowupError
from followup.network import Band

REACH = 16  # seconds either side of the trigger: enough to judge 10 Hz, too few for much drift
TOLERANCE = 1.5  # in power. Real noise wanders less than this round a PSD measured beside it
CERTAINTY = 10  # the log-likelihood ratio by which a band must lie beyond the tolerance
SHORT = 12  # seconds. Less strain gets slices of 0.5 s, not 1, of which a glitch spoils fewer
FEWEST_SLICES = 5  # or one glitch could fill most of them
LINE = 2  # the most frequencies that one line fills
FOREST = 4  # times the strain's median power over 100 Hz: strong lines and their wings, not judged
SMOOTHING = 4  # Hz over which the strain's own PSD is averaged, to calm its scatter
EDGES = 200  # at which a band may start or end, evenly spaced in the logarithm


def refuse_mismatch(curve: Curve, strain: Strain, band: Band, segment: tuple[float, float]) -> None:
    """`segment` is the analysed one's start and end, in seconds after the trigger."""
    start, seconds = _stretch(strain, *segment)
    rate, length = strain.rate, 0.5 if seconds < SHORT else 1.0
    if seconds < length + 2 * ROLL_OFF:
        return
    frequencies, power = _pixels(curve, strain, band, start, seconds, length)
    if power.shape[1] < FEWEST_SLICES:
        return

    values = strain.values[strain.index(start) :][: round(seconds * rate)]
    window = taper(round(min(4, seconds) * rate), rate)
    fine, psd = signal.welch(values, rate, window, average="median")
    own, over_curve = (
        np.interp(frequencies, fine, ndimage.uniform_filter1d(each, round(SMOOTHING / fine[1])))
        for each in (psd * (fine >= band[0]), psd * _weights(curve, band, fine))
    )
    judged = own < FOREST * ndimage.median_filter(own, round(50 * length) | 1, mode="nearest")
    # A measured PSD rightly holds what strong lines leak through the taper. Pixels are free of it.
    quieter = (power < 1 / TOLERANCE) & (over_curve < 1 / TOLERANCE)[:, None]
    faults = {"low": power > TOLERANCE, "high": quieter}
    certainty, first, last, fault = max(
        (*_worst_band(beyond & judged[:, None]), fault) for fault, beyond in faults.items()
    )
    if certainty > CERTAINTY:
        low, high = frequencies[[first, last]]
        level = np.median(power[first : last + 1])
        raise FollowupError(
            f"{curve.source} is too {fault} from {low:g} to {high:g} Hz, where {strain.source} has "
            f"{level:.2g} times its power. Give this strain's own PSD, set psd_source to median, "
            "or leave that band out."
        )


def _stretch(strain: Strain, start: float, end: float) -> tuple[float, int]:
    """The start and whole seconds of the longest ungated strain in and round the segment."""
    first, last = strain.unbroken()
    first, last = max(first, min(start, -REACH)), min(last, max(end, REACH))
    edges = np.r_[first, np.ravel(strain.gates()), last].clip(first, last).reshape(-1, 2)
    first, last = edges[np.diff(edges).argmax()]
    return first, math.floor(last - first + 0.25 / strain.rate)


def _pixels(
    curve: Curve, strain: Strain, band: Band, start: float, seconds: int, length: float
) -> tuple[np.ndarray, np.ndarray]:
    """Frequencies, and the power by (frequency, time) over the median that the PSD predicts.

    Half-overlapping Hann slices of this `length`, at every other frequency, are almost independent.
    """
    rate = strain.rate
    spectrum = strain.spectrum(start, seconds, rate)
    spectrum *= np.sqrt(_weights(curve, band, np.arange(len(spectrum)) / seconds))
    size, edge = round(length * rate), round(ROLL_OFF * rate)
    white = np.fft.irfft(spectrum)[edge:-edge] * rate
    grid, times, power = signal.spectrogram(white, rate, "hann", size, size // 2, detrend=False)
    rows = np.flatnonzero((grid >= band[0] + 1 / length) & (grid <= band[1] - 1 / length))[::2]
    clear = np.abs(start + ROLL_OFF + times) > 0.75 * length  # of the candidate itself
    return grid[rows], power[rows][:, clear] / math.log(2)


def _weights(curve: Curve, band: Band, frequencies: np.ndarray) -> np.ndarray:
    """1/PSD within the band, and zero outside."""
    inside = (frequencies >= band[0]) & (frequencies <= band[1])
    return inside / curve.at(np.clip(frequencies, *band))


def _worst_band(beyond: np.ndarray) -> tuple[float, int, int]:
    """How surely over half of some band's pixels are `beyond`, and its first and last row."""
    shares = beyond.mean(axis=1)
    without_lines = ndimage.median_filter(shares, 2 * LINE + 1, mode="mirror")
    running = np.pad(np.cumsum([shares, without_lines], axis=1), ((0, 0), (1, 0)))
    edges = np.unique(np.rint(np.geomspace(1, len(shares) + 1, EDGES)).astype(int)) - 1
    first, end = edges[np.array(np.triu_indices(len(edges), 1))]
    share = np.clip((running[:, end] - running[:, first]).min(axis=0) / (end - first), 0.5, 1)
    certainty = (end - first) * beyond.shape[1] * rel_entr([share, 1 - share], 0.5).sum(axis=0)
    worst = certainty.argmax()
    return certainty[worst], first[worst], end[worst] - 1
