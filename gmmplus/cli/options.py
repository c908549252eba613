"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

Triggers = Annotated[list[Path], Argument(help="Trigger files, folders or globs.")]
Config = Annotated[Path | None, Option(help="The settings.", show_default="gmmplus.yaml")]
Model = Annotated[Path | None, Option(help="The file from `train`.", show_default="model.npz")]
Background = Annotated[
    list[Path] | None, Option(help="Background runs: a file, folder or glob. Repeat for more.")
]
Cut = Annotated[str | None, Option(help="Keep the triggers for which this is true.")]
Livetime = Annotated[
    str | None, Option(help="The livetime of a background table that has none, such as 30d.")
]
Seed = Annotated[int | None, Option(help="The same seed gives the same result.", show_default="0")]
Outputs = Annotated[
    list[Path] | None, Option(help="A .csv, .parquet, .h5, .root or .tex file. Repeat for more.")
]
Scheduler = Annotated[
    Literal["local", "condor"], Option(help="Run here, or write a DAG for `gmmplus submit`.")
]
Cluster = Annotated[
    Path | None, Option(help="What each job asks of the pool.", show_default="cluster.yaml")
]
Strain = Annotated[
    list[str] | None,
    Option(metavar="PATH", help="The detectors' strain, for the second stage. Repeat for more."),
]
Mdc = Annotated[
    list[str] | None,
    Option(metavar="PATH", help="The simulations' signals, unscaled. Repeat for more."),
]
WithoutStrain = Annotated[
    bool | None, Option("--without-strain", help="Rank by T alone, with no second stage.")
]
