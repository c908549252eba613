"""`gmmplus train`"""

from pathlib import Path
from typing import Annotated

import typer

from gmmplus.cli import options


def train(
    background: options.Background = None,
    signal: Annotated[
        list[Path] | None, typer.Option(help="White-noise-burst simulations. Repeat for more.")
    ] = None,
    ifar: Annotated[
        str | None, typer.Option(help="Where to measure and tune efficiency, such as 50yr.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option(help="The model.", show_default="model.npz")
    ] = None,
    seed: options.Seed = None,
    cut: options.Cut = None,
    livetime: options.Livetime = None,
    strain: options.Strain = None,
    mdc: options.Mdc = None,
    without_strain: options.WithoutStrain = None,
    config: options.Config = None,
    scheduler: options.Scheduler = "local",
    cluster: options.Cluster = None,
) -> None:
    """Fit mixtures to background and signal triggers, and write the model."""
    import gmmplus
    from gmmplus.io.files import reserving
    from gmmplus.jobs.condor.cluster import load_cluster
    from gmmplus.search.outputs import refuse_overwriting
    from gmmplus.settings import DEFAULT_CONFIG

    settings = gmmplus.load_settings(
        config,
        background=background,
        signal=signal,
        ifar=ifar,
        model=output,
        seed=seed,
        cut=cut,
        livetime=livetime,
        strain=strain,
        mdc=mdc,
        without_strain=without_strain,
    )
    refuse_overwriting([settings.model], settings, config or DEFAULT_CONFIG, cluster)
    if pool := load_cluster(scheduler, cluster):
        from gmmplus.jobs.dispatch import carry_out
        from gmmplus.jobs.folders import claim
        from gmmplus.search.training_jobs import FOLDER, set_up

        with claim(settings.model.parent / FOLDER, "training", beside=True):
            return typer.echo(carry_out(set_up(settings), pool))
    with reserving(settings.model):
        gmmplus.train(settings).save(settings.model)
    typer.echo(f"Model: {settings.model}")
