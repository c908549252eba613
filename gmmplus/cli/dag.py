"""`gmmplus submit` and `gmmplus status`, for the DAG that `--scheduler condor` wrote."""

from pathlib import Path
from typing import Annotated

import typer

Folder = Annotated[Path, typer.Argument(help="The output folder that holds the DAG.")]


def submit(folder: Folder = Path()) -> None:
    """Submit the DAG that --scheduler condor wrote, or what is missing of it after a failure."""
    from gmmplus.jobs.condor import queue
    from gmmplus.jobs.folders import hold

    with hold(folder):
        typer.echo(queue.submit(folder))


def status(folder: Folder = Path()) -> None:
    """Show which jobs are done, running, held or failed, and why. Fails if the DAG did."""
    from gmmplus.jobs.condor import queue

    state, account = queue.status(folder)
    typer.echo(account)
    if state.stage in ("failed", "removed"):
        raise typer.Exit(1)
