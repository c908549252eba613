"""`gmmplus submit`"""

from pathlib import Path
from typing import Annotated

import typer


def submit(
    folder: Annotated[Path, typer.Argument(help="The output folder that holds the DAG.")] = Path(),
) -> None:
    """Submit the DAG that --scheduler condor wrote, or what is missing of it after a failure."""
    from gmmplus.jobs.condor import queue
    from gmmplus.jobs.folders import hold

    with hold(folder):
        typer.echo(queue.submit(folder))
