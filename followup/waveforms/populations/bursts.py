"""Bursts that are injected but never fitted: random ones, and the Gaussian pulse."""

import numpy as np
from bilby.core.prior import PriorDict

from followup.network import Band
from followup.waveforms.family import Model, Priors
from followup.waveforms.sinusoids import polarise

LOWEST_EDGE = 10  # Hz. A band that would start lower is moved up, since no detector sees there
RIPPLES = 4  # harmonics in ln f that distort a pulse: with more, it rings
ROUGHNESS = 0.15  # of each harmonic, in log amplitude and in radians; most pulses keep one cycle
RANDOM: Priors = {"amplitude": 1, "seed": "Uniform(0, 2**32)"}


def white_noise(
    frequencies: np.ndarray,
    amplitude: float,
    frequency: float,
    bandwidth: float,
    tau: float,
    seed: float,
) -> np.ndarray:
    """Two independent noises, in a band round `frequency`, under exp(-t^2 / 2 tau^2)."""
    step = frequencies[1] - frequencies[0]
    bins = np.rint(frequencies / step).astype(int)
    low = max(frequency - bandwidth / 2, LOWEST_EDGE)
    first, count = round(low / step), max(1, round(bandwidth / step))
    size = 2 * (bins[-1] + 1)
    noise = np.zeros((2, max(size // 2, first + count)), complex)
    rng = np.random.default_rng(int(seed))
    noise[:, first : first + count] = rng.standard_normal((2, count, 2)) @ [1, 1j]
    envelope = np.exp(-0.5 * (np.fft.fftfreq(size, step) / tau) ** 2)
    return amplitude * np.fft.rfft(np.fft.irfft(noise, size) * envelope)[:, bins]


def polarised_noise(frequencies: np.ndarray, ellipticity: float, **burst: float) -> np.ndarray:
    """One such noise, which both polarisations carry."""
    return polarise(white_noise(frequencies, **burst)[0], ellipticity)


def random_pulse(
    frequencies: np.ndarray,
    amplitude: float,
    frequency: float,
    octaves: float,
    ellipticity: float,
    seed: float,
) -> np.ndarray:
    """About one cycle: a bump some `octaves` wide, with random ripples in its height and phase."""
    rng = np.random.default_rng(int(seed))
    x = np.log2(np.maximum(frequencies, 1e-9) / frequency) / octaves
    heights = ROUGHNESS * rng.standard_normal((RIPPLES, 2)) @ [1, 1j]
    turns = 2 * np.pi * rng.random(RIPPLES + 1)
    ripples = heights @ np.cos(np.outer(np.arange(1, RIPPLES + 1) / 2, x) + turns[1:, None])
    return polarise(amplitude * np.exp(ripples - x**2 / 2 + 1j * turns[0]), ellipticity)


def gaussian(frequencies: np.ndarray, amplitude: float, tau: float) -> np.ndarray:
    """The shape of exp(-t^2 / tau^2), linearly polarised."""
    return amplitude * np.exp(-((np.pi * tau * frequencies) ** 2))


def _envelope(prior: PriorDict, band: Band) -> tuple[float, float]:
    reach = 3 * prior["tau"].maximum  # 0.002% of the energy lies beyond
    return reach, reach


def noise_burst(**priors: str | float) -> Model:
    """Unpolarised, unless it is given an `ellipticity`."""
    waveform = polarised_noise if "ellipticity" in priors else white_noise
    return Model(waveform, {**RANDOM, **priors}, longest=_envelope)


def one_cycle(**priors: str | float) -> Model:
    return Model(random_pulse, {**RANDOM, **priors})


def gaussian_pulse(tau: float) -> Model:
    return Model(gaussian, {"amplitude": 1, "tau": tau})
