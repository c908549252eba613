"""What one period trains on."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gmmplus.errors import InputError
from gmmplus.features import evaluate
from gmmplus.ranking import folds
from gmmplus.triggers import TriggerSet
from gmmplus.triggers.production import UNLABELLED, ZERO_LAG


@dataclass(frozen=True)
class TrainingSet:
    """Slid background and recovered signals, with their features and the livetime."""

    run: TriggerSet  # the background with its zero lag, which never trains
    background: TriggerSet
    signal: TriggerSet
    features: list[str]
    glitches: np.ndarray
    bursts: np.ndarray

    @classmethod
    def of(cls, run: TriggerSet, signal: TriggerSet, features: list[str]) -> TrainingSet:
        """In order of time, so that no fit depends on how the triggers were divided into files."""
        sets, points = [], []
        for found in (run.slid(), signal):
            own = evaluate(features, found.triggers)
            order = np.lexsort(
                [np.where(np.isfinite(own), own, 0).sum(axis=1), *found.times.T[::-1]]
            )
            sets.append(replace(found, triggers=found.triggers.iloc[order]))
            points.append(own[order])
        return cls(run, sets[0], sets[1], features, points[0], points[1])

    @property
    def seconds(self) -> float:
        return self.background.background_seconds

    @cached_property
    def undefined(self) -> dict[str, int]:
        """The features that are undefined for some triggers, and for how many."""
        counts = np.sum([(~np.isfinite(x)).sum(axis=0) for x in (self.glitches, self.bursts)], 0)
        return {text: int(n) for text, n in zip(self.features, counts, strict=True) if n}

    @cached_property
    def edges(self) -> np.ndarray:
        return folds.cell_edges(self.background.times, self.background.jobs)

    def slides(self) -> tuple[np.ndarray, np.ndarray]:
        """The slides' numbers, in order, and the livetime of each."""
        if self.background.livetime is None:  # then all that is known is the total
            slides = np.unique(self.background.triggers["slide"])
            seconds = np.full(len(slides), self.seconds / len(slides))
        else:
            total = self.background.livetime.groupby("slide")["live"].sum()
            total = total.drop(ZERO_LAG, errors="ignore")
            slides, seconds = total.index.to_numpy(), total.to_numpy()
        if UNLABELLED in slides:
            raise InputError(f"{self.background.name}: must be split by slide. Add a `lag` column.")
        return slides, seconds
