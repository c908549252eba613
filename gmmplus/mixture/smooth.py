"""A mixture that changes little when its points do.

k-means jumps with the smallest change in the points, and EM run to its end magnifies the jump.
So this starts from soft slices along directions that ignore the points, and stops early.
"""

from itertools import cycle, islice

import numpy as np

from gmmplus.mixture.blocks import exponentiate, monomials, slices, unpack
from gmmplus.mixture.density import Mixture

_STEPS = 10  # later ones gain little efficiency, and each adds scatter
_SHARPNESS = 1.5  # of the slices: the log-odds between them, a standard deviation out
_SHRINKAGE = 50  # points' worth of the pooled covariance that each component is given


def fit_smooth(
    batches: list[np.ndarray], count: int, floor: float, rng: np.random.Generator
) -> Mixture:
    """Each step takes the next batch of standardised points. `floor` is added to every variance."""
    d = batches[0].shape[1]
    whole = _step(np.zeros((1, (d + 1) * (d + 2) // 2)), batches[0], floor)
    slopes = rng.normal(size=(count, d))
    slopes *= _SHARPNESS / np.sqrt((slopes @ whole.covariances[0] * slopes).sum(axis=1))[:, None]
    coefficients = np.c_[-slopes @ whole.means[0], slopes, np.zeros((count, d * (d + 1) // 2))]
    for batch in islice(cycle(batches), _STEPS):
        mixture = _step(coefficients, batch, floor)
        coefficients = mixture.coefficients()
    return mixture


def _step(coefficients: np.ndarray, points: np.ndarray, floor: float) -> Mixture:
    sums, coefficients = np.zeros(coefficients.shape), coefficients.astype(np.float32)
    for block in slices(len(points)):
        terms = monomials(points[block].T, np.float32)
        shares = coefficients @ terms
        shares /= exponentiate(shares, shares)[0]
        sums += shares @ terms.T
    moments = unpack(sums, points.shape[1])
    counts = moments[:, 0, 0]
    means = moments[:, 0, 1:] / counts[:, None]
    scatter = moments[:, 1:, 1:] - moments[:, 1:, :1] * means[:, None, :]
    scatter += _SHRINKAGE * scatter.sum(axis=0) / len(points)
    covariances = scatter / (counts + _SHRINKAGE)[:, None, None] + floor * np.eye(points.shape[1])
    return Mixture(counts / counts.sum(), means, covariances)
