"""One bilby interferometer: its strain tapered and transformed, its PSD set, both whitened."""

import copy
from functools import cache

import numpy as np
from bilby.gw.detector import Interferometer, PowerSpectralDensity, get_empty_interferometer
from scipy.stats import chi2

from followup.data.psd import ROLL_OFF, Curve, taper
from followup.data.segment import sampling_rate
from followup.data.strain import Strain
from followup.errors import FollowupError


def empty_interferometer(name: str) -> Interferometer:
    """bilby's detector of this name, without the cost of parsing its noise curve each time."""
    return copy.deepcopy(_interferometer(name))


@cache
def _interferometer(name: str) -> Interferometer:
    try:
        if isinstance(detector := get_empty_interferometer(name), Interferometer):
            return detector
    except ValueError:
        pass
    raise FollowupError(f"detectors: bilby has no detector `{name}`. Use H1, L1, V1 or K1.")


def set_strain(
    detector: Interferometer,
    strain: Strain,
    time: float,
    start: float,
    duration: float,
    band: tuple[float, float],
) -> None:
    """Taper and transform the segment. Dropping its high frequencies needs no filter."""
    first, size = strain.index(start), round(duration * strain.rate)
    values = strain.values[first : first + size]
    if np.mean(values == 0) > 0.01:
        raise FollowupError(
            f"{strain.source} has a gap filled with zeros near the trigger. Give ungated strain."
        )
    rate = sampling_rate(band)
    spectrum = np.zeros(round(duration * rate / 2) + 1, complex)
    transform = np.fft.rfft((values - values.mean()) * taper(size, strain.rate))[: len(spectrum)]
    spectrum[: len(transform)] = transform / strain.rate
    lateness = strain.start + first / strain.rate - start  # detectors' samples need not line up
    spectrum *= np.exp(-2j * np.pi * np.arange(len(spectrum)) / duration * lateness)
    detector.minimum_frequency, detector.maximum_frequency = band
    detector.set_strain_data_from_frequency_domain_strain(spectrum, rate, duration, time + start)


def set_psd(detector: Interferometer, curve: Curve) -> None:
    frequencies = detector.frequency_array[detector.frequency_mask]
    detector.power_spectral_density = PowerSpectralDensity(frequencies, curve.at(frequencies))


def whitened(interferometer: Interferometer, strain: np.ndarray) -> np.ndarray:
    """Frequency-domain `strain` as a time series in which the noise has unit variance."""
    band = interferometer.frequency_mask
    white = interferometer.whiten_frequency_series(strain) * band
    return np.fft.irfft(white) * (len(band) - 1) / np.sqrt(band.sum())


def noise_level(detector: Interferometer) -> float:
    """By a median over the untapered samples, which a transient hardly moves."""
    edge = round(ROLL_OFF * detector.sampling_frequency)
    samples = whitened(detector, detector.frequency_domain_strain)[edge:-edge]
    return float(np.median(samples**2) / chi2.median(1))
