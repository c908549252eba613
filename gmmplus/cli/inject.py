"""`gmmplus inject`"""

import re
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option
from typer.core import TyperCommand


class Command(TyperCommand):
    """Takes `--detectors L1 H1`, where an option otherwise has one value."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        words: list[str] = []
        for word in args:
            if words[-2:-1] == ["--detectors"] and re.fullmatch(r"[A-Za-z]\d", word):
                words.append("--detectors")
            words.append(word)
        return super().parse_args(ctx, words)


def inject(
    population: Annotated[
        str,
        typer.Argument(
            help="recommended, wnb or adhoc; a model of the follow-up; a table of time, h+ and hx, "
            "or a folder of them; or a YAML file."
        ),
    ],
    start: Annotated[int, Option(metavar="GPS", help="The first second of the frames.")],
    end: Annotated[int, Option(metavar="GPS", help="Where they end.")],
    output: Annotated[Path, Option(help="The folder for the frames and lists.")],
    detectors: Annotated[list[str] | None, Option(help="Names.", show_default="L1 H1")] = None,
    seed: Annotated[int, Option(min=0, help="The same seed gives the same signals.")] = 0,
    rate: Annotated[int, Option(help="Samples a second: cWB's inRate.")] = 4096,
    spacing: Annotated[
        float | None, Option(help="Seconds between signals.", show_default="5, or as they need")
    ] = None,
    psd: Annotated[
        list[str] | None,
        Option(
            help="The PSD that SNRs refer to: a file or a curve's name, or L1=FILE for each.",
            show_default="O3's",
        ),
    ] = None,
    band: Annotated[tuple[float, float], Option(help="Of the SNRs, in Hz.")] = (16, 1024),
) -> None:
    """Write simulated signals as frames and lists, for cWB or pycWB to search."""
    from gmmplus import injections

    summary = injections.inject(
        population,
        (start, end),
        output,
        detectors=[name for text in detectors or ["L1,H1"] for name in re.split("[, ]+", text)],
        seed=seed,
        rate=rate,
        spacing=spacing,
        psds=psd or [],
        band=band,
    )
    typer.echo(summary)
