"""Which background gives a trigger its rate: one selected as it was, in noise like its own.

| The triggers lie | Their rates come from |
| in the model's own time | the stored background |
| on new time, with slides | both pooled, if their rates are alike; otherwise those slides |
| on new time, with none | the stored background |
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from gmmplus.errors import InputError
from gmmplus.model import Model, Period
from gmmplus.rates.significance import Background
from gmmplus.triggers import TriggerSet
from gmmplus.triggers.production import LAGS_PER_SUPER_LAG, UNLABELLED, ZERO_LAG, Selection
from gmmplus.triggers.segments import complement, covered, within
from gmmplus.triggers.selection import Vetoes

Ranking = Callable[[TriggerSet], np.ndarray]

_THRESHOLDED = ("rho[0]", "netcc[0]")  # what searches and analysts most often cut on
_SURELY_SOME = 50  # triggers due, of which even much quieter noise leaves some
_EDGE_KNOWN = 50  # background triggers, from which their lower edge is known
_BEYOND_EDGE = 0.05  # the share of triggers that may lie well below it by accident


def calibrate(
    period: Period,
    found: TriggerSet,
    slides: TriggerSet,
    stored: Background,
    rank: Ranking,
    objection: str | None,
) -> list[tuple[TriggerSet, Background]]:
    """The triggers of the model's own time and of new time, each with their background.

    `slides` is where new time's slides are, if anywhere. `objection` is why `stored` will not do.
    """
    if not objection and not period.memorable and slides.lacks_slides:
        return [(found, stored)]
    old, new = (found.during(time) for time in (period.segments, complement(period.segments)))
    fresh = None if new.empty else of_slides(new_slides(period, slides), rank)
    if fresh and not fresh.seconds:  # then only the shape of their distribution can be tested
        seconds = stored.seconds * len(fresh.statistic) / len(stored.statistic)
        if period.memorable or not stored.is_like(replace(fresh, seconds=seconds)):
            raise InputError(
                f"{slides.name}: the model's rates do not hold for its slides, and it has no "
                "livetime to give its own. Add a `live_` companion table."
            )
        fresh = None
    due = len(stored.statistic) * fresh.seconds / stored.seconds if fresh else 0
    if fresh and due > _SURELY_SOME and not (objection or len(fresh.statistic)):
        raise InputError(
            f"{slides.name}: has the livetime of slides, but none of their triggers. "
            "Give the whole run, or take the slides out of its companion."
        )
    if objection and not (fresh and old.triggers.empty):
        raise InputError(f"{found.name}: {objection}")
    if not fresh:
        if period.memorable and len(new.triggers) and not found.simulated:
            raise InputError(
                f"{found.name}: {period.memorable}, so its rates hold only for the time it was "
                "trained on. Give other time with its slides, or name them with --background."
            )
        return [(found, stored)]
    if slides.sources is not found.sources and (reason := unlike_slides(new, slides)):
        raise InputError(f"{found.name}: {reason}")
    if not (objection or period.memorable) and stored.is_like(fresh):
        fresh = stored.pooled(fresh)
    return [(new, fresh)] if old.empty else [(old, stored), (new, fresh)]


def new_slides(period: Period, found: TriggerSet) -> TriggerSet:
    """In a table with no lags, every row is a candidate, unless it is given as background."""
    new = found.during(complement(period.segments))
    slid = (new["slide"] != ZERO_LAG) & ((new["slide"] != UNLABELLED) | new.has_livetime)
    return new.where(slid & (not found.simulated))


def of_slides(slides: TriggerSet, rank: Ranking) -> Background | None:
    """None if there are no slides. Its livetime is 0 if that is not known."""
    seconds = slides.background_seconds
    if slides.triggers.empty and (slides.livetime is None or not seconds):
        return None
    statistic = rank(slides)
    if np.isnan(statistic).any():
        raise InputError(
            f"{slides.name}: the model was fitted on some of these slides, so they cannot "
            "calibrate it. Give the background of other time, or train again."
        )
    return Background(statistic, slides.times, seconds, slides.segments, "own")


def objection(period: Period, found: TriggerSet, model: Model, vetoes: Vetoes) -> str | None:
    """How these triggers were selected otherwise than the stored background, and the cure."""
    for detector, segments in vetoes.items():
        before = model.vetoes.get(detector, np.empty((0, 2)))
        if segments is not before and (
            (covered(period.segments, segments) - covered(period.segments, before)).sum() > 1e-3
        ):
            return (
                "the config vetoes time that the model's background does not, and both must be "
                "vetoed alike. Train again with these `vetoes`."
            )
    return _unlike(found, period.selection, period.background, "the model's background") or (
        _surplus(period, found)
    )


def unlike_slides(found: TriggerSet, slides: TriggerSet) -> str | None:
    return _unlike(found, slides.selection, slides.triggers, slides.name)


def _unlike(found: TriggerSet, selection: Selection, rows: pd.DataFrame, name: str) -> str | None:
    cure = "A rate holds only for triggers selected alike: give such files, or train on these."
    if words := found.selection.contrast(selection):
        return f"has {words[0]}, but {name} has {words[1]}. {cure}"
    # A cut that no name declares still leaves an edge, with triggers piled up against it.
    for attribute in _THRESHOLDED:
        if attribute in rows and attribute in found.triggers and len(rows) >= _EDGE_KNOWN:
            values, theirs = found.triggers[attribute].to_numpy(), rows[attribute].to_numpy()
            lowest = np.nanmin(theirs)
            if not (values < lowest).any():
                continue
            below = (values > 0) & (values < 2 * lowest - np.nanquantile(theirs, 0.1))
            if below.mean() > _BEYOND_EDGE:
                return f"reaches well below {attribute} = {lowest:.3g}, where {name} ends. {cure}"
    return None


def _surplus(period: Period, found: TriggerSet) -> str | None:
    """Slides that the model has stored show any cut at all, by the triggers that it lacks."""
    ours, theirs = found.triggers, period.background
    slide, stored = ours["slide"].to_numpy(), theirs["slide"].to_numpy()
    if found.simulated or not (slide % LAGS_PER_SUPER_LAG)[slide > ZERO_LAG].any():
        return None  # it has no lags to go by
    count = (np.isin(slide, stored) & within(ours["time[0]"].to_numpy(), period.segments)).sum()
    shared = np.isin(stored % LAGS_PER_SUPER_LAG, slide % LAGS_PER_SUPER_LAG)  # `slag` may lack
    due = (shared & within(theirs["time[0]"].to_numpy(), found.segments)).sum()
    if count <= 1.02 * due + 3 * np.sqrt(due + 1):
        return None
    return (
        f"has {count} triggers in slides where the model's background has {due}, so that was "
        "selected otherwise. Give the files that the model was trained on, or train on these."
    )


def stored_files(model: Model) -> set[Path]:
    """Those of the stored background, resolved."""
    return {Path(name).resolve() for period in model.periods for name in period.background_files}


def require_used(named: Sequence[TriggerSet], used: Iterable[Background], model: Model) -> None:
    """Refuse a --background that gave no rate."""
    files = {source.path.resolve() for found in named for source in found.sources}
    if named and all(each.origin == "stored" for each in used) and files != stored_files(model):
        raise InputError(
            f"{named[0].name}: --background is for new time, but these slides, or all the "
            "triggers, lie in the model's own. Drop it, or train on these slides."
        )
