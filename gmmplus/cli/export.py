"""`gmmplus export`"""

from pathlib import Path
from typing import Annotated

import typer

from gmmplus.cli import options


def export(
    paths: options.Triggers,
    output: Annotated[Path, typer.Option(help="The folder for the new files.")],
    model: options.Model = None,
    strain: options.Strain = None,
    mdc: options.Mdc = None,
    without_strain: options.WithoutStrain = None,
    config: options.Config = None,
) -> None:
    """Write cWB's files again with the ranking in rho[1], for cWB's own reports."""
    import gmmplus

    settings = gmmplus.load_settings(
        config, model=model, strain=strain, mdc=mdc, without_strain=without_strain
    )
    written = gmmplus.export_to_cwb(paths, settings.model, output, settings)
    typer.echo(f"{len(written)} files: {output}. In cWB's report, set pp_irho = 1.")
