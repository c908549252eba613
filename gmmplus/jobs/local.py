"""Run jobs on all of this machine's cores."""

import traceback
from collections.abc import Iterator, Sequence

from gmmplus.cores import in_processes, track
from gmmplus.io.files import WriteError
from gmmplus.jobs import Job, Work, next_round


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


def run_all(jobs: Sequence[Job]) -> None:
    """For jobs of which none can be spared."""
    for error in run_jobs(jobs).values() if jobs else ():
        raise error


def run_jobs(jobs: Sequence[Job]) -> dict[Job, Exception]:
    """The errors of those that fail. A job that fails, or kills its process, stops no other."""
    # Late, since a search with no strain imports this module and runs no job.
    from joblib.externals.loky.process_executor import TerminatedWorkerError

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
    return in_processes(_attempt, jobs, n_jobs=-1, return_as="generator_unordered", batch_size=1)


def _attempt(job: Job) -> tuple[Job, Exception | None]:
    try:
        job.run()
    except Exception as error:
        error.add_note(traceback.format_exc())  # the traceback itself stays in this process
        return job, error
    return job, None
