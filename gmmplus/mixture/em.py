"""Expectation-maximisation, in float32 wherever that is exact enough."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gmmplus.mixture.blocks import exponentiate, map_blocks, monomials, unpack
from gmmplus.mixture.density import Mixture

_ROUNDING = 0.05  # the most that float32 may change a component's log-density by, at worst


@dataclass(frozen=True)
class Fit:
    mixture: Mixture
    iterations: int
    converged: bool
    log_likelihood: float  # a point's average, before the last update


class Sample:
    """Weighted points to fit, and how far covariances are held from collapsing.

    `floor` is added to every variance. `shrinkage` is how many points' worth of the components'
    pooled covariance each component is given.
    """

    def __init__(
        self,
        points: np.ndarray,
        weights: np.ndarray | None = None,
        floor: float | np.ndarray = 1e-6,
        shrinkage: float = 0.0,
    ) -> None:
        self.points = points
        self.weights = np.ones(len(points)) if weights is None else weights / weights.mean()
        # A median lies on a point mass if it can, and there the monomials cancel nothing.
        self.origin = np.median(points[:: 1 + len(points) // 10_000], axis=0).astype(float)
        self.scale = np.array([column.std(dtype=float) for column in points.T])
        self.scale = np.sqrt(self.scale**2 + floor)
        self.scale[self.scale == 0] = 1
        self.floor = np.maximum(floor / self.scale**2, 1e-10)
        self.shrinkage = shrinkage

    def draw(self, most: int, rng: np.random.Generator) -> "Sample":
        """At most so many of the points."""
        if len(self.points) <= most:
            return self
        rows = rng.choice(len(self.points), most, replace=False)
        floor = self.floor * self.scale**2
        return Sample(self.points[rows], self.weights[rows], floor, self.shrinkage)

    def fit(self, start: Mixture, max_iter: int = 100, tol: float = 1e-3) -> Fit:
        """Iterate until the mean log-likelihood gains less than `tol`."""
        mixture = start.rescaled(1 / self.scale, -self.origin / self.scale)
        now, converged, iteration = -np.inf, False, 0
        while iteration < max_iter and not converged:
            before = now
            sums, now = self._expect(mixture)
            mixture = self._maximise(sums)
            iteration, converged = iteration + 1, abs(now - before) < tol
        mixture = mixture.rescaled(self.scale, self.origin)
        return Fit(mixture, iteration, converged, now - np.log(self.scale).sum())

    def start(self, components: int, rng: np.random.Generator) -> Mixture:
        """A first guess: k-means++ and a few of Lloyd's steps, on a draw of the points."""
        drawn = self.draw(max(4000, 50 * components), rng)
        points, weights = (drawn.points - self.origin) / self.scale, drawn.weights
        centres = _seeds(points, weights, components, rng)
        terms = monomials(points.T, np.float64) * weights
        d = points.shape[1]
        for rows in [d + 1] * 5 + [len(terms)]:  # only the last step needs second moments
            nearest = (points @ centres.T - 0.5 * (centres**2).sum(axis=1)).argmax(axis=1)
            sums = np.stack([np.bincount(nearest, row, components) for row in terms[:rows]], axis=1)
            np.divide(sums[:, 1 : d + 1], sums[:, :1], out=centres, where=sums[:, :1] > 0)
        return self._maximise(sums).rescaled(self.scale, self.origin)

    def _expect(self, mixture: Mixture) -> tuple[np.ndarray, float]:
        """Each component's sums of monomials, and the mean log-likelihood."""
        coefficients = mixture.coefficients()
        # Narrow components far from the origin cancel badly, so they alone are done in float64.
        spread = np.sqrt(mixture.covariances.diagonal(axis1=1, axis2=2))
        size = monomials((np.abs(mixture.means) + spread).T, np.float64).T
        narrow = (np.abs(coefficients) * size).sum(axis=1) * 2.0**-24 > _ROUNDING
        order, split = np.argsort(narrow, kind="stable"), int((~narrow).sum())
        wide, exact = coefficients[~narrow].astype(np.float32), coefficients[narrow]

        def accumulate(blocks: Iterator[slice]) -> tuple[np.ndarray, float]:
            sums, log_likelihood = np.zeros_like(coefficients), 0.0
            for block in blocks:
                points = ((self.points[block] - self.origin) / self.scale).T
                shares = np.empty((len(mixture), points.shape[1]), np.float32)
                single = monomials(points, np.float32)
                np.matmul(wide, single, out=shares[:split])
                if len(exact):
                    double = monomials(points, np.float64)
                    shares[split:] = exact @ double
                total, log_density = exponentiate(shares, shares)
                weights = self.weights[block]
                log_likelihood += weights @ log_density
                single *= (weights / total).astype(np.float32)
                sums[:split] += shares[:split] @ single.T
                if len(exact):
                    sums[split:] += (shares[split:] * (weights / total)) @ double.T
            return sums, log_likelihood

        parts = map_blocks(accumulate, len(self.points))
        sums = np.empty_like(coefficients)
        sums[order] = sum(part[0] for part in parts)
        return sums, sum(part[1] for part in parts) / len(self.points)

    def _maximise(self, sums: np.ndarray) -> Mixture:
        moments = unpack(sums, self.points.shape[1])
        counts = moments[:, 0, 0] + 1e-12
        means = moments[:, 0, 1:] / counts[:, None]
        scatter = moments[:, 1:, 1:] - moments[:, 1:, :1] * means[:, None, :]
        pooled = scatter.sum(axis=0) / counts.sum()
        covariances = (scatter + self.shrinkage * pooled) / (counts + self.shrinkage)[:, None, None]
        try:
            np.linalg.cholesky(covariances + np.diag(self.floor / 2))
        except np.linalg.LinAlgError:  # rounding took a collapsed direction below zero
            variances, axes = np.linalg.eigh(covariances)
            covariances = (axes * np.maximum(variances, 0)[:, None, :]) @ axes.mT
        return Mixture(counts / counts.sum(), means, covariances + np.diag(self.floor))


def _seeds(
    points: np.ndarray, weights: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Greedy k-means++."""
    from sklearn.cluster import kmeans_plusplus

    distinct, seed = min(count, len(points)), int(rng.integers(2**31))
    seeds = kmeans_plusplus(points, distinct, sample_weight=weights, random_state=seed)[0]
    return np.resize(seeds, (count, points.shape[1]))
