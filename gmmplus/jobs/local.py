"""Run jobs on all of this machine's cores."""

import os
import threading
import time
import traceback
from collections.abc import Iterator, Sequence
from pathlib import Path

import joblib
from joblib.externals.loky.process_executor import TerminatedWorkerError

from gmmplus.files import WriteError
from gmmplus.jobs import Job, Work, next_round
from gmmplus.progress import track


def run_rounds(work: Work) -> dict[Job, Exception]:
    """Run all that is missing, and give the error of each job that still is."""
    tried: set[Job] = set()
    jobs, errors = next_round(work, tried, {})
    while jobs:
        tried.update(jobs)
        jobs, errors = next_round(work, tried, errors | run_jobs(jobs))
        for error in errors.values():
            if isinstance(error, WriteError):  # or a table would end with rows that "failed"
                raise error
    return errors


def run_jobs(jobs: Sequence[Job]) -> dict[Job, Exception]:
    """The errors of those that fail. A job that fails, or kills its process, stops no other."""
    outcomes: dict[Job, Exception | None] = {}
    try:
        bar = track(jobs, f"Running {len(jobs)} jobs")
        outcomes.update(outcome for _, outcome in zip(bar, _outcomes(jobs), strict=True))
    except TerminatedWorkerError:  # which does not say whose worker it was
        for job in [job for job in jobs if job not in outcomes]:
            try:
                outcomes.update(_outcomes([job]))
            except TerminatedWorkerError:
                outcomes[job] = RuntimeError("its process was killed, perhaps for want of memory")
    return {job: error for job, error in outcomes.items() if error}


def _outcomes(jobs: Sequence[Job]) -> Iterator[tuple[Job, Exception | None]]:
    with joblib.parallel_config(
        "loky", inner_max_num_threads=1, initializer=_die_with, initargs=(os.getpid(),)
    ):
        pool = joblib.Parallel(-1, return_as="generator_unordered", batch_size=1, max_nbytes=None)
        return pool(joblib.delayed(_attempt)(job, Path.cwd()) for job in jobs)


def _attempt(job: Job, working_folder: Path) -> tuple[Job, Exception | None]:
    os.chdir(working_folder)  # a worker outlives a run, and the next may start elsewhere
    try:
        job.function(job.folder, **job.arguments)
    except Exception as error:
        error.add_note(traceback.format_exc())  # the traceback itself stays in this process
        return job, error
    return job, None


def _die_with(parent: int) -> None:
    """A killed run's lock is gone, so its workers must not go on writing to its folder."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
