"""One detector's strain round a trigger, on one grid, with NaN wherever there is none."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from scipy import fft

from followup.data.inpainting import runs_of
from followup.data.psd import Curve, taper
from followup.errors import FollowupError, NoStrainError
from followup.network import Band

if TYPE_CHECKING:  # gwpy takes over a second to import, and the jobs that fit never read strain
    from gwpy.timeseries import TimeSeries

SILENT = 2e-24  # no detector's strain stays under this for SHORTEST_GATE; a filtered gap's does
SHORTEST_GATE, LONGEST_GATE = 1 / 64, 2.0  # seconds; a longer silence is a gap


@dataclass(frozen=True)
class Strain:
    """`values[i]` was taken `start + i / rate` seconds after the trigger."""

    values: np.ndarray
    start: float
    rate: float
    source: str  # for messages
    silences: list[tuple[float, float]] = field(default_factory=list)  # now NaN, like any gap

    def index(self, time: float) -> int:
        return round((time - self.start) * self.rate)

    def stretches(self) -> list[tuple[float, float]]:
        """The start and end of each run of good samples."""
        return self._spans(np.isfinite(self.values))

    def gates(self) -> list[tuple[float, float]]:
        """The same for each run of silence."""
        spans = self._spans(np.abs(self.values) < SILENT)
        return [(first, last) for first, last in spans if last - first >= SHORTEST_GATE]

    def _spans(self, flags: np.ndarray) -> list[tuple[float, float]]:
        return [(first, last) for first, last in self.start + runs_of(flags) / self.rate]

    def unbroken(self) -> tuple[float, float]:
        """The stretch that holds the trigger."""
        return next((start, end) for start, end in self.stretches() if start <= 0 < end)

    def spectrum(self, start: float, duration: float, rate: float) -> np.ndarray:
        """A segment, tapered and transformed. Dropping its high frequencies needs no filter."""
        first, size = self.index(start), round(duration * self.rate)
        values = self.values[first : first + size]
        spectrum = np.zeros(round(duration * rate / 2) + 1, complex)
        transform = fft.rfft((values - values.mean()) * taper(size, self.rate))[: len(spectrum)]
        spectrum[: len(transform)] = transform / self.rate
        lateness = self.start + first / self.rate - start  # detectors' samples need not line up
        if lateness:
            spectrum *= np.exp(-2j * np.pi * np.arange(len(spectrum)) / duration * lateness)
        return spectrum


def load_strain(
    sources: list[str], detector: str, channel: str | None, time: float, reach: float
) -> Strain:
    """The strain within `reach` seconds of the GPS `time`, from files or from GWOSC."""
    from followup.data import frames

    span = frames.Segment(int(time - reach), int(time + reach) + 1)
    pieces = frames.read_files(sources, detector, channel, span)
    source = f"{detector} ({', '.join(sources[:2])})"
    pieces = [piece for piece in pieces if piece.span.intersects(span)]
    if not any(time in piece.span for piece in pieces):
        raise NoStrainError(
            f"{source}: no strain at GPS {time:.3f}. Check trigger_time and data_source."
        )
    strain = _join(pieces, time, reach, source)
    for first, last in strain.gates():
        if first <= 0 < last:
            raise NoStrainError(
                f"{source}: the strain is silent at GPS {time:.3f}, in a gate or a gap. "
                "Give ungated strain, or leave that detector out."
            )
        if last - first > LONGEST_GATE:
            strain.values[strain.index(first) : strain.index(last)] = np.nan
            strain.silences.append((first, last))
    if not np.isfinite(strain.values[strain.index(0) - 1 : strain.index(0) + 2]).all():
        raise NoStrainError(
            f"{source}: the strain is NaN at GPS {time:.3f}. Leave out a detector that was off."
        )
    return strain


def any_strain(
    files: list[str], detector: str, channel: str | None, time: float, reach: float
) -> Strain | None:
    """As `load_strain`, from a catalogue's files or GWOSC, but content with whatever there is."""
    from followup.data import frames

    span = frames.Segment(int(time - reach), int(time + reach))
    if files == ["gwosc"]:
        pieces = frames.read_files(files, detector, channel, span)
    else:
        pieces = frames.read_some(list(map(Path, files)), detector, channel, span)
    return _join(pieces, time, reach, f"{detector} ({', '.join(files[:2])})") if pieces else None


def simulate_strain(
    curve: Curve, band: Band, rate: float, reach: float, rng: np.random.Generator
) -> Strain:
    """Gaussian noise with the curve's PSD within the band, and none outside it."""
    size = 2 * round(reach * rate)
    frequencies = np.fft.rfftfreq(size, 1 / rate)
    inside = (frequencies >= band[0] - 1) & (frequencies <= band[1] + 1)
    asd = np.sqrt(curve.at(np.clip(frequencies, *band))) * inside
    values = np.fft.irfft(np.fft.rfft(rng.standard_normal(size)) * asd * np.sqrt(rate / 2))
    return Strain(values, -size / 2 / rate, rate, "Gaussian noise")


def _join(pieces: list[TimeSeries], time: float, reach: float, source: str) -> Strain:
    first = next((piece for piece in pieces if time in piece.span), pieces[0])
    rate = float(round(first.sample_rate.value))
    start = first.t0.value - time
    start += round((-reach - start) * rate) / rate
    values = np.full(round(2 * reach * rate), np.nan)
    for piece in pieces:
        offset = (piece.t0.value - time - start) * rate
        if abs(piece.sample_rate.value / rate - 1) > 1e-9 or abs(offset - round(offset)) > 0.01:
            raise FollowupError(f"{source}: the files are sampled differently. Name one set.")
        new = piece.value[max(0, -round(offset)) : max(0, len(values) - round(offset))]
        old = values[max(0, round(offset)) :][: len(new)]
        if np.any((old < new) | (old > new)):  # NaN is neither
            raise FollowupError(f"{source}: two files differ at the same time. Name one set.")
        np.copyto(old, new, where=np.isfinite(new))
    return Strain(values, start, rate, source)
