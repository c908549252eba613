"""A CSV, Parquet or HDF5 file as a data frame, whatever it is a table of."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from gmmplus.errors import InputError
from gmmplus.io.delimited import read_delimited

MAX_ROWS = 10**8  # an observing run has 10^6 triggers, and 10^7 rows of livetime


def require_rows(path: Path | str, rows: int) -> None:
    if rows > MAX_ROWS:
        raise InputError(
            f"{path}: {rows:,} rows are over the limit of {MAX_ROWS:,}. "
            "Cut the weakest triggers, or use fewer slides."
        )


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
