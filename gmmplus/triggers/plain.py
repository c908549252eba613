"""Plain CSV, Parquet and HDF5 tables, from any search."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from gmmplus.errors import InputError
from gmmplus.triggers.columns import Table
from gmmplus.triggers.paths import PRUNED, companion, cuts_of
from gmmplus.triggers.production import (
    CUSTOMARY_ORDER,
    LAGS_PER_SUPER_LAG,
    SOME_FLAGS,
    UNLABELLED,
    ZERO_LAG,
    Columns,
    Production,
    Selection,
    Source,
    network_of,
    rho_definition,
    slide_number,
)

TIME = ("gps_time", "time[0]", "time", *(f"time_{name}" for name in CUSTOMARY_ORDER))
WAVEFORM = ("waveform", "name")
_APART = 0.5  # seconds between detectors that no light travel time explains, but a slide does


def read(path: Path, wanted: Sequence[str], detectors: Sequence[str] | None) -> Production:
    """A table with a row a trigger, and its `live_` or `mdc_` companion if it has one."""
    mdc, live = (companion(path, kind) for kind in ("mdc", "live"))
    table = Table.load(path, TIME)
    if mdc.exists():
        injections = Table.load(mdc, ("injection_time", *TIME), WAVEFORM)
        return of_table(table, wanted, detectors, mdc=injections)
    livetime = Table.load(live, ("live", "livetime")) if live.exists() else None
    return of_table(table, wanted, detectors, live=livetime)


def of_table(
    table: Table,
    wanted: Sequence[str],
    detectors: Sequence[str] | None,
    live: Table | None = None,
    mdc: Table | None = None,
) -> Production:
    path, network = table.path, _detectors(table, detectors)
    n = len(network)
    triggers = {"time[0]": table.times(*(f"time_{name}" for name in network[:1]), *TIME)}
    for i, name in enumerate(network[1:], 1):
        triggers[f"time[{i}]"] = table.times(f"time_{name}", f"time[{i}]")
    for name in dict.fromkeys([*wanted, "rho[0]", "ecor", "penalty"]):
        if table.find(name) and not name.startswith("time["):
            triggers[name] = table.numbers(name, blank=True)
            if len(table.frame) > 1 and np.isnan(triggers[name]).all():
                raise InputError(f"{path}: `{name}` is blank in every row. Fill or remove it.")
    triggers |= _jobs(table, n)
    triggers["entry"] = np.arange(len(table.frame))
    triggers["vetoed"], flags = _vetoed(table)

    livetime, injections = _livetime(live, n) if live else None, _injections(mdc) if mdc else None
    if table.find("injection_time") or mdc:
        spellings = ["injection_time", *([f"time[{n}]"] if n else [])]
        triggers["injection_time"] = table.times(*spellings, blank=True)
        triggers["factor"] = table.numbers("factor", default=1.0)
    if "injection_time" not in triggers and not table.find("slag", f"slag[{n}]"):
        triggers["slide"] = _with_super_lags(path, triggers, livetime, n)
    source = Source(
        *(path, "table", network),
        frozenset([*triggers, *table.frame.columns]) - (set(wanted) - set(triggers)),
        rho_definition(triggers),
        pruned=bool(PRUNED.search(path.name)),
        selection=Selection(cuts_of(path) or None, flags),
        companions=tuple(each.path for each in (mdc, live) if each),
    )
    return Production(source, triggers, livetime, injections)


def _detectors(table: Table, configured: Sequence[str] | None) -> tuple[str, ...]:
    """Column order must not matter, so only a config can say which one `snr[0]` is."""
    named = {key[4:].upper() for key in table.spelling if re.fullmatch(r"time[a-z]\d", key)}
    if named:
        ordered = [
            *filter(named.__contains__, CUSTOMARY_ORDER),
            *sorted(named - {*CUSTOMARY_ORDER}),
        ]
        network_of(table.path, ordered, configured)
        return tuple(configured or ordered)
    # A flattened cWB tree has a lag for each detector, and then the lag's number.
    n = sum(bool(re.fullmatch(r"lag\d", key)) for key in table.spelling) - 1
    return tuple(configured or (CUSTOMARY_ORDER[:n] if 0 < n <= len(CUSTOMARY_ORDER) else ()))


def _vetoed(table: Table) -> tuple[np.ndarray, list[str] | None]:
    """The rows to drop, and the flags. A `vetoed` that drops none is the user's word for any.

    Candidates that a model has ranked have passed its flags already.
    """
    vetoed, flags = table.numbers("vetoed", default=0) != 0, []
    own = SOME_FLAGS if vetoed.any() else None
    for key, name in table.spelling.items():
        if flag := re.fullmatch("veto(cat2|cat3|hveto)(.*)", key):
            vetoed |= (table.numbers(name) == 0) == (flag[1] == "cat2")
            flags.append(f"veto_{flag[1]}_{flag[2].upper()}")
    return vetoed, own if table.find("vetoed", "model_id") else sorted(flags)


def _with_super_lags(path: Path, triggers: Columns, livetime: Columns | None, n: int) -> np.ndarray:
    """The slides of a table with no `slag`, in which lag 0 need not be zero lag."""
    slide = triggers["slide"]
    if livetime is not None:
        by_job = pd.Series(livetime["slide"].clip(0) // LAGS_PER_SUPER_LAG).groupby(livetime["run"])
        if (by_job.nunique() > 1).any():
            raise InputError(f"{path}: its `live_` table has super-lags. Add a `slag` column.")
        super_lag = by_job.first().reindex(triggers["run"], fill_value=0).to_numpy()
        slide = slide_number(slide, super_lag)
    apart = np.ptp([triggers[f"time[{i}]"] for i in range(n or 1)], axis=0) > _APART
    hidden = apart & (slide <= ZERO_LAG)
    if not hidden.any():
        return slide
    if livetime is not None and ZERO_LAG in slide[hidden]:
        raise InputError(
            f"{path}: at lag 0 its detectors' times differ, as in a super-lag. "
            "Add a `slag` column to it and to its `live_` table."
        )
    return slide if livetime else np.where(hidden, LAGS_PER_SUPER_LAG, slide.clip(ZERO_LAG))


def _jobs(table: Table, n: int) -> Columns:
    lag = table.numbers("lag", f"lag[{n}]", default=UNLABELLED)
    super_lag = table.numbers("slag", f"slag[{n}]", default=0)
    if table.find("lag", f"lag[{n}]") and ((lag < 0) | (lag % 1 != 0) | (super_lag < 0)).any():
        raise InputError(f"{table.path}: `lag` and `slag` must be 0, 1, 2... Number the slides.")
    return {
        "run": table.numbers("run", default=0).astype(np.int64),
        "slide": slide_number(lag, super_lag),
    }


def _livetime(table: Table, n: int) -> Columns:
    rows = _jobs(table, n)
    rows["live"] = table.numbers("live", "livetime").astype(float)
    start = table.times("start[0]", "start", default=np.nan)
    rows["span"] = table.times("stop[0]", "stop", default=np.nan) - start
    rows["start[0]"] = start = np.where(np.isnan(rows["span"]), np.nan, start)
    offsets = np.zeros(len(start))
    for i in range(1, n):
        own = table.times(f"start[{i}]", default=np.nan)
        offsets += np.nan_to_num(own - start).round() * np.pi**i
        # Only without a super-lag do the detectors share a start.
        rows[f"start[{i}]"] = np.where(
            np.isnan(own) & (rows["slide"] < LAGS_PER_SUPER_LAG), start, own
        )
    if not table.find("slag", f"slag[{n}]"):
        super_lag = np.searchsorted(np.unique(offsets[offsets != 0]), offsets) + 1
        rows["slide"] = slide_number(rows["slide"], super_lag * (offsets != 0))
    rows["shifts"] = rows["slide"].astype(float)
    return rows


def _injections(table: Table) -> Columns:
    sizes = {"hrss": ("strain",), "snr": (), "target_snr": (), "distance": ()}
    if not table.find("strain", *sizes):
        raise InputError(f"{table.path}: has no `hrss`, `snr` or `distance` column. Add one.")
    return {
        "run": table.numbers("run", default=0).astype(np.int64),
        "factor": table.numbers("factor", default=1.0),
        "injection_time": table.times("injection_time", *TIME),
        "waveform": table.words(*WAVEFORM),
    } | {
        name: table.numbers(name, *others, default=np.nan, blank=True).astype(float)
        for name, others in sizes.items()
    }
