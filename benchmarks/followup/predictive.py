"""The predictive p-values: how often they reject the true model, and a wrong one."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from benchmarks.followup import Cases
from followup.analysis import prepare
from followup.checks.predictive import p_values, replicate
from followup.evidence import evidence
from followup.settings import Settings
from followup.waveforms import get_model
from tests.followup.simulate import TRIGGER

REPLICATES = 20  # the fewest with which p can fall under 0.05: a true model's should, 1 time in 21
PSDS = {"known": {"psd_source": "aLIGO_O4_high"}, "estimated": {"psd_duration": 28}}
BINARY = {"chirp_mass": 26.117, "mass_ratio": 1, "chi_1": 0, "chi_2": 0}  # 30 + 30 solar masses


def run(injected: str, fitted: str, psd: str, seed: int) -> dict[str, Any]:
    """4 s of H1 and L1 up to 448 Hz. A burst comes from its prior, at an SNR from 8 to 30."""
    rng = np.random.default_rng([seed, 2])
    prior = get_model(injected).prior(BINARY if injected == "bbh" else None, (20, 448))
    truth = {key: float(each.rescale(rng.random())) for key, each in prior.items()}
    snr = 20 if injected == "bbh" else rng.uniform(8, 30)
    values: dict[str, Any] = {"detectors": ["H1", "L1"], "data_source": "gaussian", "seed": seed}
    values |= {"trigger_time": TRIGGER, "model_names": [fitted], "maximum_frequency": 448}
    values["injections"] = [{"model": injected, "parameters": truth, "snr": snr}]
    network, model = prepare(Settings(**values, **PSDS[psd])).network, get_model(fitted)
    shared: dict[str, Any] = {"trigger_time": TRIGGER, "time_window": 0.1, "seed": seed}
    found = evidence(network, model, error=0.2, **shared)
    replicates = replicate(network, model, found.posterior, range(REPLICATES), **shared)
    p = p_values(found.log_bayes_factor, replicates)
    return {
        "fit": "true model" if injected == fitted else f"{fitted} to {injected}",
        "psd": psd,
        "converged": found.converged and bool(replicates.converged.all()),
        "ppc": p.ppc_p_value,
        "residual": p.residual_p_value,
    }


def cases() -> Cases:
    found: Cases = {}
    for first, psd in zip((0, 1000), PSDS, strict=True):
        for seed in range(first, first + 100):
            name = ("cusp", "sine_gaussian")[seed % 2]
            found[f"{name} {psd} {seed}"] = partial(run, name, name, psd, seed)
        for seed in range(first, first + 15):
            found[f"bbh {psd} {seed}"] = partial(run, "bbh", "cusp", psd, seed)
    return found


def summary(table: pd.DataFrame) -> pd.DataFrame:
    rows = {}
    for key, runs in table.groupby(["fit", "psd"]):
        rejected = int((runs.residual < 0.05).sum())
        rows[key] = {
            "injections": len(runs),
            "converged": runs.converged.sum(),
            "residual_rejects": rejected,
            "binomial_p": binomtest(rejected, len(runs), 0.05).pvalue,
            "mean_residual_p": runs.residual.mean(),
            "ppc_rejects": (runs.ppc < 0.05).sum(),
        }
    return pd.DataFrame.from_dict(rows, orient="index")
