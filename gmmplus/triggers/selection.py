"""Which triggers count: vetoes, cuts, and the match to injections."""

import fnmatch
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from gmmplus.errors import InputError
from gmmplus.triggers.expressions import parsed
from gmmplus.triggers.production import ZERO_LAG
from gmmplus.triggers.segments import coalesce, covered, intersect, within
from gmmplus.triggers.table import TriggerSet

EVERY_DETECTOR = "all"
DEFAULT_WINDOW = 0.1  # seconds, cWB's T_win
LOSSES = ["no trigger", "cut", "vetoed"]  # why an injection has no trigger that counts

Vetoes = Mapping[str, np.ndarray]  # detector: (start, stop) rows


def select(found: TriggerSet, cut: str | None = None, vetoes: Vetoes | None = None) -> TriggerSet:
    """Apply the files' veto flags, a cut and veto segments, alike to every kind of trigger."""
    vetoed, passes = found["vetoed"].copy(), np.ones(len(found.triggers), bool)
    if cut:
        expression = parsed(cut)
        found.require(expression.attributes)
        passes &= expression(found.triggers) != 0
    if vetoes:
        none = np.empty((0, 2))
        segments = [
            coalesce(np.vstack([vetoes.get(name, none), vetoes.get(EVERY_DETECTOR, none)]))
            for name in found.detectors or [EVERY_DETECTOR]
        ]
        _require_vetoable(found, vetoes, union := coalesce(np.vstack(segments)))
        for times, own in zip(found.times.T, segments, strict=True):
            vetoed |= within(times, own)
        if found.livetime is not None:
            found = replace(found, livetime=_less_vetoed_time(found.livetime, segments))
        if (rows := found.injections) is not None:
            inside = within(rows["injection_time"].to_numpy(), union)
            found = replace(found, injections=rows.assign(in_vetoed_time=inside))
    keep = passes & ~vetoed
    if found.injections is not None:
        found = replace(found, dropped=found.triggers[~keep].assign(vetoed=vetoed[~keep]))
    return found.where(keep)


def _require_vetoable(found: TriggerSet, vetoes: Vetoes, segments: np.ndarray) -> None:
    """Refuse a table that does not say which of its triggers, or how much livetime, is vetoed."""
    livetime, cure = found.livetime, None
    if not found.detectors and set(vetoes) != {EVERY_DETECTOR}:
        cure = "it names no detector. Add `time_L1`, `time_H1` and so on"
    elif not len(intersect(found.segments, segments)):
        return
    elif not found.detectors and (found.triggers["slide"] > ZERO_LAG).any():
        cure = "it has one time for each slid trigger. Add `time_L1`, `time_H1` and so on"
    elif found.stated_seconds or (livetime is not None and livetime.isna().any(axis=None)):
        cure = (
            "it does not say when its livetime was. Give it a `live_` table with `start[i]` for "
            "each detector and `stop[0]`"
        )
    if cure:
        raise InputError(f"{found.name}: cannot be vetoed by segments, since {cure}.")


def _less_vetoed_time(livetime: pd.DataFrame, segments: list[np.ndarray]) -> pd.DataFrame:
    """Slides lose each detector's share independently; zero lag loses their union."""

    def share_left(detector: int, vetoed: np.ndarray) -> np.ndarray:
        start, span = livetime[f"start[{detector}]"].to_numpy(), livetime["span"].to_numpy()
        return 1 - np.nan_to_num(covered(np.c_[start, start + span], vetoed) / span)

    slid = np.prod([share_left(i, vetoed) for i, vetoed in enumerate(segments)], axis=0)
    unslid = share_left(0, coalesce(np.vstack(segments)))
    return livetime.assign(
        live=livetime["live"] * np.where(livetime["slide"] == ZERO_LAG, unslid, slid)
    )


def recovered(found: TriggerSet, windows: Mapping[str, float] | None = None) -> TriggerSet:
    """One trigger for each injection that has any within its time window: the loudest.

    `windows` gives seconds by waveform name or pattern; the first that matches counts.
    """
    if not found.simulated:
        return found  # a plain table of signals
    near = _near(found.triggers, found.injections, windows or {})
    if "rho[0]" in near:
        near = near.sort_values("rho[0]", ascending=False, kind="stable")
    unique = near.drop_duplicates(["file", "run", "factor", "injection_time"])
    if (rows := found.injections) is not None:
        losses = np.zeros(len(rows), int)
        if found.dropped is not None and len(found.dropped):
            lost = _near(found.dropped, rows, windows or {})
            losses[rows.index.isin(lost["injection"])] = LOSSES.index("cut")
            losses[rows.index.isin(lost["injection"][lost["vetoed"]])] = LOSSES.index("vetoed")
        found = replace(
            found, injections=rows.assign(loss=pd.Categorical.from_codes(losses, LOSSES))
        )
    return replace(found, triggers=unique.sort_index())


def _near(
    triggers: pd.DataFrame, injections: pd.DataFrame | None, windows: Mapping[str, float]
) -> pd.DataFrame:
    window = pd.Series(DEFAULT_WINDOW, triggers.index)
    if injections is not None:
        by_waveform = {
            name: next(
                (s for pattern, s in windows.items() if fnmatch.fnmatchcase(name, pattern)),
                DEFAULT_WINDOW,
            )
            for name in injections["waveform"].unique()
        }
        window = triggers["injection"].map(injections["waveform"].map(by_waveform))
    # pycWB matches by overlap, so its reader says how far the waveform reaches.
    reach = np.maximum(window, triggers.get("reach", 0))
    return triggers[(triggers["time[0]"] - triggers["injection_time"]).abs() <= reach]
