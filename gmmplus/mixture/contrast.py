"""Move two mixtures so that their ratio tells their classes apart.

EM spends its components on the bulk, but a ranking is decided in the tails. These are damped
natural-gradient steps on the logistic loss of the log-ratio, as in extended Baum-Welch.
"""

from itertools import cycle, islice

import numpy as np

from gmmplus.mixture.blocks import exponentiate, monomials, slices, unpack
from gmmplus.mixture.density import Mixture

_STEPS = 20  # more would learn single signals by heart
_RATE = 0.42  # the share of a full natural-gradient step that is taken
# Points' worth of resistance: a component that few points pull on hardly moves. The background's
# is larger, or one signal among sparse glitches would push their components away.
_SIGNAL_INERTIA, _BACKGROUND_INERTIA = 20, 50
_MOST_STRETCH = 0.17  # of a covariance in one step, past which steps overshoot and swing
_SOFTNESS = 0.4  # the log-ratio is overconfident, so the loss sees it scaled by this
_MOST_ERROR = 0.8  # of one signal, weight included, so that no rate hangs on one
_LONELY = 4  # chi-squared above its mean at which the pull of a signal on a component is halved

Pair = tuple[Mixture, Mixture]  # signal, then background
Weighted = tuple[np.ndarray, np.ndarray]  # standardised points, and their weights


def signal_chance(log_ratio: np.ndarray, offset: float) -> np.ndarray:
    """What the loss takes a log-ratio to mean; `offset` is where it is undecided."""
    return 0.5 + 0.5 * np.tanh(0.5 * _SOFTNESS * (log_ratio - offset))


def contrast(pair: Pair, signal: list[Weighted], background: list[Weighted], offset: float) -> Pair:
    """Each step takes the next batch of both classes, which should weigh the same."""
    split = len(pair[0])
    inertia = np.repeat([[_SIGNAL_INERTIA], [_BACKGROUND_INERTIA]], [split, len(pair[1])], axis=0)
    for batches in islice(cycle(zip(signal, background, strict=True)), _STEPS):
        bursts = _pull(pair, *batches[0], offset, is_signal=True)
        glitches = _pull(pair, *batches[1], offset, is_signal=False) * np.exp(_SOFTNESS * offset)
        pull = (bursts - glitches) * _RATE / (bursts[:, :1] + glitches[:, :1] + inertia)
        pair = _step(pair[0], pull[:split]), _step(pair[1], -pull[split:])
    return pair


def _pull(
    pair: Pair, points: np.ndarray, weights: np.ndarray, offset: float, is_signal: bool
) -> np.ndarray:
    """Each component's monomials, summed with the size of the points' errors."""
    coefficients = np.vstack([mixture.coefficients() for mixture in pair]).astype(np.float32)
    peaks = np.concatenate([mixture.log_peaks() for mixture in pair]).astype(np.float32)[:, None]
    sums, split, undamped = np.zeros(coefficients.shape), len(pair[0]), 0.0
    lonely = ((points.shape[1] + _LONELY) / 2) ** 2
    for block in slices(len(points)):
        terms = monomials(points[block].T, np.float32)
        shares = coefficients @ terms
        if is_signal:  # a pull grows as chi-squared, so one lone signal would set T all round it
            damping = np.square(peaks - shares) + lonely
        halves = shares[:split], shares[split:]
        totals, logs = zip(*(exponentiate(half, half) for half in halves), strict=True)
        error = weights[block] * np.abs(is_signal - signal_chance(logs[0] - logs[1], offset))
        undamped += error.sum()
        if is_signal:
            error /= np.hypot(1, error / _MOST_ERROR)
            shares /= damping
        for half, total in zip(halves, totals, strict=True):
            half *= (error / total).astype(np.float32)
        sums += shares @ terms.T
    # Damping moves the signals' pull among them. If it lessened the whole, T would sink.
    return sums * undamped / (sums[:split, 0].sum() or 1)


def _step(mixture: Mixture, sums: np.ndarray) -> Mixture:
    """Follow the pull in each component's own frame, where it is a unit Gaussian."""
    d, whitening, roots = mixture.means.shape[1], mixture.whitening(), mixture.roots
    pull = whitening @ unpack(sums, d)
    stretch = pull @ whitening.mT - sums[:, :1, None] * np.eye(d)
    stretch /= np.hypot(1, np.linalg.norm(stretch, axis=(1, 2), keepdims=True) / _MOST_STRETCH)
    stretched = roots + roots @ stretch / 2
    weights = mixture.weights * np.exp(sums[:, 0])
    means = mixture.means + (roots @ pull[..., :1])[..., 0]
    return Mixture(weights / weights.sum(), means, stretched @ stretched.mT)
