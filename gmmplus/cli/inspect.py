"""`gmmplus inspect`"""

from pathlib import Path
from typing import Annotated

import typer


def inspect(
    paths: Annotated[list[Path], typer.Argument(help="Trigger files, folders or globs.")],
    json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Say what trigger files hold, and whether they can be used."""
    from json import dumps

    import gmmplus
    from gmmplus.report import summaries

    facts = gmmplus.inspect(paths)
    typer.echo(dumps(facts, indent=2) if json else summaries.contents(facts))
