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
    config: options.Config = None,
) -> None:
    """Fit mixtures to background and signal triggers, and write the model."""
    import gmmplus
    from gmmplus.files import refuse_overwriting

    settings = gmmplus.load_settings(
        config,
        background=background,
        signal=signal,
        ifar=ifar,
        model=output,
        seed=seed,
        cut=cut,
        livetime=livetime,
    )
    model = gmmplus.train(settings)
    refuse_overwriting(
        [settings.model], [f for p in model.periods for f in p.training["file_sizes"]]
    )
    model.save(settings.model)
    typer.echo(f"Model: {settings.model}")
