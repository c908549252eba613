"""`gmmplus demo`"""

import shutil
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from typing import Annotated

import typer

from gmmplus.cli import report, score, sensitivity, train
from gmmplus.errors import InputError

DATA = Path(__file__).parents[1] / "demo_data"
BASELINE = "rho[0] * (netcc[0] > 0.8)"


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
        _announce("train")
        train.train()
        _announce("score background --followup followup.yaml")
        score.score([Path("background")], followup=Path("followup.yaml"))
        _announce(f'sensitivity --compare "{BASELINE}"')
        sensitivity.sensitivity(compare=BASELINE)
    _announce(f"report {folder}")
    report.report(folder)


def _present(folder: Path) -> Callable[[str, list[str]], list[str]]:
    """A second run leaves the first one's files as the user has edited them."""
    return lambda source, names: [
        name for name in names if (folder / Path(source).relative_to(DATA) / name).is_file()
    ]


def _announce(command: str) -> None:
    typer.secho(f"\n$ gmmplus {command}", bold=True)
