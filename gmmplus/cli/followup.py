"""`gmmplus followup`"""

from pathlib import Path
from typing import Annotated

import typer


def followup(
    config: Annotated[Path, typer.Argument(help="A YAML file of follow-up settings.")],
    output: Annotated[
        Path | None, typer.Option(help="The folder for the results.", show_default="CONFIG-results")
    ] = None,
) -> None:
    """Compare signal models, glitches and noise for one candidate."""
    from followup.settings import Settings
    from gmmplus.config import read_yaml, validate

    settings = validate(Settings, read_yaml(config), config)

    from gmmplus.followups.run import follow_up  # slow, so only once the config is known to be good
    from gmmplus.report.followup import summary

    folder = output or Path(f"{config.stem}-results")
    typer.echo(summary(follow_up(settings, folder)))
    typer.echo(f"Report: {folder / 'report.html'}")
