"""Proposals on the unit cube: the prior, and kernels shaped like the samples near them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator
from scipy.special import softmax

PRIOR_SHARE = 0.1  # so that no weight is over ten times the likelihood
# Groups of kernels: a fraction of the coldness, a share of the kernels, and a widening of each
# covariance. The wide ones reach past the edge of what has been drawn, and the warm ones keep
# looking for other modes.
LADDER = ((1, 0.5, 1), (1, 0.25, 4), (0.3, 0.15, 1), (0.05, 0.1, 1))
CLIMBERS = 10  # kernels on lonely peaks, which the weights alone would pass over
CLIMBING = 3  # times the coldness, at which they are picked, so that height outweighs loneliness
HIGHEST = 5000  # points among which a climber finds its neighbours, to bound the cost
FREEDOM = 4  # the least degrees of it, in a kernel
POOL = 8  # points a kernel, from which the kernels take their shapes
REPLICATE_KERNELS = {0.1: 6, 0.3: 3, 1.0: 2}  # share of the points that shapes one: its widening
REPLICATE_POOL = 300  # distinct points of a guide that shape them, to bound the cost

Kernels = tuple[np.ndarray, np.ndarray]  # centres (kernel, dimension), and their covariances


class Proposal:
    """Equally weighted kernels and a share of the uniform prior, which bounds every weight.

    The kernels are Student's. Gaussian ones that start too thin never find what lies beside them.
    """

    def __init__(self, dimensions: int, kernels: Sequence[Kernels] = ()) -> None:
        self._dimensions = dimensions
        self.uniform = not kernels
        if self.uniform:
            return
        self._centres, covariances = map(np.concatenate, zip(*kernels, strict=True))
        self._roots = np.linalg.cholesky(covariances)
        # A kernel is (1 + r^2 / freedom)^-power. If that is a power of two, squaring gives it.
        self._squarings = math.ceil(math.log2((FREEDOM + dimensions) / 2))
        power = 2**self._squarings
        self._freedom = freedom = 2 * power - dimensions
        _, log_volume = np.linalg.slogdet(np.sqrt(np.pi * freedom) * self._roots)
        log_volume += math.lgamma(freedom / 2) - math.lgamma(power)
        # The base is linear in the products of (x, 1), so one matrix product gives them all.
        inverse = np.linalg.inv(self._roots)
        affine = np.concatenate([inverse, -inverse @ self._centres[..., None]], axis=2)
        form = affine.mT @ affine / freedom
        form[:, -1, -1] += 1
        form *= np.exp(log_volume / power)[:, None, None]
        self._pairs = np.triu_indices(dimensions + 1)
        self._form = (form * (2 - np.eye(dimensions + 1)))[:, *self._pairs]

    def draw(self, size: int, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
        """Points (size, dimension) and the log of their density.

        One that falls outside the cube has no weight: it is put back in, with infinite density.
        """
        uniform = rng.random((size, self._dimensions))
        if self.uniform:
            return uniform, np.zeros(size)
        kernel = rng.integers(len(self._centres), size=size)
        normal = rng.standard_normal(uniform.shape)
        normal *= np.sqrt(self._freedom / rng.chisquare(self._freedom, (size, 1)))
        points = self._centres.take(kernel, axis=0)
        points += np.einsum("nij,nj->ni", self._roots.take(kernel, axis=0), normal)
        from_prior = rng.random(size) < PRIOR_SHARE
        inside = from_prior | np.all((points > 0) & (points < 1), axis=1)
        points = np.where((from_prior | ~inside)[:, None], uniform, points)
        return points, np.where(inside, np.log(self.density(points)), np.inf)

    def density(self, points: np.ndarray) -> np.ndarray:
        """At points (size, dimension) in the cube, where the prior's is 1."""
        if self.uniform:
            return np.ones(len(points))
        blocks = np.array_split(points, 1 + len(points) // 512)  # each fits the processor's cache
        return PRIOR_SHARE + (1 - PRIOR_SHARE) * np.concatenate([*map(self._kernels, blocks)])

    def _kernels(self, points: np.ndarray) -> np.ndarray:
        padded = np.vstack([points.T, np.ones(len(points))])
        terms = self._form @ (padded[self._pairs[0]] * padded[self._pairs[1]])
        np.reciprocal(terms, out=terms)
        for _ in range(self._squarings):
            terms *= terms
        return np.full(len(terms), 1 / len(terms)) @ terms


@dataclass(frozen=True)
class Population:
    """Points drawn so far, from which the next proposal is made."""

    points: np.ndarray  # (point, dimension)
    log_likelihood: np.ndarray
    log_density: np.ndarray  # that they were drawn with
    clipped: int = 1  # this many of the greatest weights are made equal

    @classmethod
    def join(cls, parts: Sequence[Self], clipped: int = 1) -> Self:
        arrays = zip(*((p.points, p.log_likelihood, p.log_density) for p in parts), strict=True)
        points, log_likelihood, log_density = map(np.concatenate, arrays)
        return cls(points, log_likelihood, log_density, clipped)

    def weights(self, coldness: float) -> np.ndarray:
        """For the prior times the likelihood to the power `coldness`."""
        log_weights = coldness * self.log_likelihood - self.log_density
        ceiling = np.partition(log_weights, -self.clipped)[-self.clipped]
        weights = np.exp(np.clip(log_weights - ceiling, -300, 0))
        return weights / weights.sum()

    def coldest(self, effective: float) -> float:
        """The highest power, up to 1, that leaves this many effective points."""
        coldness = 1.0
        while coldness > 1e-9 and (size := effective_size(self.weights(coldness))) < effective:
            coldness *= 0.7 if size > effective / 6 else 0.35  # longer steps while far off
        return coldness

    def proposal(self, coldness: float, kernels: int, rng: Generator) -> Proposal:
        """About `kernels` kernels: most at this power, some warmer, and some on the peaks."""
        if not self.points.shape[1]:
            return Proposal(0)
        groups = [
            self._covering(coldness * fraction, round(share * kernels), widening, rng)
            for fraction, share, widening in LADDER
        ]
        return Proposal(self.points.shape[1], [*groups, self._climbing(CLIMBING * coldness)])

    def _covering(self, coldness: float, count: int, widening: float, rng: Generator) -> Kernels:
        """Kernels that follow the curved ridges and separate modes of the weighted points."""
        weights = self.weights(coldness)
        pool = self.points[np.unique(resample(weights, POOL * count, rng))]
        centres = self.points[resample(weights, count, rng)]
        neighbours = max(4 * pool.shape[1] + 4, 4 * len(pool) // count)
        return centres, widening * _local_covariances(centres, pool, neighbours, _covariance(pool))

    def _climbing(self, coldness: float) -> Kernels:
        """Kernels on points that are high and still lonely, each as wide as the gaps around it."""
        promise = coldness * self.log_likelihood - self.log_density
        centres = self.points[np.argpartition(-promise, CLIMBERS)[:CLIMBERS]]
        near = np.argpartition(-self.log_likelihood, min(len(self.points) - 1, HIGHEST))[:HIGHEST]
        size = centres.shape[1]
        return centres, _local_covariances(centres, self.points[near], 3 * size + 3, np.eye(size))


def around(posterior: np.ndarray, kernels: int, rng: Generator) -> Proposal:
    """For data like those that gave these posterior points, with other noise.

    Their posterior lies about a standard deviation away, so the kernels are wider than the points.
    """
    dimensions = posterior.shape[1]
    if not dimensions:
        return Proposal(0)
    pool = rng.permutation(np.unique(posterior, axis=0))[:REPLICATE_POOL]
    groups = []
    for share, widening in REPLICATE_KERNELS.items():
        centres = pool[rng.integers(len(pool), size=kernels // len(REPLICATE_KERNELS))]
        neighbours = max(4 * dimensions + 4, round(share * len(pool)))
        covariances = _local_covariances(centres, pool, neighbours, _covariance(pool))
        groups.append((centres, widening * covariances))
    return Proposal(dimensions, groups)


def tempered(
    log_likelihood: np.ndarray, warmest: float, log_prior: np.ndarray | float = 0
) -> np.ndarray:
    """Odds that follow a rough likelihood, with tails wide enough for the true one."""
    powers = (1, 0.5, warmest)
    return np.mean([softmax(log_prior + power * log_likelihood) for power in powers], axis=0)


def effective_size(weights: np.ndarray) -> float:
    """How many equal samples these normalised weights are worth."""
    return float(1 / (weights @ weights))


def resample(weights: np.ndarray, size: int, rng: Generator) -> np.ndarray:
    """Indices in proportion to `weights`, drawn systematically and then shuffled."""
    running = np.cumsum(weights)
    marks = (rng.random() + np.arange(size)) / size * running[-1]
    return rng.permutation(np.searchsorted(running, marks))


def _local_covariances(
    centres: np.ndarray, pool: np.ndarray, neighbours: int, metric: np.ndarray
) -> np.ndarray:
    """The covariance of each centre's neighbours, found again by the distance that it defines."""
    offsets = np.ascontiguousarray(pool.T) - centres[..., None]
    neighbours = min(neighbours, len(pool))
    for _ in range(2):
        distance = np.einsum("cin,cin->cn", np.linalg.inv(metric) @ offsets, offsets)
        nearest = np.argpartition(distance, neighbours - 1, axis=1)[:, :neighbours]
        metric = _covariance(pool[nearest])
    return metric


def _covariance(points: np.ndarray) -> np.ndarray:
    """Along the last axis but one. The floor keeps `density` exact in double precision."""
    offsets = points - points.mean(axis=-2, keepdims=True)
    return offsets.mT @ offsets / points.shape[-2] + 1e-12 * np.eye(points.shape[-1])
