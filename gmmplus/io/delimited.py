"""Text tables as people save them: any encoding and separator, with titles and empty rows."""

import io
import re
import warnings
from collections.abc import Collection
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from followup.text import guess_delimiters, read_text
from gmmplus.errors import InputError

MAX_MEGABYTES = 2000
_HEADER_WITHIN = 100  # lines
_WIDEST = 10**5  # bytes in a header
_BLANK = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "-nan", "NULL", "null", "None")


@lru_cache(maxsize=4096)
def canonical(name: object) -> str:
    """`Rho[0]`, `rho_0` and `rho0` are one column."""
    return re.sub(r"[\W_]", "", str(name)).lower()


def read_delimited(
    path: Path, landmarks: Collection[str], words: Collection[str] = ()
) -> pd.DataFrame:
    """A table whose header is the first line that names one of `landmarks`.

    Rows are labelled by their line numbers. The columns in `words` stay text, even `007` or `NA`.
    """
    text = read_text(path, MAX_MEGABYTES, InputError)
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    data = io.BytesIO(text.encode(errors="replace"))  # StringIO would take four bytes a letter
    del text
    keys = {canonical(name) for name in landmarks}
    for number in range(1, _HEADER_WITHIN):
        header = data.readline(_WIDEST).decode(errors="replace").lstrip("# ")
        separator = guess_delimiters(header)[:1] or r"\s+"
        names = re.split(separator.replace("|", r"\|"), header.strip("\n "))
        if keys & set(map(canonical, names)):
            first_row = number + 1
            break
    else:
        raise InputError(f"{path}: no header line names a `{next(iter(landmarks))}`. Add one.")
    kept = {canonical(word) for word in words}
    texts = [i for i, name in enumerate(names) if canonical(name) in kept]
    try:
        # Pandas only warns when it cuts a long row short.
        with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # `numbers` names the row
            table = pd.read_csv(
                data,
                sep=separator,
                names=range(len(names)),
                index_col=False,
                skip_blank_lines=False,
                skipinitialspace=True,
                dtype=dict.fromkeys(texts, "str"),
                na_values={i: [""] if i in texts else _BLANK for i in range(len(names))},
                keep_default_na=False,
            )
    except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
        raise InputError(
            f"{path}: a row has more fields than the header, or an open quote. Mend it."
        ) from error
    table.columns = [name.strip("\"' ") for name in names]
    table.index += first_row
    table.attrs["decimal_comma"] = separator == ";"
    return table.dropna(how="all")


def numbers(table: pd.DataFrame, column: str, path: Path) -> np.ndarray:
    """A column as numbers, with NaN for a blank; anything else is refused."""
    values = table[column]
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "biuf":
        return values.to_numpy()
    if pd.api.types.is_numeric_dtype(values):  # of a kind that may hold pd.NA
        return values.to_numpy(float if values.hasnans else None)
    words = values.astype("string").str.strip().str.replace("\N{MINUS SIGN}", "-").replace("", None)
    words = words.str.lower().replace({"true": "1", "false": "0"})
    if table.attrs.get("decimal_comma"):
        words = words.str.replace(",", ".")
    wrong = pd.to_numeric(words, errors="coerce").isna() & words.notna()
    if wrong.any():
        raise InputError(
            f"{path}, row {wrong.idxmax()}: `{column}` is `{values[wrong].iloc[0]}`. "
            "Write a plain number, such as 1238400213.97."
        )
    return words.fillna("nan").to_numpy(str).astype(float)
