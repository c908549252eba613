"""How each recipe divides a period's triggers between fitting and measuring rates."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from gmmplus.features import EMPHASIS, LOUDNESS, ensemble_features, paper_features
from gmmplus.io.units import format_duration
from gmmplus.jobs import runnable
from gmmplus.ranking import ensemble, folds, grid
from gmmplus.ranking.classifier import Classifier, require_enough
from gmmplus.ranking.training_set import TrainingSet
from gmmplus.rates.significance import Background, reachable_ifar
from gmmplus.settings import Settings
from gmmplus.triggers.expressions import Defined, Expression

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Fit:
    """One fold's mixtures."""

    classifier: Classifier
    findings: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Plan:
    """What each fold of a period holds out, and the call that fits it."""

    data: TrainingSet
    split: folds.Split
    fit: Callable[..., Fit]
    arguments: Callable[[int], dict[str, Any]]  # of each fold's `fit`
    seconds: float  # the livetime that is held out
    held_out_signals: np.ndarray
    choices: dict[str, Any]
    ifar: float | None = None  # where it is tuned, if it is
    spent_signals: np.ndarray = field(default_factory=lambda: np.empty(0))


class Recipe(NamedTuple):
    features: Callable[[int], list[str]]  # the default ones, for a number of detectors
    plan: Callable[[TrainingSet, Settings], Plan]


def cross_split(data: TrainingSet, count: int) -> folds.Split:
    """Folds that between them hold out all of the background."""
    times, slide = data.background.times, data.background["slide"]
    if split := folds.by_time(data.edges, times, slide, count):
        return split
    slides, seconds = data.slides()
    count = max(2, min(count, len(slides)))
    part = folds.divide_slides(slides, seconds, [1 / count] * count, np.random.default_rng(0))
    return folds.by_slide(data.edges, times, slides, part == np.arange(count)[:, None])


def training_rows(data: TrainingSet, split: folds.Split) -> tuple[np.ndarray, np.ndarray]:
    """The signals and the background that each fold may train on, as (folds, triggers) masks."""
    background, signal = ((found.times, found["slide"]) for found in (data.background, data.signal))
    return split.assign(*signal) != np.arange(len(split))[:, None], split.training(*background)


def plan_cross_fit(data: TrainingSet, settings: Settings) -> Plan:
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

    def arguments(fold: int) -> dict[str, Any]:
        return {
            "signal": data.bursts[np.ix_(bursts[fold], fitted)],
            "background": data.glitches[np.ix_(glitches[fold], fitted)],
            "signal_counts": signal_counts,
            "background_counts": counts,
            "emphasis": emphasis[bursts[fold]],
            "fold": fold,
            "loudness": np.flatnonzero(~fitted).tolist(),
        }

    choices = {"signal_components": signal_counts, "background_components": counts}
    every = np.ones(len(data.bursts), bool)
    return Plan(data, split, _fit_fold, arguments, data.seconds, every, choices)


@runnable
def _fit_fold(fold: int, loudness: list[int], **training: Any) -> Fit:
    """`loudness` says where that feature stands, which is not fitted."""
    classifier = ensemble.fit_ensemble(**training, rng=np.random.default_rng(fold))
    return Fit(reduce(ensemble.with_loudness, loudness, classifier))


def plan_grid(data: TrainingSet, settings: Settings) -> Plan:
    rng = np.random.default_rng(settings.seed)
    slides, seconds = data.slides()
    shares = [settings.validation_share, settings.test_share]
    parts = folds.divide_slides(slides, seconds, [1 - sum(shares), *shares], rng)
    part = parts[np.searchsorted(slides, data.background.triggers["slide"])]
    triggers = data.signal.triggers
    # An injection goes to one side with all its amplitudes.
    moments = triggers.get("injection_time", triggers["time[0]"])
    identity = np.unique(moments, return_inverse=True)[1]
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
    log.info(
        "  %d to %d signal and %d to %d background components,\n"
        "  tuned at an iFAR of %s, a threshold set by %d validation triggers",
        *(counts[0][0], counts[0][-1], counts[1][0], counts[1][-1], format_duration(ifar), rank),
    )
    call = {"training": training, "validation": validation, "counts": counts, "rank": rank}
    call["state"] = rng.bit_generator.state
    split = folds.by_slide(data.edges, data.background.times, slides, (parts == 2)[None])
    choices = {"signal_components": counts[0], "background_components": counts[1], "tuned_at": ifar}
    ifar, spent = min(ifar, kept), triggers["time[0]"].to_numpy()
    return Plan(data, split, _fit_grid, lambda _: call, kept, validates, choices, ifar, spent)


@runnable
def _fit_grid(state: dict[str, Any], **search: Any) -> Fit:
    rng = np.random.default_rng()
    rng.bit_generator.state = state
    best, efficiency = grid.search_grid(**search, rng=rng)
    log.info("  chose %d and %d components", len(best.signal), len(best.background))
    return Fit(best, {"grid": efficiency})


RECIPES = {
    "ensemble": Recipe(ensemble_features, plan_cross_fit),
    "paper": Recipe(paper_features, plan_grid),
}
