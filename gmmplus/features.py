"""From cWB's attributes to the space that the mixtures live in."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pandas as pd

from gmmplus.errors import InputError
from gmmplus.expressions import Expression

# A louder trigger is described as it would be at this coherent energy, where signals still abound.
_LOUDEST = 3000
_QUIETER = f"min(1, {_LOUDEST} / ecor)"

# Quiet many-cycle signals are plentiful and easy. These are the ones that a ranking loses.
EMPHASIS = "(1 + (min(ecor, 5000) / 1200)^3) / (Qveto[0] + 0.03)^0.3"


def paper_features(detectors: int) -> list[str]:
    """Table 1 of Smith et al., arXiv:2407.16414."""
    three = detectors > 2
    return [
        "log10(ecor)",
        "log10(rho[0])",
        "logit(netcc[0])",
        "logit(netcc[2])",
        f"log10(neted[0] + {2000 if three else 1000})",
        "norm",
        "log10(penalty)",
        "log10(Qveto[0] + 1)",
        "log10(Qveto[1] + 1)" if three else "log10(Qveto[1])",
        "logit(Lveto[1] / Lveto[0])",
    ]


def ensemble_features(detectors: int) -> list[str]:
    """Each levels off for loud signals, and none is a frequency, duration or bandwidth."""
    energies = [f"snr[{i}]" for i in range(max(detectors, 2))]
    largest = reduce(lambda a, b: f"max({a}, {b})", energies)
    return [
        f"log(min(ecor, {_LOUDEST}))",
        f"log(1 + (penalty - 1) * {_QUIETER})",
        f"log(neted[1] / penalty * sqrt({_QUIETER}))",  # degrees of freedom
        "log(1.01 - min(netcc[0], 1))",
        "log(1.01 - min(netcc[2], 1))",
        "log(1.01 - min(netcc[3], 1))",
        "norm",
        "log(Qveto[0] + 0.03)",
        "1 / Qveto[1]",
        "Lveto[2]",
        "size[0] / volume[0]",
        f"{largest} / ({' + '.join(energies)})",
    ]


def evaluate(features: Sequence[str], triggers: pd.DataFrame) -> np.ndarray:
    """Shape (triggers, features); not finite where a transform is undefined."""
    points = np.empty((len(features), len(triggers)), np.float32)
    with np.errstate(over="ignore"):
        for row, text in zip(points, features, strict=True):
            row[:] = Expression(text)(triggers)
    return points.T


@dataclass(frozen=True)
class Bounds:
    """The range of the training data, to which every trigger is clipped and none dropped.

    Far outside it, a ratio of mixtures says only which has the wider component.
    """

    low: np.ndarray
    high: np.ndarray
    typical: np.ndarray  # stands in for NaN

    @classmethod
    def fit(cls, *classes: np.ndarray) -> "Bounds":
        rows = []
        for j in range(classes[0].shape[1]):
            columns = [points[np.isfinite(points[:, j]), j] for points in classes]
            if not all(map(len, columns)):
                raise InputError(
                    f"feature {j + 1} is undefined for every trigger. Mend or drop it."
                )
            q = np.array([np.quantile(column, [0, 0.01, 0.5, 0.99, 1]) for column in columns])
            # Only so far beyond the bulk: cWB marks a failed estimate with 1e20.
            low, high = q[:, 1].min(), q[:, 3].max()
            margin = 2 * (high - low) or np.inf
            low, high = max(q[:, 0].min(), low - margin), min(q[:, 4].max(), high + margin)
            rows.append((low, high, q[0, 2]))
        return cls(*np.array(rows).T)

    def clip(self, points: np.ndarray) -> np.ndarray:
        low, high, typical = (v.astype(points.dtype) for v in (self.low, self.high, self.typical))
        clipped = np.clip(points, low, high)
        np.copyto(clipped, typical, where=np.isnan(clipped))
        return clipped
