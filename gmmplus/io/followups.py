"""A finished follow-up's folder: its result, its posteriors, and the series that its page draws."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd

from gmmplus.io.files import buffered, replacing, write_text

FORMAT = 1
SERIES, RESULT, REPORT = "data.h5", "result.json", "report.html"
SKY_MAP, SKY, WAVEFORMS = "skymap.fits", "fits/sky.npz", "fits/waveforms.npz"
FIT, CHECK, BILBY = "fits/{}.parquet", "checks/{}.parquet", "{}_result.json"  # of a label


def write(folder: Path, series: Mapping[str, np.ndarray], result: Mapping[str, Any]) -> None:
    """The result goes last, so that a folder with one has the rest."""
    with (
        replacing(folder / SERIES) as scratch,
        buffered(scratch) as memory,
        h5py.File(memory, "w") as file,
    ):
        file.update(series)
    write_text(folder / RESULT, json.dumps(result, indent=2, allow_nan=False) + "\n")


def withdraw(folder: Path) -> None:
    """Remove any earlier verdict, which must not outlive the files that it rests on."""
    for name in (REPORT, RESULT, SKY_MAP):
        (folder / name).unlink(missing_ok=True)


def read_result(folder: Path) -> dict[str, Any] | None:
    """The folder's result, if it has a whole one in this format."""
    try:
        result = json.loads((folder / RESULT).read_bytes())
    except OSError, ValueError:
        return None
    return result if isinstance(result, dict) and result.get("format") == FORMAT else None


def read_posterior(folder: Path, label: str) -> pd.DataFrame:
    """pandas would copy the table's `attrs` at every operation, so they are left behind."""
    table = pd.read_parquet(folder / FIT.format(label))
    table.attrs = {}
    return table
