"""Mixtures of rising size, each grown from the last instead of fitted from scratch."""

from collections.abc import Iterable, Iterator

import numpy as np

from gmmplus.mixture.density import Mixture
from gmmplus.mixture.em import Sample

_DRAWN = 400  # points a component: they cover most of the first fit's way as well, and far sooner
_SETTLED = 3e-3  # a loose tolerance will do, since every later rung goes on fitting
_WORK = 80  # iterations, times the share of components that are new: the old ones are settled
_APART = 0.7  # standard deviations from a component to its halves; at 1 they would have no width


def ladder(sample: Sample, counts: Iterable[int], rng: np.random.Generator) -> Iterator[Mixture]:
    """A mixture for each of the rising component counts."""
    mixture = None
    for count in counts:
        if mixture is None:
            draw = sample.draw(_DRAWN * count, rng)
            mixture = sample.fit(draw.fit(draw.start(count, rng)).mixture, tol=_SETTLED).mixture
        while len(mixture) < count:
            new = min(count - len(mixture), len(mixture))
            mixture = _split(mixture, new, sample.scale)
            mixture = sample.fit(mixture, max_iter=max(2, _WORK * new // len(mixture))).mixture
        yield mixture


def _split(mixture: Mixture, count: int, scale: np.ndarray) -> Mixture:
    """Halve the heaviest components along their longest axes, keeping mean and covariance."""
    chosen = np.argsort(-mixture.weights, kind="stable")[:count]
    variances, axes = np.linalg.eigh(mixture.covariances[chosen] / np.outer(scale, scale))
    step = _APART * np.sqrt(variances[:, -1:]) * axes[:, :, -1] * scale
    weights, means, covariances = (
        np.concatenate([values, values[chosen]])
        for values in (mixture.weights, mixture.means, mixture.covariances)
    )
    for half, sign in ((chosen, 1), (slice(len(mixture), None), -1)):
        weights[half] /= 2
        means[half] += sign * step
        covariances[half] -= step[:, :, None] * step[:, None, :]
    return Mixture(weights, means, covariances)
