"""Both engines on the same data and priors: agreement with dynesty, and the gain in speed."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from bilby.core.prior import PriorDict

from benchmarks.followup import Cases
from followup.evidence import evidence
from followup.waveforms import get_model
from tests.followup.evidence.brute_force import integrate
from tests.followup.simulate import TRIGGER, inject, noise

# The cheapest walk that bilby offers, so the gain is understated beside its default.
DYNESTY = {"nlive": 600, "sample": "rwalk", "nact": 2}
BINARY = {"chirp_mass": 30, "mass_ratio": 0.8, "chi_1": 0.2, "chi_2": -0.1, "theta_jn": 0.7}
# Over the whole sky dynesty needs hours, so both engines get a patch of it.
PATCH = {"ra": "Uniform(1.1, 1.5)", "dec": "Cosine(-1.1, -0.7)"}

# model: (injection, network SNR, priors)
CASES: dict[str, tuple[dict[str, float], float, dict[str, str]]] = {
    "sine_gaussian": (
        {"hrss": 1e-22, "frequency": 100, "Q": 9},
        12,
        {**PATCH, "frequency": "Uniform(50, 200)", "hrss": "LogUniform(1e-23, 1e-21)"},
    ),
    "bbh": (
        {**BINARY, "phase": 1, "luminosity_distance": 1000},
        12,
        {
            **PATCH,
            "chirp_mass": "LogUniform(20, 50)",
            "luminosity_distance": "UniformSourceFrame(500, 5000)",
            "phase": "Uniform(0, pi, boundary='periodic')",
            "psi": "Uniform(0, pi / 2)",
        },
    ),
    "cusp": (
        {"amplitude": 1e-21, "f_low": 20, "f_high": 200},
        60,
        {**PATCH, "amplitude": "LogUniform(1e-21, 1e-19)"},
    ),
}


def run(name: str, engine: str) -> dict[str, Any]:
    """One evidence, in 2 s of H1 and L1 from 20 to 448 Hz."""
    injection, snr, priors = CASES[name]
    model, network = get_model(name), noise(["H1", "L1"], seed=1)
    inject(network, model, injection, snr)
    found = evidence(
        network,
        model,
        trigger_time=TRIGGER,
        priors=priors,
        engine=engine,
        error=0.1,
        sampler_settings=DYNESTY,
    )
    return {
        "model": name,
        "snr": snr,
        "engine": engine,
        "ln_b": found.log_bayes_factor,
        "error": found.log_bayes_factor_error,
        "cpu_seconds": found.statistics["cpu_seconds"],
        "waveforms": found.statistics["waveforms"],
    }


def referee(name: str) -> dict[str, Any]:
    """Brute force, over a box round the posterior, times the prior's share of that box."""
    injection, snr, priors = CASES[name]
    model, network = get_model(name), noise(["H1", "L1"], seed=1)
    inject(network, model, injection, snr)
    found = evidence(network, model, trigger_time=TRIGGER, priors=priors)
    box, share = PriorDict(dict(found.priors)), 1.0
    for key in {"geocent_time", "f_high", "chirp_mass", "amplitude"} & set(box):
        whole, values = box[key], found.posterior[key]
        margin = 0.15 * (values.max() - values.min())
        low, high = np.clip(
            [values.min() - margin, values.max() + margin], whole.minimum, whole.maximum
        )
        box[key], share = type(whole)(low, high), share * (whole.cdf(high) - whole.cdf(low))
    value, error = integrate(network, model, box, snr, error=0.03, seed=0)
    return {"model": name, "engine": "brute force", "ln_b": value + np.log(share), "error": error}


def cases() -> Cases:
    engines = ("dynesty", "marginalised")
    found: Cases = {f"{n} {e}": partial(run, n, e) for n in CASES for e in engines}
    return found | {f"{name} brute force": partial(referee, name) for name in ("cusp", "bbh")}


def summary(table: pd.DataFrame) -> pd.DataFrame:
    return table.set_index(["model", "engine"])[["ln_b", "error", "cpu_seconds"]].sort_index()
