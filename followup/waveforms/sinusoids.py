"""Short oscillations: the damped sine, bilby's sine-Gaussian, and a wavelet of any polarisation."""

import math
from typing import Any

import numpy as np
from bilby.core.prior import PriorDict
from scipy.special import ndtr

from followup.network import Band
from followup.waveforms.family import PHASE, STRAIN, Ellipse, Model


def damped_cosine(
    frequencies: np.ndarray, amplitude: float, frequency: float, tau: float
) -> np.ndarray:
    """The transform of A exp(-t / tau) cos(2 pi frequency t) for t >= 0."""
    s = 1 / tau + 2j * np.pi * frequencies
    return amplitude * s / (s * s + (2 * np.pi * frequency) ** 2)


def circular_sine_gaussian(
    frequencies: np.ndarray, hrss: float, frequency: float, Q: float
) -> tuple[np.ndarray, np.ndarray]:
    """bilby's form, in which each polarisation carries `hrss`. Its own takes five times as long."""
    ratios = frequencies / frequency
    own, mirrored = (np.exp(np.maximum(-0.5 * (Q * (ratios + x)) ** 2, -60)) for x in (-1, 1))
    scale, overlap = hrss * math.sqrt(Q / frequency / (2 * math.sqrt(math.pi))), math.exp(-(Q**2))
    plus, cross = scale / math.sqrt(1 + overlap), -1j * scale / math.sqrt(1 - overlap)
    return plus * (own + mirrored), cross * (own - mirrored)


def elliptical_wavelet(
    frequencies: np.ndarray,
    hrss: float,
    frequency: float,
    Q: float,
    phase: float,
    ellipticity: float,
) -> np.ndarray:
    """A Gaussian in frequency, with `hrss` shared between the polarisations."""
    energy = 2 * math.sqrt(math.pi) * frequency / Q * ndtr(math.sqrt(2) * Q)
    spectrum = np.exp(np.maximum(-0.5 * (Q * (frequencies / frequency - 1)) ** 2, -60))
    return polarise(spectrum, ellipticity, hrss / math.sqrt(energy) * np.exp(1j * phase))


def polarise(spectrum: np.ndarray, ellipticity: float, scale: complex = 1) -> np.ndarray:
    """h+ and hx, which share the energy: linear at an ellipticity of 0, and circular at 1 or -1."""
    major, minor = _axes(ellipticity)
    return np.array([complex(scale * major) * spectrum, complex(-1j * scale * minor) * spectrum])


def _axes(ellipticity: Any) -> tuple[Any, Any]:
    major = (1 + ellipticity**2) ** -0.5
    return major, major * ellipticity


ELLIPSE = Ellipse("ellipticity", _axes, circular=1, harmonic=1)  # of what `polarise` makes


def _ring_down(prior: PriorDict, band: Band) -> tuple[float, float]:
    return 0.05, 5 * prior["tau"].rescale(0.9999)


def _gaussian_envelope(prior: PriorDict, band: Band) -> tuple[float, float]:
    # Beyond 1.5 tau on either side lies 0.3% of the energy.
    frequency = max(prior["frequency"].minimum, band[0])
    tau = prior["Q"].rescale(0.9999) / (math.sqrt(2) * math.pi * frequency)
    return 1.5 * tau, 1.5 * tau


def damped_sine() -> Model:
    priors = {"amplitude": STRAIN, "frequency": "Uniform(25, 1024)", "tau": "LogUniform(1e-4, 0.1)"}
    return Model(damped_cosine, priors, longest=_ring_down)


def sine_gaussian() -> Model:
    priors = {
        "hrss": "LogUniform(1e-24, 1e-19)",
        "frequency": "Uniform(minimum_frequency, maximum_frequency)",
        "Q": "Uniform(1, 50)",
    }
    return Model(circular_sine_gaussian, priors, "hrss", longest=_gaussian_envelope, single=True)


def wavelet() -> Model:
    priors = {
        "hrss": STRAIN,
        "frequency": "LogUniform(minimum_frequency, maximum_frequency)",
        "Q": "LogUniform(1, 40)",
        "phase": PHASE,
        "ellipticity": "Uniform(-1, 1)",
    }
    return Model(elliptical_wavelet, priors, "hrss", ELLIPSE, _gaussian_envelope, single=True)
