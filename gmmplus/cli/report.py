"""`gmmplus report`"""

from pathlib import Path
from typing import Annotated

import typer


def report(
    folder: Annotated[Path, typer.Argument(help="A folder of results.")] = Path(),
    model: Annotated[Path | None, typer.Option(show_default="FOLDER/model.npz")] = None,
    candidates: Annotated[Path | None, typer.Option(show_default="FOLDER/candidates.*")] = None,
    sensitivity: Annotated[Path | None, typer.Option(show_default="FOLDER/sensitivity.*")] = None,
) -> None:
    """Draw report.html and the figures from the results saved in a folder."""
    from gmmplus.errors import InputError
    from gmmplus.jobs.folders import kind_of

    kind = kind_of(folder)
    if kind in ("follow-up", "campaign") and (model or candidates or sensitivity):
        raise InputError(f"{folder}: holds a {kind}, and those options are a search's. Drop them.")
    if kind == "follow-up":
        from gmmplus.report import followup

        followup.write_report(folder)
    elif kind == "campaign":
        from gmmplus.report import campaign

        campaign.write_report(folder)
    else:
        from gmmplus.report import search

        search.write_report(folder, model, candidates, sensitivity)
    typer.echo(f"Report: {folder / 'report.html'}")
