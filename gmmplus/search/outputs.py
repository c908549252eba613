"""An output must not take the place of anything that the search reads."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from gmmplus.errors import InputError
from gmmplus.triggers.paths import companion, find, is_production

_STRAIN = (".h5", ".hdf5")
_SOURCES = ("data_source", "strain", "mdc")  # the settings that name strain


def refuse_overwriting(outputs: Iterable[Path], *read: Any) -> None:
    """`read` holds paths and settings. A folder or a glob stands for the files in it."""
    existing = {path.resolve(): path for path in outputs if path.is_file()}
    lost = [path for path in existing.values() if is_production(path)]
    if existing:
        lost += [existing[path] for path in map(Path.resolve, _files(read)) if path in existing]
    if lost:
        raise InputError(f"{lost[0]}: is an input, and would be lost. Choose another output.")


def _files(value: Any, key: str = "") -> Iterator[Path]:
    if isinstance(value, BaseModel | Mapping):
        for name, item in dict(value).items():
            yield from (() if name == "model" else _files(item, name if name in _SOURCES else key))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _files(item, key)
    elif key and isinstance(value, str | Path):
        with suppress(InputError):
            yield from (file for file in find([value]) if file.suffix in _STRAIN)
    elif isinstance(value, Path) or (isinstance(value, str) and "." in value):
        yield Path(value)
        with suppress(InputError):
            for file in find([value]):
                yield from (file, companion(file, "live"), companion(file, "mdc"))
