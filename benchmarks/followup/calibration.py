"""The P-P test: truths drawn from the prior must fall evenly among the posterior's quantiles."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import combine_pvalues, kstest

from benchmarks.followup import Cases
from followup.evidence import Evidence, evidence
from followup.network import Network
from followup.waveforms import get_model
from tests.followup.simulate import DETECTORS, TRIGGER, inject, noise

INJECTIONS = {"cusp": 100, "sine_gaussian": 100, "bbh": 600}
# The default priors, but for amplitudes that are mostly audible, and templates that fit in 2 s.
PRIORS = {
    "cusp": {"amplitude": "LogUniform(2e-21, 2e-20)"},
    "sine_gaussian": {"hrss": "LogUniform(3e-23, 2e-22)", "frequency": "Uniform(40, 400)"},
    "bbh": {"chirp_mass": "LogUniform(25, 200)", "luminosity_distance": "PowerLaw(2, 500, 4000)"},
}


def fitted(name: str, seed: int) -> tuple[Network, dict[str, float], Evidence]:
    """An injection from the prior, and its fit. Odd seeds have three detectors."""
    model, network = get_model(name), noise(DETECTORS[: 2 + seed % 2], seed)
    prior = model.prior(PRIORS[name], (20, 448))
    rng = np.random.default_rng([seed, 1])
    truth = {key: float(each.rescale(rng.random())) for key, each in prior.items()}
    truth["geocent_time"] = TRIGGER + rng.uniform(-0.1, 0.1)
    inject(network, model, truth)
    found = evidence(
        network, model, trigger_time=TRIGGER, priors=PRIORS[name], error=0.2, seed=seed + 1000
    )
    return network, truth, found


def quantiles(name: str, seed: int) -> dict[str, Any]:
    """The share of the posterior below each true value."""
    _, truth, found = fitted(name, seed)
    posterior = found.posterior
    below = {key: (posterior[key] < truth[key]).mean() for key in found.priors.non_fixed_keys}
    snr = posterior.network_optimal_snr.median()
    return {"model": name, "converged": found.converged, "snr": round(snr, 1), "below": below}


def cases() -> Cases:
    return {
        f"{name} {seed}": partial(quantiles, name, seed)
        for name in PRIORS
        for seed in range(INJECTIONS[name])
    }


def summary(table: pd.DataFrame) -> pd.DataFrame:
    """Kolmogorov-Smirnov p-values, combined over parameters by Fisher's method, as bilby does."""
    rows = {}
    for name, runs in table.groupby("model"):
        below = pd.DataFrame(list(runs.below))
        p_values = below.apply(lambda column: kstest(column, "uniform").pvalue)
        rows[name] = {
            "injections": len(runs),
            "converged": runs.converged.sum(),
            "median_snr": runs.snr.median(),
            "greatest_snr": runs.snr.max(),
            "in_90_percent": below.stack().between(0.05, 0.95).mean(),
            "combined_p": combine_pvalues(p_values).pvalue,
            "least_p": p_values.min(),
            "of": p_values.idxmin(),
        }
    return pd.DataFrame.from_dict(rows, orient="index")
