"""What `train` makes, and the one file that holds it."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from followup.coherence.census import Census
from gmmplus.errors import InputError
from gmmplus.features import evaluate
from gmmplus.io import archive
from gmmplus.io.files import identity
from gmmplus.io.units import format_duration
from gmmplus.ranking import second_stage
from gmmplus.ranking.classifier import Classifier
from gmmplus.ranking.folds import Split
from gmmplus.rates.significance import Background
from gmmplus.triggers.expressions import attributes_of
from gmmplus.triggers.paths import cuts_of
from gmmplus.triggers.production import LAGS_PER_SUPER_LAG, SOME_FLAGS, Selection
from gmmplus.triggers.segments import coalesce, within
from gmmplus.triggers.table import detector_times

FORMAT_VERSION = 3
_SAME_TIME = 1e-3  # seconds: a training signal is still known once a table has rounded its time


@dataclass(frozen=True)
class Period:
    """The mixtures of one network over one span of time, and the background that calibrates them.

    `background` and `signals` hold the attributes, times and held-out `T` of those triggers; and
    with a second stage, their `log_coherence` and `statistic`.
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
    censuses: list[Census] = field(default_factory=list)  # each fold's, for the second stage

    def __repr__(self) -> str:
        seconds = format_duration(self.background_seconds)
        return f"{self.label}, {len(self.folds)} folds, {seconds} of background"

    @property
    def network(self) -> str:
        return "".join(self.detectors)

    @property
    def label(self) -> str:
        return self.name or self.network or "search"

    @property
    def ranked_by(self) -> str:
        return "statistic" if self.censuses else "T"

    @cached_property
    def first_stage(self) -> Period:
        """It ranks by T, against T's own background."""
        return replace(self, censuses=[]) if self.censuses else self

    @cached_property
    def calibration(self) -> Background:
        rows, seconds = self.background, self.background_seconds
        statistic = rows[self.ranked_by].to_numpy()
        return Background(statistic, detector_times(rows), seconds, self.segments)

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
        """For each fold, the rows that it scores and its statistic for them.

        That is T, unless there is a second stage, for which the triggers must have their weights.
        """
        points = evaluate(self.features, triggers)
        weights = second_stage.weights_of(triggers) if self.censuses else np.empty(0)
        for fold, scores in enumerate(self.scoring(triggers)):
            rows = np.flatnonzero(scores)
            values = self.folds[fold](points if len(rows) == len(points) else points[rows])
            if self.censuses:
                values = second_stage.combined(values, weights[rows], self.censuses[fold])
            yield rows, values

    def statistic(self, triggers: pd.DataFrame) -> np.ndarray:
        """From a fold that never saw the trigger, or the mean of all; NaN if there is none."""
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

    @cached_property
    def attributes(self) -> list[str]:
        features = [text for period in self.periods for text in period.features]
        return attributes_of(*features, self.cut, *second_stage.ATTRIBUTES * self.has_second_stage)

    @property
    def has_second_stage(self) -> bool:
        return any(period.censuses for period in self.periods)

    def __repr__(self) -> str:
        return f"<Model {self.identity}: {'; '.join(map(repr, self.periods))}>"

    def save(self, path: str | Path) -> None:
        archive.save(Path(path), format_version=FORMAT_VERSION, model=self)

    @staticmethod
    def load(path: str | Path) -> Model:
        if not (path := Path(path)).is_file():
            raise InputError(f"{path}: no such model. Run `gmmplus train`, or give --model.")
        try:
            if (version := archive.load(path, "format_version")) <= FORMAT_VERSION:
                content = archive.load(path, "model")
                return archive.rebuilt(Model, _from_format_1(content) if version == 1 else content)
        except (*archive.DAMAGE, AttributeError) as error:
            raise InputError(f"{path}: damaged, or not a gmmplus model. Train again.") from error
        raise InputError(f"{path}: has format {version}. Upgrade gmmplus.")


def identity_of(periods: list[dict[str, Any]]) -> str:
    """From the held-out ranks and the livetime, which change with anything that changes a rate."""
    decisive = ("name", "features", "background_seconds", "zero_lag_seconds", "span")
    return identity(
        *(
            [*map(own.get, decisive), *own["background"].filter(["T", "statistic"]).to_numpy().T]
            for own in periods
        )
    )


def _from_format_1(model: dict[str, Any]) -> dict[str, Any]:
    """It did not record how its triggers were selected, but its files' names show some of that."""
    for period in model["periods"]:
        name = Path(period["background_files"][0]).name
        flags = SOME_FLAGS if ".V_" in name else None
        cuts = cuts_of(name) or ([] if name.endswith(".root") else None)
        period["selection"] = {"cuts": cuts, "flags": flags}
    return model | {"identity": identity_of(model["periods"])}
