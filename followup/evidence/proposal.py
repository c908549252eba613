"""Proposals on the unit cube: the prior, and Gaussian kernels shaped like the samples near them."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

PRIOR_SHARE = 0.1
POOL = 400  # samples that a set of kernels takes its shapes from
WIDENING = 1.3  # of each covariance: too narrow costs far more than too wide

Kernels = tuple[np.ndarray, np.ndarray]  # centres (kernel, dimension), and their covariances


class Proposal:
    """Equally weighted kernels and a share of the uniform prior, which bounds every weight."""

    def __init__(self, dimensions: int, kernels: Sequence[Kernels] = ()) -> None:
        self._dimensions = dimensions
        self._uniform = not (kernels and dimensions)
        if self._uniform:
            return
        self._centres, covariances = map(np.concatenate, zip(*kernels, strict=True))
        self._roots = np.linalg.cholesky(covariances)
        # A Gaussian's logarithm is linear in the products of (x, 1), so one product gives them all.
        inverse = np.linalg.inv(self._roots)
        affine = np.concatenate([inverse, -inverse @ self._centres[..., None]], axis=2)
        form = -0.5 * affine.transpose(0, 2, 1) @ affine
        form[:, -1, -1] -= np.linalg.slogdet(np.sqrt(2 * np.pi) * self._roots)[1]
        self._pairs = np.triu_indices(dimensions + 1)
        self._form = (form * (2 - np.eye(dimensions + 1)))[:, *self._pairs]

    def draw(self, size: int, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
        """Points (size, dimension), and which fell in the cube. The rest stand in for zeros."""
        uniform = rng.random((size, self._dimensions))
        if self._uniform:
            return uniform, np.ones(size, bool)
        kernel = rng.integers(len(self._centres), size=size)
        normal = rng.standard_normal(uniform.shape)
        points = self._centres[kernel] + np.einsum("nij,nj->ni", self._roots[kernel], normal)
        from_prior = rng.random(size) < PRIOR_SHARE
        inside = from_prior | np.all((points > 0) & (points < 1), axis=1)
        return np.where((from_prior | ~inside)[:, None], uniform, points), inside

    def density(self, points: np.ndarray) -> np.ndarray:
        """At points (size, dimension) in the cube, where the prior's is 1."""
        if self._uniform:
            return np.ones(len(points))
        padded = np.vstack([points.T, np.ones(len(points))])
        exponents = (self._form @ (padded[self._pairs[0]] * padded[self._pairs[1]])).astype("f4")
        kernels = np.exp(np.clip(exponents, -60, 80, out=exponents), out=exponents).mean(axis=0)
        return PRIOR_SHARE + (1 - PRIOR_SHARE) * kernels.astype(float)


def resample(weights: np.ndarray, size: int, rng: Generator) -> np.ndarray:
    """Indices in proportion to `weights`, drawn systematically and then shuffled."""
    running = np.cumsum(weights)
    marks = (rng.random() + np.arange(size)) / size * running[-1]
    return rng.permutation(np.searchsorted(running, marks))


def covering(points: np.ndarray, weights: np.ndarray, count: int, rng: Generator) -> Kernels:
    """`count` kernels that cover the weighted points, following curved ridges and separate modes."""
    pool = points[np.unique(resample(weights, POOL, rng))]
    centres = points[resample(weights, count, rng)]
    neighbours = max(4 * points.shape[1] + 4, len(pool) // 8)
    return centres, WIDENING * _local_covariances(centres, pool, neighbours, _covariance(pool))


def climbing(points: np.ndarray, height: np.ndarray, count: int) -> Kernels:
    """Kernels on the highest points, which shrink as samples gather there and so climb a peak."""
    centres = points[np.argsort(height)[-count:]]
    dimensions = points.shape[1]
    return centres, _local_covariances(centres, points, 3 * dimensions + 3, np.eye(dimensions))


def _local_covariances(
    centres: np.ndarray, pool: np.ndarray, neighbours: int, metric: np.ndarray
) -> np.ndarray:
    """The covariance of each centre's neighbours, found again by the distance that it defines."""
    offsets = pool - centres[:, None]
    neighbours = min(neighbours, len(pool))
    for _ in range(2):
        distance = np.einsum("cni,cni->cn", offsets @ np.linalg.inv(metric), offsets)
        nearest = np.argpartition(distance, neighbours - 1, axis=1)[:, :neighbours]
        metric = _covariance(pool[nearest])
    return metric


def _covariance(points: np.ndarray) -> np.ndarray:
    """Along the last axis but one. The floor keeps `density` exact in double precision."""
    offsets = points - points.mean(axis=-2, keepdims=True)
    return offsets.mT @ offsets / points.shape[-2] + 1e-12 * np.eye(points.shape[-1])
