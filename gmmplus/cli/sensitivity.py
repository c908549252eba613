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
    background: options.Background = None,
    cut: options.Cut = None,
    livetime: options.Livetime = None,
    seed: options.Seed = None,
    config: options.Config = None,
) -> None:
    """Measure hrss10, hrss50 and hrss90, and write them to sensitivity.csv or --output."""
    import gmmplus
    from gmmplus.files import refuse_overwriting, reserving
    from gmmplus.report import summaries
    from gmmplus.tables import check_output, curves_beside, write_tables

    settings = gmmplus.load_settings(
        config,
        model=model,
        sensitivity_ifars=ifar,
        background=background,
        cut=cut,
        livetime=livetime,
        seed=seed,
    )
    outputs = output or [Path("sensitivity.csv")]
    for path in outputs:
        check_output(path)
    refuse_overwriting(outputs, [*(paths or []), *settings.injections, *settings.background])

    # A branch needs only a background; a model would bring its own cut.
    needless = rank_by and settings.background and not (model or settings.periods)
    trained = None if needless else gmmplus.Model.load(settings.model)
    with reserving(*outputs, curves := curves_beside(outputs[0])):
        result = gmmplus.measure_sensitivity(
            paths or (), trained, settings, rank_by=rank_by, compare=compare
        )
        brief = summaries.sensitivity(result.table)
        tables = {path: brief if path.suffix == ".tex" else result.table for path in outputs}
        write_tables({curves: result.curves} | tables)
    typer.echo(f"{summaries.as_text(brief)}Sensitivity: {', '.join(map(str, outputs))}")
