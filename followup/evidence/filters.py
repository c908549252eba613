"""Matched filters: each template against each detector's data, at every arrival time at once."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import scipy.fft
from bilby.gw.detector import InterferometerList
from scipy.interpolate import BSpline

EARTH_RADIUS = 0.0214  # light-seconds: the most that a detector's arrival leads or lags
OVERSAMPLING = 5  # samples a cycle at the top of the band, where the spline then errs by 2e-5
TAPS = 8

# Row p takes the TAPS spline coefficients around a sample to the coefficient of fraction**p.
_BASIS = BSpline.basis_element(np.arange(TAPS + 1.0))
_POLYNOMIAL = np.array([_BASIS(np.arange(TAPS)[::-1], p) / math.factorial(p) for p in range(TAPS)])


@dataclass(frozen=True)
class Filtered:
    """Templates filtered against the data. The first axes are (detector, template).

    A detector that sees c.real h+ + c.imag hx has (d|h) = Re(conj(c) z) and
    (h|h) = power |c|^2 + Re(skew c^2), for the template divided by its `norm`.
    """

    series: np.ndarray  # z = (d|h+) + i (d|hx) in time, as spline coefficients
    power: np.ndarray
    skew: np.ndarray
    norm: np.ndarray  # one a template

    def snr_squared(self) -> np.ndarray:
        """Each detector's own squared SNR at each sample, near enough to guide a proposal."""
        z = self.series.copy()
        z[..., 1:-1] += self.series[..., :-2] + self.series[..., 2:]  # thrice the spline's value
        strongest = 9 * np.maximum(self.power + np.abs(self.skew), 1e-20)
        return (z.real**2 + z.imag**2) / strongest[..., None].astype(np.float32)

    def at(self, position: np.ndarray, derivatives: int = 0) -> list[np.ndarray]:
        """z and its derivatives at fractional samples, of shape (detector, template, draw)."""
        whole = position.astype(int)
        fraction = position - whole
        rows = np.arange(self.power.size).reshape(*self.power.shape, 1) * self.series.shape[-1]
        taps = self.series.take(
            np.arange(1 - TAPS // 2, 1 + TAPS // 2)[:, None] + (rows + whole).ravel()
        )
        terms = (_POLYNOMIAL @ taps.view(np.float32)).view(complex).reshape(TAPS, *position.shape)
        taylor = [np.zeros_like(terms[0]) for _ in range(derivatives + 1)]
        for term in terms[::-1]:  # Horner's rule
            for order in range(derivatives, -1, -1):
                taylor[order] *= fraction
                taylor[order] += taylor[order - 1] if order else term
        return [math.factorial(order) * value for order, value in enumerate(taylor)]


class MatchedFilter:
    """The data, ready to be filtered for geocentre arrival times from `earliest` to `latest`.

    Time is counted in samples of `spacing` seconds. The window starts at sample `margin` and is
    `width` samples long.
    """

    def __init__(self, interferometers: InterferometerList, earliest: float, latest: float) -> None:
        first = interferometers[0]
        bins = np.flatnonzero(np.any([each.frequency_mask for each in interferometers], axis=0))
        self._band = slice(bins[0], bins[-1] + 1)
        self.frequencies = first.frequency_array[self._band]
        self._size = 2 * scipy.fft.next_fast_len(OVERSAMPLING * bins[-1] // 2, real=True)
        self.spacing = first.duration / self._size
        self.earliest = earliest
        self.width = (latest - earliest) / self.spacing
        self.margin = math.ceil(EARTH_RADIUS / self.spacing) + TAPS
        self._kept = np.arange(math.ceil(self.width) + 2 * self.margin) % self._size

        inverse_psd = [d.frequency_mask / d.power_spectral_density_array for d in interferometers]
        weights = 4 / first.duration * np.array(inverse_psd)[:, self._band]
        strain = np.array([each.frequency_domain_strain[self._band] for each in interferometers])
        offset = earliest - first.start_time - self.margin * self.spacing
        shift = np.exp(2j * np.pi * self.frequencies * offset)
        # Dividing by the spline's own spectrum makes the inverse FFT yield spline coefficients.
        spline = np.sinc(self.frequencies * self.spacing) ** TAPS
        data = strain * weights * shift / spline / 2
        self._unit = math.sqrt(weights.max())  # keeps single precision in range
        self._data = (data / self._unit).astype(np.complex64)[:, None]
        self._weights = np.repeat(weights, 2, axis=1)  # for real and imaginary parts alike
        self._spectrum = np.zeros((len(weights), 2, self._size // 2 + 1), np.complex64)

    def __call__(self, templates: Iterable[np.ndarray]) -> Filtered:
        """Filter templates as `Model.polarisations` gives them."""
        series, grams, norms = zip(*map(self._filter, templates), strict=True)
        plus, cross, mixed = np.stack(grams, axis=-1)
        skew = (plus - cross) / 2 - 1j * mixed
        return Filtered(np.stack(series, axis=1), (plus + cross) / 2, skew, np.array(norms))

    def _filter(self, template: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        parts = np.ascontiguousarray(template, complex).view(float)
        gram = np.zeros((3, len(self._weights)))
        for row, (one, other) in enumerate([(0, 0), (1, 1), (0, 1)][: 2 * len(parts) - 1]):
            gram[row] = self._weights @ (parts[one] * parts[other])
        norm = max(math.sqrt(gram[:2].sum()), 1e-100)  # a template may lie wholly off the band

        scaled = (parts * (self._unit / norm)).astype(np.float32).view(np.complex64)
        spectrum = self._spectrum[:, : len(parts)]
        np.multiply(self._data, scaled.conj(), out=spectrum[..., self._band])
        real = scipy.fft.irfft(spectrum, norm="forward").take(self._kept, axis=-1)
        z = real[:, 0] + 1j * real[:, 1] if len(parts) == 2 else real[:, 0].astype(np.complex64)
        return z, gram / norm**2, norm
