"""What both engines return."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from bilby.core.prior import PriorDict
from bilby.core.result import Result


@dataclass(frozen=True)
class Estimate:
    """An engine's answer. `posterior` has equally weighted samples of every parameter."""

    log_bayes_factor: float  # natural log, against Gaussian noise
    log_bayes_factor_error: float
    converged: bool  # if not, the two numbers above are no evidence
    posterior: pd.DataFrame
    statistics: dict[str, Any]


@dataclass(frozen=True)
class Evidence(Estimate):
    """An estimate with what it was computed from."""

    engine: str
    priors: PriorDict
    log_noise_evidence: float

    def to_result(self, label: str) -> Result:
        """As a bilby result, whose evidence is NaN if it did not converge."""
        log_bayes_factor = self.log_bayes_factor if self.converged else np.nan
        free = self.priors.non_fixed_keys
        return Result(
            label=label,
            sampler=self.engine,
            search_parameter_keys=free,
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
            parameter_labels=[self.priors[key].latex_label for key in free],
            parameter_labels_with_unit=[self.priors[key].latex_label_with_unit for key in free],
            meta_data={"converged": self.converged, "statistics": self.statistics},
        )


def with_snrs(
    samples: pd.DataFrame, detectors: Sequence[str], overlap: np.ndarray, power: np.ndarray
) -> pd.DataFrame:
    """Add SNRs and the log-likelihood ratio, from (d|h) and (h|h) of shape (samples, detectors)."""
    columns = {"log_likelihood": (overlap - power / 2).sum(axis=1)}
    overlap, power = np.c_[overlap, overlap.sum(axis=1)], np.c_[power, power.sum(axis=1)]
    optimal = np.sqrt(np.maximum(power, 0))
    matched = np.divide(overlap, optimal, out=np.zeros_like(overlap), where=optimal > 0)
    for index, name in enumerate([*detectors, "network"]):
        columns[f"{name}_optimal_snr"] = optimal[:, index]
        columns[f"{name}_matched_filter_snr"] = matched[:, index]
    return samples.assign(**columns)
