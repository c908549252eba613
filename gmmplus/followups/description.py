"""What a finished follow-up stores: the contents of `result.json` and of `data.h5`."""

from collections.abc import Mapping
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np

from followup import analysis
from followup.checks import Check
from followup.checks.diagnosis import Findings, joined
from followup.checks.predictive import Predictive
from followup.data import Data
from followup.evidence import Evidence, Fit, Score, Scores
from followup.glitch import SHAPES, TWINS, WAVELET, glitch_score, glitch_shapes
from followup.network import whitened
from followup.settings import Settings
from followup.waveforms.reconstruction import reconstruct
from gmmplus.io.followups import BILBY, CHECK, FIT, FORMAT, read_posterior
from gmmplus.jobs import store

SHOWN = 0.5  # seconds beyond the time window for which reconstructions are kept


def series(
    folder: Path, settings: Settings, data: Data, result: Mapping[str, Any], checks: list[Check]
) -> dict[str, np.ndarray]:
    """PSDs, whitened strain, each converged model's reconstruction, and the checks' tables."""
    first = data.interferometers[0]
    times = np.arange(len(first.time_array)) / first.sampling_frequency
    times += first.start_time - data.trigger_time
    reach = settings.time_window + SHOWN
    shown = slice(*np.searchsorted(times, [-reach, reach]))
    found = {"times": times, "reconstruction_times": times[shown]}
    found["frequencies"] = first.frequency_array[first.frequency_mask]
    for each in data.interferometers:
        found[f"psd/{each.name}"] = each.power_spectral_density_array[each.frequency_mask]
        found[f"whitened/{each.name}"] = whitened(each, each.frequency_domain_strain)
    for name, entry in ({WAVELET: result["shapes"][WAVELET]} | result["models"]).items():
        if entry["converged"]:
            fitted = analysis.model_for(settings, name), read_posterior(folder, name)
            found[f"reconstructions/{name}"] = reconstruct(data.network, *fitted, shown)
    tables = {check: store.load(folder / CHECK.format(check.label)) for check in checks}
    for models, table in joined(tables).items():
        group = "replicates" if len(models) == 1 else "matches"
        found["/".join([group, *models])] = table.to_records(index=False)
    return found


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


def details(found: Evidence) -> dict[str, Any]:
    """What a fit keeps for its entry, besides its score."""
    free = found.priors.non_fixed_keys
    return {"engine": found.engine, "statistics": found.statistics, "free_parameters": free}


def _model(folder: Path, settings: Settings, name: str, scores: Scores) -> dict[str, Any]:
    entry = _numbers(scores[Fit(name)])
    if kept := store.load(folder / FIT.format(name)).attrs["details"]:
        model = analysis.model_for(settings, name)
        entry |= kept | {
            "options": dict(model.options),
            "priors": {**model.priors, **settings.priors.get(name, {})},
            "result_file": BILBY.format(name),
        }
    return entry


def _p_values(found: Predictive | None) -> dict[str, Any]:
    return asdict(found) if found else dict.fromkeys(each.name for each in fields(Predictive))


def _numbers(score: Score) -> dict[str, Any]:
    """An estimate that has not converged is no evidence, so it is left out."""
    numbers = asdict(score)
    return numbers if score.converged else dict.fromkeys(numbers) | {"converged": False}
