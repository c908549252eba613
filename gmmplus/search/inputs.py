"""The edge: the files that a command names, read once, selected and checked."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from gmmplus.errors import InputError
from gmmplus.io.files import identity
from gmmplus.io.units import format_duration
from gmmplus.model import Model, Period
from gmmplus.settings import Settings
from gmmplus.triggers import TriggerSet, read, read_networks
from gmmplus.triggers.expressions import attributes_of
from gmmplus.triggers.lists import read_segments
from gmmplus.triggers.production import LATEST_GPS, ZERO_LAG
from gmmplus.triggers.segments import coalesce
from gmmplus.triggers.selection import EVERY_DETECTOR, Vetoes, select

Paths = str | Path | Sequence[str | Path]
# Kept for people to read, where files have them.
SHOWN = ("rho[0]", "netcc[0]", "frequency[0]", "duration[0]", "bandwidth[0]")


def listed(paths: Paths) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | Path) else [Path(path) for path in paths]


def as_model(model: Model | str | Path) -> Model:
    if isinstance(model, Model):
        return model
    state = Path(model).stat() if Path(model).is_file() else None
    return _loaded(model, state and (state.st_ino, state.st_size, state.st_ctime_ns))


@lru_cache(maxsize=1)  # a low-latency process names one file for trigger after trigger
def _loaded(path: str | Path, state: object) -> Model:
    return Model.load(path)


def read_vetoes(settings: Settings, model: Model | None = None) -> dict[str, np.ndarray]:
    """The config's veto segments, together with those that the model was trained under."""
    vetoes = dict(model.vetoes) if model else {}
    for detector, paths in settings.vetoes.items():
        known = vetoes.get(detector, np.empty((0, 2)))
        vetoes[detector] = coalesce(np.vstack([known, read_segments(paths)]))
    return vetoes


def require_vetoes_used(settings: Settings, searched: Iterable[TriggerSet | Period]) -> None:
    detectors = sorted({name for each in searched for name in each.detectors})
    for name, paths in settings.vetoes.items():
        if paths and name not in (*detectors, EVERY_DETECTOR):
            raise InputError(
                f"{paths[0]}: vetoes {name}, but the triggers are of {' '.join(detectors)}. "
                "Mend the detector's name under `vetoes`."
            )


def span(settings: Settings) -> np.ndarray:
    start = -np.inf if settings.start is None else settings.start
    return np.array([start, np.inf if settings.end is None else settings.end])


def read_own(
    key: str,
    settings: Settings,
    attributes: Sequence[str],
    vetoes: Vetoes,
    own_livetime: bool = False,
) -> TriggerSet:
    """A period's `background`, `signal` or `injections`, as its settings select it.

    `livetime` is that of the files, or with `own_livetime` of their part between `start` and `end`.
    """
    paths = getattr(settings, key)
    if not paths:
        raise InputError(f"no {key} files. Give --{key}, or set `{key}` in gmmplus.yaml.")
    found = read(paths, [*attributes, *attributes_of(settings.cut)], settings.detectors)
    found.require([])
    if key == "background" and found.background_seconds and (found["slide"] == ZERO_LAG).all():
        raise InputError(f"{found.name}: has no slid trigger. Give the whole background run.")
    limits = span(settings).clip(-LATEST_GPS, LATEST_GPS)[None]
    if key == "background":
        found = as_background(found.during(limits) if own_livetime else found, settings.livetime)
    return select(found.during(limits), settings.cut, vetoes)


def as_background(found: TriggerSet, livetime: float | None) -> TriggerSet:
    """Checked to be slides with a livetime, which the user states if the files do not."""
    if found.simulated:
        raise InputError(f"{found.name}: is a simulation, not background. Give a background run.")
    if found.livetime is None:
        if livetime is None:
            raise InputError(
                f"{found.name}: has no livetime. Set `livetime`, or add a `live_` companion table."
            )
        return replace(found, stated_seconds=livetime)
    if not found.background_seconds:
        raise InputError(f"{found.name}: has no time slides here. Give a background run with lags.")
    if livetime and not np.isclose(livetime, found.background_seconds, rtol=0.01):
        raise InputError(
            f"{found.name}: has {format_duration(found.background_seconds)} of slides, not "
            f"{format_duration(livetime)}. Drop `livetime`, which is for tables that have none."
        )
    return found


def read_for(
    model: Model, paths: Paths | pd.DataFrame, settings: Settings, extra: Sequence[str] = ()
) -> list[TriggerSet]:
    """A set for each network, with the attributes that the model needs."""
    if settings.cut and settings.cut != model.cut:
        raise InputError(
            f"the cut `{settings.cut}` is not the model's ({model.cut or 'none'}), and "
            "background and candidates must be cut alike. Train again, or restore the cut."
        )
    require_vetoes_used(settings, model.periods)
    given = paths if isinstance(paths, pd.DataFrame) else listed(paths)
    return read_networks(given, [*model.attributes, *extra], settings.detectors)


def require_alike(found: TriggerSet, other: TriggerSet | Period, name: str) -> None:
    """Refuse triggers of another network or definition of rho[0]."""
    if found.detectors and other.detectors and list(found.detectors) != list(other.detectors):
        raise InputError(
            f"{found.name}: is of network {found.network}, but {name} is of "
            f"{other.network}. Train one model, or one period, for each network."
        )
    if found.rho and other.rho and found.rho != other.rho:
        raise InputError(
            f"{found.name}: defines rho[0] as with {found.rho}, but {name} as with {other.rho}. "
            "Use runs made with the same cWB settings."
        )


def identity_of(sets: Iterable[TriggerSet], vetoes: Vetoes) -> str:
    """From the files' contents, whatever their names and order."""
    checksums = sorted({each for found in sets for each in found.checksums.values()})
    return identity(checksums, sorted(vetoes.items()))
