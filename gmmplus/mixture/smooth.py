"""A mixture that changes little when its points do.

k-means jumps with the smallest change in the points, and EM run to its end magnifies the jump.
So this starts from soft slices along directions that ignore the points, and stops early.
"""

from itertools import cycle, islice

import numpy as np

from gmmplus.mixture.density import Mixture
from gmmplus.mixture.em import Sample

_STEPS = 10  # later ones gain little efficiency, and each adds scatter
_SHARPNESS = 1.5  # of the slices: the log-odds between them, a standard deviation out
_SHRINKAGE = 50  # points' worth of the pooled covariance that each component is given


def fit_smooth(batches: list[Sample], count: int, rng: np.random.Generator) -> Mixture:
    """Each step of EM takes the next batch of standardised points."""
    d = len(batches[0].unit)
    whole = batches[0].fit(Mixture.sphere(d), max_iter=1).mixture
    directions = rng.normal(size=(count, d))
    shifts = directions @ whole.covariances[0]
    shifts *= _SHARPNESS / np.sqrt((shifts * directions).sum(axis=1, keepdims=True))
    mixture = Mixture(np.ones(count), whole.means + shifts, whole.covariances.repeat(count, axis=0))
    for batch in islice(cycle(batches), _STEPS):
        fitted = batch.fit(mixture, max_iter=1).mixture
        pooled = np.average(fitted.covariances, axis=0, weights=fitted.weights)
        share = _SHRINKAGE / (_SHRINKAGE + len(batch.points) * fitted.weights[:, None, None])
        covariances = (1 - share) * fitted.covariances + share * pooled
        mixture = Mixture(fitted.weights, fitted.means, covariances)
    return mixture
