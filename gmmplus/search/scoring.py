"""`gmmplus score`: triggers and a model to ranked candidates."""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd

from gmmplus.errors import InputError
from gmmplus.expressions import attributes_of
from gmmplus.model import Model, Period
from gmmplus.search import inputs, periods
from gmmplus.settings import Settings
from gmmplus.significance import Background, p_value
from gmmplus.threads import map_threads
from gmmplus.triggers import TriggerSet
from gmmplus.triggers.production import LAGS_PER_SUPER_LAG, ZERO_LAG
from gmmplus.triggers.segments import coalesce, covered, read_events, within
from gmmplus.units import YEAR, format_duration

log = logging.getLogger(__name__)

EVENT_WINDOW = 1.0  # seconds either side of a known event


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
    names slides of new data, to measure rates against in place of the model's own.
    """
    settings = settings or Settings()
    events = read_events(settings.known_events) if settings.known_events else {}
    vetoes = inputs.read_vetoes(settings, model)
    parts = periods.read_by_period(paths, model, settings, vetoes, inputs.SHOWN)
    if not parts:
        raise InputError(f"{inputs.listed(paths)[0]}: holds no trigger that passes the cut.")
    others = periods.read_by_period(background, model, settings, vetoes) if background else []
    fresh = {period.name: found for period, found in others}
    analysis = periods.analyses(model.periods)

    tables, searched = [], dict.fromkeys(analysis.values(), 0.0)
    for period, found in parts:
        found = periods.scored(period, found) if all_lags else found
        if not fresh:
            periods.require_vetoed_alike(period, model, vetoes)
        period = _calibrated(period, found, fresh, settings)
        if slide is not None:
            period, found = _rehearsal(period, found, slide)
        elif not all_lags:
            found = inputs.unslid(found)
        searched[analysis[period.name]] += _time_searched(period, found, settings, slide)
        tables.append(_candidates(period, found, analysis[period.name], events))

    table = _joined(tables)
    codes = table["analysis"].cat
    seconds = np.array([searched[name] or np.nan for name in codes.categories])[codes.codes]
    if np.isnan(seconds).any():
        log.info("No p-values: the time searched is unknown. Set `zero_lag_time`.")
    table.insert(5, "p_value", p_value(table["far"].to_numpy(), seconds, settings.trials_factor))
    table["searched_seconds"] = seconds
    order = np.argsort(-table["T"].to_numpy())
    if len(parts) > 1:
        order = order[np.lexsort((table["far"].to_numpy()[order], codes.codes.to_numpy()[order]))]
    columns = map_threads(lambda column: column.array[order], [table[name] for name in table])
    return pd.DataFrame(dict(zip(table, columns, strict=True)), copy=False)


def _calibrated(
    period: Period, found: TriggerSet, fresh: dict[str, TriggerSet], settings: Settings
) -> Period:
    """The period, with the background whose rates hold for these triggers."""
    if fresh:
        if period.name not in fresh:
            raise InputError(f"--background has no slides of {period.label}. Add some.")
        return periods.calibrated_on(period, fresh[period.name], settings)
    if period.split.by == "time" or "injection_time" in found.triggers:
        return period
    known = within(found.triggers["time[0]"].to_numpy(), period.segments)
    if known.all():
        return period
    # Mixtures can learn by heart the glitches that recur in the slides that they held out.
    if known.any() or not found.background_seconds:
        raise InputError(
            f"{found.name}: the model was split by slide, so its rates hold only for the time it "
            "was trained on. Score other time on its own, with its slides or with --background."
        )
    log.info("The model was split by slide, so rates come from the slides of %s", found.name)
    return periods.calibrated_on(period, found, settings)


def _rehearsal(period: Period, found: TriggerSet, slide: int) -> tuple[Period, TriggerSet]:
    """One slide's triggers, and a background without them."""
    seconds = found.slide_seconds(slide)
    if slide == ZERO_LAG or not seconds:
        raise InputError(f"{found.name}: has no slide {slide}. Give a lag number other than 0.")
    found = periods.scored(period, found.where(found.triggers["slide"] == slide))
    if found.triggers["T"].isna().any():
        free = period.background["slide"].min()
        raise InputError(f"the model was fitted on slide {slide}. Rehearse on another: {free}.")
    rows, jobs = period.background, inputs.extent(found)
    own = (rows["slide"] == slide) & within(rows["time[0]"].to_numpy(), jobs)
    seconds *= covered(jobs, period.segments).sum() / np.diff(jobs).sum()
    left = period.background_seconds - seconds
    return replace(period, background=rows[~own], background_seconds=left), found


def _time_searched(
    period: Period, found: TriggerSet, settings: Settings, slide: int | None
) -> float:
    own = settings.by_period().get(period.name, settings)
    return found.slide_seconds(slide or ZERO_LAG) or own.zero_lag_time or period.zero_lag_seconds


def _candidates(
    period: Period, found: TriggerSet, analysis: str, events: dict[float, str]
) -> pd.DataFrame:
    triggers, calibration = periods.scored(period, found).triggers, period.calibration
    statistic = triggers["T"].to_numpy()
    log.info(
        "%s: %d triggers, against %s of background",
        *(period.label, len(triggers), format_duration(calibration.seconds)),
    )
    if spent := np.isnan(statistic).sum():
        log.info("  %d of them have no T or rate: the model was fitted or tuned on them", spent)
    far = calibration.far(statistic)
    columns = {
        "gps_time": triggers["time[0]"],
        "T": statistic,
        "far": far,
        "ifar_years": 1 / (far * YEAR),
        "ifar_is_bound": far <= 1 / calibration.seconds,
    }
    if events:
        far = _without_events(calibration, period, _around(events, EVENT_WINDOW)).far(statistic)
        columns |= {"known_event": _name_events(found.times, events), "far_without_known": far}
        columns["ifar_years_without_known"] = 1 / (far * YEAR)
    if "injection_time" in triggers:
        columns["injection_time"] = triggers["injection_time"]
    shown = [*inputs.SHOWN, *attributes_of(*period.features)]
    columns |= {name: triggers[name] for name in shown if name in triggers}
    columns |= {f"time_{name}": triggers[f"time[{i}]"] for i, name in enumerate(found.detectors)}
    columns["slag"], columns["lag"] = np.divmod(triggers["slide"].clip(0), LAGS_PER_SUPER_LAG)
    labels = {"network": period.network, "period": period.label, "analysis": analysis}
    same = np.zeros(len(triggers), np.int8)
    columns |= {key: pd.Categorical.from_codes(same, [text]) for key, text in labels.items()}
    files = [str(source.path) for source in found.sources]
    columns["file"] = pd.Categorical.from_codes(triggers["file"], files)
    return pd.DataFrame(columns | {"entry": triggers["entry"]}, copy=False)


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


def _without_events(calibration: Background, period: Period, near: np.ndarray) -> Background:
    """Less every slide in which some detector's time is an event's, and less that livetime."""
    keep = ~within(calibration.times, near).any(axis=1)
    lost = covered(period.segments, near).sum() / np.diff(period.segments).sum()
    seconds = calibration.seconds * (1 - lost) ** calibration.times.shape[1]
    return Background(calibration.statistic[keep], calibration.times[keep], seconds)
