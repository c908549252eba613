"""How each recipe divides a period's triggers between fitting and measuring rates."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from gmmplus.cores import track
from gmmplus.errors import InputError
from gmmplus.features import EMPHASIS, LOUDNESS, evaluate
from gmmplus.io.units import format_duration, parse_duration
from gmmplus.ranking import ensemble, folds, grid
from gmmplus.ranking.classifier import Classifier, require_enough
from gmmplus.rates.significance import Background
from gmmplus.settings import Settings
from gmmplus.triggers import TriggerSet
from gmmplus.triggers.expressions import Defined, Expression
from gmmplus.triggers.production import UNLABELLED, ZERO_LAG

log = logging.getLogger(__name__)

_ROUND_IFARS = ["1s", "1min", "10min", "1h", "6h", "1d", "7d", "30d", "1yr", "5yr", "50yr", "100yr"]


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
    def of(cls, run: TriggerSet, signal: TriggerSet, features: list[str]) -> "TrainingSet":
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


@dataclass(frozen=True)
class Fitted:
    split: folds.Split
    folds: list[Classifier]
    seconds: float  # the livetime that is held out
    held_out_signals: np.ndarray
    choices: dict[str, Any]
    ifar: float | None = None  # where it was tuned, if it was
    spent_signals: np.ndarray = field(default_factory=lambda: np.empty(0))


# Makes independent calls of one function, and so holds all of training's long work.
Fitter = Callable[[Callable[..., Any], Iterable[dict[str, Any]]], list[Any]]


def fit_here(function: Callable[..., Any], calls: Iterable[dict[str, Any]]) -> list[Any]:
    return [function(**arguments) for arguments in calls]


def reachable_ifar(wanted: float | None, livetime: float) -> float:
    """The iFAR asked for, up to the livetime; by default a round one that ten triggers set."""
    if wanted is None:
        usable = (ifar for ifar in map(parse_duration, _ROUND_IFARS) if ifar <= livetime / 10)
        return max(usable, default=livetime)
    if wanted > livetime:
        log.info("  %s is out of reach: using %s", *map(format_duration, (wanted, livetime)))
    return min(wanted, livetime)


def cross_split(data: TrainingSet, count: int) -> folds.Split:
    """Folds that between them hold out all of the background."""
    times, slide = data.background.times, data.background.triggers["slide"].to_numpy()
    if split := folds.by_time(data.edges, times, slide, count):
        return split
    slides, seconds = data.slides()
    count = max(2, min(count, len(slides)))
    part = folds.divide_slides(slides, seconds, [1 / count] * count, np.random.default_rng(0))
    return folds.by_slide(data.edges, times, slides, part == np.arange(count)[:, None])


def training_rows(data: TrainingSet, split: folds.Split) -> tuple[np.ndarray, np.ndarray]:
    """The signals and the background that each fold may train on, as (folds, triggers) masks."""
    background, signal = (
        (found.times, found.triggers["slide"].to_numpy())
        for found in (data.background, data.signal)
    )
    return split.assign(*signal) != np.arange(len(split))[:, None], split.training(*background)


def cross_fit(data: TrainingSet, settings: Settings, fit: Fitter = fit_here) -> Fitted:
    """Nothing here is drawn from the seed, which must not move a rate."""
    split = cross_split(data, settings.folds)
    bursts, glitches = training_rows(data, split)
    signal_counts = settings.signal_components or ensemble.default_counts(bursts.sum(1).min())
    counts = settings.background_components or ensemble.default_counts(glitches.sum(1).min())
    require_enough(data.bursts[bursts[bursts.sum(1).argmin()]], signal_counts, "signal")
    require_enough(data.glitches[glitches[glitches.sum(1).argmin()]], counts, "background")
    log.info(
        "  %d folds by %s, each averaging mixtures of %s signal and %s background components",
        *(len(split), split.by, list(signal_counts), list(counts)),
    )
    emphasis, formula = np.ones(len(data.bursts)), Expression(EMPHASIS)
    if set(formula.attributes) <= set(data.signal.triggers):
        emphasis = np.nan_to_num(formula(Defined(data.signal.triggers)), nan=1).clip(0.01, 1000)
    fitted = np.array(data.features) != LOUDNESS
    calls = (
        {
            "signal": data.bursts[np.ix_(bursts[k], fitted)],
            "background": data.glitches[np.ix_(glitches[k], fitted)],
            "signal_counts": signal_counts,
            "background_counts": counts,
            "rng": np.random.default_rng(k),
            "emphasis": emphasis[bursts[k]],
        }
        for k in track(range(len(split)), "Fitting folds")
    )
    classifiers = fit(ensemble.fit_ensemble, calls)
    for place in np.flatnonzero(~fitted).tolist():
        classifiers = [ensemble.with_loudness(each, place) for each in classifiers]
    choices = {"signal_components": signal_counts, "background_components": counts}
    return Fitted(split, classifiers, data.seconds, np.ones(len(data.bursts), bool), choices)


def tune_grid(data: TrainingSet, settings: Settings, fit: Fitter = fit_here) -> Fitted:
    rng = np.random.default_rng(settings.seed)
    slides, seconds = data.slides()
    shares = [settings.validation_share, settings.test_share]
    parts = folds.divide_slides(slides, seconds, [1 - sum(shares), *shares], rng)
    part = parts[np.searchsorted(slides, data.background.triggers["slide"])]
    triggers = data.signal.triggers
    # An injection goes to one side with all its amplitudes.
    identity = np.unique(triggers.get("injection_time", triggers["time[0]"]), return_inverse=True)[
        1
    ]
    validates = (rng.permutation(identity.max() + 1) + 0.5)[identity] < (
        settings.signal_validation_share * (identity.max() + 1)
    )
    training = data.bursts[~validates], data.glitches[part == 0]
    validation = data.bursts[validates], data.glitches[part == 1]
    counts = (
        settings.signal_components or grid.default_counts(len(training[0])),
        settings.background_components or grid.default_counts(len(training[1])),
    )
    require_enough(training[0], counts[0], "signal")
    require_enough(training[1], counts[1], "background")

    livetime, kept = (float(seconds[parts == k].sum()) for k in (1, 2))
    ifar = reachable_ifar(settings.ifar, livetime)
    rank = Background(np.empty(0), np.empty(0), livetime).rank(ifar)
    call = {"training": training, "validation": validation, "counts": counts, "rank": rank}
    [(classifier, efficiency)] = fit(grid.search_grid, [call | {"rng": rng}])
    log.info(
        "  of %d to %d signal and %d to %d background components, chose %d and %d,\n"
        "  tuned at an iFAR of %s, a threshold set by %d validation triggers",
        *(counts[0][0], counts[0][-1], counts[1][0], counts[1][-1]),
        *(len(classifier.signal), len(classifier.background), format_duration(ifar), rank),
    )
    split = folds.by_slide(data.edges, data.background.times, slides, (parts == 2)[None])
    choices = {
        "signal_components": counts[0],
        "background_components": counts[1],
        "grid": efficiency,
        "tuned_at": ifar,
    }
    spent = triggers["time[0]"].to_numpy()
    return Fitted(split, [classifier], kept, validates, choices, min(ifar, kept), spent)


RECIPES = {"ensemble": cross_fit, "paper": tune_grid}
