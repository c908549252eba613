"""cWB files, pycWB catalogs and plain tables, as one kind of table."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from types import ModuleType

from gmmplus.progress import track
from gmmplus.triggers import cwb, plain, pycwb
from gmmplus.triggers.paths import find
from gmmplus.triggers.production import Production, require_rows
from gmmplus.triggers.table import TriggerSet, combine

__all__ = ["TriggerSet", "read", "read_networks"]


def read(
    paths: Iterable[str | Path],
    attributes: Sequence[str] = (),
    detectors: Sequence[str] | None = None,
) -> TriggerSet:
    """The triggers of one network, with those of `attributes` that its files have.

    `detectors` overrides the names in the files.
    """
    return combine(read_productions(paths, attributes, detectors))


def read_networks(
    paths: Iterable[str | Path],
    attributes: Sequence[str] = (),
    detectors: Sequence[str] | None = None,
) -> list[TriggerSet]:
    """The same for files of several networks: one set for each."""
    networks: dict[tuple[str, ...], list[Production]] = {}
    for production in read_productions(paths, attributes, detectors):
        networks.setdefault(production.source.detectors, []).append(production)
    return [combine(productions) for productions in networks.values()]


def read_productions(
    paths: Iterable[str | Path], attributes: Sequence[str], detectors: Sequence[str] | None
) -> list[Production]:
    """Each file on its own."""
    productions, rows = [], 0
    for path in track(find(paths), "Reading"):
        productions.append(_reader(path).read(path, attributes, detectors))
        rows += len(productions[-1].triggers["run"])
        require_rows(f"{path} and the files before it", rows)
    return productions


def _reader(path: Path) -> ModuleType:
    if path.suffix.lower() == ".root":
        return cwb
    return pycwb if pycwb.is_catalog(path) else plain
