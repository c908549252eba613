"""One candidate's follow-up as jobs, which compute only what is not already on disk."""

import logging
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from followup import analysis
from followup.data import Data
from followup.fits import Fit, Score
from followup.settings import Settings
from gmmplus.config import validate
from gmmplus.files import read_json, write_text
from gmmplus.followups import result, staging, store
from gmmplus.jobs import Job, runnable
from gmmplus.jobs.folders import claim
from gmmplus.jobs.local import run_rounds
from gmmplus.report.followup import summary, write_report

logging.getLogger("bilby").setLevel(logging.WARNING)  # here, since workers import this module too

SETTINGS, DATA = "staged/settings.json", "staged/data.npz"


def follow_up(settings: Settings, folder: Path) -> dict[str, Any]:
    """Follow up one candidate, and return what `folder / "result.json"` then holds."""
    with claim(folder, "follow-up"):
        work = set_up(settings, folder)
        return work.outcome(run_rounds(work))


def set_up(settings: Settings, folder: Path) -> "FollowUp":
    """Read the strain, the PSDs and the models' files, and stage them in `folder`."""
    data = analysis.prepare(settings)
    (folder / SETTINGS).unlink(missing_ok=True)  # it goes last, and vouches for the rest
    staging.save_data(folder / DATA, data)
    staging.stage_files(folder, settings.model_options)
    write_text(folder / SETTINGS, settings.model_dump_json(indent=2))
    return FollowUp(folder)


@runnable
class FollowUp:
    """Rounds of fits until the analysis asks for no more, and then the report."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.given, self.settings, self.data = _staged(folder)
        self.inputs = [SETTINGS, DATA, *staging.file_names(self.given.model_options)]
        self.key = cache(lambda fit: store.fit_key(self.settings, self.data, fit))
        self.found: dict[str, Any] = {}

    def missing(self) -> list[Job]:
        if self.found:  # by an earlier round, so only the report can be missing
            return self._report_jobs()
        self.scores: dict[Fit, Score] = {}
        while fits := analysis.next_fits(self.settings, self.scores):
            saved = {fit: store.load_score(self.folder, fit, self.key(fit)) for fit in fits}
            if wanted := [fit for fit in fits if not saved[fit]]:
                store.withdraw(self.folder)
                wanted.sort(key=lambda fit: "bbh" not in fit.model)  # the slowest first
                return [self._fit_job(fit) for fit in wanted]
            self.scores |= {fit: score for fit, score in saved.items() if score}
        self.found = result.describe(self.folder, self.settings, self.data, self.scores)
        self.found["settings"] = self.given.model_dump(mode="json")
        return self._report_jobs()

    def outcome(self, errors: Mapping[Job, Exception]) -> dict[str, Any]:
        """What `result.json` holds, once nothing more can run; or else the first error."""
        for job, error in errors.items():
            if job.folder == self.folder:
                raise error
        return self.found

    def finish(self, errors: Mapping[Job, Exception]) -> str:
        return f"{summary(self.outcome(errors))}\nReport: {self.folder / 'report.html'}"

    def _fit_job(self, fit: Fit) -> Job:
        arguments = {"model": fit.model, "detector": fit.detector, "key": self.key(fit)}
        return Job(self.folder, fit.label, _fit, arguments, self.inputs, store.fit_files(fit))

    def _report_jobs(self) -> list[Job]:
        outputs = ["data.h5", "result.json", "report.html"]
        whole = all((self.folder / name).exists() for name in outputs)
        if whole and self.found == result.read_result(self.folder):
            return []
        store.withdraw(self.folder)
        scores = [[vars(fit), vars(score)] for fit, score in self.scores.items()]
        inputs = [*self.inputs, *(store.fit_files(fit)[-1] for fit in self.scores)]
        arguments = {"scores": scores, "found": self.found}
        return [Job(self.folder, "report", _report, arguments, inputs, outputs)]


def _staged(folder: Path) -> tuple[Settings, Settings, Data]:
    """The settings as given; the same with the copies of their files; and the data."""
    given = validate(Settings, read_json(folder / SETTINGS), folder / SETTINGS)
    options = staging.with_staged_files(folder, given.model_options)
    settings = given.model_copy(update={"model_options": options})
    return given, settings, staging.load_data(folder / DATA)


@runnable
def _fit(folder: Path, model: str, detector: str | None, key: str) -> None:
    _, settings, data = _staged(folder)
    fit = Fit(model, detector)
    store.save_fit(folder, fit, key, *analysis.run_fit(settings, data, fit))


@runnable
def _report(folder: Path, scores: list[list[dict[str, Any]]], found: dict[str, Any]) -> None:
    _, settings, data = _staged(folder)
    result.write_series(folder, settings, data, {Fit(**a): Score(**b) for a, b in scores})
    result.write_result(folder, found)
    write_report(folder)
