"""Keep a value in a file, with a key that changes with anything that could change the value.

A table is kept as Parquet, and any other value as an archive.
"""

from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from gmmplus.errors import InputError
from gmmplus.io import archive
from gmmplus.io.files import identity, replacing

PACKAGES = ("gmmplus", "bilby", "dynesty", "gwpy", "lalsuite", "numpy", "scipy")


@cache
def versions() -> dict[str, str]:
    return {name: version(name) for name in PACKAGES}


def digest(*facts: Any) -> str:
    """The identity of these facts and of the packages' versions."""
    return identity(facts, versions())


def save(path: Path, value: Any, key: str = "") -> None:
    if path.suffix != ".parquet":
        return archive.save(path, key=key, value=value)
    table = value.copy(deep=False)
    table.attrs["key"] = key
    with replacing(path) as scratch:
        table.to_parquet(scratch)


def load(path: Path) -> Any:
    try:
        return _read(path)[1]
    except archive.DAMAGE as error:
        raise InputError(f"{path}: is missing or damaged. Delete it, and run again.") from error


def holds(path: Path, key: str) -> bool:
    """Whether the file is whole, and was saved with this key."""
    try:
        return _read(path)[0] == key
    except archive.DAMAGE:
        return False


def _read(path: Path) -> tuple[str | None, Any]:
    if path.suffix != ".parquet":
        return archive.load(path, "key"), archive.load(path, "value")
    import pandas as pd  # late, for the commands that only submit or watch

    table = pd.read_parquet(path)
    return table.attrs.pop("key", None), table
