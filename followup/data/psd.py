"""Noise spectra: read from a file, taken from bilby, or estimated off the source."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import bilby
import numpy as np
from scipy import ndimage, signal

from followup.errors import FollowupError
from followup.network import Band
from followup.text import read_numbers

CURVES = Path(bilby.gw.detector.__file__).parent / "noise_curves"
MAX_MEGABYTES = 200  # 512 s at 16 kHz, to every digit
ROLL_OFF = 0.4  # seconds of taper at each end of a segment
SMOOTHING = 4.0  # Hz over which an estimate is averaged, between its lines
LINE_QUANTILE = 0.998  # of white noise's scatter: a bin that stands higher is a line
_WHITE_RATE = 8192  # Hz: enough bins to know an estimate's bias to 0.5%


@dataclass(frozen=True)
class Curve:
    """A one-sided power spectral density, in 1/Hz."""

    frequencies: np.ndarray
    psd: np.ndarray
    source: str

    def at(self, frequencies: np.ndarray) -> np.ndarray:
        """Interpolated as bilby does it, but an error where bilby would drop the frequency."""
        low, high = self.frequencies[[0, -1]]
        if frequencies.min() < low or frequencies.max() > high:
            raise FollowupError(
                f"{self.source} covers {low:g} to {high:g} Hz, not {frequencies.min():g} to "
                f"{frequencies.max():g} Hz. Narrow minimum_frequency and maximum_frequency."
            )
        usable = np.isfinite(self.psd) & (self.psd > 0)
        spoiled = np.interp(frequencies, self.frequencies, ~usable) > 0
        if spoiled.any():
            raise FollowupError(
                f"{self.source} is not a positive number at {frequencies[spoiled][0]:g} Hz. "
                "Mend it, or move the band."
            )
        return np.interp(frequencies, self.frequencies[usable], self.psd[usable])


def read_curve(source: str) -> Curve:
    """A file of frequency and PSD or ASD, or the curve of that name in bilby."""
    path = _locate(source)
    expected = "two numbers, a frequency and a PSD or ASD"
    table = np.array(read_numbers(path, MAX_MEGABYTES, ["f|freq.*", "[ap]sd"], expected))
    if len(table) < 2 or not np.isfinite(table[:, 0]).all() or np.any(np.diff(table[:, 0]) <= 0):
        raise FollowupError(
            f"{path}: needs rows of a frequency and then a PSD or ASD, by rising frequency."
        )
    frequencies, values = table.T
    # Near their best, detectors have ASDs of about 1e-23 and PSDs of about 1e-46.
    best = np.quantile(values[values > 0], 0.1, method="lower") if np.any(values > 0) else 0
    if not 1e-54 < best < 1e-17:
        raise FollowupError(
            f"{path}: {best:g} is neither a strain PSD nor an ASD. Check its units."
        )
    with np.errstate(over="ignore"):  # `at` refuses what is not finite
        values = values * np.abs(values) if best > 1e-31 else values
    return Curve(frequencies, values, str(path))


def _locate(source: str) -> Path:
    if Path(source).name != source or Path(source).is_file():
        return Path(source)
    for suffix in ("", ".txt", "_asd.txt", "_psd.txt"):
        if (path := CURVES / f"{source}{suffix}").is_file():
            return path
    raise FollowupError(
        f"psd_source: `{source}` is neither a file nor one of bilby's curves. "
        "Give median, a file, or a name such as aLIGO_O4_high or AdV."
    )


@lru_cache(maxsize=4)
def taper(size: int, rate: float) -> np.ndarray:
    """One window for the analysed data and the PSD, so that lines leak alike in both."""
    return signal.windows.tukey(size, 2 * ROLL_OFF * rate / size)


def estimate_curve(
    values: np.ndarray, starts: np.ndarray, size: int, rate: float, band: Band
) -> Curve:
    """The median spectrum of the segments `values[start : start + size]`, with 1/PSD unbiased.

    The likelihood divides by the PSD, so an estimate's scatter inflates Bayes factors. Averaging
    between the lines removes most of the scatter. The bias that remains is measured by putting
    white noise through the same steps.
    """
    step = rate / size
    bins = np.arange(int(band[0] / step), int(np.ceil(band[1] / step)) + 1)
    width = 2 * round(SMOOTHING / step / 2) + 1
    measured = _log_median(values, starts, size, rate)[bins]
    scaled = tuple((starts * _WHITE_RATE // rate).astype(int)), round(_WHITE_RATE / step)
    line, bias = _control(*scaled, width)
    return Curve(bins * step, bias * np.exp(_smooth(measured, width, line)), "the median PSD")


@lru_cache(maxsize=64)  # a long stretch is estimated piece by piece, and the pieces are alike
def _control(starts: tuple[int, ...], size: int, width: int) -> tuple[float, float]:
    """From white noise: how high a line stands, and the estimate's bias."""
    white = np.random.default_rng(0).standard_normal(max(starts) + size) * np.sqrt(_WHITE_RATE / 2)
    control = _log_median(white, np.array(starts), size, _WHITE_RATE)[1:-1]
    line = np.quantile(control - ndimage.median_filter(control, width), LINE_QUANTILE)
    return line, np.exp(-_smooth(control, width, line)).mean()


def _log_median(values: np.ndarray, starts: np.ndarray, size: int, rate: float) -> np.ndarray:
    segments = np.lib.stride_tricks.sliding_window_view(values, size)[starts]
    window = taper(size, rate)
    spectra = np.fft.rfft((segments - segments.mean(axis=1, keepdims=True)) * window)
    # One-sided, as `signal.periodogram` gives it in thrice the time; a sort is the fastest median.
    powers = np.sort((spectra.real**2 + spectra.imag**2).T.copy(), axis=1)
    median = powers[:, [(len(starts) - 1) // 2, len(starts) // 2]].mean(axis=1)
    median[1 : (size + 1) // 2] *= 2
    return np.log(median / rate / (window @ window))


def _smooth(log_psd: np.ndarray, width: int, line: float) -> np.ndarray:
    """A running mean, but for bins that stand more than `line` above their neighbours."""
    trend = ndimage.median_filter(log_psd, width, mode="nearest")
    lines = ndimage.binary_dilation(log_psd - trend > line)
    continuum = ndimage.uniform_filter1d(np.where(lines, trend, log_psd), width)
    return np.where(lines, np.maximum(log_psd, continuum), continuum)
