"""Whitened strain, in blocks of a fixed GPS grid: one job reads each, whichever slides use it."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from followup.coherence.cut import SECONDS
from followup.data.frames import Catalogue
from followup.data.strain import any_strain
from followup.data.stretch import MARGIN, OVERLAP, PIECE, RATE, whiten
from followup.settings import EVERY_DETECTOR
from gmmplus.errors import InputError
from gmmplus.io import archive
from gmmplus.io.files import replacing
from gmmplus.jobs import Job, store
from gmmplus.settings import Settings
from gmmplus.strain import FOLDER

BLOCK = 32 * PIECE  # seconds: few frames are read twice, and 16 kHz still fits in a gigabyte


class Sources:
    """The files of `strain` and `mdc`, listed once, and the job that whitens each block of them."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self.folder = settings, settings.model.parent
        self._catalogue = cache(Catalogue)

    def job(self, detector: str, block: int, simulated: bool) -> Job | None:
        """None if no file holds any of the block. Its key follows the files' sizes and dates."""
        kinds = ("strain", "mdc")[: 1 + simulated]
        files = [self._files(kind, detector, block) for kind in kinds]
        if not all(files):
            return None
        channel = self.settings.channels.get(detector)
        key = store.digest(detector, block, channel, [list(map(_state, each)) for each in files])
        name = f"{FOLDER}/whitened/{detector}-{block * BLOCK}-{key}"
        arguments = {"detector": detector, "block": block, "files": files, "channel": channel}
        arguments["name"] = name
        return Job(self.folder, name, _whiten, arguments, (), f"{name}.npz", key, [f"{name}.npy"])

    def _files(self, kind: str, detector: str, block: int) -> list[str]:
        given: Mapping[str, list[str]] = getattr(self.settings, kind)
        if not (sources := given.get(detector, given.get(EVERY_DETECTOR))):
            raise InputError(f"`{kind}` names no source for {detector}. Add one.")
        if "gaussian" in sources:
            raise InputError(f"`{kind}` must be what the search saw, not gaussian. Name its files.")
        if sources == ["gwosc"]:
            return sources
        span = block * BLOCK - MARGIN, (block + 1) * BLOCK + MARGIN
        return sorted(map(str, self._catalogue(tuple(sources)).holding(detector, *span)))


class Block:
    """What a job left. The strain stays on disk until a cut needs it."""

    def __init__(self, folder: Path, name: str) -> None:
        kept = store.load(folder / f"{name}.npz")
        self._gains = kept["gains"]
        self._rows = {piece: row for row, piece in enumerate(kept["pieces"].tolist())}
        try:
            self._values = np.asarray(np.load(folder / f"{name}.npy", "r"))
        except archive.DAMAGE as error:
            raise InputError(
                f"{folder / name}.npy: is damaged. Delete it, and run again."
            ) from error

    def cut(self, sample: int) -> tuple[np.ndarray, np.ndarray] | None:
        """The series round a sample since GPS zero, and their gains; None if any is missing."""
        piece, offset = divmod(sample, PIECE * RATE)
        if (row := self._rows.get(piece)) is None:
            return None
        first = offset + (OVERLAP - SECONDS // 2) * RATE
        values = self._values[row, :, first : first + SECONDS * RATE]
        return None if np.isnan(values.sum()) else (values, self._gains[row])


def _state(file: str) -> tuple[object, ...]:
    path = Path(file)
    return (file, path.stat().st_size, path.stat().st_mtime_ns) if path.exists() else (file,)


def _whiten(
    folder: Path,
    detector: str,
    block: int,
    files: Sequence[list[str]],
    channel: str | None,
    name: str,
) -> dict[str, np.ndarray]:
    half = BLOCK // 2
    series = [
        any_strain(each, detector, own, block * BLOCK + half, half + MARGIN)
        for each, own in zip(files, (channel, None), strict=False)
    ]
    strain, *signals = series
    values, gains = np.empty((0, 1, 1), np.float32), np.empty((0, 1))
    if strain and all(signals):
        whitened = whiten(strain, range(-half, half, PIECE), *signals)
        values, gains = whitened.values, whitened.gains
    used = np.flatnonzero(gains.any(axis=1))
    with replacing(folder / f"{name}.npy") as scratch:
        np.save(scratch, values[used])
    return {"pieces": block * BLOCK // PIECE + used, "gains": gains[used]}
