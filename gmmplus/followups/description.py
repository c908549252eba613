"""What a finished follow-up stores: the contents of `result.json` and of `data.h5`."""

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
from followup.evidence.pieces import widened
from followup.glitch import SHAPES, TWINS, glitch_score, glitch_shapes
from followup.network import whitened
from followup.settings import DEFAULT_BAND, Settings
from followup.verdict import DISTINCT_ABOVE
from followup.verdict.remarks import leanings
from gmmplus.io.followups import BILBY, CHECK, FIT, FORMAT, SKY, SKY_MAP, WAVEFORMS
from gmmplus.jobs import store


def series(folder: Path, data: Data, checks: list[Check]) -> dict[str, np.ndarray]:
    """PSDs, whitened strain, the reconstructions, and the checks' tables."""
    network, found = data.network, store.load(folder / WAVEFORMS)["series"]
    found["frequencies"] = network.frequencies[network.mask]
    for each in network:
        psd = np.where(each.frequency_mask, each.power_spectral_density_array, np.nan)
        found[f"psd/{each.name}"] = psd[network.mask]
        found[f"whitened/{each.name}"] = whitened(each, each.frequency_domain_strain)
        if each.name in data.removed:
            found[f"removed/{each.name}"] = whitened(each, data.removed[each.name])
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
    located = analysis.locator(settings, scores)
    models = {name: _model(folder, settings, name, scores) for name in settings.model_names}
    best = max(scores[Fit(name)].log_bayes_factor for name in models)
    notes = [
        f"The posterior of {name} leans on {' and '.join(entry['prior_edges'])}. "
        "A wider prior may fit better."
        for name, entry in models.items()
        if entry["prior_edges"] and scores[Fit(name)].log_bayes_factor > best - DISTINCT_ABOVE
    ]
    return {
        "format": FORMAT,
        "log_base": "e",
        "verdict": asdict(analysis.conclude(settings, data, scores, findings)),
        "models": {
            name: entry | _p_values(findings.predictive.get(name)) for name, entry in models.items()
        },
        "sky": store.load(folder / SKY)["entry"] | {"file": SKY_MAP} if located else None,
        "reconstruction": store.load(folder / WAVEFORMS)["entry"],
        "degeneracy": [asdict(each) for each in findings.degeneracy],
        "shapes": {name: _model(folder, settings, name, scores) for name in SHAPES},
        "glitch": _numbers(glitch_score(scores, settings.time_window))
        | {
            "best_shapes": {name: pair[0] for name, pair in glitch_shapes(scores).items()},
            "detectors": single,
            "twins": _numbers(scores[TWINS]) if TWINS in scores else None,
            "census": sorted(data.census),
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
            "notes": data.notes + notes,
            "glitches": data.glitches,
            "gates": data.gates,
            "hardware_injections": data.hardware_injections,
        },
        "settings": settings.model_dump(mode="json"),
        "versions": store.versions(),
    }


def details(found: Evidence) -> dict[str, Any]:
    """What a fit keeps for its entry, besides its score."""
    free = found.priors.non_fixed_keys
    kept = {"engine": found.engine, "statistics": found.statistics, "free_parameters": free}
    return kept | {"prior_edges": leanings(found)}


def _model(folder: Path, settings: Settings, name: str, scores: Scores) -> dict[str, Any]:
    entry = _numbers(scores[Fit(name)])
    if kept := store.load(folder / FIT.format(name)).attrs["details"]:
        model = analysis.model_for(settings, name)
        entry |= kept | {
            "options": dict(model.options),
            "priors": {**model.priors, **widened(model, settings.priors.get(name), DEFAULT_BAND)},
            "result_file": BILBY.format(name),
        }
    return entry


def _p_values(found: Predictive | None) -> dict[str, Any]:
    return asdict(found) if found else dict.fromkeys(each.name for each in fields(Predictive))


def _numbers(score: Score) -> dict[str, Any]:
    """An estimate that has not converged is no evidence, so it is left out."""
    numbers = asdict(score)
    return numbers if score.converged else dict.fromkeys(numbers) | {"converged": False}
