"""Mixtures of rising size, each grown from the last instead of fitted from scratch."""

from collections.abc import Iterable, Iterator

import numpy as np

from gmmplus.mixture.density import Mixture
from gmmplus.mixture.em import Sample


def ladder(sample: Sample, counts: Iterable[int], rng: np.random.Generator) -> Iterator[Mixture]:
    """A mixture for each of the rising component counts."""
    mixture = None
    for count in counts:
        if mixture is None:
            # Most of the way is covered as well on a draw of the points, and far sooner.
            draw = sample.draw(400 * count, rng)
            mixture = sample.fit(draw.fit(draw.start(count, rng)).mixture, tol=3e-3).mixture
        while len(mixture) < count:
            new = min(count - len(mixture), len(mixture))
            mixture = _split(mixture, new, sample.scale)
            # The old components are settled, so the work follows the share of new ones.
            mixture = sample.fit(mixture, max_iter=max(2, 80 * new // len(mixture))).mixture
        yield mixture


def _split(mixture: Mixture, count: int, scale: np.ndarray) -> Mixture:
    """Halve the heaviest components along their longest axes, keeping mean and covariance."""
    chosen = np.argsort(-mixture.weights, kind="stable")[:count]
    variances, axes = np.linalg.eigh(mixture.covariances[chosen] / np.outer(scale, scale))
    step = 0.7 * np.sqrt(variances[:, -1:]) * axes[:, :, -1] * scale
    weights, means, covariances = (
        np.concatenate([values, values[chosen]])
        for values in (mixture.weights, mixture.means, mixture.covariances)
    )
    for half, sign in ((chosen, 1), (slice(len(mixture), None), -1)):
        weights[half] /= 2
        means[half] += sign * step
        covariances[half] -= step[:, :, None] * step[:, None, :]
    return Mixture(weights, means, covariances)
