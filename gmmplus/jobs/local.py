"""Run jobs on all of this machine's cores."""

import traceback
from collections.abc import Iterator, Sequence

import joblib
from joblib.externals.loky.process_executor import TerminatedWorkerError

from gmmplus.jobs import Job
from gmmplus.progress import track


def run_jobs(jobs: Sequence[Job], description: str) -> list[Exception | None]:
    """Each job's error, or None. A job that fails, or kills its process, stops no other."""
    if not jobs:
        return []
    errors: dict[int, Exception | None] = {}
    try:
        outcomes = _outcomes(dict(enumerate(jobs)))
        errors.update(
            outcome for _, outcome in zip(track(jobs, description), outcomes, strict=True)
        )
    except TerminatedWorkerError:  # which does not say whose worker it was
        for index in sorted(set(range(len(jobs))) - set(errors)):
            try:
                errors.update(_outcomes({index: jobs[index]}))
            except TerminatedWorkerError:
                errors[index] = RuntimeError("its process was killed, perhaps for want of memory")
    return [errors[index] for index in range(len(jobs))]


def _outcomes(jobs: dict[int, Job]) -> Iterator[tuple[int, Exception | None]]:
    with joblib.parallel_config("loky", inner_max_num_threads=1):
        pool = joblib.Parallel(-1, return_as="generator_unordered", batch_size=1, max_nbytes=None)
        return pool(joblib.delayed(_attempt)(index, job) for index, job in jobs.items())


def _attempt(index: int, job: Job) -> tuple[int, Exception | None]:
    try:
        job.function(*job.arguments)
    except Exception as error:
        error.add_note(traceback.format_exc())  # the traceback itself stays in this process
        return index, error
    return index, None
