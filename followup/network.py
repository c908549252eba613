"""Detectors that share a segment: how they whiten strain, and how they see the sky."""

import copy
from collections.abc import Iterable
from functools import cache

import numpy as np
from bilby.gw.detector import Interferometer, get_empty_interferometer
from scipy.constants import speed_of_light

from followup.errors import FollowupError

Band = tuple[float, float]  # Hz

BILBY_NAMES = {"G1": "GEO600"}  # where they are not the prefixes that frames and cWB use


def empty_interferometer(name: str) -> Interferometer:
    """bilby's detector of this name, without the cost of parsing its noise curve each time."""
    return copy.deepcopy(_interferometer(name))


@cache
def _interferometer(name: str) -> Interferometer:
    try:
        detector = get_empty_interferometer(BILBY_NAMES.get(name, name))
        if isinstance(detector, Interferometer):
            detector.name = name
            return detector
    except ValueError:
        pass
    raise FollowupError(f"detectors: bilby has no detector `{name}`. Use H1, L1, V1, K1 or G1.")


def whiten(detector: Interferometer, strain: np.ndarray) -> np.ndarray:
    """Frequency-domain `strain`, scaled so that (a|b) is the plain real dot product."""
    return detector.whiten_frequency_series(strain) * detector.frequency_mask


def whitened(detector: Interferometer, strain: np.ndarray) -> np.ndarray:
    """Frequency-domain `strain` as a time series in which the noise has unit variance."""
    band = detector.frequency_mask
    return np.fft.irfft(whiten(detector, strain)) * (len(band) - 1) / np.sqrt(band.sum())


def span(mask: np.ndarray) -> slice:
    """From the first to the last frequency of a mask, across any notches."""
    bins = np.flatnonzero(mask)
    return slice(bins[0], bins[-1] + 1)


class Network(list[Interferometer]):
    """bilby's detectors, on one grid. Spectra are (detector, frequency), from 0 Hz to Nyquist."""

    @property
    def frequencies(self) -> np.ndarray:
        return self[0].frequency_array

    @property
    def mask(self) -> np.ndarray:
        """The frequencies that any detector uses."""
        return np.any([each.frequency_mask for each in self], axis=0)

    @property
    def band(self) -> Band:
        """From the lowest frequency that any detector uses to the highest."""
        return min(d.minimum_frequency for d in self), max(d.maximum_frequency for d in self)

    @property
    def strain(self) -> np.ndarray:
        return np.array([each.frequency_domain_strain for each in self])

    @strain.setter
    def strain(self, spectra: np.ndarray) -> None:
        for each, spectrum in zip(self, spectra, strict=True):
            each.strain_data.frequency_domain_strain = spectrum

    @property
    def inverse_psd(self) -> np.ndarray:
        """Zero outside each detector's band."""
        return np.array([each.frequency_mask / each.power_spectral_density_array for each in self])

    def whiten(self, spectra: Iterable[np.ndarray]) -> np.ndarray:
        return np.array([whiten(*pair) for pair in zip(self, spectra, strict=True)])

    def noise(self, rng: np.random.Generator) -> np.ndarray:
        """Gaussian noise of the detectors' PSDs."""
        psd = np.array(
            [np.where(d.frequency_mask, d.power_spectral_density_array, 0) for d in self]
        )
        white = rng.standard_normal(2 * psd.size).view(complex).reshape(psd.shape)
        return white * np.sqrt(psd * self[0].duration / 4)

    def products(self, signals: Iterable[np.ndarray]) -> np.ndarray:
        """(d|h) and (h|h), by detector."""
        pairs = zip(self, signals, strict=True)
        return np.real([(d.inner_product(h), d.optimal_snr_squared(h)) for d, h in pairs]).T

    @property
    def places(self) -> np.ndarray:
        """Light-seconds from the geocentre. All vectors here are on axes fixed to the Earth."""
        return np.array([each.vertex for each in self]) / speed_of_light

    def delays(self, direction: np.ndarray) -> np.ndarray:
        """Seconds after the geocentre by (detector, source), for unit vectors (3, source)."""
        return -self.places @ direction

    def antenna_patterns(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """F+ + i Fx by (detector, source), for waves whose axes are `x` and `y`, (3, source)."""
        tensors = np.array([each.detector_tensor for each in self])
        along_x, along_y = tensors @ x, tensors @ y
        return (along_x * x - along_y * y).sum(axis=1) + 2j * (along_x * y).sum(axis=1)

    def waves(
        self, direction: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Patterns at random angles, and delays after the first detector: (source, detector)."""
        x = _unit(np.cross(direction, rng.standard_normal(direction.shape)))
        delays = self.delays(direction.T).T
        return self.antenna_patterns(x.T, np.cross(direction, x).T).T, delays - delays[:, :1]


def isotropic(count: int, rng: np.random.Generator) -> np.ndarray:
    """Unit vectors, (source, 3)."""
    return _unit(rng.standard_normal((count, 3)))


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
