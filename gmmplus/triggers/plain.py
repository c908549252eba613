"""Plain CSV, Parquet and HDF5 tables, from any search."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from gmmplus.errors import InputError
from gmmplus.triggers.columns import Table
from gmmplus.triggers.paths import companion
from gmmplus.triggers.production import (
    CUSTOMARY_ORDER,
    UNLABELLED,
    Columns,
    Production,
    Source,
    rho_definition,
    slide_number,
)

TIME = ("gps_time", "time[0]", "time", *(f"time_{name}" for name in CUSTOMARY_ORDER))
WAVEFORM = ("waveform", "name")


def read(path: Path, wanted: Sequence[str], detectors: Sequence[str] | None) -> Production:
    """A table with a row a trigger, and its `live_` or `mdc_` companion if it has one."""
    table = Table(path, TIME)
    network = tuple(detectors or _detectors(table))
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
    triggers["vetoed"] = table.numbers("vetoed", default=0) != 0
    for key, name in table.spelling.items():
        if flag := re.match("veto(cat2|cat3|hveto)", key):
            triggers["vetoed"] |= (table.numbers(name) == 0) == (flag[1] == "cat2")

    livetime = injections = None
    if table.find("injection_time") or companion(path, "mdc").exists():
        spellings = ["injection_time", *([f"time[{n}]"] if n else [])]
        triggers["injection_time"] = table.times(*spellings, blank=True)
        triggers["factor"] = table.numbers("factor", default=1.0)
    if companion(path, "mdc").exists():
        injections = _injections(Table(companion(path, "mdc"), ("injection_time", *TIME), WAVEFORM))
        _require_listed(path, triggers, injections)
    elif companion(path, "live").exists():
        livetime = _livetime(Table(companion(path, "live"), ("live", "livetime")), n)
    attributes = frozenset([*triggers, *table.frame.columns]) - (set(wanted) - set(triggers))
    source = Source(path, "table", network, attributes, rho_definition(triggers))
    return Production(source, triggers, livetime, injections)


def _detectors(table: Table) -> Sequence[str]:
    named = [key[4:].upper() for key in table.spelling if re.fullmatch(r"time[a-z]\d", key)]
    if named:  # column order must not matter
        return [name for name in CUSTOMARY_ORDER if name in named] + sorted(
            set(named) - set(CUSTOMARY_ORDER)
        )
    # A flattened cWB tree has a lag for each detector, and then the lag's number.
    n = sum(bool(re.fullmatch(r"lag\d", key)) for key in table.spelling) - 1
    return CUSTOMARY_ORDER[:n] if 0 < n <= len(CUSTOMARY_ORDER) else ()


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
    rows["shifts"] = rows["slide"].astype(float)
    for i in range(n or 1):
        rows[f"start[{i}]"] = table.times(f"start[{i}]", "start", default=np.nan)
    rows["span"] = table.times("stop[0]", "stop", default=np.nan) - rows["start[0]"]
    return rows


def _injections(table: Table) -> Columns:
    return {
        "run": table.numbers("run", default=0).astype(np.int64),
        "factor": table.numbers("factor", default=1.0),
        "injection_time": table.times("injection_time", *TIME),
        "waveform": table.words(*WAVEFORM),
        "hrss": table.numbers("hrss", "strain"),
        "snr": table.numbers("snr", default=np.nan, blank=True),
    }


def _require_listed(path: Path, triggers: Columns, injections: Columns) -> None:
    """Two tables saved with unlike rounding would have every injection count as missed."""
    key = ["run", "factor", "injection_time"]
    ours, theirs = (
        pd.MultiIndex.from_frame(pd.DataFrame({name: rows[name] for name in key}).dropna())
        for rows in (triggers, injections)
    )
    if 2 * ours.isin(theirs).sum() < len(ours):
        raise InputError(
            f"{path}: most triggers match no row of {companion(path, 'mdc').name}. Write `run`, "
            "`factor` and `injection_time` alike in both, to every digit."
        )
