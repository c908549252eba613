"""`gmmplus score`"""

from pathlib import Path
from typing import Annotated

import typer

from gmmplus.cli import options


def score(
    paths: options.Triggers,
    model: options.Model = None,
    output: options.Outputs = None,
    all_lags: Annotated[bool, typer.Option("--all-lags", help="Score the slides too.")] = False,
    slide: Annotated[
        int | None, typer.Option(help="Rehearse on this lag number, in rehearsal.csv.")
    ] = None,
    background: Annotated[
        list[Path] | None, typer.Option(help="The slides of new time, if in other files.")
    ] = None,
    known_events: Annotated[Path | None, typer.Option(help="Names and GPS times to mark.")] = None,
    followup: Annotated[
        Path | None, typer.Option(help="Follow up the best candidates with this config.")
    ] = None,
    strain: options.Strain = None,
    mdc: options.Mdc = None,
    without_strain: options.WithoutStrain = None,
    config: options.Config = None,
    scheduler: options.Scheduler = "local",
    cluster: options.Cluster = None,
) -> None:
    """Rank candidates by false-alarm rate, and write them to candidates.csv or --output."""
    from pandas import DataFrame

    import gmmplus
    from gmmplus.errors import InputError
    from gmmplus.io.config import load_config
    from gmmplus.io.files import reserving
    from gmmplus.io.tables import (
        UNMATCHED,
        beside,
        check_outputs,
        read_table,
        strain_beside,
        write_tables,
    )
    from gmmplus.jobs.condor.cluster import load_cluster
    from gmmplus.jobs.folders import claim
    from gmmplus.report.summaries import write_candidates
    from gmmplus.search.outputs import refuse_overwriting
    from gmmplus.search.strain import is_on
    from gmmplus.settings import HandoverSettings

    settings = gmmplus.load_settings(
        config,
        model=model,
        known_events=known_events,
        strain=strain,
        mdc=mdc,
        without_strain=without_strain,
    )
    handover = load_config(HandoverSettings, followup) if followup else settings.followup
    if (pool := load_cluster(scheduler, cluster)) and not handover:
        raise InputError("Only follow-ups go to a cluster. Add --followup, or drop --scheduler.")
    outputs = output or [Path("candidates.csv" if slide is None else "rehearsal.csv")]
    check_outputs(outputs)
    for path in outputs if slide is not None else ():
        readable = path.is_file() and path.suffix != ".tex"
        if readable and path.stem == "candidates" and "rehearsal" not in read_table(path):
            raise InputError(f"{path}: holds real candidates. Rehearse in another output.")
    written = [*outputs, beside(outputs[0], UNMATCHED), strain_beside(outputs[0])]
    refuse_overwriting(
        written, paths, background, settings, settings.model, handover, config, followup
    )

    with reserving(*outputs):
        trained = gmmplus.Model.load(settings.model)
        table = gmmplus.score(
            paths, trained, settings, all_lags=all_lags, slide=slide, background=background or ()
        )
        if missed := table.attrs.pop("unmatched", None):
            write_tables({written[-2]: DataFrame(missed).assign(model_id=trained.identity)})
            names = [each["known_event"] for each in missed if each["searched"]]
            typer.echo(
                f"No trigger matches {len(missed)} known events. "
                f"In the time searched: {', '.join(names) or 'none'}"
            )
        else:
            written[-2].unlink(missing_ok=True)
        if is_on(settings) and "injection_time" not in table:
            from gmmplus.strain.overlays import overlays

            write_tables({written[-1]: overlays(table, settings)})
        if not handover:
            return typer.echo(write_candidates(table, outputs))
        from gmmplus.followups import candidates
        from gmmplus.jobs.dispatch import carry_out

        with claim(outputs[0].parent / candidates.FOLDER, "set of follow-ups", beside=True):
            typer.echo(carry_out(candidates.set_up(table, handover, outputs, trained), pool))
