"""Independent calls of plain functions as jobs, with their arrays staged, keyed and kept."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from gmmplus.io.files import read_json, write_text
from gmmplus.jobs import Job, name_of, named, runnable, store


class Call(NamedTuple):
    """Of a `runnable` function, which takes and gives what an archive can hold."""

    name: str
    function: Callable[..., Any]
    arguments: Callable[[], dict[str, Any]]  # made when needed, since they may be large

    def run(self) -> Any:
        return self.function(**self.arguments())


def stage(folder: Path, place: str, calls: Sequence[Call]) -> None:
    """Put the arguments in `folder / place`, and remove all there that other calls left."""
    own = [_job(folder, place, call) for call in calls]
    for job, call in zip(own, calls, strict=True):
        store.save(folder / job.inputs[0], call.arguments())
    write_text(folder / place / "jobs.json", json.dumps([job.as_json(folder) for job in own]))
    wanted = {folder / name for job in own for name in (*job.inputs, job.result)}
    for stale in set((folder / place).glob("*.npz")) - wanted:
        stale.unlink()


def jobs(folder: Path, place: str) -> list[Job]:
    """Those that `stage` left, in the order of the calls."""
    return [Job.from_json(folder, each) for each in read_json(folder / place / "jobs.json")]


def results(folder: Path, place: str, calls: Sequence[Call]) -> list[Any] | None:
    """What each call gave; or None, if any has not been run with just these arguments."""
    own = [_job(folder, place, call) for call in calls]
    return [job.load() for job in own] if all(job.done() for job in own) else None


def _job(folder: Path, place: str, call: Call) -> Job:
    key = store.digest(function := name_of(call.function), call.arguments())
    order = {"function": function, "file": f"{place}/{key}.arguments.npz"}
    return Job(folder, call.name, _run, order, [order["file"]], f"{place}/{key}.result.npz", key)


@runnable
def _run(folder: Path, function: str, file: str) -> Any:
    return named(function)(**store.load(folder / file))
