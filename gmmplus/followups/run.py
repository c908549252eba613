"""Follow up any number of candidates at once, computing only what is not already on disk."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from followup import analysis
from followup.data import Data
from followup.fits import Fit, Score
from followup.settings import Settings
from gmmplus.followups import result, store
from gmmplus.jobs import Job
from gmmplus.jobs.local import run_jobs
from gmmplus.report.followup import write_report

logging.getLogger("bilby").setLevel(logging.WARNING)  # here, since workers import this module too

Outcome = dict[str, Any] | Exception  # the contents of result.json, or why there is none


@dataclass
class _Candidate:
    folder: Path
    settings: Settings
    data: Data
    scores: dict[Fit, Score] = field(default_factory=dict)

    def fit_jobs(self) -> dict[Fit, Job]:
        """Take in the fits that are saved, and list the next ones that are not."""
        jobs: dict[Fit, Job] = {}
        while not jobs and (fits := analysis.next_fits(self.settings, self.scores)):
            for fit in fits:
                key = store.fit_key(self.settings, self.data, fit)
                if score := store.load_score(self.folder, fit, key):
                    self.scores[fit] = score
                else:
                    jobs[fit] = Job(_fit, (self.folder, self.settings, self.data, fit, key))
        return jobs

    def next_jobs(self) -> list[Job]:
        """Fits until there are no more, then the result and its report, and then nothing."""
        if fits := self.fit_jobs():
            # Binaries take longest, so they start first.
            return [fits[fit] for fit in sorted(fits, key=lambda fit: "bbh" not in fit.model)]
        arguments = self.folder, self.settings, self.data, self.scores
        unchanged = result.read_result(self.folder) == result.describe(*arguments)
        if unchanged and (self.folder / "report.html").exists():
            return []
        return [Job(_finish, arguments)]


def follow_up(settings: Settings, folder: Path) -> dict[str, Any]:
    """Follow up one candidate, and return what `folder / "result.json"` then holds."""
    outcome = follow_up_all({folder: settings})[folder]
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def follow_up_all(candidates: Mapping[Path, Settings]) -> dict[Path, Outcome]:
    """Follow up each candidate in its own folder, on all cores. A failure stops no other."""
    outcomes: dict[Path, Outcome] = {}
    started: dict[Path, _Candidate] = {}
    for _ in range(_MOST_ROUNDS):
        jobs: list[tuple[Path, Job]] = []
        for folder in [folder for folder in candidates if folder not in outcomes]:
            try:
                if folder not in started:
                    settings = candidates[folder]
                    started[folder] = _Candidate(folder, settings, analysis.prepare(settings))
                jobs += [(folder, job) for job in started[folder].next_jobs()]
                if not jobs or jobs[-1][0] != folder:
                    outcomes[folder] = result.read_result(folder) or {}
            except Exception as error:
                outcomes[folder] = error
        if not jobs:
            break
        errors = run_jobs([job for _, job in jobs], "Following up")
        outcomes |= {
            folder: error for (folder, _), error in zip(jobs, errors, strict=True) if error
        }
    clash = RuntimeError("its files keep changing: is another run writing to the same folder?")
    return {folder: outcomes.get(folder, clash) for folder in candidates}


_MOST_ROUNDS = 4  # the first fits, the best model as a glitch, the report, and a last look


def _fit(folder: Path, settings: Settings, data: Data, fit: Fit, key: str) -> None:
    score, found = analysis.run_fit(settings, data, fit)
    _withdraw(folder)
    store.save_fit(folder, fit, key, score, found)


def _finish(folder: Path, settings: Settings, data: Data, scores: dict[Fit, Score]) -> None:
    _withdraw(folder)
    result.write_series(folder, settings, data, scores)
    result.write_result(folder, result.describe(folder, settings, data, scores))
    write_report(folder)


def _withdraw(folder: Path) -> None:
    """An earlier verdict must not outlive the files that it rests on."""
    if folder.is_dir():
        for name in ("report.html", "result.json"):
            (folder / name).unlink(missing_ok=True)
