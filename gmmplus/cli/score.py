"""`gmmplus score`"""

from pathlib import Path
from typing import Annotated

import typer

from gmmplus.cli import options


def score(
    paths: Annotated[list[Path], typer.Argument(help="Trigger files, folders or globs.")],
    model: options.Model = None,
    output: options.Outputs = None,
    all_lags: Annotated[bool, typer.Option("--all-lags", help="Score the slides too.")] = False,
    slide: Annotated[
        int | None, typer.Option(help="Rehearse on this lag number; zero lag stays closed.")
    ] = None,
    background: Annotated[
        list[Path] | None, typer.Option(help="Measure rates against these slides, not the model's.")
    ] = None,
    known_events: Annotated[Path | None, typer.Option(help="Names and GPS times to mark.")] = None,
    followup: Annotated[
        Path | None, typer.Option(help="Follow up the best candidates with this config.")
    ] = None,
    config: options.Config = None,
) -> None:
    """Rank candidates by false-alarm rate, and write them to candidates.csv or --output."""
    import gmmplus
    from gmmplus.config import read_yaml, validate
    from gmmplus.files import refuse_overwriting
    from gmmplus.handover import HandoverSettings, follow_up_candidates
    from gmmplus.report import summaries
    from gmmplus.tables import check_output
    from gmmplus.triggers.paths import find

    settings = gmmplus.load_settings(config, model=model, known_events=known_events)
    handover = settings.followup
    if followup:
        handover = validate(HandoverSettings, read_yaml(followup), followup)
    outputs = output or [Path("candidates.csv")]
    for path in outputs:
        check_output(path)
    files = find(paths)
    refuse_overwriting(
        outputs, [*files, *(background or []), *filter(None, [settings.known_events])]
    )

    trained = gmmplus.Model.load(settings.model)
    table = gmmplus.score(
        files, trained, settings, all_lags=all_lags, slide=slide, background=background or ()
    )
    if handover:
        table = follow_up_candidates(table, handover, outputs[0].parent / "followup")
    for path in outputs:
        gmmplus.write_table(summaries.candidates(table) if path.suffix == ".tex" else table, path)
    summaries.show(summaries.candidates(table.groupby("analysis", observed=True).head(15)))
    typer.echo(f"{len(table)} candidates: {', '.join(map(str, outputs))}")
