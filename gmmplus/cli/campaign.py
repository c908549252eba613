"""`gmmplus campaign`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from followup.errors import FollowupError
from gmmplus.cli import options
from gmmplus.errors import InputError

if TYPE_CHECKING:
    from followup.campaign.settings import Campaign


def campaign(
    config: Annotated[Path, typer.Argument(help="A YAML file of campaign settings.")],
    output: options.Results = None,
    scheduler: options.Scheduler = "local",
    cluster: options.Cluster = None,
    only: Annotated[
        str | None,
        typer.Option(metavar="LABEL:N", help="Rerun this realisation alone, here, and print it."),
    ] = None,
    followup: Annotated[
        bool, typer.Option("--followup", help="With --only: run it as a full follow-up.")
    ] = False,
) -> None:
    """Inject signals into many realisations of the noise, and recover each with every model."""
    from followup.campaign.settings import Campaign
    from gmmplus.io.config import read_yaml, validate
    from gmmplus.jobs.condor.cluster import load_cluster
    from gmmplus.jobs.folders import claim

    settings = validate(Campaign, read_yaml(config), config)
    pool = load_cluster(scheduler, cluster)
    folder = output or Path(f"{config.stem}-results")
    if only is None and followup:
        raise InputError("--followup needs --only LABEL:N, to say which realisation.")
    if only is not None and pool:
        raise InputError("--only runs on this machine. Leave out --scheduler.")
    try:
        if only is not None:
            typer.echo(_alone(settings, only, followup, folder))
            return
        with claim(folder, "campaign"):
            from gmmplus.campaigns import run  # slow, so only now
            from gmmplus.jobs.dispatch import carry_out

            typer.echo(carry_out(run.set_up(settings, folder), pool))
    except FollowupError as error:
        raise InputError(f"{config}: {error}") from error


def _alone(settings: "Campaign", name: str, followup: bool, folder: Path) -> str:
    label, _, number = name.rpartition(":")
    if not (label and number.isdecimal()):
        raise InputError(f"--only {name}: give a label and a number, such as A2:17.")

    from gmmplus.campaigns import alone

    if followup:
        return alone.follow_up(settings, label, int(number), folder)
    return alone.as_text(alone.rerun(settings, label, int(number), folder))
