"""From the files, folders and globs that a user names to the trigger files to read."""

import glob
import logging
import os
import re
from collections.abc import Iterable
from pathlib import Path

from gmmplus.errors import InputError

log = logging.getLogger(__name__)

SUFFIXES = {".root", ".parquet", ".csv", ".tsv", ".h5", ".hdf5"}
_COMPANION = re.compile(r"live_|mdc_|progress.*\.parquet|simulations\.parquet")
_NATIVE = re.compile(r"wave_|catalog.*\.parquet")
_MERGED = re.compile(r"(?P<label>wave_.*?)\.M(?P<merge>\d+)(?P<steps>\..*)?\.root")


def find(paths: Iterable[str | Path]) -> list[Path]:
    """The trigger files, without their companions."""
    paths = [Path(os.path.expanduser(path)) for path in paths]  # noqa: PTH111
    try:
        found = [f for path in paths for f in _expand(path) if not _COMPANION.match(f.name)]
    except OSError as error:  # such as a colleague's closed folder
        raise InputError(f"{error.filename}: {error.strerror}. Check the path.") from error
    if not found:
        raise InputError(
            f"{', '.join(map(str, paths[:3]))}: no trigger file. Name a `wave_` file, a catalog or "
            "a table; `live_` and `mdc_` companions are found by name."
        )
    return found


def companion(path: Path, prefix: str) -> Path:
    """Where a trigger file's `live` or `mdc` companion would be."""
    return path.with_name(f"{prefix}_{path.name.removeprefix('wave_')}")


def _expand(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    matches = [path] if path.is_dir() else map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
    files = {file for each in matches for file in (_inside(each) if each.is_dir() else [each])}
    if not files:
        raise InputError(f"{path}: no such file, or no trigger file in it. Check the path.")
    return _one_per_production(sorted(files))


def _inside(folder: Path) -> list[Path]:
    entries = [entry for entry in folder.iterdir() if not entry.name.startswith(".")]
    files = [entry for entry in entries if entry.suffix.lower() in SUFFIXES]
    if not files:
        return [file for entry in entries if entry.is_dir() for file in _inside(entry)]
    return [file for file in files if _NATIVE.match(file.name)] or files


def _one_per_production(files: list[Path]) -> list[Path]:
    """A `merge/` folder holds each trigger once for every post-production step."""
    versions: dict[Path, list[tuple[tuple[bool, bool, int, int], Path]]] = {}
    for file in files:
        name = _MERGED.fullmatch(file.name)
        steps = (name["steps"] or "") if name else ""
        uncut = set(re.findall(r"\.([A-Z])_", steps)) <= {"V"}
        merit = (uncut, ".V_" in steps, int(name["merge"]) if name else 0, len(steps))
        versions.setdefault(file.with_name(name["label"]) if name else file, []).append(
            (merit, file)
        )
    chosen = []
    for production, options in versions.items():
        (uncut, *_), best = max(options)
        if len(options) > 1:
            if not uncut:
                raise InputError(f"{production}: every version is cut. Name the file to use.")
            log.info("Of %d versions of %s, using %s", len(options), production.name, best)
        chosen.append(best)
    return chosen
