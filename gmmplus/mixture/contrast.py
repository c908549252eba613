"""Move two mixtures so that their ratio tells their classes apart.

EM spends its components on the bulk, but a ranking is decided in the tails. These are damped
natural-gradient steps on the logistic loss of the log-ratio, as in extended Baum-Welch.
"""

from collections.abc import Iterator

import numpy as np

from gmmplus.mixture.blocks import exponentiate, map_blocks, monomials, unpack
from gmmplus.mixture.density import Mixture

_STEPS = 20
_RATE = 0.3
_INERTIA = 60  # points' worth of resistance: a component that few points pull on hardly moves
_SOFTNESS = 0.4  # the log-ratio is overconfident, so the loss sees it scaled by this


def signal_chance(log_ratio: np.ndarray, offset: float) -> np.ndarray:
    """What the loss takes a log-ratio to mean; `offset` is where it is undecided."""
    return 0.5 + 0.5 * np.tanh(0.5 * _SOFTNESS * (log_ratio - offset))


def contrast(
    pair: tuple[Mixture, Mixture],
    points: np.ndarray,
    is_signal: np.ndarray,
    weights: np.ndarray,
    offset: float,
) -> tuple[Mixture, Mixture]:
    """Refine (signal, background) on standardised points. Both classes should weigh the same."""
    weights = weights * np.where(is_signal, 1, np.exp(_SOFTNESS * offset))
    split = len(pair[0])
    for _ in range(_STEPS):
        sums = _pull(pair, points, is_signal, weights, offset)
        pair = (
            _step(pair[0], sums[:split, :-1], sums[:split, -1]),
            _step(pair[1], -sums[split:, :-1], sums[split:, -1]),
        )
    return pair


def _pull(
    pair: tuple[Mixture, Mixture],
    points: np.ndarray,
    is_signal: np.ndarray,
    weights: np.ndarray,
    offset: float,
) -> np.ndarray:
    """Each component's monomials summed with the points' errors, and last the errors' size."""
    coefficients = np.vstack([mixture.coefficients() for mixture in pair]).astype(np.float32)
    split = len(pair[0])

    def accumulate(blocks: Iterator[slice]) -> np.ndarray:
        sums = np.zeros((len(coefficients), coefficients.shape[1] + 1))
        for block in blocks:
            terms = monomials(points[block].T, np.float32)
            shares = coefficients @ terms
            log_densities = []
            for half in (shares[:split], shares[split:]):
                total, log_density = exponentiate(half, half)
                half /= total
                log_densities.append(log_density)
            chance = signal_chance(log_densities[0] - log_densities[1], offset)
            error = (weights[block] * (is_signal[block] - chance)).astype(np.float32)
            terms *= error
            sums[:, :-1] += shares @ terms.T
            sums[:, -1] += shares @ np.abs(error)
        return sums

    return np.sum(map_blocks(accumulate, len(points)), axis=0)


def _step(mixture: Mixture, sums: np.ndarray, size: np.ndarray) -> Mixture:
    d = mixture.means.shape[1]
    root = np.linalg.cholesky(mixture.covariances)
    # The pull in each component's own frame, where it is a unit Gaussian.
    frame = np.zeros((len(mixture), d + 1, d + 1))
    frame[:, 0, 0] = 1
    frame[:, 1:, 1:] = np.linalg.inv(root)
    frame[:, 1:, :1] = -frame[:, 1:, 1:] @ mixture.means[..., None]
    pull = frame @ unpack(sums, d) @ frame.mT * (_RATE / (size + _INERTIA))[:, None, None]
    stretch, axes = np.linalg.eigh(pull[:, 1:, 1:] - pull[:, :1, :1] * np.eye(d))
    axes = root @ axes
    weights = mixture.weights * np.exp(pull[:, 0, 0])
    return Mixture(
        weights / weights.sum(),
        mixture.means + (root @ pull[:, 1:, :1])[..., 0],
        (axes * np.exp(stretch.clip(-0.3, 0.3))[:, None]) @ axes.mT,
    )
