"""Expectation-maximisation, in float32 wherever that is exact enough."""

from typing import NamedTuple

import numpy as np

from gmmplus.mixture.blocks import exponentiate, map_blocks, monomials, unpack
from gmmplus.mixture.density import Frame, Mixture

_ROUNDING = 0.05  # the most that float32 may change a component's log-density by, at worst
_STEEPEST = 1e12  # past this coefficient, even a negligible share of a far point widens a component
_NO_SHARE = 1e-21  # just above the least that `exponentiate` gives
_GAP = 10  # a jump by this factor in distance from the median ends the bulk
_LONGEST_TAIL = 1e4  # typical distances from the median: the bulk ends here even with no gap
_FURTHEST_SEED = 1e5  # standard deviations; k-means cannot square more and still see the bulk
_FEWEST_DRAWN, _DRAWN_EACH, _LLOYD_STEPS = 4000, 50, 6  # a rough k-means will do: EM follows
_THINNEST = 1e-12  # of a component's own second moments: float64 resolves no thinner direction


class Fit(NamedTuple):
    mixture: Mixture
    iterations: int
    converged: bool
    log_likelihood: float  # a point's average, before the last update


class Sample:
    """Weighted points to fit. `floor` is added to every variance."""

    def __init__(
        self, points: np.ndarray, weights: np.ndarray | None = None, floor: float = 1e-6
    ) -> None:
        self.points, self.floor = points, floor
        self.weights = np.ones(len(points)) if weights is None else weights / weights.mean()
        # A median lies on a point mass if it can, and there the monomials cancel nothing.
        few = np.sort(points[:: 1 + len(points) // 10_000].T).astype(float)
        self.origin = few[:, few.shape[1] // 2]
        self.far = np.zeros(len(points), bool)
        self.scale, reach = np.ones((2, len(few)))
        for j, column in enumerate(points.T):
            offsets = column - self.origin[j]
            distances = np.abs(offsets)
            near = distances <= _bulk_reach(np.abs(few[j] - self.origin[j]))
            self.far |= ~near
            self.scale[j] = np.sqrt(offsets[near].var() + floor) or 1
            reach[j] = distances.max() + self.scale[j]
        # EM works in units that no point exceeds. Powers of two round nothing.
        self.unit = 2 ** np.ceil(np.log2(reach))

    def draw(self, most: int, rng: np.random.Generator) -> Sample:
        """So many of the points, and all the far ones, which need components of their own."""
        if len(self.points) <= most:
            return self
        drawn = self.far.copy()
        drawn[rng.choice(len(self.points), most, replace=False)] = True
        weights = self.weights[drawn] * np.where(self.far[drawn], most / len(self.points), 1)
        return Sample(self.points[drawn], weights, self.floor)

    def fit(self, start: Mixture, max_iter: int = 100, tol: float = 1e-3) -> Fit:
        """Iterate until the mean log-likelihood gains less than `tol`."""
        mixture = start.rescaled(1 / self.unit)
        now, converged, iteration = -np.inf, False, 0
        while iteration < max_iter and not converged:
            before = now
            sums, origins, now = self._expect(mixture)
            mixture = self._maximise(sums, origins)
            iteration, converged = iteration + 1, abs(now - before) < tol
        return Fit(mixture.rescaled(self.unit), iteration, converged, now - np.log(self.unit).sum())

    def start(self, components: int, rng: np.random.Generator) -> Mixture:
        """A first guess: the clusters of k-means, on a draw of the points."""
        drawn = self.draw(max(_FEWEST_DRAWN, _DRAWN_EACH * components), rng)
        standard = (drawn.points - self.origin) / self.scale
        if drawn.far.any():
            standard = _FURTHEST_SEED * np.arcsinh(standard / _FURTHEST_SEED)
        nearest = _clusters(standard, drawn.weights, components, rng)
        points = drawn.points / self.unit
        origins = np.tile(self.origin / self.unit, (components, 1))
        origins[nearest] = points  # any one of its own
        terms = monomials((points - origins[nearest]).T, np.float64) * drawn.weights
        sums = np.stack([np.bincount(nearest, row, components) for row in terms], axis=1)
        return self._maximise(sums, origins).rescaled(self.unit)

    def _frames(self, mixture: Mixture) -> list[Frame]:
        """First the components that float32 serves; then the narrow and the far, in float64."""
        origin = self.origin / self.unit
        coefficients = mixture.coefficients(origin)
        wide = mixture.rounding(origin, coefficients) * 2.0**-24 < _ROUNDING
        wide &= np.abs(coefficients).max(axis=1) < _STEEPEST
        single = Frame(np.flatnonzero(wide), origin, coefficients[wide].astype(np.float32))
        return [single, *mixture.frames(np.flatnonzero(~wide))]

    def _expect(self, mixture: Mixture) -> tuple[np.ndarray, np.ndarray, float]:
        """Each component's sums of monomials, their origins, and the mean log-likelihood."""
        frames = self._frames(mixture)
        ends = np.cumsum([len(frame.rows) for frame in frames])
        places = [slice(end - len(f.rows), end) for f, end in zip(frames, ends, strict=True)]
        shape = len(mixture), frames[0].coefficients.shape[1]

        def accumulate(blocks: list[slice]) -> tuple[np.ndarray, float]:
            sums, log_likelihood = np.zeros(shape), 0.0
            for block in blocks:
                points, weights = self.points[block] / self.unit, self.weights[block]
                terms = [frame.monomials(points) for frame in frames]
                shares = np.empty((len(mixture), len(points)), np.float32)
                np.matmul(frames[0].coefficients, terms[0], out=shares[places[0]])
                for frame, place, own in zip(frames[1:], places[1:], terms[1:], strict=True):
                    shares[place] = np.maximum(frame.coefficients @ own, np.finfo(np.float32).min)
                total, log_density = exponentiate(shares, shares)
                log_likelihood += weights @ log_density
                exact = shares[ends[0] :]
                exact *= exact > _NO_SHARE
                for place, own in zip(places, terms, strict=True):
                    own *= (weights / total).astype(own.dtype)
                    sums[place] += shares[place] @ own.T
            return sums, log_likelihood

        sums, log_likelihoods = zip(*map_blocks(accumulate, len(self.points)), strict=True)
        order = np.argsort(np.concatenate([frame.rows for frame in frames]))
        origins = np.array([frame.origin for frame in frames for _ in frame.rows])
        return np.sum(sums, axis=0)[order], origins[order], sum(log_likelihoods) / len(self.points)

    def _maximise(self, sums: np.ndarray, origins: np.ndarray) -> Mixture:
        counts = np.maximum(sums[:, 0], 1e-12)  # a component may be left with no point
        moments = unpack(sums / counts[:, None], len(self.unit))
        shifts, squares = moments[:, 0, 1:], moments[:, 1:, 1:]
        covariances = squares - shifts[:, :, None] * shifts[:, None, :]
        sizes = squares.diagonal(axis1=1, axis2=2)
        floor = (self.floor or _THINNEST * self.scale**2) / self.unit**2
        floors = np.maximum(floor, _THINNEST * sizes)[:, None] * np.eye(len(floor))
        try:
            np.linalg.cholesky(covariances + floors / 2)
        except np.linalg.LinAlgError:  # rounding took a collapsed direction below zero
            scale = np.sqrt(sizes + floor)[:, :, None]
            variances, axes = np.linalg.eigh(covariances / scale / scale.mT)
            covariances = (scale * axes * np.maximum(variances, 0)[:, None, :]) @ (scale * axes).mT
        return Mixture(counts / counts.sum(), origins + shifts, covariances + floors)


def _bulk_reach(distances: np.ndarray) -> float:
    """The distance from the median past which a point says nothing of the others' scale."""
    distances = np.sort(distances[distances > 0])
    outer = distances[len(distances) * 2 // 5 :]  # under a half, which may be a far cluster
    if not len(outer):
        return 0.0
    last = np.append(outer[1:] > _GAP * outer[:-1], True).argmax()
    return min(_GAP * outer[last], _LONGEST_TAIL * outer[0])


def _clusters(
    points: np.ndarray, weights: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Each point's cluster, after greedy k-means++ and a few of Lloyd's steps."""
    from sklearn.cluster import kmeans_plusplus

    distinct, seed = min(count, len(points)), int(rng.integers(2**31))
    centres = kmeans_plusplus(points, distinct, sample_weight=weights, random_state=seed)[0]
    terms = np.vstack([weights, points.T * weights])
    for _ in range(_LLOYD_STEPS):
        nearest = (points @ centres.T - 0.5 * (centres**2).sum(axis=1)).argmax(axis=1)
        sums = np.stack([np.bincount(nearest, row, distinct) for row in terms], axis=1)
        np.divide(sums[:, 1:], sums[:, :1], out=centres, where=sums[:, :1] > 0)
    return nearest
