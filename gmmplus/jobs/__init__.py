"""Work as rounds of jobs that are plain data, so that any scheduler can run them.

`local` runs them here. `dag` writes them for HTCondor, as `parcels` that `node` runs, and `queue`
submits and watches that. `schedulers` chooses between the two; `folders` keeps a folder to one run.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol, TypeVar

from gmmplus.errors import InputError

Runnable = TypeVar("Runnable", bound=Callable[..., Any])

_RUNNABLE: dict[str, Callable[..., Any]] = {}


@dataclass(frozen=True)
class Job:
    """`function(folder, **arguments)`, which reads only `inputs` and writes only `outputs`.

    The arguments are JSON, and the files are named from `folder`, which on a cluster is a sandbox.
    Outputs come back in order, so the one that marks the job as done goes last.
    """

    folder: Path
    name: str  # unique in its folder
    function: Callable[..., None] = field(compare=False)
    arguments: Mapping[str, Any] = field(compare=False, default_factory=dict)
    inputs: Sequence[str] = field(compare=False, default=())
    outputs: Sequence[str] = field(compare=False, default=())


class Work(Protocol):
    """A run. Its class builds it from its folder alone, as a DAG does between rounds."""

    folder: Path

    def missing(self) -> list[Job]:
        """The jobs that can run now, and whose results are not on disk."""

    def finish(self, errors: Mapping[Job, Exception]) -> str:
        """Write what rests on all the jobs, and say what was found."""


def next_round(
    work: Work, tried: Collection[Job], errors: Mapping[Job, Exception]
) -> tuple[list[Job], dict[Job, Exception]]:
    """The jobs to run next, and why the other missing ones are missing. A job has one try a run."""
    missing = work.missing()
    lost = {
        job: errors.get(job) or InputError(f"{job.folder}: {job.name} left no result. Run again.")
        for job in missing
        if job in tried
    }
    return [job for job in missing if job not in tried], lost


def runnable(target: Runnable) -> Runnable:
    """Let a job's function, or a class of work, be named in a file. No other name is obeyed."""
    _RUNNABLE[name_of(target)] = target
    return target


def name_of(target: Callable[..., Any]) -> str:
    return f"{target.__module__}:{target.__qualname__}"


def named(name: str) -> Callable[..., Any]:
    if name.startswith("gmmplus."):
        import_module(name.partition(":")[0])
    if name not in _RUNNABLE:
        raise InputError(f"{name} is no job of this version of gmmplus. Write the DAG again.")
    return _RUNNABLE[name]
