"""What `train` makes, and the one file that holds it: arrays and JSON in a zip, with no pickle."""

import json
import zipfile
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gmmplus.classifier import Classifier
from gmmplus.errors import InputError
from gmmplus.expressions import attributes_of
from gmmplus.features import Bounds, evaluate
from gmmplus.files import replacing
from gmmplus.folds import Split
from gmmplus.mixture.density import Mixture
from gmmplus.significance import Background
from gmmplus.triggers.table import detector_times

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Period:
    """The mixtures of one network over one span of time, and the background that calibrates them.

    `background` and `signals` hold the attributes, times and held-out `T` of those triggers.
    """

    name: str
    detectors: list[str]
    rho: str | None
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

    @property
    def calibration(self) -> Background:
        times = detector_times(self.background)
        return Background(self.background["T"].to_numpy(), times, self.background_seconds)

    def fold_of(self, triggers: pd.DataFrame) -> np.ndarray:
        return self.split.assign(detector_times(triggers), triggers["slide"].to_numpy())

    def statistic(self, triggers: pd.DataFrame) -> np.ndarray:
        """T from a fold that never saw the trigger; NaN if there is none."""
        points, fold = evaluate(self.features, triggers), self.fold_of(triggers)
        statistic = np.full(len(triggers), np.nan, np.float32)
        for k, classifier in enumerate(self.folds):
            rows = np.flatnonzero(fold == k)
            statistic[rows] = classifier(points if len(rows) == len(points) else points[rows])
        statistic[triggers["time[0]"].isin(self.spent_signals)] = np.nan
        return statistic


@dataclass(frozen=True)
class Model:
    """All that scoring needs, and what it was made from."""

    periods: list[Period]
    cut: str | None
    vetoes: dict[str, np.ndarray]
    provenance: dict[str, Any]

    @property
    def attributes(self) -> list[str]:
        return attributes_of(*(f for period in self.periods for f in period.features), self.cut)

    def save(self, path: str | Path) -> None:
        save_archive(Path(path), self)

    @staticmethod
    def load(path: str | Path) -> "Model":
        if not Path(path).is_file():
            raise InputError(f"{path}: no such model. Run `gmmplus train`, or give --model.")
        if not isinstance(model := load_archive(Path(path)), Model):
            raise InputError(f"{path}: is only a part of a model. Give the file from `train`.")
        return model


def save_archive(path: Path, value: Any) -> None:
    """A model, or any part of one."""
    arrays: dict[str, Any] = {}
    manifest = {"format_version": FORMAT_VERSION, "model": _encode(value, "model", arrays)}
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez(file, manifest=np.array(json.dumps(manifest).encode()), **arrays)


def load_archive(path: Path) -> Any:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            manifest = json.loads(arrays["manifest"].item())
            if manifest["format_version"] == FORMAT_VERSION:
                return _decode(manifest["model"], arrays)
    except (OSError, EOFError, ValueError, KeyError, TypeError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: damaged, or not a gmmplus model. Train again.") from error
    raise InputError(f"{path}: has format {manifest['format_version']}. Upgrade gmmplus.")


# The file names these classes and their fields, so renaming one changes the format.
_RECORDS = {kind.__name__: kind for kind in (Model, Period, Split, Classifier, Bounds, Mixture)}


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
        kind, items = type(value).__name__, {f.name: getattr(value, f.name) for f in fields(value)}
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
    if kind == "table":
        return pd.DataFrame(items, copy=False)
    return items if kind == "dict" else _RECORDS[kind](**items)
