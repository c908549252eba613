"""`gmmplus followup`, and `gmmplus campaign`, which follows up many injections."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from followup.errors import FollowupError
from gmmplus.cli import options
from gmmplus.cores import workers_importing
from gmmplus.errors import InputError

SLOW_IMPORTS = "gmmplus.followups.run", "gmmplus.report.followup", "astropy.cosmology"

Results = Annotated[
    Path | None, typer.Option(help="The folder for the results.", show_default="CONFIG-results")
]


def followup(
    config: Annotated[Path, typer.Argument(help="A YAML file of follow-up settings.")],
    output: Results = None,
    scheduler: options.Scheduler = "local",
    cluster: options.Cluster = None,
) -> None:
    """Compare signal models, glitches and noise for one candidate."""
    from followup.settings import Settings
    from gmmplus.io.config import load_config
    from gmmplus.jobs.condor.cluster import load_cluster
    from gmmplus.jobs.folders import claim

    settings = load_config(Settings, config)
    pool = load_cluster(scheduler, cluster)
    folder = output or Path(f"{config.stem}-results")
    with claim(folder, "follow-up"):
        with nullcontext() if pool else workers_importing(*SLOW_IMPORTS):
            from gmmplus.followups import run  # slow, so only once nothing is left to refuse
            from gmmplus.jobs.dispatch import carry_out

            work = run.set_up(settings, folder)
        typer.echo(carry_out(work, pool))


def campaign(
    config: Annotated[Path, typer.Argument(help="A YAML file of campaign settings.")],
    output: Results = None,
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
    from gmmplus.io.config import load_config
    from gmmplus.jobs.condor.cluster import load_cluster
    from gmmplus.jobs.folders import claim

    settings = load_config(Campaign, config)
    pool = load_cluster(scheduler, cluster)
    folder = output or Path(f"{config.stem}-results")
    if only is None and followup:
        raise InputError("--followup needs --only LABEL:N, to say which realisation.")
    if only is not None and pool:
        raise InputError("--only runs on this machine. Leave out --scheduler.")
    try:
        if only is not None:
            label, number = _realisation(only)
            from gmmplus.campaigns import alone  # slow, so only now

            run_alone = alone.follow_up if followup else alone.rerun_as_text
            return typer.echo(run_alone(settings, label, number, folder))
        with claim(folder, "campaign"):
            from gmmplus.campaigns import run
            from gmmplus.jobs.dispatch import carry_out

            typer.echo(carry_out(run.set_up(settings, folder), pool))
    except FollowupError as error:
        raise InputError(f"{config}: {error}") from error


def _realisation(name: str) -> tuple[str, int]:
    label, _, number = name.rpartition(":")
    if not (label and number.isdecimal()):
        raise InputError(f"--only {name}: give a label and a number, such as A2:17.")
    return label, int(number)
