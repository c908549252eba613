"""A finished follow-up: `result.json`, and in `data.h5` the series that its report draws."""

import json
from collections.abc import Mapping
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd

from followup import analysis
from followup.checks import Check
from followup.checks.diagnosis import Findings, joined
from followup.checks.predictive import Predictive
from followup.data import Data
from followup.evidence import Fit, Score, Scores
from followup.glitch import SHAPES, TWINS, WAVELET, glitch_score, glitch_shapes
from followup.network import whitened
from followup.settings import Settings
from followup.waveforms.reconstruction import reconstruct
from gmmplus.files import buffered, replacing
from gmmplus.followups import store

FORMAT = 1
SHOWN = 0.5  # seconds beyond the time window for which reconstructions are kept


def write_series(
    folder: Path, settings: Settings, data: Data, result: Mapping[str, Any], checks: list[Check]
) -> None:
    """PSDs, whitened strain, each converged model's reconstruction, and the checks' tables."""
    first = data.interferometers[0]
    times = np.arange(len(first.time_array)) / first.sampling_frequency
    times += first.start_time - data.trigger_time
    reach = settings.time_window + SHOWN
    shown = slice(*np.searchsorted(times, [-reach, reach]))
    with (
        replacing(folder / "data.h5") as scratch,
        buffered(scratch) as memory,
        h5py.File(memory, "w") as file,
    ):
        file["times"], file["reconstruction_times"] = times, times[shown]
        file["frequencies"] = first.frequency_array[first.frequency_mask]
        for each in data.interferometers:
            file[f"psd/{each.name}"] = each.power_spectral_density_array[each.frequency_mask]
            file[f"whitened/{each.name}"] = whitened(each, each.frequency_domain_strain)
        for name, entry in ({WAVELET: result["shapes"][WAVELET]} | result["models"]).items():
            if entry["converged"]:
                posterior = store.load_posterior(folder, name)
                model = analysis.model_for(settings, name)
                bands = reconstruct(data.network, model, posterior, shown)
                file[f"reconstructions/{name}"] = bands
        tables = {check: pd.read_parquet(folder / store.check_file(check)) for check in checks}
        for models, table in joined(tables).items():
            group = "replicates" if len(models) == 1 else "matches"
            file["/".join([group, *models])] = table.to_records(index=False)


def describe(
    folder: Path, settings: Settings, data: Data, scores: Scores, findings: Findings
) -> dict[str, Any]:
    """The contents of `result.json`."""
    first = data.interferometers[0]
    single = {
        name: {fit.model: _numbers(score) for fit, score in scores.items() if fit.detector == name}
        for name in settings.detectors
    }
    return {
        "format": FORMAT,
        "log_base": "e",
        "verdict": asdict(analysis.conclude(settings, data, scores, findings)),
        "models": {
            name: _model(folder, settings, name, scores) | _p_values(findings.predictive.get(name))
            for name in settings.model_names
        },
        "degeneracy": [asdict(each) for each in findings.degeneracy],
        "shapes": {name: _model(folder, settings, name, scores) for name in SHAPES},
        "glitch": _numbers(glitch_score(scores, settings.time_window))
        | {
            "best_shapes": {name: pair[0] for name, pair in glitch_shapes(scores).items()},
            "detectors": single,
            "twins": _numbers(scores[TWINS]),
        },
        "data": {
            "detectors": settings.detectors,
            "trigger_time": data.trigger_time,
            "time_shifts": data.shifts,
            "start_time": first.start_time,
            "duration": first.duration,
            "sampling_frequency": first.sampling_frequency,
            "minimum_frequency": data.band[0],
            "maximum_frequency": data.band[1],
            "psd": data.psd_origins,
            "noise_levels": data.noise_levels,
            "notes": data.notes,
        },
        "settings": settings.model_dump(mode="json"),
        "versions": store.versions(),
    }


def write_result(folder: Path, result: dict[str, Any]) -> None:
    with replacing(folder / "result.json") as scratch:
        scratch.write_text(json.dumps(result, indent=2, allow_nan=False) + "\n", encoding="utf-8")


def read_result(folder: Path) -> dict[str, Any] | None:
    """The folder's result, if it has a whole one in this format."""
    try:
        result = json.loads((folder / "result.json").read_bytes())
    except (OSError, ValueError):
        return None
    return result if isinstance(result, dict) and result.get("format") == FORMAT else None


def _model(folder: Path, settings: Settings, name: str, scores: Scores) -> dict[str, Any]:
    entry = _numbers(scores[Fit(name)])
    if details := pd.read_parquet(folder / store.fit_file(name)).attrs["details"]:
        model = analysis.model_for(settings, name)
        entry |= details | {
            "options": dict(model.options),
            "priors": {**model.priors, **settings.priors.get(name, {})},
            "result_file": store.bilby_file(name),
        }
    return entry


def _p_values(found: Predictive | None) -> dict[str, Any]:
    return asdict(found) if found else dict.fromkeys(each.name for each in fields(Predictive))


def _numbers(score: Score) -> dict[str, Any]:
    """An estimate that has not converged is no evidence, so it is left out."""
    numbers = asdict(score)
    return numbers if score.converged else dict.fromkeys(numbers) | {"converged": False}
