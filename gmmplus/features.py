"""From cWB's attributes to the space that the mixtures live in."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pandas as pd

from gmmplus.errors import InputError
from gmmplus.triggers.expressions import Defined, parsed

# A louder trigger is described as it would be at this coherent energy, where signals still abound.
# Among loud white-noise bursts, degrees of freedom grow as energy^0.4, and `penalty` is 0.75 from
# noise plus a share of the energy spread over them.
_LOUDEST = 3000
_QUIETER = f"min(1, {_LOUDEST} / ecor)"

# Signals that a ranking tends to lose, the loud and the one-cycle, count for more in refinement.
EMPHASIS = "sqrt(min(ecor, 5000)) / (Qveto[0] + 0.03)^0.25"

# Too few glitches are this loud to fit, so the ensemble gives this feature a fixed slope. Past
# SNR 100 it rises faster, for coherent triggers only. One wild attribute cannot move the minimum.
_ENERGY = "min(ecor, 24 * rho[0]^2)"
LOUDNESS = (
    f"log(min(9, max(1, {_ENERGY} / 1000)))"
    f" + 3 * log(max(1, {_ENERGY} * min(1, abs(netcc[0]))^8 / 9000))"
)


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
    """All but the last level off for loud signals. None is a frequency, duration or bandwidth."""
    energies = [f"snr[{i}]" for i in range(max(detectors, 2))]
    largest = reduce(lambda a, b: f"max({a}, {b})", energies)
    return [
        f"log(min(ecor, {_LOUDEST}))",
        f"log(0.75 + (penalty - 0.75) * {_QUIETER}^0.6)",
        f"log(neted[1] / penalty * {_QUIETER}^0.4)",  # degrees of freedom
        "log(1.01 - min(netcc[0], 1))",
        "log(1.01 - min(netcc[2], 1))",
        "log(1.01 - min(netcc[3], 1))",
        "norm",
        "log(Qveto[0] + 0.15)",
        "1 / Qveto[1]",
        "Lveto[2]",
        "size[0] / volume[0]",
        f"{largest} / ({' + '.join(energies)})",
        LOUDNESS,
    ]


_PAPER_NAMES = [
    "coherent energy",
    "rho",
    "correlation",
    "sub-network correlation",
    "energy disbalance",
    "norm",
    "chi-squared",
    "Qveto[0], energy off the peak",
    "Qveto[1], cycles",
    "share of energy in a line",
]
_ENSEMBLE_NAMES = [
    "coherent energy",
    "chi-squared",
    "degrees of freedom",
    "incoherence, from netcc[0]",
    "incoherence, from netcc[2]",
    "incoherence, from netcc[3]",
    "norm",
    "Qveto[0], energy off the peak",
    "brevity, 1 / Qveto[1]",
    "Lveto[2], line energy",
    "core share of pixels",
    "loudest detector's share",
    "loudness",
]


def plain_name(feature: str) -> str:
    """What a recipe's feature measures; a user's own is its own name."""
    for detectors in (2, 3, 4):
        for features, names in (
            (ensemble_features, _ENSEMBLE_NAMES),
            (paper_features, _PAPER_NAMES),
        ):
            if feature in features(detectors):
                return names[features(detectors).index(feature)]
    return feature


def evaluate(features: Sequence[str], triggers: pd.DataFrame) -> np.ndarray:
    """Shape (triggers, features); not finite where an attribute or a transform is undefined."""
    points, attributes = np.empty((len(features), len(triggers)), np.float32), Defined(triggers)
    with np.errstate(over="ignore"):
        for row, text in zip(points, features, strict=True):
            row[:] = parsed(text)(attributes)
    return points.T


@dataclass(frozen=True)
class Bounds:
    """The range to which every trigger is clipped, so that none is dropped.

    It ends where signals are still plentiful, unless the background reaches further. So a signal
    that is louder or more coherent than any in training lands among signals, not in a void.
    """

    low: np.ndarray
    high: np.ndarray
    typical: np.ndarray  # stands in for NaN in training

    @classmethod
    def fit(cls, background: np.ndarray, signal: np.ndarray, spare: float = 0.0) -> Bounds:
        """`spare` is the share of signals that may lie beyond each end."""
        rows = []
        for j, pair in enumerate(zip(background.T, signal.T, strict=True)):
            glitches, bursts = (column[np.isfinite(column)] for column in pair)
            if not (len(glitches) and len(bursts)):
                raise InputError(
                    f"feature {j + 1} is undefined for every trigger. Mend or drop it."
                )
            ends = np.array(
                [
                    np.quantile(column, [share, 0.01, 0.5, 0.99, 1 - share])
                    for column, share in ((glitches, spare / 30), (bursts, spare))
                ]
            )
            # Only so far beyond the bulk: cWB marks a failed estimate with 1e20.
            low, high = ends[:, 1].min(), ends[:, 3].max()
            margin = 2 * (high - low) or np.inf
            low, high = max(ends[:, 0].min(), low - margin), min(ends[:, 4].max(), high + margin)
            rows.append((low, high, ends[0, 2]))
        return cls(*np.array(rows).T)

    def clip(self, points: np.ndarray) -> np.ndarray:
        low, high, typical = (v.astype(points.dtype) for v in (self.low, self.high, self.typical))
        clipped = np.clip(points, low, high)
        np.copyto(clipped, typical, where=np.isnan(clipped))
        return clipped
