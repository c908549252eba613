"""The evidence for a burst of no particular shape: Gaussian noise in a box of time and frequency.

A chirp or a white-noise burst fills many time-frequency pixels, and one wavelet fits few of them.
Here the signal in each pixel of a box is a Gaussian variable, and so integrates out exactly. For
whitened pixels y and a signal covariance C between the detectors, a pixel's likelihood ratio is

    exp(y* (1 - (1 + C)^-1) y) / det(1 + C).

What remains is a sum over boxes, loudness and, for a network, sources on the sky.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from bilby.gw.detector import Interferometer
from scipy.ndimage import maximum_filter1d
from scipy.special import logsumexp, softmax

from followup.glitch.sources import Sources, draw_sources
from followup.glitch.tiling import STEPS, Tiling, tile_all

SNRS = np.geomspace(5, 1000, 22)  # equally likely
SOURCES = {2: 2**16, 3: 2**18}  # by the number of detectors
SOURCE_DRAWS = 250  # for each box
BOX_DRAWS = (200, 1600)  # the second number if the first falls short of WANTED_ERROR
WANTED_ERROR = 0.4


@dataclass(frozen=True)
class Box:
    tiling: Tiling
    time: int
    band: slice
    snr: float


def noise_burst_evidence(
    interferometers: Sequence[Interferometer], trigger_time: float, time_window: float, seed: int
) -> tuple[float, float]:
    """ln B against Gaussian noise, and its error, which is 0 for a single detector."""
    tilings = tile_all(interferometers, trigger_time, time_window)
    grids = [_excess_power(tiling) for tiling in tilings]
    log_prior = np.concatenate([np.full(x.size, -np.log(x.size * len(grids))) for x in grids])
    guess = np.concatenate([grid.ravel() for grid in grids])
    if len(interferometers) == 1:
        return float(logsumexp(log_prior + guess)), 0.0

    def box(index: int) -> Box:
        for tiling, grid in zip(tilings, grids, strict=True):
            if index < grid.size:
                time, band, snr = np.unravel_index(index, grid.shape)
                return Box(tiling, tiling.times[time], slice(*tiling.bands[band]), SNRS[snr])
            index -= grid.size
        raise IndexError(index)

    # Importance sampling: boxes by their excess power, and sources by their fit in the best box.
    rng = np.random.default_rng(seed)
    count = SOURCES[len(interferometers)]
    sources = draw_sources(interferometers, count, rng)
    box_odds, best = _tempered(log_prior, guess), int(np.argmax(log_prior + guess))
    for draws in BOX_DRAWS:
        batches = np.arange(count).reshape(-1, 1024)
        fits = np.concatenate([log_likelihood(box(best), sources.take(rows)) for rows in batches])
        source_odds = _tempered(0, fits)
        boxes = rng.choice(len(guess), draws, p=box_odds)
        picks = rng.choice(count, (draws, SOURCE_DRAWS), p=source_odds)
        pairs = zip(boxes, picks, strict=True)
        log_weights = np.array([log_likelihood(box(i), sources.take(row)) for i, row in pairs])
        log_weights += (log_prior[boxes] - np.log(box_odds[boxes]))[:, None]
        log_weights -= np.log(count * source_odds[picks])
        shares = softmax(log_weights)
        by_box, by_source = shares.sum(axis=1), np.bincount(picks.ravel(), shares.ravel())
        error = np.sqrt(draws * by_box.var() + by_source @ by_source)  # the sources are drawn too
        if error < WANTED_ERROR:
            break
        best = boxes[np.argmax(by_box)]
    return float(_log_mean(log_weights)), float(error)


def twin_evidence(
    interferometers: Sequence[Interferometer], trigger_time: float, time_window: float
) -> float:
    """ln B for unrelated noise bursts that fill the same box in two or more detectors."""
    terms = []
    for tiling in tile_all(interferometers, trigger_time, time_window):
        singles = _log_mean(_ratios(tiling.energies()[:, tiling.times], tiling), axis=-1)
        sets = [c for n in (2, 3) for c in itertools.combinations(singles, n)]
        terms.append(_log_mean(np.array([sum(each) for each in sets])))
    return float(_log_mean(np.array(terms)))


def log_likelihood(box: Box, sources: Sources) -> np.ndarray:
    """The log-likelihood ratio of one box, for each source."""
    tiling = box.tiling
    frequencies = tiling.frequencies[box.band]
    times = box.time + np.rint(sources.delays * STEPS / tiling.duration).astype(int)
    detectors = np.arange(len(tiling.pixels))
    pixels = tiling.pixels[..., box.band].astype(np.complex64)[detectors, times]
    angles = (2 * np.pi * sources.delays[:, 1:, None] * frequencies).astype(np.float32)
    pixels[:, 1:] *= np.cos(angles) + 1j * np.sin(angles)
    scatter = np.einsum("skf,slf->skl", pixels, pixels.conj())

    gains = np.sqrt(tiling.gains[:, box.band].mean(axis=1))
    covariance = sources.covariances * np.outer(gains, gains)
    power = np.einsum("skk->s", covariance).real
    covariance *= (box.snr**2 / (2 * len(frequencies)) / power)[:, None, None]
    identity = np.eye(len(detectors))
    explained = np.einsum("skl,slk->s", identity - np.linalg.inv(identity + covariance), scatter)
    return explained.real - len(frequencies) * np.linalg.slogdet(identity + covariance)[1]


def _excess_power(tiling: Tiling) -> np.ndarray:
    """The log-likelihood ratio by (time, band, SNR), were all the excess power coherent.

    For a single detector this is exact.
    """
    energy, counts = tiling.energies(), np.diff(tiling.bands).ravel()
    others = maximum_filter1d(energy[1:], 2 * tiling.times[0] + 1, axis=1) - counts
    return _ratios((energy[0] + others.sum(axis=0))[tiling.times], tiling)


def _ratios(energy: np.ndarray, tiling: Tiling) -> np.ndarray:
    """One stream's log-likelihood ratio by (..., band, SNR), from its energy by (..., band)."""
    counts = np.diff(tiling.bands)
    variance = SNRS**2 / (2 * counts)
    return energy[..., None] * (variance / (1 + variance)) - counts * np.log1p(variance)


def _log_mean(values: np.ndarray, axis: int | None = None) -> np.ndarray:
    return logsumexp(values, axis) - np.log(values.size if axis is None else values.shape[axis])


def _tempered(log_prior: np.ndarray | float, log_likelihood: np.ndarray) -> np.ndarray:
    """Odds that follow a rough likelihood, with tails wide enough for the true one."""
    return np.mean([softmax(log_prior + power * log_likelihood) for power in (1, 0.5, 0.2)], axis=0)
