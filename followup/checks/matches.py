"""The match of every waveform in one set with every one in another, over all times and phases.

A posterior's waveforms span few dimensions, and their overlaps peak at few lags. So each set is
kept in a basis of its own, and all pairs are compared, a lag at a time, by matrix products.
"""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import fft

from followup.waveforms.basis import inner, reduced_basis

LOST = 1e-5  # the share of a waveform's energy that its basis may leave out
SLIGHT = 1e-4  # a change in a match that does not matter
STEP = 0.3  # radians between lags, at which a parabola misses a peak by under 2e-4
NEAR_PEAK = 0.95  # a lag is searched if any probing pair comes this near to its own match there
PROBES = 1000  # pairs, at least
BLOCK = 2**21  # numbers worked on at once


@dataclass(frozen=True)
class Waveforms:
    """Whitened waveforms of unit norm, as `coefficients @ basis`."""

    coefficients: np.ndarray  # (waveforms, rank)
    basis: np.ndarray  # (rank, frequencies)
    envelope: np.ndarray  # (frequencies,) the greatest magnitude of any waveform

    def __len__(self) -> int:
        return len(self.coefficients)

    def within(self, band: slice) -> Waveforms:
        return Waveforms(self.coefficients, self.basis[:, band], self.envelope[band])


def compress(whitened: Iterable[np.ndarray]) -> Waveforms:
    """Take waveforms on evenly spaced frequencies, a block at a time, and never hold them all."""
    units = map(_unit, whitened)
    first = next(units)
    rows, size = itertools.chain([first], units), max(16, min(250, BLOCK // len(first)))
    basis, envelope, parts = np.empty((0, len(first)), np.complex64), np.abs(first), []
    while len(block := np.array(list(itertools.islice(rows, size)))):
        envelope = np.maximum(envelope, np.abs(block).max(axis=0))
        known = inner(block, basis)
        block -= known @ basis
        new = reduced_basis(block, LOST, np.max)
        parts.append(np.c_[known, inner(block, new)])
        basis = np.r_[basis, new] if len(new) else basis
    padded = [np.pad(part, [(0, 0), (0, len(basis) - part.shape[1])]) for part in parts]
    return Waveforms(np.concatenate(padded), basis, envelope)


def matches(first: Waveforms, second: Waveforms) -> np.ndarray:
    """Shape (first, second). Both sets must be on the same frequencies."""
    bound = first.envelope * second.envelope  # on every pair's integrand
    reached = np.cumsum(bound, dtype=float)
    if reached[-1] < SLIGHT:
        return np.zeros((len(first), len(second)), np.float32)
    band = slice(*np.searchsorted(reached, [LOST, reached[-1] - LOST]) + np.arange(2))
    first, second = first.within(band), second.within(band)
    size = _lags_in_a_period(bound[band])

    probed = _at_every_lag(first, second, *_probes(len(first), len(second)), size)
    lags = np.unique(np.concatenate([_near_peaks(overlaps) for overlaps in probed]))
    return np.minimum(_at_lags(first, second, lags, size), 1)


def _unit(waveform: np.ndarray) -> np.ndarray:
    """A silent waveform stays zero, and so matches nothing."""
    unit = (waveform / (np.linalg.norm(waveform) or 1)).astype(np.complex64)
    return np.where(np.abs(unit) > 1e-9, unit, 0)  # subnormal numbers would slow every product


def _lags_in_a_period(bound: np.ndarray) -> int:
    """A parabola's error at a peak goes as the fourth moment of the integrand's spectrum."""
    bins = np.arange(len(bound), dtype=float)
    width = (bound @ (bins - np.average(bins, weights=bound)) ** 4) ** 0.25
    return fft.next_fast_len(max(len(bound), 3, math.ceil(2 * np.pi * width / STEP)))


def _probes(rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Pairs in which every waveform takes part: all of them, if they are few."""
    if rows * columns <= PROBES:
        return np.divmod(np.arange(rows * columns), columns)
    order = np.arange(max(PROBES, rows, columns))
    return order % rows, np.random.default_rng(0).permutation(order) % columns


def _at_every_lag(
    first: Waveforms, second: Waveforms, rows: np.ndarray, columns: np.ndarray, size: int
) -> Iterator[np.ndarray]:
    """The overlaps of some pairs, in blocks of shape (pairs, size)."""
    for part in np.array_split(np.arange(len(rows)), math.ceil(len(rows) * size / BLOCK)):
        product = first.coefficients[rows[part]] @ first.basis
        product *= (second.coefficients[columns[part]] @ second.basis).conj()
        yield np.abs(fft.fft(product, size))


def _near_peaks(overlaps: np.ndarray) -> np.ndarray:
    """The lags at which pairs like these may peak. A flat peak needs few, and a sharp one three."""
    size, peaks = overlaps.shape[1], overlaps.max(axis=1, keepdims=True)
    strides = 2 ** np.log2((overlaps >= peaks - SLIGHT).sum(axis=1)).astype(int)
    pairs, lags = np.divmod(np.flatnonzero(overlaps >= NEAR_PEAK * peaks), size)
    sharp = lags[strides[pairs] == 1]
    return np.unique(np.r_[lags[lags % strides[pairs] == 0], sharp - 1, sharp + 1] % size)


def _at_lags(first: Waveforms, second: Waveforms, lags: np.ndarray, size: int) -> np.ndarray:
    """Every pair's greatest overlap at these lags, or on a parabola through three in a row."""
    bins, adjoint = np.arange(first.basis.shape[1]), second.basis.conj().T
    turns = np.exp(-2j * np.pi * np.arange(size) / size).astype(np.complex64)
    weights = second.coefficients.conj().T
    best = np.zeros((len(first), len(second)), np.float32)
    gap = np.diff(lags, prepend=lags[-1] - size).argmax()
    lags = np.r_[lags[gap:] - size, lags[:gap]]  # a peak may straddle the period's end
    for run in np.split(lags, np.flatnonzero(np.diff(lags) > 1) + 1):
        recent: list[np.ndarray] = []
        for lag in run:
            between = (first.basis * turns[bins * lag % size]) @ adjoint
            overlaps = np.abs(np.linalg.multi_dot([first.coefficients, between, weights]))
            np.maximum(best, overlaps, out=best)
            if len(recent := [*recent[-2:], overlaps]) == 3:
                top = (recent[1] > recent[0]) & (recent[1] >= recent[2])
                before, peak, after = (each[top] for each in recent)
                rise = (after - before) ** 2 / (8 * ((peak - before) + (peak - after)))
                best[top] = np.maximum(best[top], peak + rise)
    return best
