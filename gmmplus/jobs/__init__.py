"""One way to run work: a plan gives jobs, round after round, and their results are kept.

`store` keys and keeps results, and `calls` makes jobs of plain functions of arrays. `dispatch` runs
them by `local` or `condor`, in a folder that `folders` keeps to one run.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from importlib import import_module
from pathlib import Path
from typing import Any

from gmmplus.errors import InputError
from gmmplus.jobs import store

_RUNNABLE: dict[str, Callable[..., Any]] = {}


@dataclass(frozen=True)
class Job:
    """`function(folder, **arguments)`, which reads only `inputs`. What it returns is kept.

    The arguments are JSON, and the files are named from `folder`, which on a cluster is a sandbox.
    A job with no `result` runs whenever its plan gives it.
    """

    folder: Path
    name: str  # unique in its folder
    function: Callable[..., Any] = field(compare=False)
    arguments: Mapping[str, Any] = field(compare=False, default_factory=dict)
    inputs: Sequence[str] = field(compare=False, default=())
    result: str = field(compare=False, default="")  # .parquet for a table, and otherwise .npz
    key: str = field(compare=False, default="")  # the `store.digest` of all that decides it
    writes: Sequence[str] = field(compare=False, default=())  # files that the function writes

    @property
    def outputs(self) -> list[str]:
        """In order: the last vouches for the rest."""
        return [*self.writes, self.result] if self.result else list(self.writes)

    def run(self) -> None:
        if self.result:  # or an old result would vouch for what the function writes
            (self.folder / self.result).unlink(missing_ok=True)
        value = self.function(self.folder, **self.arguments)
        if self.result:
            store.save(self.folder / self.result, value, self.key)

    def done(self) -> bool:
        whole = self.result and all((self.folder / name).exists() for name in self.outputs)
        return bool(whole) and store.holds(self.folder / self.result, self.key)

    def load(self) -> Any:
        return store.load(self.folder / self.result)

    def as_json(self, root: Path) -> dict[str, Any]:
        folder = self.folder.relative_to(root).as_posix()
        return vars(self) | {"folder": folder, "function": name_of(self.function)}

    @staticmethod
    def from_json(root: Path, values: Mapping[str, Any]) -> Job:
        own = {each.name: values[each.name] for each in fields(Job)}
        return Job(root / own.pop("folder"), function=named(own.pop("function")), **own)


Errors = Mapping[Job, Exception]


@dataclass(frozen=True)
class Work:
    """A run whose inputs are staged. Its functions need only the folder, as a DAG has no more."""

    folder: Path
    plan: Callable[[Path], Iterable[Job]]  # the jobs that can run now; done ones are passed over
    finish: Callable[[Path, Errors], str]  # writes what rests on all the jobs, and says so
    lal_files: Sequence[Path] = ()  # go with every job, onto its LAL_DATA_PATH


def missing(rounds: Iterable[Iterable[Job]]) -> list[Job]:
    """The jobs not yet done of the first round that has any. Later rounds are not asked for."""
    lacking = ([job for job in jobs if not job.done()] for jobs in rounds)
    return next(filter(None, lacking), [])


def next_round(
    work: Work, tried: Collection[Job], errors: Errors
) -> tuple[list[Job], dict[Job, Exception]]:
    """The jobs to run next, and why the other missing ones are missing. A job has one try a run."""
    jobs = missing([work.plan(work.folder)])
    lost = {
        job: errors.get(job) or InputError(f"{job.folder}: {job.name} left no result. Run again.")
        for job in jobs
        if job in tried
    }
    return [job for job in jobs if job not in tried], lost


def runnable[Runnable: Callable[..., Any]](function: Runnable) -> Runnable:
    """Let a function be named in a job's or a DAG's files. No other name is obeyed."""
    _RUNNABLE[name_of(function)] = function
    return function


def name_of(function: Callable[..., Any]) -> str:
    return f"{function.__module__}:{function.__qualname__}"


def named(name: str) -> Callable[..., Any]:
    if name.startswith("gmmplus."):
        import_module(name.partition(":")[0])
    if name not in _RUNNABLE:
        raise InputError(f"{name} is no job of this version of gmmplus. Write the DAG again.")
    return _RUNNABLE[name]
