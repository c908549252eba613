"""`gmmplus score`: triggers and a model to ranked candidates."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from gmmplus.errors import InputError
from gmmplus.io.units import format_duration
from gmmplus.model import Model, Period
from gmmplus.ranking.second_stage import ATTRIBUTES
from gmmplus.rates.significance import Background, p_value
from gmmplus.search import backgrounds, candidates, inputs, periods, strain
from gmmplus.search.ranker import Ranker
from gmmplus.settings import Settings
from gmmplus.triggers import TriggerSet
from gmmplus.triggers.expressions import attributes_of
from gmmplus.triggers.lists import read_events
from gmmplus.triggers.production import ZERO_LAG
from gmmplus.triggers.segments import within

log = logging.getLogger(__name__)

_WHOLE_TABLE = ""


def score(
    paths: inputs.Paths | pd.DataFrame,
    model: Model | str | Path,
    settings: Settings | None = None,
    *,
    all_lags: bool = False,
    slide: int | None = None,
    background: inputs.Paths = (),
) -> pd.DataFrame:
    """Zero-lag candidates, best first.

    `paths` may be a data frame with the columns of a candidate table, and `model` a model's file.
    `all_lags` adds the slides. `slide` rehearses on that lag in place of zero lag. `background`
    names the slides of new time, where they are in other files.
    """
    if all_lags and slide is not None:
        raise InputError("--slide keeps zero lag closed, and --all-lags opens it. Drop one.")
    settings = settings or Settings()
    trained = inputs.as_model(model)
    model = strain.as_asked(trained, settings)
    events = read_events(settings.known_events) if settings.known_events else {}
    vetoes = inputs.read_vetoes(settings, model)
    networks = inputs.read_for(model, paths, settings, inputs.SHOWN)
    named = inputs.read_for(model, background, settings, inputs.SHOWN) if background else []
    named = [inputs.as_background(found, None) for found in named]
    shares, slides = (periods.divide(sets, model, vetoes) for sets in (networks, named))
    if not shares:
        raise InputError(f"{networks[0].name}: holds no trigger. Check the path.")
    analyses = periods.analyses(model.periods)
    searched = _time_searched(model, shares, analyses, settings, slide)
    made_by = {
        "model_id": model.identity,
        "inputs_id": inputs.identity_of([*networks, *named], vetoes),
    }

    parts, used = [], []
    for period in (period for period in model.periods if period.name in shares):
        found, analysis = shares[period.name], analyses[period.name]
        objection = backgrounds.objection(period, found, model, vetoes)
        shown = [*inputs.SHOWN, *attributes_of(*period.features, model.cut)]
        shown += ATTRIBUTES if period.censuses else []
        labels = {"network": period.network, "period": period.label, "analysis": analysis}
        for part, ranks, rates in ranked(
            Ranker(period, settings), found, slides.get(period.name), objection, all_lags, slide
        ):
            statistic = ranks[period.ranked_by]
            if trained.has_second_stage and not period.censuses:
                ranks |= {"log_coherence": np.full_like(statistic, np.nan), "statistic": statistic}
            columns = candidates.rated(part, ranks, rates, events)
            columns |= candidates.described(part, shown, labels | {"background": rates.origin})
            columns["searched_seconds"] = np.full(len(statistic), searched[analysis])
            columns["p_value"] = p_value(columns["far"], searched[analysis], settings.trials_factor)
            if slide is not None:
                columns["rehearsal"] = np.full(len(statistic), slide)
            parts.append(columns | made_by)
            used.append(rates)
    backgrounds.require_used(named, used, model)
    table = candidates.best_first(parts)
    if events and slide is None and "injection_time" not in table:
        table.attrs["unmatched"] = candidates.unmatched(events, table, list(shares.values()))
    return table


def ranked(
    ranker: Ranker,
    found: TriggerSet,
    slides: TriggerSet | None,
    objection: str | None,
    all_lags: bool,
    slide: int | None,
) -> Iterator[tuple[TriggerSet, dict[str, np.ndarray], Background]]:
    """A period's candidates, with their ranks and their background: of its own time, and of new."""
    period, rank = ranker.period, ranker.of_slides
    stored = period.calibration
    if all_lags:  # so that slides are ranked once, as candidates and as background
        found = ranker.marked(found)
    slides = slides or found
    if slide is not None:
        found, stored, slides = _rehearsal(period, found, slides, slide)
    elif not all_lags:
        found = found.unslid()
    for part, rates in backgrounds.calibrate(period, found, slides, stored, rank, objection):
        ranks = ranker.against(rates, slides, part)
        statistic = ranks[period.ranked_by]
        log.info(
            "%s: %d triggers, against %s of %s background",
            *(period.label, len(statistic), format_duration(rates.seconds), rates.origin),
        )
        if spent := np.isnan(statistic).sum():
            log.info("  %d of them have no T or rate: the model was fitted or tuned on them", spent)
        yield part, ranks, rates


def _rehearsal(
    period: Period, found: TriggerSet, others: TriggerSet, slide: int
) -> tuple[TriggerSet, Background, TriggerSet]:
    """One slide's triggers; and the stored background and the other slides, without them."""
    if slide == ZERO_LAG or not found.slide_seconds(slide):
        raise InputError(f"{found.name}: has no slide {slide}. Give a lag number other than 0.")
    found = found.where(found.triggers["slide"] == slide)
    if not period.scoring(found.triggers).any(axis=0).all():
        free = period.background["slide"].min()
        raise InputError(f"the model was fitted on slide {slide}. Rehearse on another: {free}.")
    rows = period.background
    own = (rows["slide"] == slide) & within(rows["time[0]"].to_numpy(), found.segments)
    left = period.background_seconds - found.during(period.segments).slide_seconds(slide)
    stored = replace(period, background=rows[~own], background_seconds=left).calibration
    assert others.livetime is not None
    others = replace(others, livetime=others.livetime[others.livetime["slide"] != slide])
    return found, stored, others.where(others.triggers["slide"] != slide)


def _time_searched(
    model: Model,
    shares: dict[str, TriggerSet],
    analyses: dict[str, str],
    settings: Settings,
    slide: int | None,
) -> dict[str, float]:
    """By analysis, the seconds that p-values refer to; NaN if they are not known."""
    times: dict[str, dict[str, float]] = defaultdict(dict)
    for period in model.periods:
        if found := shares.get(period.name):
            times[analyses[period.name]] |= _own_time(period, found, settings, slide)
    if sum(_WHOLE_TABLE in each for each in times.values()) > 1:
        raise InputError(
            "`zero_lag_time` cannot serve networks that overlap. Give each period its own."
        )
    seconds = {analysis: sum(each.values()) or np.nan for analysis, each in times.items()}
    if np.isnan(list(seconds.values())).any():
        log.info("No p-values: set `zero_lag_time` to the time that these triggers cover.")
    return seconds


def _own_time(
    period: Period, found: TriggerSet, settings: Settings, slide: int | None
) -> dict[str, float]:
    """By what it is the time of, so that a whole table's counts once."""
    if found.livetime is not None:
        return {period.label: found.slide_seconds(slide or ZERO_LAG)}
    own = settings.periods[period.name].zero_lag_time if period.name in settings.periods else None
    stated = own or settings.zero_lag_time
    new = not within(found.times[:, 0], period.segments).all()
    if stated and not (new and stated == period.training.get("zero_lag_time")):
        return {period.label if own else _WHOLE_TABLE: stated}
    return {period.label: np.nan if new else period.zero_lag_seconds or np.nan}
