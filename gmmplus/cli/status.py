"""`gmmplus status`"""

from pathlib import Path
from typing import Annotated

import typer


def status(
    folder: Annotated[Path, typer.Argument(help="The output folder that holds the DAG.")] = Path(),
) -> None:
    """Show which jobs are done, running, held or failed, and why. Fails if the DAG did."""
    from gmmplus.jobs.condor import queue

    state, account = queue.status(folder)
    typer.echo(account)
    if state.stage in ("failed", "removed"):
        raise typer.Exit(1)
