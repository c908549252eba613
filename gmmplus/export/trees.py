"""The exported trees: the triggers with their ranks, and the livetime that gmmplus counts."""

from pathlib import Path

import numpy as np
import pandas as pd
import uproot
from scipy.special import expit

from gmmplus.export.grafting import graft
from gmmplus.triggers.production import slide_number

ROWS = 500_000  # of livetime, copied at a time


def write_triggers(source: Path, rows: pd.DataFrame, target: Path) -> None:
    """As after XGBoost, rho[1] ranks and rho[2] is a probability. Both are 0 but in `rows`."""

    def rank(rho: np.ndarray) -> None:
        rho[:, 1:] = 0
        rho[rows["entry"], 1] = rows["rho"]
        rho[rows["entry"], 2:] = expit(rows["statistic"].to_numpy().clip(-80))[:, None]

    graft(source, target, "waveburst", "rho", rank)


def write_livetime(source: Path, rows: pd.DataFrame, detectors: int, target: Path) -> None:
    """Each job and lag in `rows` once, with the livetime that it has there."""
    left = rows.groupby(["run", "slide", "start[0]"])["live"].sum()

    with uproot.open({source: None}, array_cache=None) as file, uproot.recreate(target) as copy:
        tree = file["liveTime"]
        copy.mktree("liveTime", {x.name: x.interpretation.numpy_dtype for x in tree.branches})
        for part in tree.iterate(step_size=ROWS, library="np"):
            slides = slide_number(part["lag"][:, detectors], part["slag"][:, detectors])
            keys = pd.MultiIndex.from_arrays([part["run"], slides, part["start"][:, 0]])
            places = left.index.get_indexer(keys)
            part["live"] = np.append(left.to_numpy(), np.nan)[places]
            if (keep := ~np.isnan(part["live"]) & ~keys.duplicated()).any():
                left.iloc[places[keep]] = np.nan
                copy["liveTime"].extend({name: values[keep] for name, values in part.items()})
