"""A Gaussian mixture and its log-density."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gmmplus.mixture.blocks import exponentiate, map_blocks, monomials, pack

_ROUNDING = 1e-4  # the most that float64 may change a component's log-density by, at worst


class Frame(NamedTuple):
    """Components whose log-densities are written about one origin. Far from it, terms cancel."""

    rows: np.ndarray
    origin: np.ndarray
    coefficients: np.ndarray

    def monomials(self, points: np.ndarray) -> np.ndarray:
        return monomials((points - self.origin).T, self.coefficients.dtype)


@dataclass(frozen=True)
class Mixture:
    """Shapes (components,), (components, features) and (components, features, features)."""

    weights: np.ndarray
    means: np.ndarray
    covariances: np.ndarray

    @classmethod
    def sphere(cls, features: int) -> Mixture:
        """The unit Gaussian."""
        return cls(np.ones(1), np.zeros((1, features)), np.eye(features)[None])

    def __len__(self) -> int:
        return len(self.weights)

    @cached_property
    def roots(self) -> np.ndarray:
        return np.linalg.cholesky(self.covariances)

    @cached_property
    def _inverse_roots(self) -> np.ndarray:
        return np.linalg.inv(self.roots)

    def coefficients(self, origin: np.ndarray | float = 0.0) -> np.ndarray:
        """Each weighted component's log-density, in the monomials of x - origin."""
        affine = self.whitening(origin)
        forms = -0.5 * affine.mT @ affine
        forms[:, 0, 0] += self.log_peaks()
        return pack(forms)

    def whitening(self, origin: np.ndarray | float = 0.0) -> np.ndarray:
        """The matrices that take (1, x - origin) to where each component is a unit Gaussian."""
        inverse = self._inverse_roots
        return np.concatenate([-inverse @ (self.means - origin)[..., None], inverse], axis=2)

    def log_peaks(self) -> np.ndarray:
        """Each weighted component's log-density at its mean."""
        heights = self._inverse_roots.diagonal(axis1=1, axis2=2) / np.sqrt(2 * np.pi)
        return np.log(self.weights) + np.log(heights).sum(axis=1)

    def rounding(self, origin: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """How far each component's log-density, near its mean, magnifies a relative error."""
        spread = np.sqrt(self.covariances.diagonal(axis1=1, axis2=2))
        size = monomials((np.abs(self.means - origin) + spread).T, np.float64).T
        return (np.abs(coefficients) * size).sum(axis=1)

    def frames(self, rows: np.ndarray) -> list[Frame]:
        """These components in groups, each near enough to its origin for float64: mostly one."""
        frames = []
        while len(rows):
            part, heaviest = self.take(rows), self.weights[rows].argmax()
            origin = part.means[heaviest]
            coefficients = part.coefficients(origin)
            near = part.rounding(origin, coefficients) * 2.0**-53 < _ROUNDING
            near[heaviest] = True
            frames.append(Frame(rows[near], origin, coefficients[near]))
            rows = rows[~near]
        return frames

    @cached_property
    def _frames(self) -> list[Frame]:
        return self.frames(np.arange(len(self)))

    def log_density(self, points: np.ndarray) -> np.ndarray:
        """For points of shape (n, features). The products are in float64: rates rest on them."""
        frames, result = self._frames, np.empty(len(points))

        def evaluate(blocks: list[slice]) -> None:
            for block in blocks:
                parts = [each.coefficients @ each.monomials(points[block]) for each in frames]
                terms = np.vstack(parts) if len(parts) > 1 else parts[0]
                result[block] = exponentiate(terms, np.empty(terms.shape, np.float32))[1]

        map_blocks(evaluate, len(points))
        return result

    def take(self, rows: np.ndarray | slice) -> Mixture:
        """Some of the components, with their weights as they are."""
        return Mixture(self.weights[rows], self.means[rows], self.covariances[rows])

    def rescaled(self, scale: np.ndarray, shift: np.ndarray | float = 0.0) -> Mixture:
        """The mixture of scale * x + shift."""
        covariances = self.covariances * np.outer(scale, scale)
        return Mixture(self.weights, self.means * scale + shift, covariances)

    def widened(self, factor: float) -> Mixture:
        """With every covariance multiplied."""
        return Mixture(self.weights, self.means, factor * self.covariances)

    def with_feature(self, place: int, mean: float) -> Mixture:
        """With one more feature, an independent unit Gaussian."""
        covariances = np.insert(np.insert(self.covariances, place, 0, axis=1), place, 0, axis=2)
        covariances[:, place, place] = 1
        return Mixture(self.weights, np.insert(self.means, place, mean, axis=1), covariances)

    def marginal(self, features: np.ndarray) -> Mixture:
        """The mixture of some of the features alone."""
        covariances = self.covariances[:, features][:, :, features]
        return Mixture(self.weights, self.means[:, features], covariances)


def average(mixtures: Sequence[Mixture], shares: Sequence[float] | None = None) -> Mixture:
    """An average of mixtures is a mixture."""
    shares = shares or [1 / len(mixtures)] * len(mixtures)
    return Mixture(
        np.concatenate([s * each.weights for s, each in zip(shares, mixtures, strict=True)]),
        np.concatenate([each.means for each in mixtures]),
        np.concatenate([each.covariances for each in mixtures]),
    )
