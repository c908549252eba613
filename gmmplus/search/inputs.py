"""The triggers that the settings name: read, selected and checked."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gmmplus.errors import InputError
from gmmplus.expressions import attributes_of
from gmmplus.model import Model
from gmmplus.settings import Settings
from gmmplus.triggers import TriggerSet, read
from gmmplus.triggers.production import UNLABELLED, ZERO_LAG
from gmmplus.triggers.segments import coalesce, read_segments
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


def extent(found: TriggerSet) -> np.ndarray:
    """The time that a run covers: its jobs', or failing that its triggers'."""
    segments, times = found.segments, found.triggers["time[0]"]
    if not len(segments) and len(times):
        segments = np.array([[times.min() - 1, times.max() + 1]])
    return coalesce(segments)
