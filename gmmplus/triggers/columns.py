"""The columns of a CSV, Parquet or HDF5 table, whatever it is a table of."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from gmmplus.errors import InputError
from gmmplus.triggers.production import LATEST_GPS, require_rows
from gmmplus.triggers.text import canonical, numbers, read_delimited


class Table:
    """A file's columns, found by name however it spells them."""

    def __init__(self, path: Path, landmarks: Sequence[str], words: Collection[str] = ()) -> None:
        self.path = path
        self.frame = load(path, landmarks, words)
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
        column = self._need(names)
        words = self.frame[column].astype(str).fillna("").str.normalize("NFC").str.strip(" \t\0")
        self._require_filled(column, (words != "").to_numpy())
        return words.to_numpy(object)

    def times(self, *names: str, default: float | None = None, blank: bool = False) -> np.ndarray:
        values = self.numbers(*names, default=default, blank=blank).astype(float)
        if (values > LATEST_GPS).any():
            raise InputError(
                f"{self.path}: a `{self.find(*names)}` is past {LATEST_GPS:.0f}. "
                "Give GPS times in seconds."
            )
        if (column := self.find(*names)) and self.frame[column].dtype == np.float32:
            raise InputError(
                f"{self.path}: `{column}` is float32, which rounds GPS times to two minutes. "
                "Write it as float64."
            )
        return values

    def numbers(self, *names: str, default: float | None = None, blank: bool = False) -> np.ndarray:
        if default is not None and not self.find(*names):
            return np.full(len(self.frame), default)
        column = self._need(names)
        values = numbers(self.frame, column, self.path)
        if not blank:
            self._require_filled(column, np.isfinite(values))
        return values

    def _require_filled(self, column: str, filled: np.ndarray) -> None:
        if not filled.all():
            row = self.frame.index[~filled][0]
            raise InputError(
                f"{self.path}, row {row}: `{column}` is blank or infinite. Fill it in."
            )

    def _need(self, names: Sequence[str]) -> str:
        if not (column := self.find(*names)):
            raise InputError(f"{self.path}: has no `{names[0]}` column. Add one.")
        return column


def load(path: Path, landmarks: Sequence[str], words: Collection[str] = ()) -> pd.DataFrame:
    """Any plain table; in a text file, the header is the line that names one of `landmarks`."""
    suffix = path.suffix.lower()
    if suffix not in {".parquet", ".h5", ".hdf5"}:
        return read_delimited(path, landmarks, words)
    try:
        return load_parquet(path) if suffix == ".parquet" else _load_hdf5(path)
    except InputError:
        raise
    except (OSError, ValueError) as error:
        raise InputError(
            f"{path}: truncated, or not one table with a row a trigger. Write it again "
            "(HDF5: one dataset a column, or one compound dataset)."
        ) from error


def load_parquet(path: Path) -> pd.DataFrame:
    from pyarrow import parquet

    require_rows(path, parquet.read_metadata(path).num_rows)
    return pd.read_parquet(path)


def _load_hdf5(path: Path) -> pd.DataFrame:
    """With h5py, because pandas' own HDF5 reader unpickles."""
    import h5py

    def datasets(group: h5py.Group) -> Iterator[tuple[str, h5py.Dataset]]:
        for name, node in group.items():
            yield from datasets(node) if isinstance(node, h5py.Group) else [(name, node)]

    columns = {}
    with h5py.File(path) as file:
        for name, node in datasets(file):
            require_rows(path, node.size or 0)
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
