"""Strain from GWF frames and from GWOSC's and gwpy's HDF5, named by file, folder, glob or cache."""

import glob
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import lal
import lalframe
import numpy as np
from gwpy.io import cache, gwf
from gwpy.segments import Segment
from gwpy.timeseries import TimeSeries

from followup.errors import FollowupError, NoStrainError
from followup.text import local_path, read_lines

STRAIN_SUFFIXES = {".gwf", ".hdf5", ".h5", ".hdf"}
CACHE_SUFFIXES = {".lcf", ".cache", ".ffl", ".txt", ".lst", ".in", ".frames"}
GLOBBED = STRAIN_SUFFIXES | CACHE_SUFFIXES - {".txt", ".in"}  # PSDs and segments lie beside strain
MAX_CACHE_MEGABYTES = 200


class Catalogue:
    """The files of some sources, listed once.

    A name such as H-H1_TAG-1126259446-32.gwf saves opening each of many files.
    """

    def __init__(self, sources: Sequence[str]) -> None:
        found = (path for source in sources for path in strain_files(Path(source)))
        self.paths = list(dict.fromkeys(found))
        self._sites, spans = zip(*map(_coverage, self.paths), strict=True)
        self._starts, self._ends = np.array(spans, float).T

    def holding(self, detector: str, start: float, end: float) -> list[Path]:
        """Those that may hold the detector's strain between these GPS times."""
        rows = np.flatnonzero((self._starts < end) & (self._ends > start))
        return [self.paths[k] for k in rows if detector[0] in (self._sites[k] or detector)]


def read_files(
    sources: list[str], detector: str, channel: str | None, span: Segment
) -> list[TimeSeries]:
    """Whatever the sources hold of one detector's strain within `span`."""
    if sources == ["gwosc"]:
        return [_download(detector, span)]
    catalogue = Catalogue(sources)
    if len(catalogue.paths) == 1:
        return _File(catalogue.paths[0], detector, channel, span, only=True).read()
    return read_some(catalogue.holding(detector, *span), detector, channel, span)


def read_some(
    paths: Sequence[Path], detector: str, channel: str | None, span: Segment
) -> list[TimeSeries]:
    """The same from files of a catalogue, any of which may lack that strain."""
    files = (_File(path, detector, channel, span, only=False) for path in paths)
    return [series for file in files for series in file.read()]


def _download(detector: str, span: Segment) -> TimeSeries:
    try:
        return TimeSeries.fetch_open_data(detector, *span, cache=True)
    except (OSError, ValueError, RuntimeError, ExceptionGroup) as error:
        cause = error.exceptions[0] if isinstance(error, ExceptionGroup) else error
        raise NoStrainError(
            f"GWOSC gave no {detector} strain for GPS {span[0]} to {span[1]} ({cause}). "
            "Check the time and the connection, or name files in data_source."
        ) from error


def _coverage(path: Path) -> tuple[str, tuple[float, float]]:
    try:
        sites, _, (start, end) = cache.filename_metadata(path)
    except ValueError:
        return "", (-math.inf, math.inf)
    return sites, (start, end)


def strain_files(source: Path) -> list[Path]:
    """The files that a file, folder, glob or cache stands for."""
    try:
        if source.is_file():
            paths = list(_entries(source)) if source.suffix.lower() in CACHE_SUFFIXES else [source]
        elif source.is_dir():
            inside = source.rglob("[!.]*")
            paths = sorted(path for path in inside if path.suffix.lower() in STRAIN_SUFFIXES)
        else:
            matches = map(Path, sorted(glob.glob(str(source), recursive=True)))  # noqa: PTH207
            kept = (each for each in matches if each.suffix.lower() in GLOBBED or each.is_dir())
            paths = [path for match in kept if match.exists() for path in strain_files(match)]
    except OSError as error:  # such as a colleague's closed folder
        raise FollowupError(f"{error.filename}: {error.strerror}. Check data_source.") from error
    if not paths:
        raise FollowupError(f"{source}: no such file, or no strain in it. Check data_source.")
    return paths


def _entries(listing: Path) -> Iterator[Path]:
    """The files of a LAL cache, a frame file list or a plain list, relative to it."""
    for number, line in read_lines(listing, MAX_CACHE_MEGABYTES):
        try:
            name = line if Path(line).suffix.lower() in STRAIN_SUFFIXES else None
            if name is None or len(line.split()) == 5:
                name = cache.read_cache_entry(line, gpstype=float)
                name = line.split()[-1] if "://" in line.split()[-1] else name  # with its scheme
            path = listing.parent / local_path(name)
        except FollowupError as error:
            raise FollowupError(f"{listing}, line {number}: {error}.") from None
        except ValueError, OverflowError:
            raise FollowupError(
                f"{listing}, line {number}: not a frame cache entry. Give one file a line."
            ) from None
        yield path


@dataclass(frozen=True)
class _File:
    """A file, and the strain that is wanted of it."""

    path: Path
    detector: str
    channel: str | None
    span: Segment
    only: bool  # one of many files may lack that strain; the only file may not

    def read(self) -> list[TimeSeries]:
        if not self.path.is_file():
            raise FollowupError(f"{self.path}: no such file. Check data_source and its caches.")
        level = lal.GetDebugLevel()
        lal.ClobberDebugLevel(0)  # or LAL prints its own stack for a bad frame
        try:
            return self._read_hdf5() if h5py.is_hdf5(self.path) else self._read_frame()
        except FollowupError:
            raise
        except (OSError, RuntimeError, ValueError, KeyError, TypeError, ArithmeticError) as error:
            raise FollowupError(
                f"{self.path}: cannot be read as GWF or HDF5 strain ({error}). "
                "Fetch or write it again."
            ) from error
        finally:
            lal.ClobberDebugLevel(level)

    def _read_frame(self) -> list[TimeSeries]:
        path, span = str(self.path), self.span
        if lalframe.FrameUFrTOCRead(lalframe.FrameUFrFileOpen(path, "r")) is None:
            raise OSError("it is cut short")  # gwpy would go on, and crash the process
        if not (name := self._choose(gwf.get_channel_names(path), self.channel)):
            return []
        file, parts = lalframe.FrFileOpenURL(path), []
        for frame in range(lalframe.FrFileQueryNFrame(file)):
            start = float(lalframe.FrFileQueryGTime(lal.LIGOTimeGPS(), file, frame))
            covered = Segment(start, start + lalframe.FrFileQueryDt(file, frame))
            if covered.intersects(span) and (series := _frame_series(file, name, frame)):
                parts += _part(series.data.data, float(series.epoch), series.deltaT, span)
        return parts

    def _read_hdf5(self) -> list[TimeSeries]:
        with h5py.File(self.path) as file:
            if "strain/Strain" in file:  # GWOSC's
                name = self._choose([f"{file['meta/Detector'].asstr()[()]}:Strain"], None)
                return self._dataset(file["strain/Strain"], "Xstart", "Xspacing") if name else []
            names: list[str] = []
            file.visit(lambda key: names.append(key) if "dx" in file[key].attrs else None)
            name = self._choose(names, self.channel)
            return self._dataset(file[name], "x0", "dx") if name else []

    def _dataset(self, samples: h5py.Dataset, start_key: str, step_key: str) -> list[TimeSeries]:
        start, step = float(samples.attrs[start_key]), float(samples.attrs[step_key])
        return _part(samples, start, step, self.span)

    def _choose(self, names: list[str], channel: str | None) -> str | None:
        """The detector's strain channel."""
        detector = self.detector
        if channel:
            own = [name for name in names if name in (channel, f"{detector}:{channel}")]
        else:
            meant = self.only or detector in self.path.name
            own = [name for name in names if f"{detector}:" in name or (meant and ":" not in name)]
        strains = [name for name in own if "strain" in name.lower()] or own
        if len(strains) > 1 or (self.only and not strains):
            wanted = channel or f"the strain of {detector}"
            held = ", ".join((strains or names)[:6]) or "no time series"
            cure = "Name one under `channels`" if strains else "Check data_source and channels"
            raise FollowupError(f"{self.path}: wanted {wanted}, but it holds {held}. {cure}.")
        return strains[0] if strains else None


def _frame_series(file: Any, channel: str, frame: int) -> Any:
    """None if this frame lacks the channel. gwpy would decompress it four times over."""
    for read in (lalframe.FrFileReadREAL8TimeSeries, lalframe.FrFileReadREAL4TimeSeries):
        try:
            return read(file, channel, frame)
        except RuntimeError as error:
            if str(error) == "Wrong name":
                return None
            if str(error) != "Wrong or unknown type":
                raise
    raise OSError(f"{channel} holds no floating-point numbers")


def _part(samples: Any, start: float, step: float, span: Segment) -> list[TimeSeries]:
    """Only the seconds that the span touches: gwpy would read all of an hour-long file."""
    first = round(max(0, math.floor(span[0] - start)) / step)
    values = np.array(samples[first : max(0, math.ceil((span[1] - start) / step) + 1)])
    return [TimeSeries(values, t0=start + first * step, dt=step, copy=False)] if len(values) else []
