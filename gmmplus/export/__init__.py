"""`gmmplus export`: cWB's own files again, with the model's ranking where XGBoost's would be."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from gmmplus.errors import InputError
from gmmplus.export import trees
from gmmplus.io.files import replacing, reserving
from gmmplus.model import Model
from gmmplus.rates.significance import Background
from gmmplus.search import backgrounds, inputs, periods, scoring, strain
from gmmplus.search.ranker import Ranker
from gmmplus.settings import Settings
from gmmplus.triggers import TriggerSet
from gmmplus.triggers.paths import companion
from gmmplus.triggers.production import ZERO_LAG, Source
from gmmplus.triggers.selection import recovered

TAG = "GMM"  # so `cwb_report M1.GMM create`
LOWEST, HIGHEST = 4, 15  # of rho in cWB's report, by default
SCALE = 20  # the statistic that lies three quarters of the way up that range
STEP = 0.01  # between the thresholds of far_rho.txt


def as_rho(statistic: np.ndarray) -> np.ndarray:
    """In the same order, but within the range that cWB's histograms cover."""
    share = 0.5 + np.arctan(np.asarray(statistic, float) / SCALE) / np.pi
    return (LOWEST + (HIGHEST - LOWEST) * share).astype(np.float32)


def export_to_cwb(
    paths: inputs.Paths,
    model: Model | str | Path,
    output: str | Path,
    settings: Settings | None = None,
) -> list[Path]:
    """Write each file with its triggers ranked, its companion and `far_rho.txt`: these paths."""
    settings, folder = settings or Settings(), Path(output)
    model = strain.as_asked(inputs.as_model(model), settings)
    vetoes = inputs.read_vetoes(settings, model)
    networks = inputs.read_for(model, paths, settings, inputs.SHOWN)
    targets = _targets([source for found in networks for source in found.sources], folder)
    triggers, livetimes, tables = [], [], {}
    shares = periods.divide(networks, model, vetoes)
    for period in (period for period in model.periods if period.name in shares):
        found = shares[period.name]
        objection = backgrounds.objection(period, found, model, vetoes)
        found = recovered(found, settings.time_windows)  # cWB's report would count each trigger
        found = (ranker := Ranker(period, settings)).marked(found)
        for part, ranks, rates in scoring.ranked(ranker, found, None, objection, True, None):
            statistic = ranks[period.ranked_by]
            columns = {"entry": part["entry"], "statistic": statistic, "rho": as_rho(statistic)}
            triggers.append(pd.DataFrame(columns).assign(path=_paths(part, part["file"])).dropna())
            tables[f"{period.label}_{rates.origin}"] = rates
        livetimes += _livetime(found)

    rows = dict(list(pd.concat(triggers).groupby("path")))
    live = dict(list(pd.concat(livetimes).groupby("path"))) if livetimes else {}
    names = (
        ["far_rho.txt"]
        if len(tables) == 1
        else [f"far_rho_{n}.txt" for n in range(1, len(tables) + 1)]
    )
    written = []
    with reserving(*targets.values()), ExitStack() as files:

        def scratch(path: Path) -> Path:
            written.append(path)
            return files.enter_context(replacing(path))

        for found in networks:
            for source in found.sources:
                target, name = targets[source.path], str(source.path)
                trees.write_triggers(source.path, rows.get(name, triggers[0][:0]), scratch(target))
                if found.simulated:
                    shutil.copyfile(source.exposure, scratch(companion(target, "mdc")))
                else:
                    own = live.get(name, livetimes[0][:0])
                    copy = scratch(companion(target, "live"))
                    trees.write_livetime(source.exposure, own, len(source.detectors), copy)
        for name, rates in zip(names, tables.values(), strict=True):
            scratch(folder / name).write_text("".join(_far_rho(rates)))
    return written


def _targets(sources: list[Source], folder: Path) -> dict[Path, Path]:
    targets: dict[Path, Path] = {}
    for source in sources:
        if source.format != "cWB":
            raise InputError(f"{source.path}: only cWB's own files can be exported. Use `score`.")
        target = folder / f"wave_{source.path.stem.removeprefix('wave_')}.{TAG}.root"
        if target in targets.values():
            raise InputError(
                f"{source.path}: has another input's name. Export it to its own folder."
            )
        targets[source.path] = target
    return targets


def _paths(found: TriggerSet, files: np.ndarray) -> np.ndarray:
    return np.array([str(source.path) for source in found.sources], object)[files]


def _livetime(found: TriggerSet) -> list[pd.DataFrame]:
    """Less vetoed time, and less the slides that trained the model and so have no rank."""
    if (rows := found.livetime) is None:
        return []
    spent = np.unique(found["slide"][np.isnan(found["T"])])
    rows = rows[~rows["slide"].isin(spent[spent != ZERO_LAG])]
    return [rows.assign(path=_paths(found, rows["file"].to_numpy()))]


def _far_rho(rates: Background) -> Iterator[str]:
    """As cWB's report writes it: each threshold, and the rate in Hz strictly above it."""
    thresholds = np.arange(LOWEST / STEP, HIGHEST / STEP) * STEP
    louder = replace(rates, statistic=as_rho(rates.statistic)).louder(
        np.nextafter(thresholds, np.inf)
    )
    for threshold, count in zip(thresholds[louder > 0], louder[louder > 0], strict=True):
        yield f"{threshold:g}\t\t{count / rates.seconds:g}\n"
