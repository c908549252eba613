"""cWB files, pycWB catalogs and plain tables, as one kind of table."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from gmmplus.cores import map_processes, track
from gmmplus.io.files import checksum
from gmmplus.io.loading import require_rows
from gmmplus.triggers import cwb, plain, pycwb
from gmmplus.triggers.consistency import combine
from gmmplus.triggers.paths import find
from gmmplus.triggers.production import Production
from gmmplus.triggers.table import TriggerSet

__all__ = ["TriggerSet", "read", "read_networks"]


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
    paths: Iterable[str | Path],
    attributes: Sequence[str] = (),
    detectors: Sequence[str] | None = None,
) -> list[TriggerSet]:
    """The same for files of several networks: one set for each."""
    networks: dict[tuple[str, ...], list[Production]] = {}
    for production in _read_each(paths, attributes, detectors):
        networks.setdefault(production.source.detectors, []).append(production)
    return [combine(productions) for productions in networks.values()]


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
    checksums = {str(file.absolute()): checksum(file) for file in files}
    return replace(production, source=replace(production.source, checksums=checksums))
