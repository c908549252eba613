"""Glitches and bursts for the verdict's error rates."""

import bilby
import numpy as np
from bilby.gw.detector import Interferometer
from scipy.signal.windows import tukey

from followup.data import Data
from followup.waveforms import get_model

SIGNALS = ["white_noise", "bbh", "kink", "cusp", "sine_gaussian"]
SIGNALS += ["white_noise", "bbh", "cusp", "pulse", "sine_gaussian"]


def add_glitch(data: Data, detector: int, fit, delay: float) -> None:
    """A row of antiglitch's fits, this long after the trigger."""
    each = data.interferometers[detector]
    f, arrival = np.maximum(each.frequency_array, 1), data.trigger_time - each.start_time + delay
    turns = fit.phase - 2 * np.pi * f * arrival
    add([each], [np.exp(1j * turns - fit.gamma / 2 * np.log(f / fit.f0) ** 2)], fit.snr)


def add_whitened(data: Data, detector: int, shape: np.ndarray, snr: float, delay: float) -> None:
    """A whitened glitch of 4096 samples a second, whose middle is this long after the trigger."""
    each = data.interferometers[detector]
    f, arrival = each.frequency_array, data.trigger_time - each.start_time + delay
    white = np.fft.rfft(shape * tukey(len(shape)), round(4096 * each.duration))[: len(f)]
    colour = np.where(each.frequency_mask, each.amplitude_spectral_density_array, 0)
    moved = np.exp(-2j * np.pi * f * (arrival - len(shape) / 2 / 4096))
    add([each], [white * np.nan_to_num(colour, posinf=0) * moved], snr)


def add_signal(data: Data, index: int, rng: np.random.Generator) -> dict:
    """From an isotropic sky, weighted by volume, with a network SNR between 12 and 30."""
    kind, snr = SIGNALS[index % len(SIGNALS)], rng.uniform(12, 30)
    modes = _polarisations(kind, data, rng)
    place = seen_sky(data, rng)
    add(
        data.interferometers,
        [x.get_detector_response(modes, place) for x in data.interferometers],
        snr,
    )
    return {"kind": kind, "snr": round(snr, 1)}


def seen_sky(data: Data, rng: np.random.Generator) -> dict:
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


def _polarisations(kind: str, data: Data, rng: np.random.Generator) -> dict[str, np.ndarray]:
    first = data.interferometers[0]
    if kind == "white_noise":
        return dict(zip(("plus", "cross"), white_noise(first, rng, 2), strict=True))
    if kind == "pulse":
        width = _log_uniform(1e-4, 4e-3, rng)
        return {"plus": np.exp(-((np.pi * width * first.frequency_array) ** 2)) + 0j}
    options, priors = {
        "cusp": ({"cutoff": "exponential"}, {}),
        "kink": ({"cutoff": "exponential"}, {}),
        "sine_gaussian": (
            {},
            {"frequency": f"LogUniform(40, {0.85 * data.band[1]})", "Q": "LogUniform(3, 50)"},
        ),
        "bbh": ({"approximant": "IMRPhenomXPHM"}, {"chirp_mass": "LogUniform(20, 120)"}),
    }[kind]
    model = get_model(kind, **options)
    bilby.core.utils.random.seed(int(rng.integers(2**32)))
    parameters = model.prior(priors, data.band).sample()
    return model.modes(first.frequency_array, first.frequency_mask, parameters)


def white_noise(detector: Interferometer, rng: np.random.Generator, count: int) -> np.ndarray:
    """Independent noises under one Gaussian envelope, of 3 to 100 ms, in one band."""
    t, f = _times(detector), detector.frequency_array
    low, width = _log_uniform(30, 0.7 * detector.maximum_frequency, rng), _log_uniform(30, 300, rng)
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
