"""Core-collapse supernovae: two analytic shapes, and bilby's two tabulated ones."""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.fft
from bilby.core.prior import PriorDict
from bilby.gw.source import supernova_pca_model

from followup.errors import FollowupError
from followup.network import Band
from followup.waveforms.family import STRAIN, Model, Priors, fade

KILOPARSEC = 3.0856775814913673e21  # cm
DISTANCE = "LogUniform(1, 1000)"  # kpc: from within the Galaxy to Andromeda
CHIRPLET_REACH = 1.0  # seconds either side of the peak; the envelope alone could last for eight


def chirplet(
    frequencies: np.ndarray,
    amplitude: float,
    frequency: float,
    Q: float,
    f_dot: float,
    curvature: float,
    asymmetry: float,
) -> np.ndarray:
    """A circularly polarised chirp under a lopsided Gaussian, sampled in time and transformed."""
    step, top = frequencies[1] - frequencies[0], frequencies[-1]
    size = scipy.fft.next_fast_len(round(4 * top / step))
    rate = size * step
    tau = Q / (2 * np.pi * frequency)
    reach = min(CHIRPLET_REACH, 4.5 * tau / math.sqrt(1 - math.tanh(min(1, 10 * tau))))
    most, count = int(CHIRPLET_REACH * rate), int(reach * rate)
    u, lean, ends = (each[most - count : most + count + 1] for each in _chirplet_times(rate))
    cycles = u * (frequency + u * (f_dot + u * (curvature / (2 * np.pi))))
    phase = np.float32(2 * np.pi) * (cycles - np.rint(cycles)).astype(np.float32)
    u = u.astype(np.float32)  # which is enough for all but the phase, and several times faster
    envelope = ends * np.exp(((asymmetry * lean - 1) * (u / tau) ** 2).clip(-40))
    sweep = np.abs(frequency + u * (2 * f_dot + u * (3 * curvature / (2 * np.pi))))
    if sweep.max() > 1.75 * top:  # what is far above the band would alias
        envelope *= fade(sweep, 1.75 * float(top), 2.5 * float(top))
    series = np.zeros((-(-len(u) // size), size), np.complex64)  # a longer chirp wraps round
    own = series.reshape(-1)[: len(u)]
    own.real, own.imag = envelope * np.cos(phase), envelope * np.sin(phase)
    spectrum = scipy.fft.fft(np.roll(series.sum(axis=0), -count), overwrite_x=True)
    bins = np.rint(frequencies / step).astype(int)
    ahead, behind = spectrum[bins], spectrum[-bins].conj()
    return (ahead + behind, ahead - behind) * (amplitude / rate * np.array([[0.5], [-0.5j]]))


@lru_cache(maxsize=8)
def _chirplet_times(rate: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Seconds from the peak, their tanh, and the fade at both ends."""
    u = np.arange(-int(CHIRPLET_REACH * rate), int(CHIRPLET_REACH * rate) + 1) / rate
    return u, np.tanh(u, dtype="f4"), fade(np.abs(u) / CHIRPLET_REACH, 0.9, 1).astype("f4")


def gaussian_triplet(
    frequencies: np.ndarray, luminosity_distance: float, alpha: float, beta: float, eta: float
) -> np.ndarray:
    """The bounce of a rotating core: three pulses of width `eta`, half a millisecond apart."""
    first = -13.2266 + 2895.775 * beta - 13187.24 * beta**2  # cm
    second = -1.03787 - 5524.811 * beta + 9436.966 * beta**2
    third = 17.20 + alpha * (beta / 0.06) ** 2
    delay = np.exp(-2j * np.pi * 5e-4 * frequencies)
    pulse = eta * math.sqrt(2 * np.pi) * np.exp(-2 * (np.pi * eta * frequencies) ** 2)
    return pulse / (luminosity_distance * KILOPARSEC) * (first + delay * (second + delay * third))


def simulation(
    frequencies: np.ndarray, luminosity_distance: float, table: np.ndarray, step: float
) -> np.ndarray:
    """bilby's `supernova`, with its factor of 1e-3, but without reading the file at every call."""
    columns = _rows(table, step, frequencies).T
    return 1e-3 * 10 / luminosity_distance * (columns[0::2] + 1j * columns[1::2])


def principal_components(
    frequencies: np.ndarray, table: np.ndarray, step: float, **parameters: float
) -> tuple[np.ndarray, np.ndarray]:
    rows = _rows(table, step, frequencies)
    strain = supernova_pca_model(
        frequencies, realPCs=rows[:, :5], imagPCs=rows[:, 5:], **parameters
    )
    return strain["plus"], strain["cross"]


def _rows(table: np.ndarray, step: float, frequencies: np.ndarray) -> np.ndarray:
    first = round(frequencies[0] / step)
    rows = table[first : first + len(frequencies)]
    if len(rows) < len(frequencies) or not math.isclose(frequencies[1] - frequencies[0], step):
        raise FollowupError(
            f"The supernova table needs a duration of {1 / step:g} s "
            f"and a band that ends by {(len(table) - 1) * step:g} Hz."
        )
    return rows


def _read(file: str | Path, columns: int) -> np.ndarray:
    try:
        table = np.loadtxt(file, ndmin=2)
    except (OSError, ValueError) as error:
        raise FollowupError(f"Cannot read the waveform file {file}: {error}") from None
    if table.shape[1] != columns:
        raise FollowupError(f"{file} has {table.shape[1]} columns; it needs {columns}.")
    return table


def _chirplet_reach(prior: PriorDict, band: Band) -> tuple[float, float]:
    return CHIRPLET_REACH, CHIRPLET_REACH


def at_distance(waveform: Callable[..., Any], priors: Priors) -> Model:
    """A supernova, whose `luminosity_distance` is in kiloparsecs."""
    priors = {"luminosity_distance": DISTANCE, **priors}
    return Model(waveform, priors, amplitude="luminosity_distance", megaparsecs=1e-3)


def asymmetric_gaussian_chirplet() -> Model:
    priors = {
        "amplitude": STRAIN,
        "frequency": "Uniform(20, 1024)",
        "Q": "Uniform(10, 1000)",
        "f_dot": "Uniform(-1000, 1000)",
        "curvature": "Uniform(-500, 500)",
        "asymmetry": "Uniform(-1, 1)",
    }
    return Model(chirplet, priors, longest=_chirplet_reach)


def ccsn_gaussian_triplet() -> Model:
    priors = {"alpha": "Uniform(30, 380)", "beta": "Uniform(0.02, 0.14)", "eta": "2e-4"}
    return at_distance(gaussian_triplet, priors)


def supernova(file: str | Path, frequency_step: float) -> Model:
    return at_distance(partial(simulation, table=_read(file, 4), step=frequency_step), {})


def supernova_pca(
    real_file: str | Path, imaginary_file: str | Path, frequency_step: float
) -> Model:
    real, imaginary = _read(real_file, 5), _read(imaginary_file, 5)
    if len(real) != len(imaginary):
        raise FollowupError(f"{real_file} and {imaginary_file} must have the same number of rows.")
    waveform = partial(principal_components, table=np.c_[real, imaginary], step=frequency_step)
    weights = {f"pc_coeff{index}": "Uniform(-1, 1)" for index in range(1, 6)}
    return at_distance(waveform, weights)
