"""What `train` makes, and the one file that holds it: arrays and JSON in a zip, with no pickle."""

import json
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, fields, is_dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np
import pandas as pd

from gmmplus.errors import InputError
from gmmplus.features import evaluate
from gmmplus.io.files import identity, replacing
from gmmplus.ranking.classifier import Classifier
from gmmplus.ranking.folds import Split
from gmmplus.rates.significance import Background
from gmmplus.triggers.expressions import attributes_of
from gmmplus.triggers.paths import cuts_of
from gmmplus.triggers.production import LAGS_PER_SUPER_LAG, SOME_FLAGS, Selection
from gmmplus.triggers.segments import coalesce, within
from gmmplus.triggers.table import detector_times

FORMAT_VERSION = 2
_SAME_TIME = 1e-3  # seconds: a training signal is still known once a table has rounded its time


@dataclass(frozen=True)
class Period:
    """The mixtures of one network over one span of time, and the background that calibrates them.

    `background` and `signals` hold the attributes, times and held-out `T` of those triggers.
    """

    name: str
    detectors: list[str]
    rho: str | None
    selection: Selection  # the background's
    span: np.ndarray  # the GPS times between which it scores
    features: list[str]
    split: Split
    folds: list[Classifier]
    background: pd.DataFrame
    background_files: list[str]
    background_seconds: float
    zero_lag_seconds: float
    segments: np.ndarray  # the (start, stop) of the time that the background covers
    signals: pd.DataFrame
    spent_signals: np.ndarray  # times of the signals that no fold held out
    training: dict[str, Any]  # what was chosen, and from what

    @property
    def network(self) -> str:
        return "".join(self.detectors)

    @property
    def label(self) -> str:
        return self.name or self.network or "search"

    @cached_property
    def calibration(self) -> Background:
        rows, seconds = self.background, self.background_seconds
        return Background(rows["T"].to_numpy(), detector_times(rows), seconds, self.segments)

    @cached_property
    def memorable(self) -> str | None:
        """Why the stored rates hold for this time only: folds may know its glitches by heart."""
        if self.split.by == "slide":
            return "the model was split by slide"
        if len(self.detectors) < 2 and (self.background["slide"] >= LAGS_PER_SUPER_LAG).any():
            return "the model's background has super-lags, but only one detector's times"
        return None

    def scoring(self, triggers: pd.DataFrame) -> np.ndarray:
        """The folds that score each trigger, shape (folds, triggers). None of them saw it."""
        times = detector_times(triggers)
        dealt, spent = (within(times[:, 0], moments) for moments in self._signal_moments)
        return self.split.scoring(times, triggers["slide"].to_numpy(), dealt) & ~spent

    @cached_property
    def _signal_moments(self) -> list[np.ndarray]:
        times = np.asarray(self.signals.get("time[0]", [])), self.spent_signals
        return [coalesce(each[:, None] + [-_SAME_TIME, _SAME_TIME]) for each in times]

    def by_fold(self, triggers: pd.DataFrame) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each fold, the rows that it scores and its T for them."""
        points = evaluate(self.features, triggers)
        for classifier, scores in zip(self.folds, self.scoring(triggers), strict=True):
            rows = np.flatnonzero(scores)
            yield rows, classifier(points if len(rows) == len(points) else points[rows])

    def statistic(self, triggers: pd.DataFrame) -> np.ndarray:
        """T from a fold that never saw the trigger, or the mean of all; NaN if there is none."""
        total, weight = np.zeros((2, len(triggers)))
        for share, (rows, values) in zip(self.split.shares, self.by_fold(triggers), strict=True):
            total[rows] += share * values
            weight[rows] += share
        return (total / np.where(weight > 0, weight, np.nan)).astype(np.float32)


@dataclass(frozen=True)
class Model:
    """All that scoring needs, and what it was made from."""

    periods: list[Period]
    cut: str | None
    vetoes: dict[str, np.ndarray]
    provenance: dict[str, Any]
    identity: str  # which every result of this model carries

    @property
    def attributes(self) -> list[str]:
        return attributes_of(*(f for period in self.periods for f in period.features), self.cut)

    def save(self, path: str | Path) -> None:
        save_archive(Path(path), self)

    @staticmethod
    def load(path: str | Path) -> "Model":
        if not Path(path).is_file():
            raise InputError(f"{path}: no such model. Run `gmmplus train`, or give --model.")
        content = load_archive(Path(path))
        try:
            return rebuilt(Model, content if "identity" in content else _from_format_1(content))
        except (KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{path}: is no whole model. Give the file from `train`.") from error


def identity_of(periods: list[dict[str, Any]]) -> str:
    """From the held-out T and the livetime, which change with anything that changes a rate."""
    decisive = ("name", "features", "background_seconds", "zero_lag_seconds", "span")
    return identity(
        *([*map(own.get, decisive), own["background"]["T"].to_numpy()] for own in periods)
    )


def _from_format_1(model: dict[str, Any]) -> dict[str, Any]:
    """It did not record how its triggers were selected, but its files' names show some of that."""
    for period in model["periods"]:
        name = Path(period["background_files"][0]).name
        flags = SOME_FLAGS if ".V_" in name else None
        cuts = cuts_of(name) or ([] if name.endswith(".root") else None)
        period["selection"] = {"cuts": cuts, "flags": flags}
    return model | {"identity": identity_of(model["periods"])}


def save_archive(path: Path, value: Any) -> None:
    """A model, or any part of one."""
    arrays: dict[str, Any] = {}
    manifest = {"format_version": FORMAT_VERSION, "model": _encode(value, "model", arrays)}
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez(file, manifest=np.array(json.dumps(manifest).encode()), **arrays)


def load_archive(path: Path) -> Any:
    """What was saved, with a dict in place of each record."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            manifest = json.loads(arrays["manifest"].item())
            if manifest["format_version"] <= FORMAT_VERSION:
                return _decode(manifest["model"], arrays)
    except (OSError, EOFError, ValueError, KeyError, TypeError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: damaged, or not a gmmplus model. Train again.") from error
    raise InputError(f"{path}: has format {manifest['format_version']}. Upgrade gmmplus.")


def rebuilt(kind: Any, value: Any) -> Any:
    """The records that a type calls for, from the dicts that stand for them."""
    if get_origin(kind) is list:
        return [rebuilt(get_args(kind)[0], item) for item in value]
    if isinstance(kind, type) and is_dataclass(kind):
        types = get_type_hints(kind)
        return kind(**{name: rebuilt(types[name], item) for name, item in value.items()})
    return value


def _encode(value: Any, name: str, arrays: dict[str, Any]) -> Any:
    """JSON in which each array is replaced by its name in `arrays`."""
    if isinstance(value, np.ndarray):
        arrays[name] = value
        return {"array": name}
    if isinstance(value, list | tuple):
        return [_encode(item, f"{name}/{i}", arrays) for i, item in enumerate(value)]
    if isinstance(value, pd.DataFrame):
        kind, items = "table", {column: value[column].to_numpy() for column in value}
    elif is_dataclass(value):
        kind, items = "dict", {f.name: getattr(value, f.name) for f in fields(value)}
    elif isinstance(value, dict):
        kind, items = "dict", value
    else:
        return value
    return {kind: {key: _encode(item, f"{name}/{key}", arrays) for key, item in items.items()}}


def _decode(value: Any, arrays: Any) -> Any:
    if isinstance(value, list):
        return [_decode(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    [(kind, content)] = value.items()
    if kind == "array":
        return arrays[content]
    items = {key: _decode(item, arrays) for key, item in dict(content).items()}
    return pd.DataFrame(items, copy=False) if kind == "table" else items
