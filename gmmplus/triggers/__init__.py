"""cWB files, pycWB catalogs and plain tables, as one kind of table."""

from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from gmmplus.cores import map_processes, track
from gmmplus.io.files import checksum, identity
from gmmplus.io.loading import require_rows
from gmmplus.triggers import cwb, plain, pycwb
from gmmplus.triggers.columns import Table
from gmmplus.triggers.consistency import combine
from gmmplus.triggers.paths import find
from gmmplus.triggers.production import Production
from gmmplus.triggers.table import TriggerSet

__all__ = ["TriggerSet", "read", "read_networks"]

FRAME = Path("data frame")  # its name in messages, and in the `file` column


def read(
    paths: Iterable[str | Path],
    attributes: Sequence[str] = (),
    detectors: Sequence[str] | None = None,
) -> TriggerSet:
    """The triggers of one network, with those of `attributes` that its files have.

    `detectors` names them in order, for files that do not.
    """
    return combine(_read_each(paths, attributes, detectors))


def read_networks(
    paths: Iterable[str | Path] | pd.DataFrame,
    attributes: Sequence[str] = (),
    detectors: Sequence[str] | None = None,
) -> list[TriggerSet]:
    """The same for files, or a data frame, of several networks: one set for each."""
    networks: dict[tuple[str, ...], list[Production]] = {}
    reader = _of_frame if isinstance(paths, pd.DataFrame) else _read_each
    for production in reader(paths, attributes, detectors):
        networks.setdefault(production.source.detectors, []).append(production)
    return [combine(productions) for productions in networks.values()]


def _of_frame(
    frame: pd.DataFrame, attributes: Sequence[str], detectors: Sequence[str] | None
) -> list[Production]:
    """A candidate table of several networks is blank where one lacks a detector."""
    parts = [frame]
    if len(frame) > 1 and "network" in frame and frame["network"].nunique() > 1:
        parts = [rows.dropna(axis=1, how="all") for _, rows in frame.groupby("network")]
    productions = [plain.of_table(Table(FRAME, rows), attributes, detectors) for rows in parts]
    return [each.checked({str(FRAME): identity(each.triggers)}) for each in productions]


def _read_each(
    paths: Iterable[str | Path], attributes: Sequence[str], detectors: Sequence[str] | None
) -> list[Production]:
    files, productions, rows = find(paths), [], 0
    each = map_processes(partial(_read_file, wanted=attributes, detectors=detectors), files)
    for path, production in zip(track(files, "Reading"), each, strict=True):
        productions.append(production)
        rows += len(production.triggers["run"])
        require_rows(f"{path} and the files before it", rows)
    return productions


def _read_file(path: Path, wanted: Sequence[str], detectors: Sequence[str] | None) -> Production:
    reader = cwb if path.suffix.lower() == ".root" else pycwb if pycwb.is_catalog(path) else plain
    production = reader.read(path, wanted, detectors)
    files = path, *production.source.companions
    return production.checked({str(file.absolute()): checksum(file) for file in files})
