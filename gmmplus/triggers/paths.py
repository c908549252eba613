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
PRUNED = re.compile(r"\.X(K?N?|GB)_")  # split for cWB's XGBoost stage, or ranked by it
_COMPANION = re.compile(r"live_|mdc_|(progress.*|simulations.*|jobs)\.parquet")
_NATIVE = re.compile(r"wave_|catalog.*\.parquet")
_PRODUCED = re.compile(r"(wave|live|mdc)_.*\.root|(catalog|progress|simulations|jobs).*\.parquet")
_MERGED = re.compile(r"(?P<label>wave_.*?)\.M(?P<merge>\d+)(?P<steps>\..*)?\.root")
_CATALOG = re.compile(r"(?P<label>catalog)(\..+)?\.parquet")
_CUT = re.compile(r"\.(C_(?!U\.)[^.]+)")  # C_U only keeps one trigger for each injection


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


def companion(path: Path, kind: str) -> Path:
    """Where a file's `live` or `mdc` would be, or a catalog's `progress` or `simulations`."""
    if kind in ("live", "mdc"):
        return path.with_name(f"{kind}_{path.name.removeprefix('wave_')}")
    name = path.name.replace("catalog", kind)
    return path.with_name(f"{kind}.parquet" if name == path.name else name)


def is_production(path: Path) -> bool:
    """Whether its name is one that cWB or pycWB gives."""
    return bool(_PRODUCED.fullmatch(path.name))


def cuts_of(path: str | Path) -> list[str]:
    """The cuts that cwb_setcuts has left in a file's name."""
    return sorted(_CUT.findall(Path(path).name))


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
    """A folder holds each trigger once for every merge and every post-production step."""
    versions: dict[Path, list[Path]] = {}
    for file in files:
        name = _MERGED.fullmatch(file.name) or _CATALOG.fullmatch(file.name)
        versions.setdefault(file.with_name(name["label"]) if name else file, []).append(file)
    for production, options in versions.items():
        if len(options) > 1:
            options.sort(key=_work_done if production.name == "catalog" else _merit, reverse=True)
            if not _whole(options[0]):
                raise InputError(f"{production}: every version is cut. Name the file to use.")
            log.info("Of %d versions of %s, using %s", len(options), production.name, options[0])
    return [options[0] for options in versions.values()]


def _whole(file: Path) -> bool:
    return not (cuts_of(file) or PRUNED.search(file.name))


def _merit(file: Path) -> tuple[int, ...]:
    """Tags V, K, S and T add branches and keep every row; U marks a merge of chosen jobs."""
    name = _MERGED.fullmatch(file.name)
    assert name
    tags = re.findall(r"\.([^._]*)", name["steps"] or "")
    known = set(tags) <= {*"VKSTC"}
    return _whole(file), known, "V" in tags, int(name["merge"]), tags.count("V"), -len(tags)


def _work_done(catalog: Path) -> tuple[int, str]:
    """Until pycWB's last merge its own catalog is empty, and a labelled one holds what is done."""
    from pyarrow import parquet

    try:
        return parquet.read_metadata(companion(catalog, "progress")).num_rows, catalog.name
    except OSError, ValueError:
        return -1, catalog.name
