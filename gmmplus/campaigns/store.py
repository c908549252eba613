"""Banks and realisations on disk, under keys that change with anything that could change them."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, cast
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from followup.analysis import fit_arguments
from followup.campaign.plan import Plan
from followup.campaign.settings import FAILED
from followup.evidence import Fit
from followup.evidence.bank import Bank
from followup.settings import Settings
from followup.waveforms import Model, Priors
from gmmplus.campaigns.staging import StagedPlan
from gmmplus.errors import InputError
from gmmplus.files import replacing
from gmmplus.followups.store import specimen, versions

BATCHES = "batches"


def digest(*facts: Any) -> str:
    """A short hash of JSON values and arrays."""
    text = json.dumps(facts, sort_keys=True, default=lambda array: _sha(array.tobytes()))
    return _sha(text.encode())


def _sha(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:20]


def bank_names(plan: Plan) -> dict[str, str]:
    """By model, the file of its bank."""
    campaign, names = plan.campaign, {}
    for name in plan.banked:
        data = plan.noise(plan.labels[0], 0)
        grids = [(each.name, each.start_time, each.duration) for each in data.interferometers]
        model = _model_key(plan, plan.models[name], campaign.priors.get(name))
        drawn = campaign.bank_size, campaign.seed
        key = digest(model, drawn, grids, data.trigger_time, _spectra_key(plan))
        names[name] = f"banks/{key}.npz"
    return names


def realisation_keys(plan: StagedPlan) -> list[str]:
    """In the order of `plan.realisations()`."""
    campaign = plan.campaign
    shared = digest(
        [campaign.detectors, campaign.duration, campaign.psd_duration],
        [fit_arguments(cast(Settings, campaign), Fit(name)) for name in plan.models],
        [_model_key(plan, model, campaign.priors.get(name)) for name, model in plan.models.items()],
        bank_names(plan),
        _spectra_key(plan),
    )
    signals = {
        label: source and (_model_key(plan, source.model, None), source.time_offset, source.snr)
        for label, source in plan.sources.items()
    }
    noise = [plan.noise_key(number) for number in range(campaign.realisations)]
    return [digest(shared, label, signals[label], n, noise[n]) for label, n in plan.realisations()]


def save_bank(path: Path, bank: Bank) -> None:
    with replacing(path) as scratch:
        np.savez(scratch, **vars(bank))


def load_bank(path: Path) -> Bank:
    try:
        with np.load(path) as file:
            return Bank(**file)
    except (OSError, ValueError, TypeError, EOFError, BadZipFile) as error:
        raise InputError(f"{path}: is damaged. Delete it, and run again.") from error


def save_batch(path: Path, rows: pd.DataFrame) -> None:
    with replacing(path) as scratch:
        rows.to_parquet(scratch, index=False)


def load_rows(folder: Path, order: Mapping[str, int]) -> pd.DataFrame:
    """The stored rows that have these keys, in their `order`."""
    parts = [rows[rows["key"].map(order.__contains__)] for _, rows in _batches(folder)]
    rows = pd.concat(parts) if parts else pd.DataFrame(columns=["key", "model"])
    return rows.drop_duplicates(["key", "model"])


def finished_keys(folder: Path) -> set[str]:
    """Those of the stored realisations. One that failed is dropped, to be tried again."""
    keys: set[str] = set()
    for path, rows in _batches(folder):
        kept = rows[~rows["key"].isin(rows["key"][rows["status"] == FAILED])]
        keys.update(kept["key"])
        if kept.empty:
            path.unlink()
        elif len(kept) < len(rows):
            save_batch(path, kept)
    return keys


def _batches(folder: Path) -> Iterator[tuple[Path, pd.DataFrame]]:
    for path in sorted((folder / BATCHES).glob("[!.]*.parquet")):
        try:
            yield path, pd.read_parquet(path)
        except (OSError, ValueError) as error:
            raise InputError(f"{path}: is damaged. Delete it, and run again.") from error


def _spectra_key(plan: Plan) -> str:
    curves = {name: (each.frequencies, each.psd) for name, each in plan.curves.items()}
    return digest(curves, plan.band, versions())


def _model_key(plan: Plan, model: Model, priors: Priors | None) -> str:
    """A model's files are read whole."""
    waveform = specimen(model, priors, plan.band, plan.frequencies)
    options = {
        key: np.fromfile(value, np.uint8) if key.endswith("file") else value
        for key, value in model.options.items()
    }
    return digest(model.name, dict(model.priors), priors, options, waveform)
