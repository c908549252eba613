"""How each injection is ranked, and against which background."""

from dataclasses import replace
from functools import partial

import numpy as np

from gmmplus.errors import InputError
from gmmplus.model import Period
from gmmplus.ranking.second_stage import has_enough
from gmmplus.rates.efficiency import Outcome
from gmmplus.rates.significance import Background
from gmmplus.search import backgrounds
from gmmplus.search.ranker import Ranker
from gmmplus.triggers import TriggerSet
from gmmplus.triggers.expressions import Defined, attributes_of, parsed


def by_mixtures(
    ranker: Ranker, found: TriggerSet, slides: TriggerSet, objection: str | None
) -> list[Outcome]:
    """Injections are ranked as the candidates that they stand for would be."""
    period = ranker.period
    if not period.scoring(found.triggers).any(axis=0).all():
        raise InputError(
            f"{found.name}: the model was fitted or tuned on these injections, "
            "so they would flatter it. Give other simulations."
        )
    if period.censuses:
        found = ranker.marked(found)
        if not has_enough(found["statistic"]):
            raise InputError(
                f"{found.name}: most of its triggers have no strain or no mdc. "
                "Give --strain and --mdc for its time, or --without-strain."
            )
    outcomes = []
    for part, rates in backgrounds.calibrate(
        period, found, slides, period.calibration, ranker.of_slides, objection
    ):
        statistic = ranker.against(rates, slides, part)[period.ranked_by]
        if rates.origin != "stored" or period.split.by == "slide":
            outcomes.append(_outcome(period, slides, part, statistic, rates))
            continue
        # In the model's own time each candidate has one fold, so it is efficiencies that average.
        each = np.full((len(part.triggers), len(period.folds)), np.nan, np.float32)
        for column, (rows, values) in zip(each.T, period.by_fold(part.triggers), strict=True):
            column[rows] = values
        each = np.where(np.isnan(each), statistic[:, None], each)
        outcome = _outcome(period, slides, part, each, rates)
        outcomes.append(replace(outcome, shares=period.split.shares.tolist()))
    return outcomes


def by_formula(
    text: str,
    noise: TriggerSet,
    period: Period,
    found: TriggerSet,
    slides: TriggerSet,
    objection: str | None,
) -> list[Outcome]:
    """The same by an expression. `noise` is the period's background, with its attributes."""
    rank = partial(_ranked, text)
    parts = backgrounds.calibrate(period, found, slides, _rates(text, noise), rank, objection)
    return [_outcome(period, slides, part, rank(part), rates) for part, rates in parts]


def without_model(text: str, noise: TriggerSet, found: TriggerSet) -> Outcome:
    statistic = _by_injection(found, _ranked(text, found))
    return Outcome(
        found.injections, statistic, _rates(text, noise), searched=noise.slide_seconds() or np.nan
    )


def _ranked(text: str, found: TriggerSet) -> np.ndarray:
    found.require(attributes_of(text))
    return np.nan_to_num(parsed(text)(Defined(found.triggers)), nan=-np.finfo(float).max)


def _rates(text: str, noise: TriggerSet) -> Background:
    slid = noise.slid()
    return Background(_ranked(text, slid), slid.times, noise.background_seconds, noise.segments)


def _outcome(
    period: Period, slides: TriggerSet, found: TriggerSet, statistic: np.ndarray, rates: Background
) -> Outcome:
    """It weighs as much as the time that was searched against that background."""
    searched, segments = period.zero_lag_seconds, period.segments
    if rates.origin != "stored":
        new = backgrounds.new_slides(period, slides)
        searched, segments = new.slide_seconds(), new.segments
    weight, statistic = searched or np.diff(segments).sum(), _by_injection(found, statistic)
    return Outcome(
        found.injections, statistic, rates, period.name, weight, searched=searched or np.nan
    )


def _by_injection(found: TriggerSet, statistic: np.ndarray) -> np.ndarray:
    assert found.injections is not None
    rows = np.full((len(found.injections), *statistic.shape[1:]), -np.inf, statistic.dtype)
    rows[found.injections.index.get_indexer(found.triggers["injection"])] = statistic
    return rows
