"""The command line: short commands, each importing the library only when it runs."""

import gc
import logging
import sys
from typing import Annotated

import typer

from followup.errors import FollowupError
from gmmplus.cli import (
    dag,
    demo,
    export,
    followup,
    inject,
    inspect,
    report,
    score,
    sensitivity,
    train,
)
from gmmplus.cores import RARELY
from gmmplus.errors import InputError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(demo.demo)
app.command(cls=inject.Command)(inject.inject)
app.command()(inspect.inspect)
app.command()(train.train)
app.command()(score.score)
app.command()(sensitivity.sensitivity)
app.command()(followup.followup)
app.command()(followup.campaign)
app.command()(dag.submit)
app.command()(dag.status)
app.command()(report.report)
app.command()(export.export)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"gmmplus {version('gmmplus')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Rank coherent WaveBurst triggers with Gaussian mixtures, and follow up the best."""


def main() -> None:
    """Run a command. Bad input ends in a short message, not a traceback."""
    gc.set_threshold(RARELY)  # importing pandas and uproot would set off hundreds of collections
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    arguments = sys.argv[1:]
    del sys.argv[1:]  # bilby reads flags from here when it is imported
    for name in ("gmmplus", "followup"):
        logging.getLogger(name).addHandler(logging.StreamHandler())
        logging.getLogger(name).setLevel(logging.INFO)
    try:
        app(arguments, prog_name="gmmplus")
    except (InputError, FollowupError) as error:
        sys.exit(f"error: {error}")
    finally:
        gc.freeze()  # nor is there anything to gain from one at exit
