"""`gmmplus sensitivity`"""

from contextlib import suppress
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
    from gmmplus.io.tables import (
        TEXT_COLUMNS,
        beside,
        check_outputs,
        newest,
        read_table,
        write_tables,
    )
    from gmmplus.io.units import parse_duration
    from gmmplus.rates import ledger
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
    others = [beside(outputs[0], kind) for kind in ("curves", "injections", "missed", "bins")]
    candidates = None
    if scored := newest(outputs[0].parent, "candidates"):
        with suppress(gmmplus.InputError):  # someone else's table, of the same name
            candidates = read_table(scored, TEXT_COLUMNS)
    refuse_overwriting([*outputs, *others], paths, background, settings, settings.model, config)

    # A branch needs only a background; a model would bring its own cut.
    needless = rank_by and (background or settings.background) and not (model or settings.periods)
    trained = None if needless else gmmplus.Model.load(settings.model)
    with reserving(*outputs, *others):
        result = gmmplus.measure_sensitivity(
            paths or (),
            trained,
            settings,
            rank_by=rank_by,
            compare=compare,
            background=background or (),
            livetime=parse_duration(livetime) if livetime else None,
            candidates=candidates,
        )
        brief = summaries.sensitivity(result.table)
        tables = {path: brief if path.suffix == ".tex" else result.table for path in outputs}
        rows, made_by = result.injections, result.table[["model_id", "inputs_id"]].iloc[0].to_dict()
        small = [each(rows).assign(**made_by) for each in (ledger.loudest_missed, ledger.binned)]
        write_tables(dict(zip(others, [result.curves, rows, *small], strict=True)) | tables)
    typer.echo(f"{summaries.as_text(brief)}Sensitivity: {', '.join(map(str, outputs))}")
