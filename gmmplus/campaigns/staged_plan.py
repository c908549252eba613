"""Copy all that a campaign's jobs read into its folder, so that they can run on any machine."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from followup.campaign.plan import Plan
from followup.campaign.settings import Campaign
from followup.data import Data
from followup.data.frames import strain_files
from followup.data.psd import Curve
from followup.errors import FollowupError
from gmmplus.files import read_json, write_text
from gmmplus.followups import staging
from gmmplus.io.config import validate
from gmmplus.jobs import Job, store
from gmmplus.jobs.local import run_jobs

PLAN, CURVES, NOISE = "staged/plan.json", "staged/psd.npz", "staged/noise"
SEGMENTS_A_JOB = 20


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
        """The file of a realisation's real strain; if there is none, the file that says why."""
        name = f"{self.segments}-{_times(self.campaign, number)}"
        return f"{name}.npz" if (self.folder / f"{name}.npz").exists() else f"{name}.txt"

    def noise(self, label: str, number: int) -> Data:
        if self.campaign.simulated:
            return super().noise(label, number)
        if (path := self.folder / self.segment(number)).suffix == ".txt":
            raise FollowupError(path.read_text(encoding="utf-8"))
        return staging.load_data(path)

    def noise_key(self, number: int) -> str:
        """What sets a realisation's noise apart, besides its seed."""
        if self.campaign.simulated:
            return _times(self.campaign, number)
        return store.digest(self.folder / self.segment(number))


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
    for path in (folder / NOISE).glob("*"):
        if not path.match(f"{result.segments}-*.npz"):  # stale, or a failure to try again
            path.unlink()
    if not campaign.simulated:
        wanted = [n for n in range(campaign.realisations) if result.segment(n).endswith(".txt")]
        jobs = [
            Job(folder, str(first), _cut, {"numbers": wanted[first : first + SEGMENTS_A_JOB]})
            for first in range(0, len(wanted), SEGMENTS_A_JOB)
        ]
        for error in run_jobs(jobs).values():  # here, as only this machine need have the strain
            raise error
    return result


@staging.quiet_bilby()
def _cut(folder: Path, numbers: list[int]) -> None:
    plan = StagedPlan(folder)
    for number in numbers:
        failure = folder / plan.segment(number)
        try:
            staging.save_data(failure.with_suffix(".npz"), Plan.noise(plan, "", number))
        except FollowupError as error:
            write_text(failure, str(error))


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
