"""One candidate's follow-up as jobs, which compute only what is not already on disk."""

import logging
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from followup import analysis
from followup.checks import Check
from followup.checks.diagnosis import gather
from followup.data import Data
from followup.evidence import Fit, Score
from followup.settings import Settings
from gmmplus.files import read_json, write_text
from gmmplus.followups import result, staging, store
from gmmplus.io.config import validate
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
    """Rounds of fits until the analysis asks for no more, then its checks, and then the report."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.given, self.settings, self.data = _staged(folder)
        self.inputs = [SETTINGS, DATA, *staging.file_names(self.given.model_options)]
        self.key = cache(lambda fit: store.fit_key(self.settings, self.data, fit))
        self.scores: dict[Fit, Score] = {}
        self.tables: dict[Check, pd.DataFrame] = {}
        self.found: dict[str, Any] = {}

    def missing(self) -> list[Job]:
        if jobs := self._fit_jobs() or self._check_jobs() or self._report_jobs():
            store.withdraw(self.folder)
        return sorted(jobs, key=lambda job: "bbh" not in job.name)  # the slowest first

    def outcome(self, errors: Mapping[Job, Exception]) -> dict[str, Any]:
        """What `result.json` holds, once nothing more can run; or else the first error."""
        for job, error in errors.items():
            if job.folder == self.folder:
                raise error
        return self.found

    def finish(self, errors: Mapping[Job, Exception]) -> str:
        return f"{summary(self.outcome(errors))}\nReport: {self.folder / 'report.html'}"

    def _fit_jobs(self) -> list[Job]:
        jobs: list[Job] = []
        while not jobs and (fits := analysis.next_fits(self.settings, self.scores)):
            saved = {fit: store.load_score(self.folder, fit, self.key(fit)) for fit in fits}
            jobs = [self._fit_job(fit) for fit, score in saved.items() if not score]
            if not jobs:  # a round is taken whole, so that the scores keep their order
                self.scores |= {fit: score for fit, score in saved.items() if score}
        return jobs

    def _fit_job(self, fit: Fit) -> Job:
        arguments = {"model": fit.model, "detector": fit.detector, "key": self.key(fit)}
        outputs = [store.bilby_file(fit.label), store.fit_file(fit.label)]
        return Job(self.folder, fit.label, _fit, arguments, self.inputs, outputs)

    def _check_jobs(self) -> list[Job]:
        jobs = []
        for check in analysis.plan_checks(self.settings, self.data, self.scores):
            key, file = store.check_key(check, self.key), store.check_file(check)
            if (table := store.load_table(self.folder / file, key)) is not None:
                self.tables[check] = table
            else:
                inputs = [*self.inputs, *map(store.fit_file, check.models)]
                arguments = {"check": vars(check), "key": key}
                jobs.append(Job(self.folder, check.label, _check, arguments, inputs, [file]))
        return jobs

    def _report_jobs(self) -> list[Job]:
        if not self.found:
            findings = gather(self.tables, self.scores, self.settings.match_thresholds)
            self.found = result.describe(
                self.folder, self.settings, self.data, self.scores, findings
            )
            self.found["settings"] = self.given.model_dump(mode="json")
        outputs = ["data.h5", "result.json", "report.html"]
        whole = all((self.folder / name).exists() for name in outputs)
        if whole and self.found == result.read_result(self.folder):
            return []
        fits = [store.fit_file(fit.label) for fit in self.scores if not fit.detector]
        inputs = [*self.inputs, *fits, *map(store.check_file, self.tables)]
        arguments = {"found": self.found, "checks": list(map(vars, self.tables))}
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
def _check(folder: Path, check: dict[str, Any], key: str) -> None:
    _, settings, data = _staged(folder)
    posteriors = {name: store.load_posterior(folder, name) for name in check["models"]}
    own = _as_check(**check)
    store.save_check(folder, own, key, analysis.run_check(settings, data, own, posteriors))


@runnable
def _report(folder: Path, found: dict[str, Any], checks: list[dict[str, Any]]) -> None:
    _, settings, data = _staged(folder)
    result.write_series(folder, settings, data, found, [_as_check(**each) for each in checks])
    result.write_result(folder, found)
    write_report(folder)


def _as_check(models: list[str], start: int, stop: int) -> Check:
    return Check(tuple(models), start, stop)
