"""What either engine is asked, and what it answers."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from bilby.core.prior import PriorDict
from bilby.core.result import Result
from scipy.special import logsumexp, softmax

from followup.network import Network
from followup.waveforms import Model

MARGINALISED = "marginalised"  # the fast engine's name
POSTERIOR_SAMPLES = 1000  # that it gives
PRIOR_DRAWS, LEAST_ALLOWED = 500_000, 0.01  # to measure the share that constraints leave
NEGLIGIBLE = 0.01  # a share of an evidence, which need not have converged
MOST_LOST = 0.2  # the error on ln B that a sampler's disallowed samples may cost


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

    def plus(self, log_odds: float) -> Score:
        return Score(self.log_bayes_factor + log_odds, self.log_bayes_factor_error, self.converged)

    def reweighted(self, ratios: np.ndarray) -> Score:
        """Under another prior, from its ratio to the present one at each posterior sample."""
        mean, error = ratios.mean(), self.log_bayes_factor_error
        error *= math.sqrt(np.mean((ratios / mean) ** 2))  # fewer of the samples now count
        return Score(self.log_bayes_factor + math.log(mean), error, self.converged)


Scores = Mapping[Fit, Score]


def mixed(terms: Sequence[Score]) -> Score:
    """The evidence of a prior in parts, from each part's score plus the log of its weight."""
    values = [each.log_bayes_factor for each in terms]
    parts = list(zip(softmax(values), terms, strict=True))
    return Score(
        float(logsumexp(values)),
        math.hypot(*(share * each.log_bayes_factor_error for share, each in parts)),
        all(each.converged or share < NEGLIGIBLE for share, each in parts),
    )


@dataclass(frozen=True, kw_only=True)
class Evidence(Score):
    """A score with what it was computed from, and equally weighted samples of every parameter."""

    posterior: pd.DataFrame
    statistics: dict[str, Any]
    engine: str
    priors: PriorDict
    log_noise_evidence: float
    setting: dict[
        str, Any
    ]  # the data and the waveform, as bilby's and bilby_pipe's results say them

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
            meta_data={"converged": self.converged, "statistics": self.statistics} | self.setting,
        )


@dataclass(frozen=True)
class Problem:
    """The likelihood of a model in a network's data, to be averaged over a prior."""

    network: Network
    model: Model
    prior: PriorDict
    allows: Callable[[Any], Any] = lambda values: True  # the constraints, which `prior` leaves out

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

    @cached_property
    def allowed_share(self) -> float:
        """Of the prior."""
        if np.ndim(
            self.allows({key: self.prior[key].rescale(np.full(1, 0.5)) for key in self.prior})
        ):
            rng = np.random.default_rng(0)
            draws = {key: self.prior[key].rescale(rng.random(PRIOR_DRAWS)) for key in self.prior}
            return float(np.mean(self.allows(draws)))
        return 1.0

    def _constrained(
        self, score: Score, posterior: pd.DataFrame, effective: int
    ) -> tuple[Score, pd.DataFrame]:
        """The same under the prior's allowed part, whatever the engine made of the rest."""
        kept = posterior[np.broadcast_to(self.allows(posterior), len(posterior))]
        if kept.empty:
            return replace(score, converged=False), posterior
        share = len(kept) / len(posterior)
        lost = math.sqrt((1 - share) / (share * effective))
        score = Score(
            score.log_bayes_factor + math.log(share / self.allowed_share),
            math.hypot(score.log_bayes_factor_error, lost),
            score.converged and lost < MOST_LOST,
        )
        return score, kept.reset_index(drop=True)

    def answer(
        self, engine: str, score: Score, posterior: pd.DataFrame, **statistics: int
    ) -> Evidence:
        score, posterior = self._constrained(score, posterior, statistics["effective_samples"])
        return Evidence(
            **vars(score),
            posterior=posterior,
            statistics=statistics,
            engine=engine,
            priors=self.prior,
            log_noise_evidence=-float(self.network.products(self.network.strain)[0].sum()) / 2,
            setting=self._setting(),
        )

    def _setting(self) -> dict[str, Any]:
        first, options = self.network[0], self.model.options
        ends = ("minimum_frequency", "maximum_frequency")
        waveform = dict(zip(ends, map(float, self.network.band), strict=True))
        waveform["reference_frequency"] = options.get("reference_frequency", self.network.band[0])
        named = waveform | {"waveform_approximant": options.get("approximant", self.model.name)}
        bands = {x.name: {key: float(getattr(x, key)) for key in ends} for x in self.network}
        likelihood = {"waveform_arguments": named, "interferometers": bands}
        grid = {
            key: getattr(first, key) for key in ("duration", "sampling_frequency", "start_time")
        }
        return {
            "likelihood": likelihood | grid,
            "command_line_args": {key: repr(value) for key, value in named.items()},
        }
