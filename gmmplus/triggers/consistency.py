"""The one check that a set of files belongs together, whatever their format.

Every trigger must have its livetime or its injection, and count once. `gaps` asks the reverse.
"""

import logging
from collections.abc import Sequence
from typing import NoReturn

import numpy as np
import pandas as pd

from gmmplus.errors import InputError
from gmmplus.triggers import gaps
from gmmplus.triggers.production import (
    LAGS_PER_SUPER_LAG,
    UNLABELLED,
    Columns,
    Production,
    Source,
)
from gmmplus.triggers.segments import stretches
from gmmplus.triggers.table import TriggerSet, detector_times

log = logging.getLogger(__name__)

Sources = Sequence[Source]

_EDGE = 16.0  # seconds by which a trigger may lie outside its job: cWB reads up to so much more
_OVERLAP = 0.1  # the share of a job that its neighbour may repeat, as with cWB's segOverlap
_INJECTION = ["file", "run", "factor", "injection_time"]


def combine(productions: Sequence[Production]) -> TriggerSet:
    """Join files that belong together, and refuse those that do not."""
    sources = tuple(production.source for production in productions)
    _refuse_mixed(sources, "networks", ["".join(source.detectors) for source in sources])
    _refuse_mixed(sources, "definitions of rho[0]", [source.rho for source in sources])
    _refuse_mixed(sources, "kinds of run", [_kind(production) for production in productions])
    _refuse_unlike_selections(sources)
    triggers = _stack([production.triggers for production in productions])
    assert triggers is not None
    livetime = _stack([production.livetime for production in productions])
    injections = _stack([production.injections for production in productions])

    alone = livetime is None and injections is None
    if alone and len(sources) > 1:
        _refuse_reruns(sources, triggers)
    # With nothing to count twice but the rows themselves, a repeat in any file is merely dropped.
    renumbered = ["entry", *(["run"] * (injections is None)), *(["file"] * alone)]
    repeats = _repeats(triggers, renumbered)
    if repeats.any():
        path = sources[triggers["file"][repeats].iloc[0]].path
        log.info("%s: %d repeated triggers count once", path, repeats.sum())
        triggers = triggers[~repeats]
    if livetime is not None:
        livetime = _checked_livetime(sources, triggers, livetime, bool(repeats.any()))
    if injections is not None:
        injections = injections[~_repeats(injections)]
        triggers = triggers.assign(injection=_injection_of(sources, triggers, injections))
        gaps.refuse_in_simulation(sources, triggers, injections)
    return TriggerSet(sources, triggers, livetime, injections)


def _kind(production: Production) -> str:
    if production.injections is not None:
        return "a simulation"
    return "without livetime" if production.livetime is None else "a background run"


def _stack(parts: Sequence[Columns | None]) -> pd.DataFrame | None:
    tables = [part for part in parts if part is not None]
    if not tables:
        return None
    shared = [name for name in tables[0] if all(name in table for table in tables)]
    columns = {name: np.concatenate([table[name] for table in tables]) for name in shared}
    sizes = [len(table["run"]) for table in tables]
    columns["file"] = np.repeat(np.arange(len(tables), dtype=np.int32), sizes)
    return pd.DataFrame(columns, copy=False)


def _refuse_mixed(sources: Sources, what: str, values: Sequence[str | None]) -> None:
    examples = {v: source.path for source, v in zip(sources, values, strict=True) if v is not None}
    if len(examples) > 1:
        listed = " and ".join(f"{path} ({value})" for value, path in list(examples.items())[:2])
        raise InputError(f"{listed} are of different {what}. Give them separately.")


def _refuse_unlike_selections(sources: Sources) -> None:
    kinds = list({repr(source.selection): source for source in sources}.values())
    for k, first in enumerate(kinds):
        for second in kinds[:k]:
            if words := first.selection.contrast(second.selection):
                raise InputError(
                    f"{first.path} has {words[0]}, but {second.path} has {words[1]}. "
                    "Cut and flag them alike, or make each a period of its own."
                )


def _refuse_twice(sources: Sources, files: Sequence[int]) -> NoReturn:
    first, second = (sources[file].path for file in files[:2])
    where = f"{first} holds" if files[0] == files[1] else f"{first} and {second} hold"
    raise InputError(
        f"{where} the same job, or a rerun of it, which would count twice. Give each job once."
    )


def _repeats(rows: pd.DataFrame, ignored: Sequence[str] = ()) -> np.ndarray:
    """`rows.duplicated()`, which only the few rows that agree in a cheap fingerprint pay for."""
    if len(rows) < 2:
        return np.zeros(len(rows), bool)
    rows = rows.drop(columns=list(ignored))
    numbers = [rows[name].to_numpy(float) for name in rows.select_dtypes("number").columns[:7]]
    fingerprint = np.zeros(len(rows), np.uint64)
    for values in numbers:
        fingerprint = (fingerprint ^ (fingerprint >> 29)) * np.uint64(0x9E3779B97F4A7C15)
        fingerprint += values.view(np.uint64)
    ordered = np.sort(fingerprint)
    suspect = np.isin(fingerprint, ordered[1:][ordered[1:] == ordered[:-1]])
    if suspect.any():
        suspect[suspect] = rows[suspect].duplicated()
    return suspect


def _refuse_reruns(sources: Sources, triggers: pd.DataFrame) -> None:
    """With no jobs to go by, a rerun shows as the same slides' triggers at the same times."""
    times = detector_times(triggers)
    if times.shape[1] == 1 and (triggers["slide"] == UNLABELLED).any():
        return  # one glitch in many slides would look the same
    moments = pd.DataFrame(times.round(1)).assign(slide=triggers["slide"], file=triggers["file"])
    moments = moments.drop_duplicates()
    moment = moments.groupby(list(moments.columns[:-1])).ngroup()
    share = moment.duplicated(keep=False).groupby(moments["file"]).mean()
    if share.max() > 0.25:
        own = moment[moments["file"] == share.idxmax()]
        others = moments["file"][moment.isin(own) & (moments["file"] != share.idxmax())]
        _refuse_twice(sources, [share.idxmax(), others.iloc[0]])


def _checked_livetime(
    sources: Sources, triggers: pd.DataFrame, livetime: pd.DataFrame, repeats: bool
) -> pd.DataFrame:
    if (wrong := ~(livetime["live"] >= 0)).any():
        path = sources[livetime["file"][wrong].iloc[0]].path
        raise InputError(f"{path}: a livetime is negative or blank. Mend it.")
    timed, repeated = livetime["span"].notna().to_numpy(), _repeats(livetime)
    if (repeated & ~timed).any():
        _refuse_untimed_repeats(sources, triggers, livetime[~timed], repeats)
    livetime = livetime[~(repeated & timed)]

    # A job is known by its number and its time, since numbers repeat between merged productions.
    file, run, slide = (
        np.r_[livetime[name], triggers[name]].astype(np.int64) for name in ("file", "run", "slide")
    )
    family, slide = pd.factorize((file << 32) + run)[0], slide.clip(0)
    slide, super_lag = (family << 36) + slide, slide // LAGS_PER_SUPER_LAG
    family = pd.factorize((family << 16) + super_lag)[0]
    clock = np.r_[livetime["start[0]"].fillna(0) - _EDGE, triggers["time[0]"]] + family * 2.0**32
    n = len(livetime)
    starts = np.unique(clock[:n])
    job = np.searchsorted(starts, clock, "right") - 1
    ends = np.full(len(starts) + 1, -np.inf)
    ends[job[:n]] = clock[:n] + livetime["span"].fillna(3e9) + 2 * _EDGE
    orphans = (clock[n:] > ends[job[n:]]) | ~pd.Index(slide[n:]).isin(slide[:n])
    if orphans.any():
        file, run = triggers[["file", "run"]][orphans].iloc[0]
        raise InputError(
            f"{sources[file].path}: {orphans.sum()} triggers, the first in job {run}, have no "
            f"livetime in {sources[file].exposure.name}. Use the livetime file of the same merge."
        )
    _refuse_overlaps(sources, triggers, livetime, job[:n])
    gaps.refuse_in_background(sources, triggers, livetime, job[n:], job[:n])
    return livetime


def _refuse_untimed_repeats(
    sources: Sources, triggers: pd.DataFrame, livetime: pd.DataFrame, repeats: bool
) -> None:
    """Equal rows with no times may be of two jobs, but only if the triggers show two."""
    counts = livetime.groupby(["file", "run", "slide"]).size().groupby(["file", "run"]).max()
    numbered = livetime.groupby("file")["run"].any()
    for (file, run), times in triggers.groupby(["file", "run"])["time[0]"]:
        count = counts.get((file, run), 0)
        if count > 1 and (repeats or (numbered[file] and count > len(stretches(times.to_numpy())))):
            raise InputError(
                f"{sources[file].path}: {sources[file].exposure.name} lists job {run} {count} "
                "times. Remove the repeats, or give each job its own `run`."
            )


def _refuse_overlaps(
    sources: Sources, triggers: pd.DataFrame, livetime: pd.DataFrame, job: np.ndarray
) -> None:
    """Two jobs must not search the same time under the same shifts."""
    first, of_row = np.unique(job, return_index=True, return_inverse=True)[1:]
    jobs = livetime.iloc[first].reset_index(drop=True)
    starts = jobs.filter(like="start[").to_numpy()
    jobs["offsets"] = np.nan_to_num(starts - starts[:, :1]) @ np.e ** np.arange(starts.shape[1])
    if (untimed := jobs["span"].isna()).any():  # placed by their triggers
        ends = triggers.groupby(["file", "run"])["time[0]"].agg(["min", "max"])
        ends = ends.reindex(pd.MultiIndex.from_frame(jobs[["file", "run"]][untimed])).to_numpy()
        jobs.loc[untimed, ["start[0]", "span"]] = np.c_[ends[:, 0], ends[:, 1] - ends[:, 0]]
        jobs.loc[untimed, "offsets"] = jobs["slide"] // LAGS_PER_SUPER_LAG
    if not len(_overlapping(jobs, ["offsets"])):
        return
    # Productions may share a time and differ in their lags.
    rows = jobs.iloc[of_row].assign(shifts=livetime["shifts"].to_numpy(), job=of_row)
    rows = rows.drop_duplicates(["job", "shifts"])
    if len(pairs := _overlapping(rows, ["offsets", "shifts"])):
        _refuse_twice(sources, pairs[0].tolist())


def _overlapping(rows: pd.DataFrame, key: list[str]) -> np.ndarray:
    """The files of each two rows that agree in `key`, and overlap in time."""
    rows = rows.sort_values([*key, "start[0]"])
    keys, (start, span) = rows[key].to_numpy(), rows[["start[0]", "span"]].to_numpy().T
    shared = np.minimum(start[:-1] + span[:-1] - start[1:], span[1:])
    much = shared > _OVERLAP * np.minimum(span[1:], span[:-1])
    file = rows["file"].to_numpy()
    return np.c_[file[:-1], file[1:]][much & (keys[1:] == keys[:-1]).all(axis=1)]


def _injection_of(sources: Sources, triggers: pd.DataFrame, injections: pd.DataFrame) -> np.ndarray:
    """Each trigger's label in `injections`, or -1."""
    for key in (["injection_time", "factor", "waveform", "hrss", "target_snr"], _INJECTION):
        if (twice := injections.duplicated(key, keep=False)).any():
            _refuse_twice(sources, injections[twice].sort_values(key)["file"].tolist())
    listed = pd.MultiIndex.from_frame(injections[_INJECTION])
    row = listed.get_indexer(pd.MultiIndex.from_frame(triggers[_INJECTION]))
    # cWB leaves out of its list the few injections at a job's edge, but may still find them.
    near = (triggers["time[0]"] - triggers["injection_time"]).abs().to_numpy() < 1
    file = triggers["file"].to_numpy()[near]
    unlisted, total = (np.bincount(file, w, len(sources)) for w in (row[near] < 0, None))
    for source, some, many in zip(sources, unlisted, total, strict=True):
        if some > 0.2 * many + 3 or (source.companions and some == many > 0):
            raise InputError(
                f"{source.path}: {some:.0f} of {many} triggers match no row of "
                f"{source.exposure.name}. Use the list of the same run; in tables, write `run`, "
                "`factor` and `injection_time` alike in both, to every digit."
            )
    return np.r_[injections.index, -1][row]
