"""The evidence for a burst of no particular shape: Gaussian noise in a box of time and frequency.

A chirp or a white-noise burst fills many time-frequency pixels, and one wavelet fits few of them.
Here the signal in each pixel of a box is a Gaussian variable, and so integrates out exactly. For
whitened pixels y and a signal covariance C between the detectors, a pixel's likelihood ratio is

    exp(y* (1 - (1 + C)^-1) y) / det(1 + C).

What remains is a sum over boxes, loudness and, for a network, sources on the sky.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from bilby.gw.detector import Interferometer
from scipy.ndimage import maximum_filter1d
from scipy.special import logsumexp, softmax

from followup.glitch.sources import Sources, draw_sources

DURATIONS = 2.0 ** np.arange(-6, 0)  # seconds
STEPS = 4  # box positions within one box's duration
EDGES = 32  # frequencies at which a box may start or end, evenly spaced in the logarithm
SNRS = np.geomspace(5, 1000, 22)  # equally likely
LIGHT_TRAVEL = 0.03  # seconds between any two detectors, at most
SOURCES = {2: 2**16, 3: 2**18}  # by the number of detectors
BOX_DRAWS, SOURCE_DRAWS = 200, 250


@dataclass(frozen=True)
class Tiling:
    """The whitened data in pixels of one duration. Noise has unit variance in each."""

    duration: float
    frequencies: np.ndarray
    pixels: np.ndarray  # (detectors, times, frequencies), with phases referred to one instant
    gains: np.ndarray  # (detectors, frequencies): 1/PSD
    times: np.ndarray  # indices of the times at which the first detector's box may lie
    bands: np.ndarray  # (bands, 2): each one's first frequency and the one after its last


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
    tilings = [tile(interferometers, each, trigger_time, time_window) for each in DURATIONS]
    tilings = [tiling for tiling in tilings if len(tiling.bands)]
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
    best, batches = box(int(np.argmax(log_prior + guess))), np.arange(count).reshape(-1, 1024)
    fits = np.concatenate([log_likelihood(best, sources.take(rows)) for rows in batches])
    box_odds, source_odds = _tempered(log_prior, guess), _tempered(0, fits)
    boxes = rng.choice(len(guess), BOX_DRAWS, p=box_odds)
    picks = rng.choice(count, (BOX_DRAWS, SOURCE_DRAWS), p=source_odds)
    log_weights = np.array(
        [log_likelihood(box(i), sources.take(row)) for i, row in zip(boxes, picks, strict=True)]
    )
    log_weights += (log_prior[boxes] - np.log(box_odds[boxes]))[:, None]
    log_weights -= np.log(count * source_odds[picks])
    shares = softmax(log_weights)
    by_box, by_source = shares.sum(axis=1), np.bincount(picks.ravel(), shares.ravel())
    variance = BOX_DRAWS * by_box.var() + by_source @ by_source  # the sources are a sample too
    return float(logsumexp(log_weights) - np.log(log_weights.size)), float(np.sqrt(variance))


def tile(
    interferometers: Sequence[Interferometer], duration: float, trigger: float, window: float
) -> Tiling:
    """Fourier transform overlapping slices. Untapered, a slice's pixels are independent."""
    first = interferometers[0]
    rate = first.sampling_frequency
    size, step = round(duration * rate), duration / STEPS
    within, beyond = round(window / step), int(np.ceil(LIGHT_TRAVEL / step))
    centres = trigger - first.start_time + step * np.arange(-within - beyond, within + beyond + 1)
    starts = np.rint((centres - duration / 2) * rate).astype(int)
    white = [each.whitened_frequency_domain_strain for each in interferometers]
    series = np.fft.irfft(white, norm="ortho") / np.sqrt(2)
    slices = series.take(starts[:, None] + np.arange(size), axis=1, mode="wrap")
    # Frequencies halfway between the usual ones: no pixel is real, as those at 0 and Nyquist are.
    frequencies = (np.arange(size // 2) + 0.5) / duration
    twisted = slices * np.exp(-1j * np.pi * np.arange(size) / size)
    pixels = np.fft.fft(twisted, norm="ortho")[..., : size // 2]
    pixels *= np.exp(-2j * np.pi * np.outer(starts / rate, frequencies))
    inside = (frequencies >= first.minimum_frequency) & (frequencies <= first.maximum_frequency)
    gains = [
        np.interp(frequencies, each.frequency_array, 1 / each.power_spectral_density_array)
        for each in interferometers
    ]
    low, count = np.argmax(inside) + 0.5, inside.sum()
    edges = np.unique(np.rint(np.geomspace(low, low + count, EDGES) - low).astype(int))
    return Tiling(
        duration,
        frequencies[inside],
        pixels[..., inside],
        np.array(gains)[:, inside],
        times=beyond + np.arange(2 * within + 1),
        bands=edges[np.transpose(np.triu_indices(len(edges), 1))],
    )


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
    running = np.pad(np.cumsum(np.abs(tiling.pixels) ** 2, axis=-1), ((0, 0), (0, 0), (1, 0)))
    low, high = tiling.bands.T
    energy = running[..., high] - running[..., low]
    others = maximum_filter1d(energy[1:], 2 * tiling.times[0] + 1, axis=1) - (high - low)
    total = (energy[0] + others.sum(axis=0))[tiling.times]
    variance = SNRS**2 / (2 * (high - low)[:, None])
    return total[..., None] * (variance / (1 + variance)) - (high - low)[:, None] * np.log1p(
        variance
    )


def _tempered(log_prior: np.ndarray | float, log_likelihood: np.ndarray) -> np.ndarray:
    """Odds that follow a rough likelihood, with tails wide enough for the true one."""
    return np.mean([softmax(log_prior + power * log_likelihood) for power in (1, 0.5, 0.2)], axis=0)
