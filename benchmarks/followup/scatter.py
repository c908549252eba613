"""Quoted errors against the scatter over seeds, with the default priors and the whole sky."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.followup import Cases
from followup.evidence import evidence
from followup.waveforms import get_model
from tests.followup.simulate import TRIGGER, fast_models, inject, injection, noise

SNRS, SEEDS = (8, 20, 60), 34  # at each
ERROR = 0.1  # a follow-up's default


def repeat(name: str, snr: float, seeds: int = SEEDS, noise_seed: int = 13) -> dict[str, Any]:
    model, network = get_model(name), noise(["H1", "L1"], noise_seed)
    inject(network, model, injection(model), snr)
    runs = [
        evidence(network, model, trigger_time=TRIGGER, error=ERROR, seed=n) for n in range(seeds)
    ]
    good = [each for each in runs if each.converged]
    values = [each.log_bayes_factor for each in good]
    return {
        "model": name,
        "snr": snr,
        "converged": len(good),
        "ln_b": np.mean(values),
        "scatter": np.std(values, ddof=1),
        "quoted": np.sqrt(np.mean([each.log_bayes_factor_error**2 for each in good])),
        "cpu_seconds": np.median([each.statistics["cpu_seconds"] for each in runs]),
    }


def cases() -> Cases:
    return {f"{name} {snr}": partial(repeat, name, snr) for name in fast_models() for snr in SNRS}


def summary(table: pd.DataFrame) -> pd.DataFrame:
    """Scatter over quoted error."""
    ratios = table.assign(ratio=table.scatter / table.quoted).pivot_table("ratio", "model", "snr")
    ratios["mean"] = ratios.mean(axis=1)
    return pd.concat([ratios, ratios.mean().to_frame("mean").T])
