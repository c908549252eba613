"""Cosmic-string bursts, the power law that generalises them, and memory. All linearly polarised."""

from functools import partial
from typing import Any

import numpy as np

from followup.errors import FollowupError
from followup.waveforms.family import STRAIN, Model, Priors

STRING_PRIORS: Priors = {"amplitude": STRAIN, "f_low": 20, "f_high": "Uniform(25, 512)"}
BROAD_PRIORS: Priors = {**STRING_PRIORS, "f_high": "Uniform(25, 2048)"}


def step_power_law(
    frequencies: np.ndarray, amplitude: float, alpha: float, f_low: float, f_high: float
) -> np.ndarray:
    """A f^-alpha between two hard cut-offs."""
    return amplitude * np.exp(-alpha * np.log(frequencies)) * _between(frequencies, f_low, f_high)


def exponential_power_law(
    frequencies: np.ndarray, amplitude: float, alpha: float, f_low: float, f_high: float
) -> np.ndarray:
    """A f^-alpha with LALSimulation's roll-offs: exponential above f_high, and gentle near 1 Hz."""
    roll_off = np.exp(np.minimum(0, 1 - frequencies / f_high)) / np.square(
        np.square(1 + 1 / frequencies**2)
    )
    return roll_off * step_power_law(frequencies, amplitude, alpha, f_low, np.inf)


def memory(
    frequencies: np.ndarray, amplitude: float, tau: float, f_low: float, f_high: float
) -> np.ndarray:
    """The transform of A tanh(t / tau): a step of 2A."""
    x = np.pi**2 * tau * frequencies
    cosech = 2 * np.exp(-x) / -np.expm1(-2 * x)  # sinh itself overflows
    return -1j * (np.pi * amplitude * tau * cosech * _between(frequencies, f_low, f_high))


def _between(frequencies: np.ndarray, low: float, high: float) -> np.ndarray:
    return (frequencies >= low) & (frequencies <= high)


def _power_law(cutoff: str, priors: Priors, **fixed: Any) -> Model:
    shapes = {"step": step_power_law, "exponential": exponential_power_law}
    if cutoff not in shapes:
        raise FollowupError(f"cutoff is {cutoff!r}; it must be step or exponential.")
    return Model(partial(shapes[cutoff], **fixed), priors, single=True)


def cusp(cutoff: str = "step") -> Model:
    return _power_law(cutoff, STRING_PRIORS, alpha=4 / 3)


def kink(cutoff: str = "step") -> Model:
    return _power_law(cutoff, STRING_PRIORS, alpha=5 / 3)


def kink_kink(cutoff: str = "step") -> Model:
    return _power_law(cutoff, STRING_PRIORS, alpha=2)


def generic_power_law(cutoff: str = "step") -> Model:
    return _power_law(cutoff, {**BROAD_PRIORS, "alpha": "Uniform(0.01, 4)"})


def memory_effect() -> Model:
    return Model(memory, {**BROAD_PRIORS, "tau": "LogUniform(1e-4, 0.1)"})
