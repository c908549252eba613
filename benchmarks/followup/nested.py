"""Both engines on the same data and priors: agreement with dynesty, and the gain in speed."""

from functools import partial
from typing import Any

import pandas as pd

from benchmarks.followup.simulate import TRIGGER, Cases, inject, noise
from followup.evidence import evidence
from followup.waveforms import get_model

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


def cases() -> Cases:
    engines = ("dynesty", "marginalised")
    return {f"{name} {engine}": partial(run, name, engine) for name in CASES for engine in engines}


def summary(table: pd.DataFrame) -> pd.DataFrame:
    return table.set_index(["model", "engine"])[["ln_b", "error", "cpu_seconds"]].sort_index()
