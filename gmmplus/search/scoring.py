"""`gmmplus score`: triggers and a model to ranked candidates."""

import logging
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from gmmplus.cores import map_threads
from gmmplus.errors import InputError
from gmmplus.io.units import YEAR, format_duration
from gmmplus.model import Model, Period
from gmmplus.rates.significance import Background, p_value
from gmmplus.search import backgrounds, inputs, periods
from gmmplus.settings import Settings
from gmmplus.triggers import TriggerSet
from gmmplus.triggers.expressions import attributes_of
from gmmplus.triggers.lists import read_events
from gmmplus.triggers.production import LAGS_PER_SUPER_LAG, ZERO_LAG
from gmmplus.triggers.segments import coalesce, within

log = logging.getLogger(__name__)

EVENT_WINDOW = 1.0  # seconds either side of a known event
_WHOLE_TABLE = ""


def score(
    paths: inputs.Paths,
    model: Model,
    settings: Settings | None = None,
    *,
    all_lags: bool = False,
    slide: int | None = None,
    background: inputs.Paths = (),
) -> pd.DataFrame:
    """Zero-lag candidates, best first.

    `all_lags` adds the slides. `slide` rehearses on that lag in place of zero lag. `background`
    names the slides of new time, where they are in other files.
    """
    if all_lags and slide is not None:
        raise InputError("--slide keeps zero lag closed, and --all-lags opens it. Drop one.")
    settings = settings or Settings()
    events = read_events(settings.known_events) if settings.known_events else {}
    vetoes = inputs.read_vetoes(settings, model)
    networks = inputs.read_for(model, paths, settings, inputs.SHOWN)
    named = inputs.read_for(model, background, settings, inputs.SHOWN) if background else []
    named = [inputs.as_background(found, None) for found in named]
    shares, slides = (periods.divide(sets, model, vetoes) for sets in (networks, named))
    analysis = periods.analyses(model.periods)

    tables, used = [], []
    searched: dict[str, dict[str, float]] = {name: {} for name in analysis.values()}
    for period in (period for period in model.periods if period.name in shares):
        found, stored, rank = shares[period.name], period.calibration, partial(_statistic, period)
        objection = backgrounds.objection(period, found, model, vetoes)
        searched[analysis[period.name]] |= _time_searched(period, found, settings, slide)
        if all_lags:  # so that slides are ranked once, as candidates and as background
            found = replace(found, triggers=found.triggers.assign(T=rank(found)))
        others = slides.get(period.name, found)
        if slide is not None:
            found, stored, others = _rehearsal(period, found, others, slide)
        elif not all_lags:
            found = found.unslid()
        for part, rates in backgrounds.calibrate(period, found, others, stored, rank, objection):
            tables.append(_candidates(period, part, rates, analysis[period.name], events))
            used.append(rates)
    if not tables:
        raise InputError(f"{networks[0].name}: holds no trigger. Check the path.")
    backgrounds.require_used(named, used, model)

    table = _joined(tables)
    codes = table["analysis"].cat
    if sum(_WHOLE_TABLE in times for times in searched.values()) > 1:
        raise InputError(
            "`zero_lag_time` cannot serve networks that overlap. Give each period its own."
        )
    totals = [sum(searched[name].values()) or np.nan for name in codes.categories]
    seconds = np.array(totals)[codes.codes]
    if np.isnan(seconds).any():
        log.info("No p-values: set `zero_lag_time` to the time that these triggers cover.")
    table.insert(5, "p_value", p_value(table["far"].to_numpy(), seconds, settings.trials_factor))
    table["searched_seconds"] = seconds
    if slide is not None:
        table["rehearsal"] = slide
    made_by = {
        "model_id": model.identity,
        "inputs_id": inputs.identity_of([*networks, *named], vetoes),
    }
    table = table.assign(**_labels(made_by, len(table)))
    order = np.argsort(-table["T"].to_numpy())
    if len(tables) > 1:
        order = order[np.lexsort((table["far"].to_numpy()[order], codes.codes.to_numpy()[order]))]
    columns = map_threads(lambda column: column.array[order], [table[name] for name in table])
    return pd.DataFrame(dict(zip(table, columns, strict=True)), copy=False)


def _statistic(period: Period, found: TriggerSet) -> np.ndarray:
    triggers = found.triggers
    return triggers["T"].to_numpy() if "T" in triggers else period.statistic(triggers)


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
    period: Period, found: TriggerSet, settings: Settings, slide: int | None
) -> dict[str, float]:
    """By what it is the time of, so that a whole table's counts once. NaN if it is not known."""
    if found.livetime is not None:
        return {period.label: found.slide_seconds(slide or ZERO_LAG)}
    own = settings.periods[period.name].zero_lag_time if period.name in settings.periods else None
    stated = own or settings.zero_lag_time
    new = not within(found.triggers["time[0]"].to_numpy(), period.segments).all()
    if stated and not (new and stated == period.training.get("zero_lag_time")):
        return {period.label if own else _WHOLE_TABLE: stated}
    return {period.label: np.nan if new else period.zero_lag_seconds or np.nan}


def _candidates(
    period: Period, found: TriggerSet, rates: Background, analysis: str, events: dict[float, str]
) -> pd.DataFrame:
    triggers, statistic = found.triggers, _statistic(period, found)
    log.info(
        "%s: %d triggers, against %s of %s background",
        *(period.label, len(triggers), format_duration(rates.seconds), rates.origin),
    )
    if spent := np.isnan(statistic).sum():
        log.info("  %d of them have no T or rate: the model was fitted or tuned on them", spent)
    far = rates.far(statistic)
    columns = {
        "gps_time": triggers["time[0]"],
        "T": statistic,
        "far": far,
        "ifar_years": 1 / (far * YEAR),
        "ifar_is_bound": far <= 1 / rates.seconds,
    }
    if events:
        others = rates.without(_around(events, EVENT_WINDOW))
        far = others.far(statistic)
        columns |= {"known_event": _name_events(found.times, events), "far_without_known": far}
        columns["ifar_years_without_known"] = 1 / (far * YEAR)
        columns["ifar_without_known_is_bound"] = far <= 1 / others.seconds
    if found.simulated:
        columns["injection_time"] = triggers["injection_time"]
    shown = [*inputs.SHOWN, *attributes_of(*period.features)]
    columns |= {name: triggers[name] for name in shown if name in triggers}
    columns |= {f"time_{name}": triggers[f"time[{i}]"] for i, name in enumerate(found.detectors)}
    columns["slag"], columns["lag"] = np.divmod(triggers["slide"].clip(0), LAGS_PER_SUPER_LAG)
    labels = {"network": period.network, "period": period.label, "analysis": analysis}
    columns |= _labels(labels | {"background": rates.origin}, len(triggers))
    files = [str(source.path) for source in found.sources]
    columns["file"] = pd.Categorical.from_codes(triggers["file"], files)
    return pd.DataFrame(columns | {"entry": triggers["entry"]}, copy=False)


def _labels(texts: dict[str, str], rows: int) -> dict[str, pd.Categorical]:
    same = np.zeros(rows, np.int8)
    return {key: pd.Categorical.from_codes(same, [text]) for key, text in texts.items()}


def _joined(tables: list[pd.DataFrame]) -> pd.DataFrame:
    texts = tables[0].select_dtypes("category").columns
    return pd.concat(tables, ignore_index=True).astype(dict.fromkeys(texts, "category"))


def _around(events: dict[float, str], seconds: float) -> np.ndarray:
    return coalesce(np.array(list(events))[:, None] + [-seconds, seconds])


def _name_events(times: np.ndarray, events: dict[float, str]) -> np.ndarray:
    names = np.full(len(times), "", object)
    rows = np.flatnonzero(within(times, _around(events, 2 * EVENT_WINDOW)).any(axis=1))
    close = times[rows]
    for time, name in events.items():
        names[rows[(np.abs(close - time) <= EVENT_WINDOW).any(axis=1)]] = name
    return names
