"""The triggers that a step works on: read, checked against the model, selected, by period."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from gmmplus.errors import InputError
from gmmplus.expressions import attributes_of
from gmmplus.model import Model, Period
from gmmplus.settings import Settings
from gmmplus.triggers import TriggerSet, read, read_networks
from gmmplus.triggers.production import UNLABELLED, ZERO_LAG
from gmmplus.triggers.segments import coalesce, covered, read_segments
from gmmplus.triggers.selection import Vetoes, select

Paths = str | Path | Sequence[str | Path]
SHOWN = ("rho[0]", "netcc[0]", "frequency[0]")  # kept for people to read, where files have them


def listed(paths: Paths) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | Path) else [Path(path) for path in paths]


def read_vetoes(settings: Settings, model: Model | None = None) -> dict[str, np.ndarray]:
    """The config's veto segments, together with those that the model was trained under."""
    vetoes = dict(model.vetoes) if model else {}
    for detector, paths in settings.vetoes.items():
        known = vetoes.get(detector, np.empty((0, 2)))
        vetoes[detector] = coalesce(np.vstack([known, read_segments(paths)]))
    return vetoes


def span(settings: Settings) -> tuple[float, float]:
    start = -np.inf if settings.start is None else settings.start
    return start, np.inf if settings.end is None else settings.end


def read_own(key: str, settings: Settings, attributes: Sequence[str], vetoes: Vetoes) -> TriggerSet:
    """A period's `background` or `signal`, as its settings select it."""
    paths = getattr(settings, key)
    if not paths:
        raise InputError(f"no {key} files. Give --{key}, or set `{key}` in gmmplus.yaml.")
    wanted = [*attributes, *attributes_of(settings.cut)]
    found = read(paths, wanted, settings.detectors).during(*span(settings))
    found.require([])
    return select(found, settings.cut, vetoes)


def background_seconds(found: TriggerSet, settings: Settings) -> float:
    """The slid livetime, having checked that this is background."""
    if "injection_time" in found.triggers:
        raise InputError(f"{found.name}: is a simulation, not background. Give a background run.")
    seconds = found.background_seconds if found.livetime is not None else settings.livetime
    if seconds is None:
        raise InputError(
            f"{found.name}: has no livetime. Set `livetime`, or add a `live_` companion table."
        )
    if not seconds:
        raise InputError(f"{found.name}: has no time slides here. Give a background run with lags.")
    return seconds


def slid(found: TriggerSet) -> TriggerSet:
    return found.where(found.triggers["slide"] != ZERO_LAG)


def unslid(found: TriggerSet) -> TriggerSet:
    return found.where(found.triggers["slide"].isin([ZERO_LAG, UNLABELLED]))


def require_alike(found: TriggerSet, detectors: Sequence[str], rho: str | None, other: str) -> None:
    """Refuse triggers of another network or definition of rho[0] than `other`'s."""
    if found.detectors and detectors and list(found.detectors) != list(detectors):
        raise InputError(
            f"{found.name}: is of network {found.network}, but {other} is of "
            f"{''.join(detectors)}. Train one model, or one period, for each network."
        )
    if found.rho and rho and found.rho != rho:
        raise InputError(
            f"{found.name}: defines rho[0] as with {found.rho}, but {other} as with {rho}. "
            "Use runs made with the same cWB settings."
        )


def read_by_period(
    paths: Paths,
    model: Model,
    settings: Settings,
    extra: Sequence[str] = (),
    only: Period | None = None,
) -> list[tuple[Period, TriggerSet]]:
    """Files under the model's own selection, divided among its periods by network and time."""
    if settings.cut and settings.cut != model.cut:
        raise InputError(
            f"the config's cut, `{settings.cut}`, is not the model's, `{model.cut}`, and "
            "background and candidates must be cut alike. Train again, or restore the cut."
        )
    vetoes, parts = read_vetoes(settings, model), []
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


def require_vetoed_alike(period: Period, model: Model, settings: Settings) -> None:
    """Veto segments may be added for new data, but not inside the model's own background."""
    for detector, segments in read_vetoes(settings, model).items():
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


def extent(found: TriggerSet) -> np.ndarray:
    """The time that a run covers: its jobs', or failing that its triggers'."""
    segments, times = found.segments, found.triggers["time[0]"]
    if not len(segments) and len(times):
        segments = np.array([[times.min() - 1, times.max() + 1]])
    return coalesce(segments)


def analyses(periods: Sequence[Period]) -> list[str]:
    """Each period's analysis. Networks are searched as one, unless any of them overlap in time."""
    overlap = any(
        a.network != b.network and covered(a.segments, b.segments).sum() > 0
        for a in periods
        for b in periods
    )
    together = "+".join(dict.fromkeys(period.network for period in periods)) or "all"
    return [period.network if overlap else together for period in periods]
