"""Keep a value in a file, with a key that changes with anything that could change the value.

A table is kept as Parquet. Any other value is JSON with arrays in it, kept as .npz with no pickle.
"""

import hashlib
import json
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from gmmplus.errors import InputError
from gmmplus.io.files import replacing

PACKAGES = ("gmmplus", "bilby", "dynesty", "gwpy", "lalsuite", "numpy", "scipy")
_DAMAGE = (OSError, ValueError, KeyError, EOFError, BadZipFile)


@cache
def versions() -> dict[str, str]:
    return {name: version(name) for name in PACKAGES}


def digest(*facts: Any) -> str:
    """A short hash of JSON values, arrays, the contents of `Path`s, and the packages' versions."""

    def plain(value: Any) -> Any:
        if hasattr(value, "__array__"):
            array = np.asarray(value)
            return array.dtype.str, array.shape, hashlib.sha256(array.tobytes()).hexdigest()
        return np.fromfile(value, np.uint8) if isinstance(value, Path) else str(value)

    text = json.dumps([facts, versions()], sort_keys=True, default=plain)
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def save(path: Path, value: Any, key: str = "") -> None:
    arrays: dict[str, Any] = {}

    def set_aside(array: np.ndarray | np.generic) -> Any:
        if isinstance(array, np.generic):
            return array.item()
        arrays[name := str(len(arrays))] = array
        return {"$array": name}

    with replacing(path) as scratch:
        if path.suffix == ".parquet":
            table = value.copy(deep=False)
            table.attrs["key"] = key
            table.to_parquet(scratch)
        else:
            text = json.dumps(value, default=set_aside)
            np.savez(scratch, key=key, value=text.encode(), allow_pickle=False, **arrays)


def load(path: Path) -> Any:
    try:
        return _read(path)[1]
    except _DAMAGE as error:
        raise InputError(f"{path}: is missing or damaged. Delete it, and run again.") from error


def holds(path: Path, key: str) -> bool:
    """Whether the file is whole, and was saved with this key."""
    try:
        return _read(path)[0] == key
    except _DAMAGE:
        return False


def _read(path: Path) -> tuple[str | None, Any]:
    if path.suffix == ".parquet":
        import pandas as pd  # late, for the commands that only submit or watch

        table = pd.read_parquet(path)
        return table.attrs.pop("key", None), table
    with path.open("rb") as stream, np.load(stream, allow_pickle=False) as file:

        def put_back(entry: dict[str, Any]) -> Any:
            return file[entry["$array"]] if "$array" in entry else entry

        return file["key"].item(), json.loads(file["value"].item(), object_hook=put_back)
