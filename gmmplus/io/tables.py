"""Result tables on disk, in the format that their suffix names."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gmmplus.cores import map_threads
from gmmplus.errors import InputError
from gmmplus.io.files import buffered, replacing
from gmmplus.io.loading import load

UNMATCHED = "unmatched"  # beside candidates: the known events that none of them is
TEXT_COLUMNS = (
    "period",
    "waveform",
    "known_event",
    "ranking",
    "baseline",
    "file",
    "model_id",
    "inputs_id",
)

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}"}
_LATEX |= {"*": "{*}"} | {character: f"\\{character}" for character in "&%$#_{}"}
_ESCAPES = str.maketrans(_LATEX)
_FORMULA = r"'*[-=+@\t\r]"  # a spreadsheet would run a cell that begins so, but for the quotes
_CHUNK = 5000  # rows of CSV that one thread formats at a time
_BASKET = 40_000  # rows of ROOT written at a time, so that a reader need not unpack them all
_FIRST_GPS, _LAST_GPS = 6e8, 4e9  # 1999 to 2106: a number between is a time, and is shown whole
_CWB_ARRAY = re.compile(  # for tables from before their columns' names were stored with them
    r"^(rho|netcc|neted|[QL]veto|[sx]?snr|null|size|volume|frequency|duration|bandwidth|chirp)_(\d)$",
    re.I,
)
_ARRAY_BRANCH = re.compile(r"\[(\d+)\]$")


def check_outputs(paths: Iterable[Path]) -> None:
    """Refuse an unknown format before the work, not after it."""
    *others, last = _WRITERS
    for path in paths:
        if path.suffix.lower() not in _WRITERS:
            raise InputError(
                f"{path}: unknown format. End the name in {', '.join(others)} or {last}."
            )


def write_table(table: pd.DataFrame, path: str | Path) -> None:
    """CSV, Parquet, HDF5, ROOT or LaTeX."""
    write_tables({Path(path): table})


def write_tables(tables: Mapping[Path, pd.DataFrame]) -> None:
    """Tables that belong together: none replaces an earlier one until all are written."""
    check_outputs(tables)
    with ExitStack() as files:
        for path, table in tables.items():
            scratch = files.enter_context(replacing(path))
            _WRITERS[path.suffix.lower()](table, scratch)


def beside(table: Path, kind: str) -> Path:
    """Where a table's companion of that kind is kept."""
    return table.with_name(f"{table.stem}_{kind}.csv")


def newest(folder: Path, stem: str) -> Path | None:
    """Of the tables of that name, in any format that can be read."""
    tables = [path for path in folder.glob(f"{stem}.*") if path.suffix != ".tex"]
    return max(tables, key=lambda path: path.stat().st_mtime, default=None)


def strain_beside(candidates: Path) -> Path:
    """Where the best candidates' whitened strain is kept."""
    return candidates.with_name(f"{candidates.stem}_strain.parquet")


def read_table(path: Path, names: Collection[str] = (), key: str = "ifar_years") -> pd.DataFrame:
    """What `write_table` wrote, in any format but LaTeX. The columns in `names` stay text.

    Its header is the line that holds `key`.
    """
    if not path.is_file():
        raise InputError(f"{path}: no such file. Check the path.")
    if path.suffix.lower() == ".root":
        return _read_root(path)
    table = load(path, (key,), names).reset_index(drop=True)
    if path.suffix.lower() == ".csv":
        for name in set(names) & set(table):
            table[name] = table[name].str.replace(f"^'({_FORMULA})", r"\1", regex=True)
    return table


def _read_root(path: Path) -> pd.DataFrame:
    import uproot

    try:
        with uproot.open({path: None}) as file:
            table = pd.DataFrame(file["table"].arrays(library="np"))
            if "columns" in file:
                return table.set_axis(json.loads(str(file["columns"])), axis=1)
    except Exception as error:  # damage surfaces as any error of uproot's or of a decompressor's
        raise InputError(
            f"{path}: damaged, or not a table from gmmplus. Write it again."
        ) from error
    return table.rename(columns=lambda name: _CWB_ARRAY.sub(r"\1[\2]", name))


def format_cell(value: object) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, float | np.floating):
        return f"{value:.3f}" if _FIRST_GPS < value < _LAST_GPS else f"{value:.3g}"
    return str(value)


def _is_text(column: pd.Series) -> bool:
    return not pd.api.types.is_numeric_dtype(column)


def _write_csv(table: pd.DataFrame, path: Path) -> None:
    import pyarrow
    from pyarrow import csv

    def inert(text: object) -> str:
        return f"'{text}" if re.match(_FORMULA, str(text)) else str(text)

    texts = {
        name: column.astype("category").cat.rename_categories(inert)
        for name, column in table.items()
        if _is_text(column) and (column.dtype != "str" or column.str.match(_FORMULA).any())
    }
    rows = pyarrow.Table.from_pandas(table.assign(**texts), preserve_index=False)

    def formatted(first: int) -> pyarrow.Buffer:
        sink = pyarrow.BufferOutputStream()
        options = csv.WriteOptions(include_header=not first, batch_size=_CHUNK)
        csv.write_csv(rows.slice(first, _CHUNK), sink, options)
        return sink.getvalue()

    with path.open("wb") as file:
        file.writelines(map_threads(formatted, range(0, max(len(rows), 1), _CHUNK)))


def _write_parquet(table: pd.DataFrame, path: Path) -> None:
    texts = [name for name, column in table.items() if _is_text(column)]
    table.to_parquet(
        path, index=False, use_dictionary=texts, compression=None, write_statistics=False
    )


def _write_hdf5(table: pd.DataFrame, path: Path) -> None:
    import h5py

    with buffered(path) as memory, h5py.File(memory, "w", track_order=True) as file:
        for name, column in table.items():
            if _is_text(column):
                file.create_dataset(name, data=_words(column), dtype=h5py.string_dtype())
            else:
                file[name] = column.to_numpy()


def _write_root(table: pd.DataFrame, path: Path) -> None:
    import awkward
    import uproot

    def branch(column: pd.Series) -> Any:
        if not _is_text(column):
            return column.to_numpy()
        codes, words = pd.factorize(_words(column))
        return awkward.to_packed(awkward.from_numpy(words.astype(str))[codes])

    # In a branch's name, ROOT would take rho[0] for an array's size.
    names, branches = list(table), list[str]()
    for name in names:
        branches.append(_ARRAY_BRANCH.sub(r"_\1", name))
        while branches[-1] != name and branches[-1] in names:
            branches[-1] += "_"
    table = table.set_axis(branches, axis=1)
    with uproot.recreate(path) as file:
        file["columns"] = json.dumps(names)
        for first in range(0, max(len(table), 1), _BASKET):
            part = {name: branch(column) for name, column in table[first : first + _BASKET].items()}
            if first:
                file["table"].extend(part)
            else:
                file.mktree("table", part)


def _write_latex(table: pd.DataFrame, path: Path) -> None:
    def cell(value: object) -> str:
        text = format_cell(value)
        if not (text and isinstance(value, float | np.floating)):
            return text.translate(_ESCAPES) or "--"
        number, _, power = text.partition("e")
        number += rf"\times10^{{{int(power)}}}" if power else ""
        return "$" + number.replace("inf", r"\infty") + "$"

    def cells(column: pd.Series) -> np.ndarray:
        codes, values = pd.factorize(column, use_na_sentinel=False)
        return np.array([cell(value) for value in values.tolist()], object)[codes]

    body = zip(*(cells(column) for _, column in table.items()), strict=True)
    header, *rows = (" & ".join(row) + r" \\" for row in [map(cell, table.columns), *body])
    alignment = "".join("l" if _is_text(column) else "r" for _, column in table.items())
    lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\hline", header, r"\hline", *rows, r"\hline"]
    path.write_text("\n".join([*lines, r"\end{tabular}", ""]), encoding="utf-8")


def _words(column: pd.Series) -> np.ndarray:
    return column.astype(object).fillna("").to_numpy(object)


_WRITERS: dict[str, Callable[[pd.DataFrame, Path], None]] = {
    ".csv": _write_csv,
    ".parquet": _write_parquet,
    ".h5": _write_hdf5,
    ".hdf5": _write_hdf5,
    ".root": _write_root,
    ".tex": _write_latex,
}
