"""`gmmplus sensitivity`"""

from pathlib import Path
from typing import Annotated

import typer

from gmmplus.cli import options


def sensitivity(
    paths: Annotated[
        list[Path] | None, typer.Argument(help="Simulations.", show_default="the config's")
    ] = None,
    model: options.Model = None,
    ifar: Annotated[list[str] | None, typer.Option(help="Such as 100yr. Repeat for more.")] = None,
    output: options.Outputs = None,
    rank_by: Annotated[
        str | None, typer.Option(help="Rank by this branch or expression, not by the mixtures.")
    ] = None,
    compare: Annotated[
        str | None, typer.Option(help="Set this branch or expression beside the ranking.")
    ] = None,
    background: Annotated[
        list[Path] | None, typer.Option(help="The slides of new time, or of --rank-by.")
    ] = None,
    cut: options.Cut = None,
    livetime: options.Livetime = None,
    seed: options.Seed = None,
    strain: options.Strain = None,
    mdc: options.Mdc = None,
    without_strain: options.WithoutStrain = None,
    config: options.Config = None,
) -> None:
    """Measure hrss10, hrss50 and hrss90, and write them to sensitivity.csv or --output."""
    import gmmplus
    from gmmplus.io.files import reserving
    from gmmplus.io.tables import check_outputs, curves_beside, write_tables
    from gmmplus.io.units import parse_duration
    from gmmplus.report import summaries
    from gmmplus.search.outputs import refuse_overwriting

    if rank_by and (strain or mdc):
        raise gmmplus.InputError("--rank-by has no use for --strain or --mdc. Drop one.")
    settings = gmmplus.load_settings(
        config,
        model=model,
        sensitivity_ifars=ifar,
        cut=cut,
        seed=seed,
        strain=strain,
        mdc=mdc,
        without_strain=without_strain,
    )
    outputs = output or [Path("sensitivity.csv")]
    check_outputs(outputs)
    curves = curves_beside(outputs[0])
    refuse_overwriting([*outputs, curves], paths, background, settings, settings.model, config)

    # A branch needs only a background; a model would bring its own cut.
    needless = rank_by and (background or settings.background) and not (model or settings.periods)
    trained = None if needless else gmmplus.Model.load(settings.model)
    with reserving(*outputs, curves):
        result = gmmplus.measure_sensitivity(
            paths or (),
            trained,
            settings,
            rank_by=rank_by,
            compare=compare,
            background=background or (),
            livetime=parse_duration(livetime) if livetime else None,
        )
        brief = summaries.sensitivity(result.table)
        tables = {path: brief if path.suffix == ".tex" else result.table for path in outputs}
        write_tables({curves: result.curves} | tables)
    typer.echo(f"{summaries.as_text(brief)}Sensitivity: {', '.join(map(str, outputs))}")
