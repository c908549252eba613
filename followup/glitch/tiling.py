"""The whitened data round a trigger, as time-frequency pixels of several durations."""

from dataclasses import dataclass

import numpy as np

from followup.network import Network

DURATIONS = 2.0 ** np.arange(-6, 0)  # seconds
STEPS = 4  # box positions within one box's duration
EDGES = 32  # frequencies at which a box may start or end, evenly spaced in the logarithm
LIGHT_TRAVEL = 0.03  # seconds between any two detectors, at most


@dataclass(frozen=True)
class Tiling:
    """The whitened data in pixels of one duration. Noise has unit variance in each."""

    duration: float
    frequencies: np.ndarray
    pixels: np.ndarray  # (detectors, times, frequencies), with phases referred to one instant
    gains: np.ndarray  # (detectors, frequencies): 1/PSD
    times: np.ndarray  # indices of the times at which the first detector's box may lie
    bands: np.ndarray  # (bands, 2): each one's first frequency and the one after its last

    def energies(self) -> np.ndarray:
        """The power in each box, by (detector, time, band)."""
        running = np.pad(np.cumsum(np.abs(self.pixels) ** 2, axis=-1), ((0, 0), (0, 0), (1, 0)))
        return running[..., self.bands[:, 1]] - running[..., self.bands[:, 0]]


def tile_all(network: Network, trigger: float, window: float) -> list[Tiling]:
    """A tiling for each duration whose pixels fit in the band."""
    series = np.fft.irfft(network.whiten(network.strain), norm="ortho") / np.sqrt(2)
    tilings = [_tile(network, series, duration, trigger, window) for duration in DURATIONS]
    return [tiling for tiling in tilings if len(tiling.bands)]


def excess_power(network: Network, time: float, window: float) -> float:
    """The log-likelihood ratio of the most significant box of time and frequency near `time`."""
    ratios = []
    for tiling in tile_all(network, time, window):
        pixels = len(network) * np.diff(tiling.bands).ravel()
        power = np.maximum(tiling.energies()[:, tiling.times].sum(axis=0).max(axis=0) / pixels, 1)
        ratios.append(np.max(pixels * (power - 1 - np.log(power))))
    return float(max(ratios))


def _tile(
    network: Network, series: np.ndarray, duration: float, trigger: float, window: float
) -> Tiling:
    """Fourier transform slices of whitened `series`. Untapered, their pixels are independent."""
    first = network[0]
    rate = first.sampling_frequency
    size, step = round(duration * rate), duration / STEPS
    within, beyond = round(window / step), int(np.ceil(LIGHT_TRAVEL / step))
    centres = trigger - first.start_time + step * np.arange(-within - beyond, within + beyond + 1)
    starts = np.rint((centres - duration / 2) * rate).astype(int)
    slices = series.take(starts[:, None] + np.arange(size), axis=1, mode="wrap")
    # Frequencies halfway between the usual ones: no pixel is real, as those at 0 and Nyquist are.
    frequencies = (np.arange(size // 2) + 0.5) / duration
    twisted = slices * np.exp(-1j * np.pi * np.arange(size) / size)
    pixels = np.fft.fft(twisted, norm="ortho")[..., : size // 2]
    pixels *= np.exp(-2j * np.pi * np.outer(starts / rate, frequencies))
    inside = (frequencies >= network.band[0]) & (frequencies <= network.band[1])
    gains = [np.interp(frequencies, network.frequencies, each) for each in network.inverse_psd]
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
