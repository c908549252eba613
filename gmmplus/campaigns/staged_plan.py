"""All that a campaign's jobs read, copied into its folder, and the keys of what rests on it."""

import json
from pathlib import Path
from typing import Any, cast

import numpy as np

from followup.analysis import fit_arguments
from followup.campaign.plan import Plan
from followup.campaign.settings import Campaign
from followup.data import Data
from followup.data.frames import strain_files
from followup.data.psd import Curve
from followup.errors import FollowupError
from followup.evidence import Fit
from followup.settings import Settings
from followup.waveforms import Model, Priors
from gmmplus.followups import staging
from gmmplus.io.config import validate
from gmmplus.io.files import read_json, write_text
from gmmplus.jobs import Job, store
from gmmplus.jobs.local import run_all

PLAN, CURVES, NOISE = "staged/plan.json", "staged/psd.npz", "staged/noise"
BANK = "banks/{}.npz"  # of a key


class StagedPlan(Plan):
    """The plan that `stage` left in a folder. It reads no file outside."""

    def __init__(self, folder: Path) -> None:
        staged = read_json(folder / PLAN)
        self.folder, self.segments = folder, f"{NOISE}/{staged['segments']}"
        self.given = validate(Campaign, staged["settings"], folder / PLAN)
        kept = store.load(folder / CURVES)
        curves = {name: Curve(each[0], each[1], name) for name, each in kept.items()}
        moved = staging.with_staged_files(folder, options_of(self.given))
        entries = [
            entry.model_copy(update={"options": moved.pop(str(index))})
            for index, entry in enumerate(self.given.injections)
        ]
        campaign = self.given.model_copy(update={"injections": entries, "model_options": moved})
        super().__init__(campaign, curves, staged["notes"])

    def inputs(self, numbers: set[int]) -> list[str]:
        """What a job reads for the realisations of these numbers."""
        segments = [] if self.campaign.simulated else map(self.segment, sorted(numbers))
        return [PLAN, CURVES, *staging.file_names(options_of(self.given)), *segments]

    def segment(self, number: int) -> str:
        """The file that holds a realisation's real strain, or else says why there is none."""
        return f"{self.segments}-{_times(self.campaign, number)}.npz"

    def noise(self, label: str, number: int) -> Data:
        if self.campaign.simulated:
            return super().noise(label, number)
        if isinstance(kept := store.load(self.folder / self.segment(number)), str):
            raise FollowupError(kept)
        return staging.unpacked(kept)

    def noise_key(self, number: int) -> str:
        """What sets a realisation's noise apart, besides its seed."""
        if self.campaign.simulated:
            return _times(self.campaign, number)
        return store.digest(store.load(self.folder / self.segment(number)))


def options_of(campaign: Campaign) -> dict[str, dict[str, Any]]:
    """Every set of options: the models' by name, and the injections' own by position."""
    own = {str(index): entry.options for index, entry in enumerate(campaign.injections)}
    return campaign.model_options | own


def spectra(plan: Plan) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """The frequencies and the PSD of each detector that has them given."""
    return {name: (each.frequencies, each.psd) for name, each in plan.curves.items()}


def stage(plan: Plan, folder: Path) -> StagedPlan:
    """The settings, the PSDs and the models' files, and each realisation's real strain."""
    campaign = plan.campaign
    staged = {"settings": campaign.model_dump(mode="json"), "notes": plan.notes}
    write_text(folder / PLAN, json.dumps(staged | {"segments": _segments_key(plan)}, indent=1))
    store.save(folder / CURVES, spectra(plan))
    staging.stage_files(folder, options_of(campaign))
    result = StagedPlan(folder)
    numbers = [] if campaign.simulated else range(campaign.realisations)
    segments = {result.segment(number): number for number in numbers}
    for path in (folder / NOISE).glob("*"):
        if not path.match(f"{result.segments}-*.npz"):
            path.unlink()
    jobs = [Job(folder, name, _cut, {"number": n}, result=name) for name, n in segments.items()]
    wanted = [job for job in jobs if not job.done() or isinstance(job.load(), str)]
    run_all(wanted)  # here, as only this machine need have the strain
    return result


def bank_keys(plan: Plan) -> dict[str, str]:
    """By model."""
    campaign, keys = plan.campaign, {}
    for name in plan.banked:
        data = plan.noise(plan.labels[0], 0)
        grids = [(each.name, each.start_time, each.duration) for each in data.interferometers]
        model = _model_key(plan, plan.models[name], campaign.priors.get(name))
        drawn = campaign.bank_size, campaign.seed
        keys[name] = store.digest(model, drawn, grids, data.trigger_time, spectra(plan), plan.band)
    return keys


def realisation_keys(plan: StagedPlan) -> list[str]:
    """In the order of `plan.realisations()`."""
    campaign = plan.campaign
    shared = store.digest(
        [campaign.detectors, campaign.duration, campaign.psd_duration],
        [fit_arguments(cast(Settings, campaign), Fit(name)) for name in plan.models],
        [_model_key(plan, model, campaign.priors.get(name)) for name, model in plan.models.items()],
        bank_keys(plan),
        spectra(plan),
        plan.band,
    )
    signals = {
        label: source and (_model_key(plan, source.model, None), source.time_offset, source.snr)
        for label, source in plan.sources.items()
    }
    noise = [plan.noise_key(number) for number in range(campaign.realisations)]
    every = plan.realisations()
    return [store.digest(shared, label, signals[label], n, noise[n]) for label, n in every]


def _model_key(plan: Plan, model: Model, priors: Priors | None) -> str:
    return staging.model_key(model, priors, plan.band, plan.frequencies)


@staging.quiet_bilby()
def _cut(folder: Path, number: int) -> list[Any] | str:
    """The segment, or why there is none, which the next run tries again."""
    try:
        return staging.packed(Plan.noise(StagedPlan(folder), "", number))
    except FollowupError as error:
        return str(error)


def _times(campaign: Campaign, number: int) -> str:
    return "-".join(repr(campaign.time_of(name, number)) for name in campaign.detectors)


def _segments_key(plan: Plan) -> str:
    """Changes with the strain's files, and with anything that decides how they are cut."""
    campaign = plan.campaign
    sources = {source for each in campaign.data_source.values() for source in each}
    files = [
        (str(path), path.stat().st_size, path.stat().st_mtime_ns)
        for source in sorted(sources - {"gaussian", "gwosc"})
        for path in strain_files(Path(source))
        if path.exists()
    ]
    cutting = campaign.model_dump(include=_CUTTING)
    models = plan.models.items()
    extents = [model.extent(campaign.priors.get(name), plan.band) for name, model in models]
    return store.digest(files, cutting, np.max(extents, axis=0), spectra(plan))


_CUTTING = {
    *("detectors", "data_source", "channels", "psd_source", "psd_duration"),
    *("duration", "minimum_frequency", "maximum_frequency", "time_window"),
}
