"""Simulated glitches and bursts for the verdict's error rates.

Apart from the cusps and sine-Gaussians, none has a shape that the follow-up fits.
"""

import bilby
import numpy as np
from bilby.gw.detector import Interferometer

from followup.data import Data
from followup.waveforms import get_model

GLITCHES = {"blip": 0.55, "tomte": 0.15, "koi": 0.05, "ring": 0.1, "arch": 0.05, "rough": 0.1}
SIGNALS = ["white_noise", "bbh", "white_noise", "cusp", "sine_gaussian"]
SIGNALS += ["white_noise", "bbh", "white_noise", "pulse", "sine_gaussian"]


def add_glitches(data: Data, rng: np.random.Generator) -> dict:
    """One in each of the first two detectors, within 10 ms of each other, with SNRs from 7."""
    kinds = rng.choice(list(GLITCHES), 2, p=list(GLITCHES.values()))
    snrs = np.minimum(7 * rng.random(2) ** (-1 / 1.5), 300)
    offset = rng.uniform(-0.005, 0.005)
    for each, kind, snr, lag in zip(
        data.interferometers, kinds, snrs, (offset, -offset), strict=False
    ):
        band = each.frequency_mask
        strain = np.zeros(len(band), complex)
        strain[band] = _glitch(kind, each, rng)[band] * each.amplitude_spectral_density_array[band]
        arrival = data.trigger_time - each.start_time + lag
        add([each], [strain * np.exp(-2j * np.pi * each.frequency_array * arrival)], snr)
    return {"kind": " + ".join(kinds), "snr": round(np.hypot(*snrs), 1)}


def add_signal(data: Data, index: int, rng: np.random.Generator) -> dict:
    """From an isotropic sky, weighted by volume, with a network SNR between 12 and 30."""
    kind, snr = SIGNALS[index % len(SIGNALS)], rng.uniform(12, 30)
    modes = _polarisations(kind, data, rng)
    place = _seen_sky(data, rng)
    add(
        data.interferometers,
        [x.get_detector_response(modes, place) for x in data.interferometers],
        snr,
    )
    return {"kind": kind, "snr": round(snr, 1)}


def _seen_sky(data: Data, rng: np.random.Generator) -> dict:
    """Sources of a given SNR come more often from where the network sees farther."""
    while True:
        ra, psi = rng.uniform(0, 2 * np.pi, 2)
        dec = np.arcsin(rng.uniform(-1, 1))
        gains = [
            np.hypot(
                *(
                    each.antenna_response(ra, dec, data.trigger_time, psi, mode)
                    for mode in ("plus", "cross")
                )
            )
            for each in data.interferometers
        ]
        if rng.random() < np.mean(np.square(gains)) ** 1.5:
            return {"ra": ra, "dec": dec, "psi": psi, "geocent_time": data.trigger_time}


def _glitch(kind: str, detector: Interferometer, rng: np.random.Generator) -> np.ndarray:
    """The whitened spectrum."""
    f, t = np.maximum(detector.frequency_array, 1), _times(detector)
    turn = np.exp(2j * np.pi * rng.random())

    def bump(low: float, high: float, width: float) -> np.ndarray:
        centre = _log_uniform(low, high, rng)
        return np.exp(-0.5 * (np.log(f / centre) / (width * rng.uniform(0.7, 1.3))) ** 2)

    if kind == "blip":
        return turn * bump(50, 250, 0.6)
    if kind == "tomte":
        return turn * bump(25, 50, 0.4)
    if kind == "koi":
        return turn * bump(80, 200, 0.9) + bump(25, 45, 0.2) * np.cos(2 * np.pi * f * 0.05)
    if kind == "ring":
        frequency, q = _log_uniform(40, 500, rng), rng.uniform(3, 30)
        return turn / (1 + 2j * q * (f / frequency - 1)) / (1 + f / frequency)
    if kind == "arch":
        length, top = rng.uniform(0.5, 2), rng.uniform(28, 50)
        wave = (
            np.sin(2 * top * length * np.sin(np.pi * t / length)) * np.cos(np.pi * t / length) ** 2
        )
        return turn * np.fft.rfft(wave * (np.abs(t) < length / 2))
    return _white_noise(detector, rng, 1)[0]


def _polarisations(kind: str, data: Data, rng: np.random.Generator) -> dict[str, np.ndarray]:
    first = data.interferometers[0]
    if kind == "white_noise":
        return dict(zip(("plus", "cross"), _white_noise(first, rng, 2), strict=True))
    if kind == "pulse":
        width = _log_uniform(1e-4, 4e-3, rng)
        return {"plus": np.exp(-((np.pi * width * first.frequency_array) ** 2)) + 0j}
    options, priors = {
        "cusp": ({"cutoff": "exponential"}, {}),
        "sine_gaussian": ({}, {"frequency": "LogUniform(40, 850)", "Q": "LogUniform(3, 50)"}),
        "bbh": ({"approximant": "IMRPhenomXPHM"}, {"chirp_mass": "LogUniform(20, 120)"}),
    }[kind]
    model = get_model(kind, **options)
    bilby.core.utils.random.seed(int(rng.integers(2**32)))
    parameters = model.prior(priors, data.band).sample()
    return model.modes(first.frequency_array, first.frequency_mask, parameters)


def _white_noise(detector: Interferometer, rng: np.random.Generator, count: int) -> np.ndarray:
    """Independent noises under one Gaussian envelope, of 3 to 100 ms, in one band."""
    t, f = _times(detector), detector.frequency_array
    low, width = _log_uniform(30, 700, rng), _log_uniform(30, 300, rng)
    envelope = np.exp(-0.5 * (t / _log_uniform(0.003, 0.1, rng)) ** 2)
    noise = np.fft.rfft(rng.standard_normal((count, len(t)))) * ((f > low) & (f < low + width))
    return np.fft.rfft(np.fft.irfft(noise) * envelope)


def add(detectors: list[Interferometer], strains: list[np.ndarray], snr: float) -> None:
    pairs = list(zip(detectors, strains, strict=True))
    scale = snr / np.sqrt(sum(each.optimal_snr_squared(strain).real for each, strain in pairs))
    for each, strain in pairs:
        each.strain_data.frequency_domain_strain += scale * strain


def _times(detector: Interferometer) -> np.ndarray:
    """With zero first, and the earlier times wrapped to the end."""
    return np.fft.fftfreq(len(detector.time_array), 1 / detector.duration)


def _log_uniform(low: float, high: float, rng: np.random.Generator) -> float:
    return low * (high / low) ** rng.random()
