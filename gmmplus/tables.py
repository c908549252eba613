"""Result tables on disk, in the format that their suffix names."""

import re
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd

from gmmplus.errors import InputError
from gmmplus.files import replacing
from gmmplus.threads import map_threads

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}"}
_LATEX |= {character: f"\\{character}" for character in "&%$#_{}"}
_CHUNK = 5000
_ARRAY_BRANCH = re.compile(r"\[(\d+)\]$")


def check_output(path: Path) -> None:
    """Refuse an unknown format before the work, not after it."""
    if path.suffix.lower() not in (*_WRITERS, ".tex"):
        raise InputError(f"{path}: unknown format. End the name in {', '.join(_WRITERS)} or .tex.")


def write_table(table: pd.DataFrame, path: str | Path) -> None:
    """CSV, Parquet, HDF5, ROOT or LaTeX."""
    write_tables({Path(path): table})


def write_tables(tables: Mapping[Path, pd.DataFrame]) -> None:
    """Tables that belong together: none replaces an earlier one until all are written."""
    with ExitStack() as files:
        for path, table in tables.items():
            check_output(path)
            scratch = files.enter_context(replacing(path))
            _WRITERS.get(path.suffix.lower(), _write_latex)(table, scratch)


def curves_beside(sensitivity: Path) -> Path:
    """Where the efficiency curves behind a sensitivity table are kept."""
    return sensitivity.with_name(f"{sensitivity.stem}_curves.csv")


def read_table(path: Path) -> pd.DataFrame:
    """What `write_table` wrote, in any format but LaTeX."""
    from gmmplus.triggers.plain import load

    if not path.is_file():
        raise InputError(f"{path}: no such file. Check the path.")
    if path.suffix.lower() != ".root":
        return load(path, ("ifar_years",)).reset_index(drop=True)
    import uproot

    with uproot.open(path) as file:
        table = pd.DataFrame(file["table"].arrays(library="np"))
    return table.rename(columns=lambda name: re.sub(r"_(\d+)$", r"[\1]", name))


def format_cell(value: object) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, float | np.floating):
        return f"{value:.3f}" if 6e8 < value < 4e9 else f"{value:.3g}"  # a GPS time stays whole
    return str(value)


def _is_text(column: pd.Series) -> bool:
    return not pd.api.types.is_numeric_dtype(column)


def _write_csv(table: pd.DataFrame, path: Path) -> None:
    import pyarrow
    from pyarrow import csv

    def inert(text: object) -> str:  # a spreadsheet would run these as formulas
        return f"'{text}" if str(text).startswith(("=", "+", "-", "@", "\t", "\r")) else str(text)

    texts = {
        name: column.astype("category").cat.rename_categories(inert)
        for name, column in table.items()
        if _is_text(column)
    }
    rows = pyarrow.Table.from_pandas(table.assign(**texts), preserve_index=False)

    def formatted(first: int) -> pyarrow.Buffer:
        sink = pyarrow.BufferOutputStream()
        csv.write_csv(rows.slice(first, _CHUNK), sink, csv.WriteOptions(include_header=not first))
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

    with h5py.File(path, "w", track_order=True) as file:
        for name, column in table.items():
            if _is_text(column):
                file.create_dataset(name, data=_words(column), dtype=h5py.string_dtype())
            else:
                file[name] = column.to_numpy()


def _write_root(table: pd.DataFrame, path: Path) -> None:
    import awkward
    import uproot

    # In a branch's name, ROOT would take rho[0] for an array's size.
    branches = {
        _ARRAY_BRANCH.sub(r"_\1", name): awkward.from_numpy(_words(column).astype(str))
        if _is_text(column)
        else column.to_numpy()
        for name, column in table.items()
    }
    with uproot.recreate(path) as file:
        file.mktree("table", branches)


def _write_latex(table: pd.DataFrame, path: Path) -> None:
    def cell(value: object) -> str:
        text = format_cell(value)
        if not (text and isinstance(value, float | np.floating)):
            return "".join(_LATEX.get(character, character) for character in text) or "--"
        number = re.sub(r"e\+?(-?)0*(\d+)", r"\\times10^{\1\2}", text)
        return "$" + number.replace("inf", r"\infty") + "$"

    header, *rows = (
        " & ".join(map(cell, row)) + r" \\"
        for row in [table.columns, *table.itertuples(index=False)]
    )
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
}
