"""A series as overlapping wavelets of one length, and the signal's variance in each.

The variance is a sum of tilted Gaussian blobs in time and ln f, fitted by likelihood. Blobs are
added for as long as the data want them. Times are in seconds from the series' start.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage, optimize, signal

from followup.network import Band

OVERLAP = 4  # wavelets at each time; so four of them count as one measurement
WORTH = 5.5  # the gain in ln L that pays for a blob's six numbers
FAR, FAR_WORTH = 0.15, 9  # seconds from all other blobs, at which one must gain so much more
MOST_BLOBS = 8


@dataclass(frozen=True)
class Frame:
    """Hann-windowed wavelets of `size` samples. Whitened noise has unit variance in each."""

    size: int
    rate: float
    band: Band

    @cached_property
    def _window(self) -> np.ndarray:
        window = signal.windows.hann(self.size, sym=False)
        return window / np.linalg.norm(window)

    @cached_property
    def _bins(self) -> np.ndarray:
        frequencies = fft.rfftfreq(self.size, 1 / self.rate)
        return np.flatnonzero((frequencies >= self.band[0]) & (frequencies <= self.band[1]))

    @property
    def frequencies(self) -> np.ndarray:
        return self._bins * self.rate / self.size

    def analyse(self, series: np.ndarray) -> np.ndarray:
        """Coefficients by (..., time, frequency). The series wraps round."""
        looped = np.concatenate([series, series[..., : self.size - 1]], axis=-1)
        slices = sliding_window_view(looped, self.size, axis=-1)[..., :: self.size // OVERLAP, :]
        return fft.rfft(slices * self._window)[..., self._bins]

    def synthesise(self, coefficients: np.ndarray) -> np.ndarray:
        whole = np.zeros((*coefficients.shape[:-1], self.size // 2 + 1), complex)
        whole[..., self._bins] = coefficients
        parts = np.split(fft.irfft(whole) * self._window * self.size / OVERLAP, OVERLAP, axis=-1)
        series = np.sum([np.roll(part, k, axis=-2) for k, part in enumerate(parts)], axis=0)
        return series.reshape(*series.shape[:-2], -1)


@dataclass
class Blobs:
    """Each blob is ln height, time, ln frequency, the ln of both widths, and a tilt."""

    frame: Frame
    power: np.ndarray  # (time, frequency), where noise alone has a mean of 1
    streams: int = 1  # that were averaged for it
    blobs: np.ndarray = field(default_factory=lambda: np.zeros((0, 6)))
    log_likelihood: float = 0.0

    @property
    def variance(self) -> np.ndarray:
        return self._shapes(self.blobs)[0].sum(axis=0)

    @property
    def score(self) -> float:
        return self.log_likelihood - WORTH * len(self.blobs)

    def grow(self, most: int = MOST_BLOBS) -> Blobs:
        while len(self.blobs) < most:
            blobs, value = self._fitted(np.vstack([self.blobs, self._loudest()]))
            price = WORTH + self._surcharge(blobs[-1:, 1])[0]
            if value < self.log_likelihood + price and len(self.blobs):
                break
            self.blobs, self.log_likelihood = blobs, value
        return self

    @cached_property
    def _axes(self) -> tuple[np.ndarray, np.ndarray]:
        times = (np.arange(len(self.power)) / OVERLAP + 0.5) * self.frame.size / self.frame.rate
        return times, np.log(self.frame.frequencies)

    def _surcharge(self, times: np.ndarray) -> np.ndarray:
        """Noise has many more places to mimic a blob in than a signal has to go on in."""
        gaps = np.abs(times[:, None] - self.blobs[:, 1]) - 2 * np.exp(self.blobs[:, 3])
        return FAR_WORTH * (gaps > FAR).all(axis=1)

    def _loudest(self) -> np.ndarray:
        """A blob over the box of most significant excess power."""
        ratio, best = self.power / (1 + self.variance), (-np.inf, 0, 0, 1, 1, 1.0)
        times, logs = self._axes
        surcharge = self._surcharge(times) * OVERLAP / self.streams
        for length in 3 * 2 ** np.arange(np.log2(len(ratio) / 4), dtype=int):
            along = ndimage.uniform_filter1d(ratio - 1, length, axis=0, mode="constant")
            for height in 2 ** np.arange(1, 1 + np.log2(ratio.shape[1] + 1), dtype=int) - 1:
                excess = ndimage.uniform_filter1d(along, height, axis=1, mode="constant")
                tops = excess.max(axis=1).clip(1e-3)
                values = length * height * (tops - np.log1p(tops)) - surcharge
                row = values.argmax()
                best = max(
                    best, (values[row], row, excess[row].argmax(), length, height, tops[row])
                )
        _, row, column, length, height, top = best
        widths = length * (times[1] - times[0]), (height + 1) / self.frame._bins[column]
        level = np.log(top * (1 + self.variance[row, column]))
        return np.array([level, times[row], logs[column], *np.log(np.divide(widths, 3)), 0])

    def _shapes(self, blobs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each blob's variance, and the distances from its middle in its own widths."""
        level, time, log, length, height, tilt = blobs.T[..., None, None]
        up = (self._axes[1] - log) / np.exp(height)
        along = (self._axes[0][:, None] - time) / np.exp(length) - tilt * up
        return np.exp(np.maximum(level - (up**2 + along**2) / 2, -30)), along, up

    def _fitted(self, start: np.ndarray) -> tuple[np.ndarray, float]:
        scales = np.ones_like(start)
        scales[:, 1:3] = np.exp(start[:, 3:5])
        weight = self.streams / OVERLAP

        def cost(steps: np.ndarray) -> tuple[float, np.ndarray]:
            blobs = start + scales * steps.reshape(start.shape)
            shapes, along, up = self._shapes(blobs)
            total = 1 + shapes.sum(axis=0)
            value = (self.power * (1 - 1 / total) - np.log(total)).sum()
            shapes *= (self.power / total - 1) / total
            flat, first, second = (
                x.sum(axis=1) for x in (shapes, shapes * along, shapes * along**2)
            )
            up, tilt = up[:, 0], blobs[:, 5:]
            pull = flat * up - first * tilt
            slopes = np.sum([flat, first, pull, second, pull * up, first * up], axis=2).T
            slopes[:, 1:3] /= np.exp(blobs[:, 3:5])
            return -weight * value, -weight * (slopes * scales).ravel()

        # No blob is sharper than the wavelets that see it.
        seconds = self.frame.size / self.frame.rate
        low, high = np.full(start.shape, -8.0), np.full(start.shape, 8.0)
        low[:, 3] = np.log(seconds / 8) - start[:, 3]
        low[:, 4] = np.log(0.5 / seconds) - start[:, 2] - start[:, 4]
        bounds = optimize.Bounds(low.clip(-8, 7).ravel(), high.ravel())
        found = optimize.minimize(
            cost,
            np.zeros(start.size),
            jac=True,
            bounds=bounds,
            options={"ftol": 2e-4, "maxfun": 60},
        )
        return start + scales * found.x.reshape(start.shape), -found.fun
