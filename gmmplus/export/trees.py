"""Copy cWB's trees with uproot, some rows and branches changed."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import awkward
import numpy as np
import pandas as pd
import uproot
from scipy.special import expit

from gmmplus.triggers.production import slide_number

ROWS = 50_000  # copied at a time
Branches = dict[str, np.ndarray]


def write_triggers(source: Path, rows: pd.DataFrame, target: Path) -> None:
    """The entries in `rows`. As after XGBoost, rho[1] ranks and rho[2] is a probability."""
    rows = rows.set_index("entry").sort_index()

    def ranked(branches: Branches, first: int) -> Branches:
        own = rows.loc[first : first + ROWS - 1]
        branches = {name: values[own.index - first] for name, values in branches.items()}
        branches["rho"][:, 1] = own["rho"]
        branches["rho"][:, 2:] = expit(own["statistic"].to_numpy().clip(-80))[:, None]
        return branches | {name: own[name].to_numpy(np.float32) for name in ("statistic", "ifar")}

    _copy(source, "waveburst", target, ranked)


def write_livetime(source: Path, rows: pd.DataFrame, detectors: int, target: Path) -> None:
    """Each job and lag in `rows` once, with the livetime that it has there."""
    left = rows.groupby(["run", "slide", "start[0]"])["live"].sum()

    def counted(branches: Branches, first: int) -> Branches:
        slides = slide_number(branches["lag"][:, detectors], branches["slag"][:, detectors])
        keys = pd.MultiIndex.from_arrays([branches["run"], slides, branches["start"][:, 0]])
        places = left.index.get_indexer(keys)
        live = np.append(left.to_numpy(), np.nan)[places]
        keep = ~np.isnan(live) & ~keys.duplicated()
        left.iloc[places[keep]] = np.nan
        return {name: values[keep] for name, values in (branches | {"live": live}).items()}

    _copy(source, "liveTime", target, counted)


def write_injections(source: Path, target: Path) -> None:
    if source.name.startswith("mdc_"):
        shutil.copyfile(source, target)
    else:
        _copy(source, "mdc", target, lambda branches, first: branches)


def _copy(
    source: Path, name: str, target: Path, change: Callable[[Branches, int], Branches]
) -> None:
    with uproot.open({source: None}, array_cache=None) as file, uproot.recreate(target) as copy:
        tree = file[name]
        plain = uproot.AsDtype, uproot.AsStrings  # and not cWB's own classes, such as sky maps
        names = [each.name for each in tree.branches if isinstance(each.interpretation, plain)]
        for first in range(0, max(tree.num_entries, 1), ROWS):
            branches = {x: tree[x].array(None, first, first + ROWS, library="np") for x in names}
            branches = change(branches, first)
            if not first:
                copy.mktree(name, {key: _kind(values) for key, values in branches.items()})
            if len(branches["run"]):
                copy[name].extend({key: _writable(values) for key, values in branches.items()})


def _kind(values: np.ndarray) -> Any:
    return "string" if values.dtype == object else np.dtype((values.dtype, values.shape[1:]))


def _writable(values: np.ndarray) -> Any:
    return awkward.Array(values.tolist()) if values.dtype == object else values
