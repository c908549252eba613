"""Fits and checks on disk, each under a key that changes with anything that could change it."""

import json
from collections.abc import Callable
from dataclasses import asdict
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd

from followup import analysis
from followup.checks import Check
from followup.data import Data
from followup.evidence import Evidence, Fit, Score
from followup.glitch import NOISE_BURST
from followup.network import Band
from followup.settings import Settings
from followup.waveforms import Model, Priors
from gmmplus.files import replacing

PACKAGES = ("gmmplus", "bilby", "dynesty", "gwpy", "lalsuite", "numpy", "scipy")


@cache
def versions() -> dict[str, str]:
    return {name: version(name) for name in PACKAGES}


def specimen(
    model: Model, priors: Priors | None, band: Band, frequencies: np.ndarray
) -> np.ndarray:
    """One waveform, which shows up a change in a user's model or in a file that a model reads."""
    prior = model.prior(priors, band)
    point = {name: float(prior[name].rescale(0.4)) for name in prior}
    return model.polarisations(frequencies, point)


def fit_key(settings: Settings, data: Data, fit: Fit) -> str:
    """A hash of the conditioned data, the settings and priors, the model, and the code."""
    arrays: list[Any] = [
        (each.frequency_domain_strain, each.power_spectral_density_array, each.frequency_array)
        for each in data.interferometers
    ]
    inputs = [fit.label, settings.detectors, data.trigger_time, data.interferometers[0].start_time]
    inputs += [analysis.fit_arguments(settings, fit), versions()]
    if fit.model != NOISE_BURST:
        model, first = analysis.model_for(settings, fit.model), data.interferometers[0]
        frequencies = first.frequency_array[first.frequency_mask]
        arrays.append(specimen(model, settings.priors.get(fit.model), data.band, frequencies))
        options = {key: value for key, value in model.options.items() if not key.endswith("file")}
        inputs += [dict(model.priors), options]
    return joblib.hash((json.dumps(inputs, sort_keys=True, default=str), arrays))


def check_key(check: Check, key: Callable[[Fit], str]) -> str:
    """All that decides a check, but for its numbers, is in the keys of its fits."""
    return joblib.hash(([key(Fit(name)) for name in check.models], check.start, check.stop))


def fit_file(label: str) -> str:
    return f"fits/{label}.parquet"


def bilby_file(label: str) -> str:
    return f"{label}_result.json"


def check_file(check: Check) -> str:
    return f"checks/{check.label}.parquet"


def withdraw(folder: Path) -> None:
    """Remove any earlier verdict, which must not outlive the files that it rests on."""
    for name in ("report.html", "result.json"):
        (folder / name).unlink(missing_ok=True)


def save_fit(folder: Path, fit: Fit, key: str, score: Score, found: Evidence | None) -> None:
    """The table goes last, so that a fit with a table is a whole one."""
    path = folder / fit_file(fit.label)
    table = found.posterior.copy() if found else pd.DataFrame({"log_likelihood": []})
    table.attrs = {"key": key, "score": asdict(score), "details": _details(found)}
    with replacing(path) as scratch:
        path.unlink(missing_ok=True)
        table.to_parquet(scratch)
        if found and not fit.detector:
            _save_for_bilby(folder, fit.label, found)


def load_score(folder: Path, fit: Fit, key: str) -> Score | None:
    """The saved score, if there is a whole one with this key."""
    table = load_table(folder / fit_file(fit.label), key)
    has_result = (
        fit.detector or fit.model == NOISE_BURST or (folder / bilby_file(fit.label)).exists()
    )
    return Score(**table.attrs["score"]) if table is not None and has_result else None


def load_posterior(folder: Path, label: str) -> pd.DataFrame:
    """pandas would copy the table's `attrs` at every operation, so they are left behind."""
    table = pd.read_parquet(folder / fit_file(label))
    table.attrs = {}
    return table


def save_check(folder: Path, check: Check, key: str, table: pd.DataFrame) -> None:
    table.attrs = {"key": key}
    with replacing(folder / check_file(check)) as scratch:
        table.to_parquet(scratch)


def load_table(path: Path, key: str) -> pd.DataFrame | None:
    """The saved table, if there is a whole one with this key."""
    try:
        table = pd.read_parquet(path)
    except (OSError, ValueError):
        return None
    return table if table.attrs.get("key") == key else None


def _save_for_bilby(folder: Path, label: str, found: Evidence) -> None:
    with replacing(folder / bilby_file(label)) as scratch:
        found.to_result(label).save_to_file(str(scratch), outdir=str(folder))
        if (dump := scratch.with_suffix(".pkl")).exists():  # bilby's only sign that it failed
            dump.unlink()
            raise OSError("bilby could not save it")


def _details(found: Evidence | None) -> dict[str, Any]:
    if found is None:
        return {}
    return {
        "engine": found.engine,
        "statistics": found.statistics,
        "free_parameters": found.priors.non_fixed_keys,
    }
