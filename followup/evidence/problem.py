"""What either engine is asked, and what it answers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from bilby.core.prior import PriorDict
from bilby.core.result import Result

from followup.network import Network
from followup.waveforms import Model

MARGINALISED = "marginalised"  # the fast engine's name
POSTERIOR_SAMPLES = 1000  # that it gives


@dataclass(frozen=True)
class Fit:
    """One model as a signal in the whole network or, if `detector` is set, as a glitch."""

    model: str
    detector: str | None = None

    @property
    def label(self) -> str:
        return f"{self.model}_{self.detector}" if self.detector else self.model


@dataclass(frozen=True)
class Score:
    """The natural log of a Bayes factor against Gaussian noise."""

    log_bayes_factor: float
    log_bayes_factor_error: float
    converged: bool = True  # if not, the two numbers above are no evidence

    def plus(self, log_odds: float) -> "Score":
        return Score(self.log_bayes_factor + log_odds, self.log_bayes_factor_error, self.converged)


Scores = Mapping[Fit, Score]


@dataclass(frozen=True, kw_only=True)
class Evidence(Score):
    """A score with what it was computed from, and equally weighted samples of every parameter."""

    posterior: pd.DataFrame
    statistics: dict[str, Any]
    engine: str
    priors: PriorDict
    log_noise_evidence: float

    @property
    def score(self) -> Score:
        return Score(self.log_bayes_factor, self.log_bayes_factor_error, self.converged)

    def to_result(self, label: str) -> Result:
        """As a bilby result, whose evidence is NaN if it did not converge."""
        log_bayes_factor = self.log_bayes_factor if self.converged else np.nan
        return Result(
            label=label,
            sampler=self.engine,
            search_parameter_keys=self.priors.non_fixed_keys,
            fixed_parameter_keys=self.priors.fixed_keys,
            constraint_parameter_keys=[],
            priors=self.priors,
            posterior=self.posterior,
            log_bayes_factor=log_bayes_factor,
            log_evidence=log_bayes_factor + self.log_noise_evidence,
            log_evidence_err=self.log_bayes_factor_error,
            log_noise_evidence=self.log_noise_evidence,
            use_ratio=True,
            sampling_time=self.statistics["cpu_seconds"],
            num_likelihood_evaluations=self.statistics["likelihoods"],
            meta_data={"converged": self.converged, "statistics": self.statistics},
        )


@dataclass(frozen=True)
class Problem:
    """The likelihood of a model in a network's data, to be averaged over a prior."""

    network: Network
    model: Model
    prior: PriorDict

    @property
    def fixed(self) -> dict[str, float]:
        return {key: self.prior[key].peak for key in self.prior.fixed_keys}

    def samples(
        self, values: Mapping[str, Any], overlap: np.ndarray, power: np.ndarray
    ) -> pd.DataFrame:
        """The free parameters' `values` as a table, with the fixed ones, the likelihood and SNRs.

        Those follow from (d|h) and (h|h), of shape (samples, detectors).
        """
        values = {**values, **self.fixed}
        columns = {key: values[key] for key in self.prior}
        columns["log_likelihood"] = (overlap - power / 2).sum(axis=1)
        overlap, power = np.c_[overlap, overlap.sum(axis=1)], np.c_[power, power.sum(axis=1)]
        optimal = np.sqrt(np.maximum(power, 0))
        matched = np.divide(overlap, optimal, out=np.zeros_like(overlap), where=optimal > 0)
        for index, name in enumerate([*(each.name for each in self.network), "network"]):
            columns[f"{name}_optimal_snr"] = optimal[:, index]
            columns[f"{name}_matched_filter_snr"] = matched[:, index]
        return pd.DataFrame(columns)

    def answer(
        self, engine: str, score: Score, posterior: pd.DataFrame, **statistics: int
    ) -> Evidence:
        return Evidence(
            **vars(score),
            posterior=posterior,
            statistics=statistics,
            engine=engine,
            priors=self.prior,
            log_noise_evidence=-float(self.network.products(self.network.strain)[0].sum()) / 2,
        )
