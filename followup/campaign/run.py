"""Run realisations. Each one's rows depend on the campaign, its label and its number alone."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from followup.analysis import fit_arguments
from followup.campaign.plan import Plan
from followup.campaign.settings import FAILED, NOISE, NOT_CONVERGED, OK, TIME_OFFSET
from followup.data.injections import inject
from followup.errors import FollowupError
from followup.evidence import Evidence, Fit, evidence
from followup.evidence.bank import Bank, make_bank

SNR_LEVELS = (np.arange(50) + 0.5) / 50  # the quantiles that stand for a posterior's SNRs
COLUMNS = {
    "label": "str",
    "realisation": "int64",
    "injected_model": "str",
    "model": "str",
    "status": "str",
    "ln_bayes_factor": "float64",
    "ln_bayes_factor_error": "float64",
    "log10_bayes_factor": "float64",
    "matched_filter_snr": "float64",
    "engine": "str",
    "effective_samples": "float64",
    "seed": "int64",
    "trigger_time": "float64",
    "noise_level": "float64",
    "injected_snr": "float64",
    "message": "str",
    "snr_quantiles": "object",
}

Row = dict[str, Any]


def bank_for(plan: Plan, name: str) -> Bank:
    """The bank of one of `plan.banked`."""
    campaign = plan.campaign
    data = plan.noise(plan.labels[0], 0)
    with threadpool_limits(1):
        return make_bank(
            data.network,
            plan.models[name],
            trigger_time=data.trigger_time,
            priors=campaign.priors.get(name),
            size=campaign.bank_size,
            seed=campaign.seed,
        )


def run(
    plan: Plan, realisations: Iterable[tuple[str, int]], banks: Mapping[str, Bank] | None = None
) -> pd.DataFrame:
    """A row for each (label, number) and model. `banks` are made here unless they are given."""
    if banks is None:
        banks = {name: bank_for(plan, name) for name in plan.banked}
    with threadpool_limits(1):  # rounding depends on the threads, and a random pick on rounding
        rows = [row for each in realisations for row in _realise(plan, *each, banks)]
    return tabulate(pd.DataFrame(rows))


def tabulate(table: pd.DataFrame) -> pd.DataFrame:
    """The COLUMNS, then whichever parameters the rows have."""
    table = table.dropna(axis=1, how="all")
    return table.reindex(columns=[*COLUMNS, *sorted(set(table) - set(COLUMNS))]).astype(COLUMNS)


def empty_rows(plan: Plan, label: str, number: int, message: str = "") -> list[Row]:
    """A realisation's rows, which count as failed until their evidences are filled in."""
    source, campaign = plan.sources[label], plan.campaign
    shared = {
        "label": label,
        "realisation": number,
        "injected_model": source.model.name if source else NOISE,
        "seed": plan.seed(label, number),
        "trigger_time": campaign.time_of(campaign.detectors[0], number),
        "status": FAILED,
        "message": message,
    }
    return [shared | {"model": name} for name in plan.models]


def _realise(plan: Plan, label: str, number: int, banks: Mapping[str, Bank]) -> list[Row]:
    settings = plan.realisation(label, number)
    truth: dict[str, float] = {}
    try:
        data, snr = plan.noise(label, number), 0.0
        for injection in settings.injections:
            truth, snr = inject(data.network, injection, data.trigger_time)
    except Exception as error:
        return empty_rows(plan, label, number, _message(error))
    given: Row = {"injected_snr": snr, "noise_level": max(data.noise_levels.values())}
    given |= {f"injected_{key}": value for key, value in truth.items() if key != "geocent_time"}
    if truth:
        given[f"injected_{TIME_OFFSET}"] = truth["geocent_time"] - data.trigger_time
    rows = [row | given for row in empty_rows(plan, label, number)]
    for row in rows:
        name = row["model"]
        try:
            found = evidence(
                data.network,
                plan.models[name],
                trigger_time=data.trigger_time,
                bank=banks.get(name),
                **fit_arguments(settings, Fit(name)),
            )
        except Exception as error:  # one model's failure on one data set must not end the rest
            row["message"] = _message(error)
        else:
            row |= _summary(found, truth if name == row["injected_model"] else {})
    return rows


def _summary(found: Evidence, truth: Mapping[str, float]) -> Row:
    """An estimate that has not converged is no evidence, so its numbers are left out."""
    row = {
        "status": OK if found.converged else NOT_CONVERGED,
        "engine": found.engine if found.statistics["waveforms"] else "bank",
        "effective_samples": found.statistics["effective_samples"],
    }
    if not found.converged:
        return row
    posterior = found.posterior
    snrs = posterior["network_matched_filter_snr"]
    return row | {
        "ln_bayes_factor": found.log_bayes_factor,
        "ln_bayes_factor_error": found.log_bayes_factor_error,
        "log10_bayes_factor": found.log_bayes_factor / math.log(10),
        "matched_filter_snr": snrs.median(),
        "snr_quantiles": np.quantile(snrs, SNR_LEVELS).astype(np.float32),
        **{
            f"rank_{key}": np.mean(posterior[key].to_numpy() < truth[key])
            for key in found.priors.non_fixed_keys
            if key in truth
        },
    }


def _message(error: Exception) -> str:
    return str(error) if isinstance(error, FollowupError) else repr(error)
