"""`gmmplus demo`"""

import shutil
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from typing import Annotated

import typer

from gmmplus.cli import export, report, score, sensitivity, train
from gmmplus.demo import DATA
from gmmplus.errors import InputError

STRAIN, MDC = ["strain"], ["mdc"]


def demo(
    folder: Annotated[Path, typer.Argument(help="Where to work.")] = Path("gmmplus-demo"),
) -> None:
    """Run a whole search on bundled cWB files: real cWB output, on simulated noise."""
    config = folder / "gmmplus.yaml"
    try:
        ours = config.is_file() and config.read_bytes() == (DATA / config.name).read_bytes()
        if not ours and folder.exists() and any(folder.iterdir()):
            raise InputError(
                f"{folder}: holds files that the demo might replace. Name a new folder."
            )
        shutil.copytree(DATA, folder, dirs_exist_ok=True, ignore=_present(folder))
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror or error}. Name another folder.") from error
    with chdir(folder):
        if not Path("strain/H1_psd.txt").exists():  # which is written last
            from gmmplus.demo.strain import write_strain

            write_strain(Path())
        _announce("train --strain strain")
        train.train(strain=STRAIN)
        _announce("score background --strain strain --followup followup.yaml")
        score.score([Path("background")], followup=Path("followup.yaml"), strain=STRAIN)
        _announce("sensitivity --strain strain --mdc mdc")
        sensitivity.sensitivity(strain=STRAIN, mdc=MDC)
        _announce("export background --strain strain --output exported")
        export.export([Path("background")], Path("exported"), strain=STRAIN)
    _announce(f"report {folder}")
    report.report(folder)


def _present(folder: Path) -> Callable[[str, list[str]], list[str]]:
    """A second run leaves the first one's files as the user has edited them."""
    return lambda source, names: [
        name for name in names if (folder / Path(source).relative_to(DATA) / name).is_file()
    ]


def _announce(command: str) -> None:
    typer.secho(f"\n$ gmmplus {command}", bold=True)
