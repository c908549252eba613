"""`gmmplus inspect`"""

from typing import Annotated

import typer

from gmmplus.cli import options


def inspect(
    paths: options.Triggers,
    json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Say what trigger files hold and whether they can be used, or what made a model."""
    from json import dumps

    import gmmplus
    from gmmplus.report import summaries

    facts = gmmplus.inspect(paths)
    typer.echo(
        dumps(facts, indent=2)
        if json
        else (summaries.origins if facts["kind"] == "model" else summaries.contents)(facts)
    )
