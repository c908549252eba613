"""Given a signal in one detector, what a second one should hold: a delayed and scaled echo.

In each pixel, the echo is `factor` times the first detector's signal, plus a part that the first
does not predict. For Gaussian amplitudes the likelihood is Gaussian too, in closed form. What
remains is an average over sources on the sky.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from followup.coherence.cut import power
from followup.network import Network, empty_interferometer, isotropic

DELAY_RATE = 8192  # Hz: a delay is then right to a third of a radian at the top of the band
SOURCES = 2**13
# The share of an echo's power that no source predicts: calibration, and what the shapes miss.
INCOHERENCE = (0.001, 0.03)


@dataclass(frozen=True)
class Echoes:
    """One for each source, in strain: before the detectors' gains."""

    delays: np.ndarray  # in steps of 1 / DELAY_RATE
    factors: np.ndarray  # complex
    unpredicted: np.ndarray  # power, over that of the signal in the first detector

    @cached_property
    def strengths(self) -> np.ndarray:
        return power(self.factors)

    @cached_property
    def lags(self) -> np.ndarray:
        """Every delay, in an order that `delays` indexes."""
        longest = np.abs(self.delays).max()
        return np.r_[: longest + 1, -longest:0]

    def log_ratio(
        self, first: float, overlaps: np.ndarray, second: np.ndarray, pixels: float, gain: float
    ) -> float:
        """ln of the likelihood that the second detector holds an echo, over that of noise alone.

        `first` is the first detector's energy in the shape. By `lags`, `second` is the other's,
        and `overlaps` its product with the first's data at unit norm. `gain` is the ratio of their
        sensitivities.
        """
        variance = max(first / pixels - 1, 1e-3)  # of the signal, in a pixel of the first detector
        kept = variance / (1 + variance)
        scale = gain * kept * first**0.5
        spread = 1 + gain**2 * kept * self.strengths + gain**2 * variance * self.unpredicted
        energy = second.take(self.delays)
        along = (self.factors * overlaps.conj().take(self.delays)).real
        misfit = energy - 2 * scale * along + scale**2 * self.strengths
        terms = energy - misfit / spread - pixels * np.log(spread)
        return float(log_sum(terms) - np.log(len(terms)))


def log_sum(terms: np.ndarray) -> np.ndarray:
    """Along the last axis. SciPy's logsumexp would take most of the time that a trigger has."""
    top = terms.max(axis=-1)
    return top + np.log(np.exp(np.maximum(terms - top[..., None], -50)).sum(axis=-1))


@cache
def echoes(first: str, second: str) -> Echoes:
    """Isotropic sources, a third each of linear, elliptical and no polarisation.

    They are drawn by the volume that the first detector sees, since it has seen one.
    """
    rng, count = np.random.default_rng(0), 8 * SOURCES
    network = Network(map(empty_interferometer, (first, second)))
    patterns, delays = network.waves(isotropic(count, rng), rng)
    kind = rng.integers(3, size=(count, 1))
    ellipticity = np.where(kind == 1, rng.uniform(-1, 1, (count, 1)), 0)
    # Each detector's response to two independent waveforms; only unpolarised sources have both.
    responses = np.array([patterns.real + 1j * ellipticity * patterns.imag, patterns.imag])
    responses[1] *= kind == 2
    powers = (np.abs(responses) ** 2).sum(axis=0).T
    factors = (responses[..., 1] * responses[..., 0].conj()).sum(axis=0) / powers[0]
    incoherence = np.exp(rng.uniform(np.log(INCOHERENCE[0]), np.log(INCOHERENCE[1]), count))
    unpredicted = (1 + incoherence) * powers[1] / powers[0] - np.abs(factors) ** 2
    volumes = np.cumsum(powers[0] ** 1.5)
    drawn = np.searchsorted(volumes, (np.arange(SOURCES) + 0.5) / SOURCES * volumes[-1])
    return Echoes(
        np.rint(delays[drawn, 1] * DELAY_RATE).astype(int),
        factors[drawn].astype(np.complex64),
        unpredicted[drawn].astype(np.float32),
    )
