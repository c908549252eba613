"""A Gaussian mixture and its log-density."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gmmplus.mixture.blocks import exponentiate, map_blocks, monomials, pack


@dataclass(frozen=True)
class Mixture:
    """Shapes (components,), (components, features) and (components, features, features)."""

    weights: np.ndarray
    means: np.ndarray
    covariances: np.ndarray

    def __len__(self) -> int:
        return len(self.weights)

    def coefficients(self, origin: np.ndarray | float = 0.0) -> np.ndarray:
        """Each weighted component's log-density, in the monomials of x - origin."""
        d = self.means.shape[1]
        root = np.linalg.cholesky(self.covariances)
        whiten = np.linalg.inv(root)
        affine = np.concatenate([-whiten @ (self.means - origin)[..., None], whiten], axis=2)
        forms = -0.5 * affine.mT @ affine
        log_volume = np.log(root.diagonal(axis1=1, axis2=2)).sum(axis=1)
        forms[:, 0, 0] += np.log(self.weights) - log_volume - d / 2 * np.log(2 * np.pi)
        return pack(forms)

    def log_density(self, points: np.ndarray) -> np.ndarray:
        """For points of shape (n, features). The products are in float64: rates rest on them."""
        origin = self.weights @ self.means
        coefficients = self.coefficients(origin)
        result = np.empty(len(points))

        def evaluate(blocks: Iterator[slice]) -> None:
            for block in blocks:
                terms = coefficients @ monomials(points[block].T - origin[:, None], np.float64)
                result[block] = exponentiate(terms, np.empty(terms.shape, np.float32))[1]

        map_blocks(evaluate, len(points))
        return result

    def rescaled(self, scale: np.ndarray, shift: np.ndarray) -> "Mixture":
        """The mixture of scale * x + shift."""
        covariances = self.covariances * np.outer(scale, scale)
        return Mixture(self.weights, self.means * scale + shift, covariances)

    def widened(self, factor: float) -> "Mixture":
        """With every covariance multiplied."""
        return Mixture(self.weights, self.means, factor * self.covariances)

    def with_feature(self, place: int, mean: float) -> "Mixture":
        """With one more feature, an independent unit Gaussian."""
        covariances = np.insert(np.insert(self.covariances, place, 0, axis=1), place, 0, axis=2)
        covariances[:, place, place] = 1
        return Mixture(self.weights, np.insert(self.means, place, mean, axis=1), covariances)

    def marginal(self, features: np.ndarray) -> "Mixture":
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
