"""A signal and a background mixture to the statistic T. `ensemble` and `grid` make the pair."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gmmplus.errors import InputError
from gmmplus.features import Bounds
from gmmplus.mixture.density import Mixture


@dataclass(frozen=True)
class Classifier:
    bounds: Bounds
    signal: Mixture
    background: Mixture

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """T, the natural log of the ratio of the two densities."""
        points = self.bounds.clip(points)
        return self.signal.log_density(points) - self.background.log_density(points)

    def contributions(self, points: np.ndarray, orders: int = 16) -> np.ndarray:
        """Each feature's share of T, shape (points, features); a row sums to T.

        These are Shapley values: how much T moves when the feature is revealed, averaged over
        orders of revealing. A mixture marginalises exactly, so nothing is imputed.
        """
        points = self.bounds.clip(points)
        rng = np.random.default_rng(0)
        drawn = [rng.permutation(points.shape[1]) for _ in range(orders // 2)]
        shares = np.zeros(points.shape)
        for order in [*drawn, *(each[::-1] for each in drawn)]:
            before = np.zeros(len(points))
            for count, feature in enumerate(order, 1):
                known = order[:count]
                now = self.signal.marginal(known).log_density(points[:, known])
                now -= self.background.marginal(known).log_density(points[:, known])
                shares[:, feature] += (now - before) / (2 * len(drawn))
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
