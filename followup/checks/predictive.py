"""Posterior predictive checks: could the model, as fitted, have made data like these?

A replicate is a posterior draw plus fresh Gaussian noise, and is fitted as the data were. The
paper compares ln B, which mostly measures loudness. The residual also sees a wrong shape.
"""

import copy
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from followup.evidence.pieces import piecewise
from followup.glitch.tiling import excess_power
from followup.network import Network
from followup.waveforms import Model

ERROR = 0.3  # on a replicate's ln B, which varies from one to the next by about the SNR
MEAN_OF = 12  # posterior draws whose mean signal is subtracted
REACH = 0.1  # seconds from the arrival within which a box of the residual is centred


@dataclass(frozen=True)
class Predictive:
    """Each p-value is (1 + k) / (N + 1), with k of N replicates at least as extreme as the data."""

    ppc_p_value: float  # of ln B
    ppc_p_value_error: float
    residual_p_value: float
    residual_p_value_error: float
    replicates: int


def replicate(
    network: Network,
    model: Model,
    posterior: pd.DataFrame,
    numbers: range,
    seed: int = 0,
    **fit: Any,
) -> pd.DataFrame:
    """A row a replicate. Each depends on `seed` and its number alone, so batches can be joined.

    `fit` has the trigger time, window, priors and engine that `piecewise` was given for the data.
    """
    network = copy.deepcopy(network)
    arrival = float(posterior["geocent_time"].median())
    observed = _residual(network, model, posterior, arrival)
    rows = []
    for number in numbers:
        rng = np.random.default_rng([seed, number, *model.name.encode()])
        truth = posterior.iloc[[rng.integers(len(posterior))]]
        network.strain = _mean_signal(network, model, truth) + network.noise(rng)
        found = piecewise(
            network, model, error=ERROR, seed=int(rng.integers(2**31)), guide=posterior, **fit
        )
        residual = _residual(network, model, found.posterior, arrival)
        rows.append(vars(found.score) | {"residual": residual, "observed_residual": observed})
    return pd.DataFrame(rows, index=numbers)


def p_values(log_bayes_factor: float, replicates: pd.DataFrame) -> Predictive:
    """A replicate that did not converge counts as extreme, so it never helps to reject a model."""
    failed = ~replicates["converged"]
    louder = replicates["log_bayes_factor"] >= log_bayes_factor
    worse = replicates["residual"] >= replicates["observed_residual"]
    return Predictive(*_share(louder | failed), *_share(worse | failed), len(replicates))


def _residual(network: Network, model: Model, posterior: pd.DataFrame, time: float) -> float:
    """Take the fitted signal out of `network`, in place, and measure the excess power left."""
    draws = posterior.sample(MEAN_OF, replace=True, random_state=0)
    network.strain -= _mean_signal(network, model, draws)
    return excess_power(network, time, REACH)


def _mean_signal(network: Network, model: Model, draws: pd.DataFrame) -> np.ndarray:
    return np.mean([model.responses(network, draw) for draw in draws.to_dict("records")], axis=0)


def _share(extreme: pd.Series) -> tuple[float, float]:
    """The p-value and its Monte Carlo error."""
    p = (1 + int(extreme.sum())) / (len(extreme) + 1)
    return p, math.sqrt(p * (1 - p) / len(extreme))
