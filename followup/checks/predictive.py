"""Posterior predictive checks: could the model, as fitted, have made data like these?

A replicate is a posterior draw plus fresh Gaussian noise, and is fitted as the data were. The
paper compares ln B, which mostly measures loudness. The residual also sees a wrong shape.
"""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from bilby.gw.detector import Interferometer
from numpy.random import Generator

from followup.evidence import evidence
from followup.glitch.tiling import tile_all
from followup.waveforms.model import Model, Priors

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
    interferometers: Sequence[Interferometer],
    model: Model,
    posterior: pd.DataFrame,
    numbers: range,
    *,
    trigger_time: float,
    time_window: float,
    priors: Priors | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """A row a replicate. Each depends on `seed` and its number alone, so batches can be joined."""
    network = copy.deepcopy(list(interferometers))
    arrival = float(posterior["geocent_time"].median())
    observed = _residual(network, model, posterior, arrival)
    rows = []
    for number in numbers:
        rng = np.random.default_rng([seed, number, *model.name.encode()])
        truth = posterior.iloc[[rng.integers(len(posterior))]]
        for each, signal in zip(network, _mean_signal(network, model, truth), strict=True):
            each.strain_data.frequency_domain_strain = signal + _noise(each, rng)
        found = evidence(
            network,
            model,
            trigger_time=trigger_time,
            time_window=time_window,
            priors=priors,
            error=ERROR,
            seed=int(rng.integers(2**31)),
            guide=posterior,
        )
        rows.append(
            {
                "log_bayes_factor": found.log_bayes_factor,
                "log_bayes_factor_error": found.log_bayes_factor_error,
                "converged": found.converged,
                "residual": _residual(network, model, found.posterior, arrival),
                "observed_residual": observed,
            }
        )
    return pd.DataFrame(rows, index=numbers)


def p_values(log_bayes_factor: float, replicates: pd.DataFrame) -> Predictive:
    """A replicate that did not converge counts as extreme, so it never helps to reject a model."""
    failed = ~replicates["converged"]
    louder = replicates["log_bayes_factor"] >= log_bayes_factor
    worse = replicates["residual"] >= replicates["observed_residual"]
    return Predictive(*_share(louder | failed), *_share(worse | failed), len(replicates))


def excess_power(interferometers: Sequence[Interferometer], time: float) -> float:
    """The log-likelihood ratio of the most significant box of time and frequency near `time`."""
    ratios = []
    for tiling in tile_all(interferometers, time, REACH):
        pixels = len(interferometers) * np.diff(tiling.bands).ravel()
        power = np.maximum(tiling.energies()[:, tiling.times].sum(axis=0).max(axis=0) / pixels, 1)
        ratios.append(np.max(pixels * (power - 1 - np.log(power))))
    return float(max(ratios))


def _residual(
    network: list[Interferometer], model: Model, posterior: pd.DataFrame, time: float
) -> float:
    """The excess power left once the fitted signal is taken out of `network`, in place."""
    draws = posterior.sample(MEAN_OF, replace=True, random_state=0)
    for each, signal in zip(network, _mean_signal(network, model, draws), strict=True):
        each.strain_data.frequency_domain_strain = each.frequency_domain_strain - signal
    return excess_power(network, time)


def _mean_signal(network: list[Interferometer], model: Model, draws: pd.DataFrame) -> np.ndarray:
    return np.mean([model.responses(network, draw) for draw in draws.to_dict("records")], axis=0)


def _noise(interferometer: Interferometer, rng: Generator) -> np.ndarray:
    psd = np.where(interferometer.frequency_mask, interferometer.power_spectral_density_array, 0)
    return rng.standard_normal(2 * len(psd)).view(complex) * np.sqrt(
        psd * interferometer.duration / 4
    )


def _share(extreme: pd.Series) -> tuple[float, float]:
    """The p-value and its Monte Carlo error."""
    p = (1 + int(extreme.sum())) / (len(extreme) + 1)
    return p, math.sqrt(p * (1 - p) / len(extreme))
