"""Quoted errors against the scatter over seeds, with the default priors and the whole sky."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.followup import Cases, verdicts
from followup.analysis import prepare
from followup.evidence import evidence
from followup.network import Network
from followup.settings import Settings
from followup.waveforms import get_model
from tests.followup.simulate import DETECTORS, TRIGGER, inject, injection, noise, shared_cusp

# model, detectors, SNR, seeds
SIMULATED = [
    ("cusp", 2, 0, 20),
    ("cusp", 3, 8, 20),
    ("cusp", 3, 60, 20),
    ("sine_gaussian", 2, 20, 12),
    ("wavelet", 3, 8, 12),
    ("wavelet", 3, 60, 12),
    ("wavelet", 1, 300, 12),
    ("damped_sine", 2, 20, 8),
    ("asymmetric_gaussian_chirplet", 2, 20, 4),
]
REAL = [
    ("wavelet", "H1 blip", 6),
    ("bbh", "GW150914", 3),
    ("bbh", "GW170814", 3),
    ("bbh", "GW231123", 3),
    ("bbh", "GW151226", 3),
]

Data = tuple[Network, float, float]  # with the trigger time and the window


def _reference() -> Data:
    return shared_cusp(Path("../shared/evidence/cusp.npz")), TRIGGER, 1


def _simulated(name: str, count: int, snr: float) -> Data:
    model, network = get_model(name), noise(DETECTORS[:count], seed=3)
    if snr:
        inject(network, model, injection(model), snr)
    return network, TRIGGER, 0.1


def _real(event: str) -> Data:
    found = {about["case"]: settings for about, settings in verdicts.cases("events", range(0))}
    settings = found[event]
    data = prepare(Settings(**{"psd_source": "median", "model_names": ["bbh"]} | settings))
    return data.network, settings["trigger_time"], 0.1


def repeat(name: str, load: Callable[[], Data], seeds: int) -> dict[str, Any]:
    network, time, window = load()
    runs = [
        evidence(network, get_model(name), trigger_time=time, time_window=window, seed=seed)
        for seed in range(seeds)
    ]
    values = [each.log_bayes_factor for each in runs]
    return {
        "seeds": seeds,
        "converged": sum(each.converged for each in runs),
        "ln_b": np.mean(values),
        "scatter": np.std(values, ddof=1),
        "quoted": np.mean([each.log_bayes_factor_error for each in runs]),
        "cpu_seconds": np.median([each.statistics["cpu_seconds"] for each in runs]),
    }


def cases() -> Cases:
    found: Cases = {"cusp, reference case": partial(repeat, "cusp", _reference, 20)}
    for name, count, snr, seeds in SIMULATED:
        load = partial(_simulated, name, count, snr)
        found[f"{name}, SNR {snr} in {count}"] = partial(repeat, name, load, seeds)
    for name, event, seeds in REAL:
        found[f"{name}, {event}"] = partial(repeat, name, partial(_real, event), seeds)
    return found


def summary(table: pd.DataFrame) -> pd.DataFrame:
    return table.set_index("case").assign(ratio=lambda rows: rows.scatter / rows.quoted)
