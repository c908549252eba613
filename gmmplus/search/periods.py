"""Triggers against a trained model: which period scores them, and against what background."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gmmplus.errors import InputError
from gmmplus.expressions import attributes_of
from gmmplus.model import Model, Period
from gmmplus.search.inputs import Paths, background_seconds, extent, listed, require_alike
from gmmplus.settings import Settings
from gmmplus.triggers import TriggerSet, read_networks
from gmmplus.triggers.production import ZERO_LAG
from gmmplus.triggers.segments import covered
from gmmplus.triggers.selection import Vetoes, select


def read_by_period(
    paths: Paths,
    model: Model,
    settings: Settings,
    vetoes: Vetoes,
    extra: Sequence[str] = (),
    only: Period | None = None,
) -> list[tuple[Period, TriggerSet]]:
    """Files under the model's own selection, divided among its periods by network and time."""
    if settings.cut and settings.cut != model.cut:
        raise InputError(
            f"the config's cut, `{settings.cut}`, is not the model's, `{model.cut}`, and "
            "background and candidates must be cut alike. Train again, or restore the cut."
        )
    parts = []
    for found in read_networks(listed(paths), [*model.attributes, *extra], settings.detectors):
        everyone = [only] if only else model.periods
        periods = [p for p in everyone if found.network in ("", p.network) or not p.network]
        for period in periods or everyone:
            require_alike(found, period.detectors, period.rho, "the model")
            found.require(attributes_of(*period.features))
        found = select(found, model.cut, vetoes)
        shares = [found] if only else [found.during(*period.span) for period in periods]
        if sum(map(_size, shares)) != _size(found):
            raise InputError(
                f"{found.name}: some of it lies in none of the model's periods, or in two. "
                "Widen a period's `start` and `end` and train again, or set `detectors`."
            )
        parts += [pair for pair in zip(periods, shares, strict=True) if _size(pair[1])]
    return parts


def _size(found: TriggerSet) -> int:
    return sum(len(t) for t in (found.triggers, found.livetime, found.injections) if t is not None)


def require_vetoed_alike(period: Period, model: Model, vetoes: Vetoes) -> None:
    """Veto segments may be added for new data, but not inside the model's own background."""
    for detector, segments in vetoes.items():
        before = model.vetoes.get(detector, np.empty((0, 2)))
        if (covered(period.segments, segments) - covered(period.segments, before)).sum() > 1e-3:
            raise InputError(
                "the config vetoes time that the model's background does not, and both must be "
                "vetoed alike. Train again with these `vetoes`."
            )


def scored(period: Period, found: TriggerSet) -> TriggerSet:
    """With a column `T`, which is worked out only once."""
    if "T" in found.triggers:
        return found
    return replace(found, triggers=found.triggers.assign(T=period.statistic(found.triggers)))


def calibrated_on(period: Period, found: TriggerSet, settings: Settings) -> Period:
    """The same mixtures, with the rates of another background."""
    if found.livetime is None and "injection_time" not in found.triggers:
        # The `livetime` setting is that of the training background, not of this one.
        raise InputError(f"{found.name}: has no livetime. Add a `live_` companion table.")
    seconds = background_seconds(found, settings)
    triggers = scored(period, found).triggers.filter(regex=r"^(T$|slide$|time\[)")
    triggers = triggers[triggers["slide"] != ZERO_LAG]
    if triggers["T"].isna().any():
        raise InputError(
            f"{found.name}: the model was fitted on some of these slides, so they cannot "
            "calibrate it. Give the background of other time, or train again."
        )
    return replace(
        period,
        background=triggers,
        background_files=[str(source.path) for source in found.sources],
        background_seconds=seconds,
        segments=extent(found),
    )


def analyses(periods: Sequence[Period]) -> dict[str, str]:
    """Each period's analysis, by name. Networks are searched as one, unless any overlap in time."""
    overlap = any(
        a.network != b.network and covered(a.segments, b.segments).sum() > 0
        for a in periods
        for b in periods
    )
    together = "+".join(dict.fromkeys(period.network for period in periods)) or "all"
    return {period.name: period.network if overlap else together for period in periods}
