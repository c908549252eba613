"""Plain CSV, Parquet and HDF5 tables, from any search."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from gmmplus.errors import InputError
from gmmplus.triggers.paths import companion
from gmmplus.triggers.production import (
    CUSTOMARY_ORDER,
    LATEST_GPS,
    UNLABELLED,
    Columns,
    Production,
    Source,
    rho_definition,
    slide_number,
)
from gmmplus.triggers.text import canonical, numbers, read_delimited

TIME = ("gps_time", "time[0]", "time", *(f"time_{name}" for name in CUSTOMARY_ORDER))


class Table:
    """A file's columns, found by name however it spells them."""

    def __init__(self, path: Path, landmarks: Sequence[str]) -> None:
        self.path = path
        self.frame = load(path, landmarks)
        self.spelling: dict[str, str] = {}
        for name in self.frame.columns:
            if canonical(name) in self.spelling:
                raise InputError(f"{path}: has two `{name}` columns. Remove one.")
            if canonical(name):
                self.spelling[canonical(name)] = name

    def find(self, *names: str) -> str | None:
        """The file's spelling of the first of these columns that it has."""
        return next((self.spelling[k] for k in map(canonical, names) if k in self.spelling), None)

    def words(self, *names: str) -> np.ndarray:
        return self.frame[self._need(names)].astype(str).str.strip().to_numpy(object)

    def numbers(self, *names: str, default: float | None = None, blank: bool = False) -> np.ndarray:
        if default is not None and not self.find(*names):
            return np.full(len(self.frame), default)
        column = self._need(names)
        values = numbers(self.frame, column, self.path)
        if not blank and not np.isfinite(values).all():
            row = self.frame.index[~np.isfinite(values)][0]
            raise InputError(f"{self.path}, row {row}: `{column}` is blank. Fill it in.")
        return values

    def _need(self, names: Sequence[str]) -> str:
        if not (column := self.find(*names)):
            raise InputError(f"{self.path}: has no `{names[0]}` column. Add one.")
        return column


def read(path: Path, wanted: Sequence[str], detectors: Sequence[str] | None) -> Production:
    """A table with a row a trigger, and its `live_` or `mdc_` companion if it has one."""
    table = Table(path, TIME)
    network = tuple(detectors or _detectors(table))
    n = len(network)
    triggers = {"time[0]": table.numbers(*(f"time_{name}" for name in network[:1]), *TIME)}
    for i, name in enumerate(network[1:], 1):
        triggers[f"time[{i}]"] = table.numbers(f"time_{name}", f"time[{i}]")
    if any((times > LATEST_GPS).any() for times in triggers.values()):
        raise InputError(f"{path}: a time is past {LATEST_GPS:.0f}. Give GPS times in seconds.")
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
        triggers["injection_time"] = table.numbers(*spellings, blank=True)
        triggers["factor"] = table.numbers("factor", default=1.0)
    if companion(path, "mdc").exists():
        injections = _injections(Table(companion(path, "mdc"), ("injection_time", *TIME)))
    elif companion(path, "live").exists():
        livetime = _livetime(Table(companion(path, "live"), ("live", "livetime")), n)
    attributes = frozenset([*triggers, *table.frame.columns]) - (set(wanted) - set(triggers))
    source = Source(path, "table", network, attributes, rho_definition(triggers))
    return Production(source, triggers, livetime, injections)


def load(path: Path, landmarks: Sequence[str]) -> pd.DataFrame:
    """Any plain table; in a text file, the header is the line that names one of `landmarks`."""
    suffix = path.suffix.lower()
    if suffix not in {".parquet", ".h5", ".hdf5"}:
        return read_delimited(path, landmarks)
    try:
        return pd.read_parquet(path) if suffix == ".parquet" else _load_hdf5(path)
    except (OSError, ValueError) as error:
        raise InputError(
            f"{path}: truncated, or not one table with a row a trigger. Write it again "
            "(HDF5: one dataset a column, or one compound dataset)."
        ) from error


def _load_hdf5(path: Path) -> pd.DataFrame:
    """With h5py, because pandas' own HDF5 reader unpickles."""
    import h5py

    def datasets(group: h5py.Group) -> Iterator[tuple[str, h5py.Dataset]]:
        for name, node in group.items():
            yield from datasets(node) if isinstance(node, h5py.Group) else [(name, node)]

    columns = {}
    with h5py.File(path) as file:
        for name, node in datasets(file):
            data = node[()]
            fields = {field: data[field] for field in node.dtype.names or ()} or {name: data}
            for field, values in fields.items():
                if field in columns or field.endswith("_block_0") or field == "block0_values":
                    raise ValueError(field)  # a second table, or one in pandas' own layout
                if np.ndim(values) == 1:
                    text = values.dtype.kind in "SO"
                    columns[field] = (
                        np.char.decode(values.astype(bytes), "utf-8") if text else values
                    )
                elif np.ndim(values) == 2:
                    columns |= {f"{field}[{i}]": row for i, row in enumerate(values.T)}
    return pd.DataFrame(columns)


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
        rows[f"start[{i}]"] = table.numbers(f"start[{i}]", "start", default=np.nan)
    rows["span"] = table.numbers("stop[0]", "stop", default=np.nan) - rows["start[0]"]
    return rows


def _injections(table: Table) -> Columns:
    return {
        "run": table.numbers("run", default=0).astype(np.int64),
        "factor": table.numbers("factor", default=1.0),
        "injection_time": table.numbers("injection_time", *TIME),
        "waveform": table.words("waveform", "name"),
        "hrss": table.numbers("hrss", "strain"),
        "snr": table.numbers("snr", default=np.nan, blank=True),
    }
