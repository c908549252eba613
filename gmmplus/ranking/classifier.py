"""A signal and a background mixture to the statistic T. `ensemble` and `grid` make the pair."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gmmplus.errors import InputError
from gmmplus.features import Bounds
from gmmplus.mixture.density import Mixture

_NOTHING_KNOWN = np.log(0.01)


@dataclass(frozen=True)
class Classifier:
    bounds: Bounds
    signal: Mixture
    background: Mixture

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """T, the natural log of the ratio of the two densities, over the known features."""
        unknown, points = np.isnan(points), self.bounds.clip(points)
        statistic = self.signal.log_density(points) - self.background.log_density(points)
        if unknown.any():
            lacking = np.flatnonzero(unknown.any(axis=1))
            patterns, kind = np.unique(unknown[lacking], axis=0, return_inverse=True)
            for k, pattern in enumerate(patterns):
                rows = lacking[kind == k]
                statistic[rows] = self._marginal(points[rows], np.flatnonzero(~pattern))
        return statistic

    def _marginal(self, points: np.ndarray, known: np.ndarray) -> np.ndarray:
        """T from some features alone. With none, it is as for a trigger far from all data."""
        if not len(known):
            return np.full(len(points), _NOTHING_KNOWN)
        signal, background = self.signal.marginal(known), self.background.marginal(known)
        return signal.log_density(points[:, known]) - background.log_density(points[:, known])

    def contributions(self, points: np.ndarray, orders: int = 16) -> np.ndarray:
        """Each feature's share of T, shape (points, features); a row sums to T.

        These are Shapley values: how much T moves when the feature is revealed, averaged over
        orders of revealing. A mixture marginalises exactly, so nothing is imputed.
        """
        unknown, points = np.isnan(points), self.bounds.clip(points)
        patterns, kind = np.unique(unknown, axis=0, return_inverse=True)
        shares, rng = np.zeros(points.shape), np.random.default_rng(0)
        for k, pattern in enumerate(patterns):
            drawn = [rng.permutation(np.flatnonzero(~pattern)) for _ in range(orders // 2)]
            for order in [*drawn, *(each[::-1] for each in drawn)]:
                before = np.zeros((kind == k).sum())
                for count, feature in enumerate(order, 1):
                    now = self._marginal(points[kind == k], order[:count])
                    shares[kind == k, feature] += (now - before) / (2 * len(drawn))
                    before = now
        return shares


def require_enough(points: np.ndarray, counts: Sequence[int], kind: str) -> None:
    """A component needs one more point than there are features, to have a covariance."""
    n, each = len(points), points.shape[1] + 1
    if n < max(counts) * each:
        raise InputError(
            f"{n} {kind} triggers are too few to train {max(counts)} components, which need "
            f"{max(counts) * each}. Give more, loosen the cut, or lower `{kind}_components`."
        )
