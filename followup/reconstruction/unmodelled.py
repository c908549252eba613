"""A signal's waveform in each detector, with no model of it.

The detectors are aligned and combined into two streams, as a wave's polarisations allow. In each,
every wavelet has a Gaussian prior, whose variance `spectrogram` fits. The posterior is then a
Wiener filter. Wavelets of several lengths are tried, and the likeliest share the draws.
"""

import copy
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import fft, ndimage, stats
from scipy.special import softmax

from followup.glitch.tiling import LIGHT_TRAVEL, excess_power
from followup.network import Network
from followup.reconstruction import PERCENTILES
from followup.reconstruction.spectrogram import OVERLAP, Blobs, Frame

REACH = 0.6  # seconds beyond the time window
LENGTHS = 2.0 ** np.arange(-6, -1)  # seconds, of the wavelets
KEPT, WARMTH = 3, 8  # lengths that are fitted in full, and the ln L by which one's share falls by e
DETECTED = 9  # the gain in ln L, less the blobs' cost, that noise alone does not give
DRAWS, NOISES = 96, 24
HELD = 0.98  # the share of the whitened energy in the band over which hrss is summed


@dataclass(frozen=True)
class Reconstruction:
    mean: np.ndarray  # (detector, time), over the whole segment
    bands: np.ndarray  # (detector, PERCENTILES, time)
    wavelets: float  # the effective number that the data wanted
    properties: dict[str, list[float]]  # the PERCENTILES of each
    residual_p_value: float


def reconstruct(network: Network, time: float, window: float, seed: int) -> Reconstruction | None:
    """None if nothing stands out from the noise."""
    first, rng = network[0], np.random.default_rng(seed)
    rate, size = first.sampling_frequency, 2 * (len(network.frequencies) - 1)
    count = min(size, round(np.ceil(2 * (window + REACH) / LENGTHS[-1]) * LENGTHS[-1] * rate))
    begin = int(np.clip((time - first.start_time) * rate - count / 2, 0, size - count))
    near = slice(begin, begin + count)
    frames = [Frame(round(length * rate), rate, network.band) for length in LENGTHS]
    frames = [frame for frame in frames if len(frame.frequencies) and frame.size >= OVERLAP]
    white = fft.irfft(network.whiten(network.strain), norm="ortho")[:, near] / np.sqrt(2)
    frequencies = fft.rfftfreq(count, 1 / rate)
    gains = [
        ndimage.median_filter(np.interp(frequencies, network.frequencies, x), 15)
        for x in np.sqrt(network.inverse_psd)
    ]

    rough = [Blobs(x, np.mean(np.abs(x.analyse(white)) ** 2, axis=0), len(white)) for x in frames]
    axes = _streams(
        white, np.array(gains), max((x.grow(1) for x in rough), key=_score), frequencies
    )
    streams = fft.irfft(np.einsum("fds,df->sf", axes.conj(), fft.rfft(white)))
    fits = [Blobs(frame, np.abs(frame.analyse(streams[0])) ** 2).grow(1) for frame in frames]
    fits = [each.grow() for each in sorted(fits, key=_score)[-KEPT:]]
    if max(map(_score, fits)) < DETECTED:
        return None

    shares = softmax([each.score / WARMTH for each in fits])
    means, draws, counts = zip(
        *(
            _wiener(x, streams, round(DRAWS * share), rng)
            for x, share in zip(fits, shares, strict=True)
        ),
        strict=True,
    )
    both = np.concatenate([[np.tensordot(shares, means, 1)], *draws])
    spectra = np.einsum("fds,nsf->ndf", axes, fft.rfft(both))
    seen = fft.irfft(spectra)

    whole = np.zeros((len(network), 1 + len(PERCENTILES), size))
    whole[..., near] = np.array([seen[0], *np.percentile(seen[1:], PERCENTILES, axis=0)]).swapaxes(
        0, 1
    )
    p_value = _residual_p_value(network, whole[:, 0], time, window, rng)
    whole *= np.sqrt([size / 2 / each.frequency_mask.sum() for each in network])[:, None, None]
    table = _properties(network, seen[1:], spectra[1:], np.array(gains), frequencies)
    properties = {key: np.percentile(table[key], PERCENTILES).tolist() for key in table}
    return Reconstruction(whole[:, 0], whole[:, 1:], float(shares @ counts), properties, p_value)


def _score(blobs: Blobs) -> float:
    return blobs.score


def _streams(
    white: np.ndarray, gains: np.ndarray, rough: Blobs, frequencies: np.ndarray
) -> np.ndarray:
    """Orthonormal weights by (frequency, detector, stream), with the delays in their phases."""
    frame, variance = rough.frame, rough.variance
    spectra = fft.rfft(white)
    filtered = fft.rfft(frame.synthesise(frame.analyse(white) * variance / (1 + variance)))
    loudest = np.einsum("df,df->d", filtered, spectra.conj()).real.argmax()
    fine = 8 * white.shape[1]
    lags = fft.fftfreq(fine, frequencies[1])
    overlaps = np.abs(fft.ifft(spectra * filtered[loudest].conj(), fine))
    delays = lags[(overlaps * (np.abs(lags) < LIGHT_TRAVEL)).argmax(axis=1)]
    turns = np.exp(-2j * np.pi * np.outer(delays, frequencies))

    _, vectors = np.linalg.eigh((filtered / turns) @ (spectra / turns).conj().T)
    typical = gains @ np.abs(filtered[loudest]) ** 2
    relative = (gains / typical[:, None] / (gains / typical[:, None]).max()).clip(1e-6)
    axes, triangle = np.linalg.qr((turns * relative).T[..., None] * vectors[:, :-3:-1])
    return axes * np.sign(np.diagonal(triangle, axis1=1, axis2=2))[:, None]


def _wiener(
    fit: Blobs, streams: np.ndarray, draws: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, float]:
    """The streams' posterior mean and draws, and the effective number of wavelets."""
    frame, coefficients = fit.frame, fit.frame.analyse(streams)
    variances = [fit.variance]
    for second in np.abs(coefficients[1:]) ** 2:  # it is where the first is, and weaker
        trials = np.r_[0, np.geomspace(1e-3, 1, 19)][:, None, None] * variances[0]
        values = (second * trials / (1 + trials) - np.log1p(trials)).sum(axis=(1, 2))
        variances.append(trials[values.argmax()])
    kept = np.divide(variances, np.add(1, variances))
    mean = frame.synthesise(kept * coefficients)
    noise = frame.analyse(rng.standard_normal((draws, *streams.shape)))
    scatter = frame.synthesise(np.sqrt(kept) * noise) if draws else np.zeros((0, *mean.shape))
    return mean, mean + scatter, kept.sum() / OVERLAP


def _properties(
    network: Network,
    series: np.ndarray,
    spectra: np.ndarray,
    gains: np.ndarray,
    frequencies: np.ndarray,
) -> pd.DataFrame:
    """A row a draw. Widths are the whitened energy's standard deviations."""

    def moments(axis: np.ndarray, energy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        weights = energy.sum(axis=1) / energy.sum(axis=(1, 2))[:, None]
        return weights @ axis, np.sqrt(weights @ axis**2 - (weights @ axis) ** 2)

    power, count = np.abs(spectra) ** 2, series.shape[-1]
    _, duration = moments(np.arange(count) / network[0].sampling_frequency, series**2)
    frequency, bandwidth = moments(frequencies, power)
    table = {"snr": np.sqrt((series**2).sum(axis=(1, 2))), "duration": duration}
    table |= {"frequency": frequency, "bandwidth": bandwidth}
    # Where a detector is deaf, undoing the whitening would make a loud strain of nothing.
    running = np.cumsum(power.sum(axis=(0, 1))) / power.sum()
    heard = (
        (running > (1 - HELD) / 2)
        & (running - power.sum(axis=(0, 1)) / power.sum() < (1 + HELD) / 2)
        & (gains > 0)
    )
    strain = (power * heard / np.where(heard, gains, 1) ** 2).sum(axis=2) / count
    table |= {f"hrss_{x.name}": np.sqrt(own) for x, own in zip(network, strain.T, strict=True)}
    return pd.DataFrame(table)


def _residual_p_value(
    network: Network, signal: np.ndarray, time: float, window: float, rng: np.random.Generator
) -> float:
    """Of the most significant box left, by a Gumbel law that is fitted to Gaussian noise's."""
    network = copy.deepcopy(network)
    scales = network.whiten(np.ones(network.strain.shape))
    network.strain -= np.sqrt(2) * fft.rfft(signal, norm="ortho") / np.where(scales, scales, np.inf)
    seen, noises = excess_power(network, time, window), []
    for _ in range(NOISES):
        network.strain = network.noise(rng)
        noises.append(excess_power(network, time, window))
    return float(stats.gumbel_r.sf(seen, *stats.gumbel_r.fit(noises)))
