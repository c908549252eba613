"""Independent calls of plain functions as jobs, with their arrays staged, keyed and kept.

Each function is `runnable`, and takes and gives JSON values and arrays.
"""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from gmmplus.io.files import read_json, write_text
from gmmplus.jobs import Job, name_of, named, runnable, store

Calls = Mapping[str, tuple[Callable[..., Any], Mapping[str, Any]]]  # by a name for the job


def stage(folder: Path, place: str, calls: Calls) -> None:
    """Put the arguments in `folder / place`, and remove all there that other calls left."""
    own = [_job(folder, place, name, *call) for name, call in calls.items()]
    for job, (_, arguments) in zip(own, calls.values(), strict=True):
        store.save(folder / job.inputs[0], arguments)
    write_text(folder / place / "jobs.json", json.dumps([job.as_json(folder) for job in own]))
    wanted = {folder / name for job in own for name in (*job.inputs, job.result)}
    for stale in set((folder / place).glob("*.npz")) - wanted:
        stale.unlink()


def jobs(folder: Path, place: str) -> list[Job]:
    """Those that `stage` left, in the order of the calls."""
    return [Job.from_json(folder, each) for each in read_json(folder / place / "jobs.json")]


def results(folder: Path, place: str, calls: Calls) -> dict[str, Any] | None:
    """What each call gave; or None, if any has not been run with just these arguments."""
    own = [_job(folder, place, name, *call) for name, call in calls.items()]
    return {job.name: job.load() for job in own} if all(job.done() for job in own) else None


def _job(folder: Path, place: str, name: str, function: Callable, arguments: Mapping) -> Job:
    key = store.digest(name_of(function), arguments)
    order = {"function": name_of(function), "file": f"{place}/{key}.arguments.npz"}
    return Job(folder, name, _call, order, [order["file"]], f"{place}/{key}.result.npz", key)


@runnable
def _call(folder: Path, function: str, file: str) -> Any:
    return named(function)(**store.load(folder / file))
