"""The evidence for a burst of no particular shape: Gaussian noise in a box of time and frequency.

A chirp or a white-noise burst fills many time-frequency pixels, and one wavelet fits few of them.
Here the signal in each pixel of a box is a Gaussian variable, and so integrates out exactly. For
whitened pixels y and a signal covariance C between the detectors, a pixel's likelihood ratio is

    exp(y* (1 - (1 + C)^-1) y) / det(1 + C).

What remains is a sum over boxes, loudness and, for a network, sources on the sky.
"""

import itertools
from dataclasses import dataclass

import lal
import numpy as np
from scipy.ndimage import maximum_filter1d
from scipy.spatial import KDTree
from scipy.special import logsumexp, softmax
from scipy.stats import loguniform

from followup.evidence import Score
from followup.evidence.proposal import resample, tempered
from followup.glitch.tiling import STEPS, Tiling, tile_all
from followup.network import Network, isotropic

SNRS = np.geomspace(5, 1000, 22)  # equally likely
SOURCES = {1: 0, 2: 2**16, 3: 2**18}  # by the number of detectors
DENSER, NEAR_DELAY = 12, 1e-3  # for a sky map: times as many, within so many seconds
SOURCE_DRAWS = 250  # for each box
BOX_DRAWS = (200, 1600)  # the second number if the first falls short of WANTED_ERROR
WANTED_ERROR = 0.4
LARGEST_ERROR = 0.6  # beyond which the evidence rests on a handful of draws
WARMEST = 0.2  # the least power of a rough likelihood that the draws follow

# The share of each detector's signal power that the others do not predict. It allows for
# calibration errors, and for PSDs of different shapes within a box.
INCOHERENCE = (0.003, 0.1)


@dataclass(frozen=True)
class Box:
    tiling: Tiling
    time: int
    band: slice
    snr: float


@dataclass(frozen=True)
class Sources:
    """How bursts from random directions are delayed and correlated between detectors."""

    delays: np.ndarray  # (sources, detectors): seconds after the first detector
    covariances: np.ndarray  # (sources, detectors, detectors), of the strain, to any scale

    def take(self, rows: np.ndarray) -> Sources:
        return Sources(self.delays[rows], self.covariances[rows])


def noise_burst_evidence(
    network: Network, trigger_time: float, time_window: float, seed: int
) -> Score:
    """Against Gaussian noise. For a single detector it is exact."""
    rng = np.random.default_rng(seed)
    return _integrate(
        network, trigger_time, time_window, isotropic(SOURCES[len(network)], rng), rng
    )[0]


def noise_burst_sky(
    network: Network, trigger_time: float, time_window: float, seed: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Weighted right ascensions and declinations.

    Few sources from the whole sky fit, so it is done again with many whose delays are near theirs.
    """
    rng, count = np.random.default_rng(seed), SOURCES[len(network)]
    span, directions = (network, trigger_time, time_window), isotropic(count, rng)
    _, weights = _integrate(*span, directions, rng)
    baselines = (network.places[0] - network.places[1:]).T
    fitting = KDTree(directions[np.unique(resample(weights, 500, rng))] @ baselines)
    directions = isotropic(DENSER * count, rng)
    gaps, _ = fitting.query(directions @ baselines, distance_upper_bound=NEAR_DELAY)
    directions = directions[np.isfinite(gaps)][:count]
    (x, y, z), (_, weights) = directions.T, _integrate(*span, directions, rng)
    return np.arctan2(y, x) + lal.GreenwichMeanSiderealTime(trigger_time), np.arcsin(z), weights


def _integrate(
    network: Network,
    trigger_time: float,
    time_window: float,
    directions: np.ndarray,
    rng: np.random.Generator,
) -> tuple[Score, np.ndarray]:
    """The evidence for sources in these directions, and each one's share of it."""
    tilings = tile_all(network, trigger_time, time_window)
    grids = [_excess_power(tiling) for tiling in tilings]
    log_prior = np.concatenate([np.full(x.size, -np.log(x.size * len(grids))) for x in grids])
    guess = np.concatenate([grid.ravel() for grid in grids])
    if len(network) == 1:
        return Score(float(logsumexp(log_prior + guess)), 0.0), np.ones(1)

    def box(index: int) -> Box:
        for tiling, grid in zip(tilings, grids, strict=True):
            if index < grid.size:
                time, band, snr = np.unravel_index(index, grid.shape)
                return Box(tiling, tiling.times[time], slice(*tiling.bands[band]), SNRS[snr])
            index -= grid.size
        raise IndexError(index)

    # Importance sampling: boxes by their excess power, and sources by their fit in the best box.
    count, sources = len(directions), draw_sources(network, directions, rng)
    box_odds, best = tempered(guess, WARMEST, log_prior), int(np.argmax(log_prior + guess))
    for draws in BOX_DRAWS:
        batches = np.array_split(np.arange(count), 1 + count // 1024)
        fits = np.concatenate([log_likelihood(box(best), sources.take(rows)) for rows in batches])
        source_odds = tempered(fits, WARMEST)
        boxes = rng.choice(len(guess), draws, p=box_odds)
        picks = rng.choice(count, (draws, SOURCE_DRAWS), p=source_odds)
        pairs = zip(boxes, picks, strict=True)
        log_weights = np.array([log_likelihood(box(i), sources.take(row)) for i, row in pairs])
        log_weights += (log_prior[boxes] - np.log(box_odds[boxes]))[:, None]
        log_weights -= np.log(count * source_odds[picks])
        shares = softmax(log_weights)
        by_box, by_source = shares.sum(axis=1), np.bincount(picks.ravel(), shares.ravel(), count)
        error = np.sqrt(draws * by_box.var() + by_source @ by_source)  # the sources are drawn too
        if error < WANTED_ERROR:
            break
        best = boxes[np.argmax(by_box)]
    score = Score(float(_log_mean(log_weights)), float(error), bool(error < LARGEST_ERROR))
    return score, by_source


def twin_evidence(network: Network, trigger_time: float, time_window: float) -> Score:
    """ln B for unrelated noise bursts that fill the same box in two or more detectors."""
    terms = []
    for tiling in tile_all(network, trigger_time, time_window):
        singles = _log_mean(_ratios(tiling.energies()[:, tiling.times], tiling), axis=-1)
        sets = [c for n in (2, 3) for c in itertools.combinations(singles, n)]
        terms.append(_log_mean(np.array([sum(each) for each in sets])))
    return Score(float(_log_mean(np.array(terms))), 0.0)


def draw_sources(network: Network, directions: np.ndarray, rng: np.random.Generator) -> Sources:
    """Half of them elliptically polarised, and half unpolarised."""
    count, (patterns, delays) = len(directions), network.waves(directions, rng)
    plus, cross = patterns.real, patterns.imag

    polarised = _outer(plus + 1j * rng.uniform(-1, 1, (count, 1)) * cross)
    covariances = np.where(rng.random((count, 1, 1)) < 0.5, polarised, _outer(plus) + _outer(cross))
    incoherence = loguniform(*INCOHERENCE).rvs((count, 1, 1), rng) * (1 - np.eye(len(network)))
    return Sources(delays, np.ascontiguousarray(covariances * (1 - incoherence)))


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


def _outer(responses: np.ndarray) -> np.ndarray:
    return responses[:, :, None] * responses[:, None, :].conj()
