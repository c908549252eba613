"""Move two mixtures so that their ratio tells their classes apart.

EM spends its components on the bulk, but a ranking is decided in the tails. These are damped
natural-gradient steps on the logistic loss of the log-ratio, as in extended Baum-Welch.
"""

from itertools import cycle, islice
from typing import NamedTuple

import numpy as np

from gmmplus.mixture.blocks import exponentiate, monomials, slices, unpack
from gmmplus.mixture.density import Mixture

_STEPS = 20  # more would learn single signals by heart
_RATE = 0.42  # the share of a full natural-gradient step that is taken
_INERTIA = 20  # points' worth of resistance: a component that few points pull on hardly moves
_MOST_STRETCH = 0.17  # of a covariance in one step, past which steps overshoot and swing
_SOFTNESS = 0.4  # the log-ratio is overconfident, so the loss sees it scaled by this
_MOST_ERROR = 0.8  # of one signal, weight included, so that no rate hangs on one
_LONELY = 4  # chi-squared above its mean at which the pull of a signal on a component is halved


class Batch(NamedTuple):
    """Standardised points, and their weights. Both classes should weigh the same."""

    signal: np.ndarray
    signal_weights: np.ndarray
    background: np.ndarray
    background_weights: np.ndarray


def signal_chance(log_ratio: np.ndarray, offset: float) -> np.ndarray:
    """What the loss takes a log-ratio to mean; `offset` is where it is undecided."""
    return 0.5 + 0.5 * np.tanh(0.5 * _SOFTNESS * (log_ratio - offset))


def contrast(
    pair: tuple[Mixture, Mixture], batches: list[Batch], offset: float
) -> tuple[Mixture, Mixture]:
    """Refine (signal, background). Each step takes the next batch."""
    split = len(pair[0])
    for batch in islice(cycle(batches), _STEPS):
        bursts = _pull(pair, batch.signal, batch.signal_weights, True, offset)
        glitches = _pull(pair, batch.background, batch.background_weights, False, offset)
        glitches *= np.exp(_SOFTNESS * offset)
        pull, size = bursts - glitches, bursts[:, 0] + glitches[:, 0]
        pair = (
            _step(pair[0], pull[:split], size[:split]),
            _step(pair[1], -pull[split:], size[split:]),
        )
    return pair


def _pull(
    pair: tuple[Mixture, Mixture],
    points: np.ndarray,
    weights: np.ndarray,
    is_signal: bool,
    offset: float,
) -> np.ndarray:
    """Each component's monomials, summed with the size of the points' errors."""
    coefficients = np.vstack([mixture.coefficients() for mixture in pair]).astype(np.float32)
    peaks = np.concatenate([mixture.log_peaks() for mixture in pair]).astype(np.float32)[:, None]
    sums, split, undamped = np.zeros(coefficients.shape), len(pair[0]), 0.0
    for block in slices(len(points)):
        terms = monomials(points[block].T, np.float32)
        shares = coefficients @ terms
        if is_signal:
            # A pull grows as chi-squared, so one lone signal would set T all round it.
            damping = 1 + ((peaks - shares) * (2 / (points.shape[1] + _LONELY))) ** 2
        halves = shares[:split], shares[split:]
        totals, logs = zip(*(exponentiate(half, half) for half in halves), strict=True)
        error = weights[block] * np.abs(is_signal - signal_chance(logs[0] - logs[1], offset))
        undamped += error.sum()
        if is_signal:
            error /= np.hypot(1, error / _MOST_ERROR)
        for half, total in zip(halves, totals, strict=True):
            half *= (error / total).astype(np.float32)
        if is_signal:
            shares /= damping
        sums += shares @ terms.T
    # Damping moves the signals' pull among them. If it lessened the whole, T would sink.
    return sums * undamped / (sums[:split, 0].sum() or 1)


def _step(mixture: Mixture, sums: np.ndarray, size: np.ndarray) -> Mixture:
    d = mixture.means.shape[1]
    root = np.linalg.cholesky(mixture.covariances)
    # The pull in each component's own frame, where it is a unit Gaussian.
    frame = np.zeros((len(mixture), d + 1, d + 1))
    frame[:, 0, 0] = 1
    frame[:, 1:, 1:] = np.linalg.inv(root)
    frame[:, 1:, :1] = -frame[:, 1:, 1:] @ mixture.means[..., None]
    pull = frame @ unpack(sums, d) @ frame.mT * (_RATE / (size + _INERTIA))[:, None, None]
    stretch = pull[:, 1:, 1:] - pull[:, :1, :1] * np.eye(d)
    stretch /= np.hypot(1, np.linalg.norm(stretch, axis=(1, 2), keepdims=True) / _MOST_STRETCH)
    stretched = root + root @ stretch / 2
    weights = mixture.weights * np.exp(pull[:, 0, 0])
    means = mixture.means + (root @ pull[:, 1:, :1])[..., 0]
    return Mixture(weights / weights.sum(), means, stretched @ stretched.mT)
