"""Follow up any number of candidates at once, computing only what is not already on disk."""

import logging
from collections.abc import Generator, Mapping
from pathlib import Path
from typing import Any

from followup import analysis
from followup.data import Data
from followup.fits import Fit, Score, Scores
from followup.settings import Settings
from gmmplus.errors import InputError
from gmmplus.followups import result, store
from gmmplus.jobs import Job
from gmmplus.jobs.local import run_jobs
from gmmplus.report.followup import write_report

logging.getLogger("bilby").setLevel(logging.WARNING)  # here, since workers import this module too

Outcome = dict[str, Any] | Exception  # the contents of result.json, or why there is none


def follow_up(settings: Settings, folder: Path) -> dict[str, Any]:
    """Follow up one candidate, and return what `folder / "result.json"` then holds."""
    outcome = follow_up_all({folder: settings})[folder]
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def follow_up_all(candidates: Mapping[Path, Settings]) -> dict[Path, Outcome]:
    """Follow up each candidate in its own folder, on all cores. A failure stops no other."""
    plans = {folder: _plan(folder, settings) for folder, settings in candidates.items()}
    outcomes: dict[Path, Outcome] = {}
    while len(outcomes) < len(plans):
        jobs = []
        for folder in [folder for folder in plans if folder not in outcomes]:
            try:
                jobs += [(folder, job) for job in next(plans[folder])]
            except StopIteration as finished:
                outcomes[folder] = finished.value
            except Exception as error:
                outcomes[folder] = error
        errors = run_jobs([job for _, job in jobs], "Following up")
        outcomes |= {place: error for (place, _), error in zip(jobs, errors, strict=True) if error}
    return {folder: outcomes[folder] for folder in candidates}


def _plan(folder: Path, settings: Settings) -> Generator[list[Job], None, dict[str, Any]]:
    """Yield each round of jobs that is still needed, and then return the result."""
    data = analysis.prepare(settings)
    scores: dict[Fit, Score] = {}
    while fits := analysis.next_fits(settings, scores):
        keys = {fit: store.fit_key(settings, data, fit) for fit in fits}
        missing = [fit for fit in fits if not store.load_score(folder, fit, keys[fit])]
        if missing:
            store.make_room(folder)
            missing.sort(key=lambda fit: "bbh" not in fit.model)  # the slowest first
            yield [Job(_fit, (folder, settings, data, fit, keys[fit])) for fit in missing]
        for fit in fits:
            if (score := store.load_score(folder, fit, keys[fit])) is None:
                raise InputError(f"{folder}: another run is writing here. Choose another output.")
            scores[fit] = score
    found = result.describe(folder, settings, data, scores)
    if found != result.read_result(folder) or not (folder / "report.html").exists():
        store.make_room(folder)
        yield [Job(_finish, (folder, settings, data, scores, found))]
    return found


def _fit(folder: Path, settings: Settings, data: Data, fit: Fit, key: str) -> None:
    store.save_fit(folder, fit, key, *analysis.run_fit(settings, data, fit))


def _finish(
    folder: Path, settings: Settings, data: Data, scores: Scores, found: dict[str, Any]
) -> None:
    result.write_series(folder, settings, data, scores)
    result.write_result(folder, found)
    write_report(folder)
