"""An output folder holds one kind of run, and takes one run at a time."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from gmmplus.errors import InputError
from gmmplus.io.files import SCRATCH, locked, write_text
from gmmplus.jobs.condor import events, transfer

MARK = ".gmmplus"  # a file that says which kind


@contextmanager
def hold(folder: Path) -> Iterator[None]:
    """Keep other runs from `folder`, or refuse if one has it, here or on a cluster."""
    with locked(folder / f"{MARK}.lock", folder):
        if (dag := events.state_of(folder / transfer.LOG)).queued:
            raise InputError(
                f"{folder}: its DAG is in the queue. Let that end, or `condor_rm {dag.job_id}`. "
                f"If the queue has lost it, delete {folder / transfer.LOG}."
            )
        transfer.collect(folder)  # what a DAG had finished when it was removed
        yield


@contextmanager
def claim(folder: Path, kind: str, beside: bool = False) -> Iterator[None]:
    """Hold `folder` for a run of this kind: "follow-up", "campaign" and so on.

    A run that is `beside` a search's files writes to the folder above too, and has its DAG there.
    """
    with hold(folder.parent) if beside else nullcontext(), hold(folder):
        if (held := kind_of(folder)) not in (None, kind):
            raise InputError(
                f"{folder}: holds a {held}, which a {kind} would overwrite. Choose another output."
            )
        for pattern in ("", "*/", "*/*/"):
            for scratch in folder.glob(f"{pattern}{SCRATCH}*"):
                scratch.unlink()
        before = {*folder.iterdir(), folder / MARK}
        write_text(folder / MARK, kind)
        try:
            yield
        finally:
            if not held and before.issuperset(folder.iterdir()):
                (folder / MARK).unlink()  # bad input leaves nothing behind


def kind_of(folder: Path) -> str | None:
    """By its mark, or else by its results: a search has no mark, and a copy may have lost it."""
    if (folder / MARK).is_file():
        return (folder / MARK).read_text(encoding="utf-8", errors="replace")
    for name, kind in (("result.json", "follow-up"), ("campaign.json", "campaign")):
        if (folder / name).is_file():
            return kind
    if (folder / "report.html").is_file():
        return "search" if (folder / "figures").is_dir() else "report.html of other work"
    return None
