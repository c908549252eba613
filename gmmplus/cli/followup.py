"""`gmmplus followup`"""

from pathlib import Path
from typing import Annotated

import typer

from gmmplus.cli import options


def followup(
    config: Annotated[Path, typer.Argument(help="A YAML file of follow-up settings.")],
    output: options.Results = None,
    scheduler: options.Scheduler = "local",
    cluster: options.Cluster = None,
) -> None:
    """Compare signal models, glitches and noise for one candidate."""
    from followup.settings import Settings
    from gmmplus.io.config import read_yaml, validate
    from gmmplus.jobs.condor.cluster import load_cluster
    from gmmplus.jobs.folders import claim

    settings = validate(Settings, read_yaml(config), config)
    pool = load_cluster(scheduler, cluster)
    folder = output or Path(f"{config.stem}-results")
    with claim(folder, "follow-up"):
        from gmmplus.followups import run  # slow, so only once nothing is left to refuse
        from gmmplus.jobs.dispatch import carry_out

        typer.echo(carry_out(run.set_up(settings, folder), pool))
