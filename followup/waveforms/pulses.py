"""A pulse whose spectrum is a Gaussian in ln f: the shape of blips, tomtes and power laws.

Its `frequency` and `width`, in ln f, are those that it has once whitened by a typical noise curve.
That curve is itself the shape of a flat spectrum, so no pulse is wider.
"""

import math
from typing import Any

import numpy as np

from followup.waveforms.family import PHASE, STRAIN, Model
from followup.waveforms.sinusoids import ELLIPSE, polarise

NOISE_CENTRE, NOISE_WIDTH = 130.0, 0.9


def log_spectrum(frequencies: np.ndarray, frequency: Any, width: Any) -> np.ndarray:
    """ln of the strain, to within a constant."""
    logs = np.log(frequencies / NOISE_CENTRE)
    own = (logs - np.log(frequency / NOISE_CENTRE).astype(logs.dtype)) / width
    return ((logs / NOISE_WIDTH) ** 2 - own**2) / 2


def log_normal(
    frequencies: np.ndarray,
    amplitude: float,
    frequency: float,
    width: float,
    phase: float,
    ellipticity: float,
) -> np.ndarray:
    """`amplitude` is the hrss once whitened, which sets the SNR whatever the shape."""
    energy = 2 * math.sqrt(math.pi) * frequency * width * math.exp(width**2 / 4)
    spectrum = np.exp(log_spectrum(frequencies, frequency, width).clip(-60))
    return polarise(spectrum, ellipticity, amplitude / math.sqrt(energy) * np.exp(1j * phase))


def pulse() -> Model:
    priors = {
        "amplitude": STRAIN,
        "frequency": "LogUniform(16, maximum_frequency)",
        "width": f"LogUniform(0.1, {NOISE_WIDTH})",
        "phase": PHASE,
        "ellipticity": "Uniform(-1, 1)",
    }
    return Model(log_normal, priors, ellipse=ELLIPSE, single=True)
