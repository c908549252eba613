"""Matched filters: each template against each detector's data, at every arrival time at once."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view
from scipy.interpolate import BSpline

from followup.network import Network, span

EARTH_RADIUS = 0.0214  # light-seconds: the most that a detector's arrival leads or lags
OVERSAMPLING = 5  # samples a cycle at the top of the band, where the spline then errs by 2e-5
TAPS = 8  # the spline's order, on which that error and Zoom's leakage rest
# Added to a template's power. Where a detector is blind to it, the rounding of (d|h) would
# otherwise pass for a better fit at a huge amplitude.
ROUNDING = 1e-9
CACHED = 2**15  # frequencies times templates that are filtered at once

# Row p takes the TAPS spline coefficients around a sample to the coefficient of fraction**p.
_BASIS = BSpline.basis_element(np.arange(TAPS + 1.0))
_POLYNOMIAL = np.array(
    [_BASIS(np.arange(TAPS)[::-1], p) / math.factorial(p) for p in range(TAPS)], np.float32
)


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

    def at(self, template: np.ndarray, position: np.ndarray, derivatives: int = 0) -> np.ndarray:
        """z and up to two derivatives by (detector, draw), at each draw's fractional sample."""
        whole = position.astype(int)
        fraction = np.repeat((position - whole).astype(np.float32), 2)  # real, imaginary
        detectors, templates, samples = self.series.shape
        rows = templates * np.arange(detectors)[:, None] + template
        first = (rows * samples + whole + (1 - TAPS // 2)).ravel()
        taps = sliding_window_view(self.series.ravel(), TAPS)[first]
        terms = _POLYNOMIAL @ np.ascontiguousarray(taps.T).view(np.float32)
        taylor = np.zeros((derivatives + 1, len(fraction)), np.float32)
        for term in terms[::-1]:  # Horner's rule
            for order in range(derivatives, -1, -1):
                taylor[order] *= fraction
                taylor[order] += taylor[order - 1] if order else term
        taylor[2:] *= 2
        return taylor.view(np.complex64).reshape(-1, *position.shape)


class Zoom:
    """The inverse FFT of a band, wanted only within `reach` seconds of time 0, on a fine grid.

    Smoothing the spectrum with a spline multiplies the series by a known window. The spectrum can
    then be thinned, and a much shorter FFT does. What comes out are the coefficients of a spline
    through the series: dividing the spectrum by the spline's own makes them so.
    """

    def __init__(self, frequencies: np.ndarray, reach: float) -> None:
        step = frequencies[1] - frequencies[0]
        # The thinned series repeats after six reaches or more, so its copies leak in at 3e-6.
        self._thinning = max(1, int(min(1 / (6 * reach), frequencies[0] / TAPS) / step))
        taps = TAPS if self._thinning > 1 else 1
        places = np.arange(self._thinning) / self._thinning + np.arange(taps)[::-1, None]
        self._kernel = (_BASIS(places) if taps > 1 else np.ones((1, 1))).astype(np.float32)
        block, self._lead = divmod(round(frequencies[0] / step), self._thinning)
        self._blocks = math.ceil((self._lead + len(frequencies)) / self._thinning)
        self._first = block - (taps - 1) // 2

        period = 1 / (step * self._thinning)
        half = OVERSAMPLING * (block + self._blocks + taps) // 2
        self._size = 2 * scipy.fft.next_fast_len(half, real=True)
        self.spacing = period / self._size
        self.middle = math.ceil(reach / self.spacing) + TAPS  # the sample at time 0
        samples = np.arange(-self.middle, self.middle + 1)
        self._kept = samples % self._size
        window = np.sinc(samples / self._size) ** TAPS if taps > 1 else 1
        self._window = np.asarray(window, np.float32)
        self.gain = np.sinc(frequencies * self.spacing) ** -TAPS / 2

    def folded(self, spectra: np.ndarray) -> np.ndarray:
        """Spectra (a, b, frequency) as (frequency within a block, a, b, block)."""
        rows = spectra.shape[:2]
        padded = np.zeros((*rows, self._blocks * self._thinning), spectra.dtype)
        padded[..., self._lead : self._lead + spectra.shape[-1]] = spectra
        return np.moveaxis(padded.reshape(*rows, self._blocks, self._thinning), 3, 0).copy()

    def __call__(self, data: np.ndarray, templates: np.ndarray, circular: bool) -> np.ndarray:
        """z by (detector, template, sample), from templates (template, polarisation, frequency).

        A polarisation gives Re sum(data conj(h) exp(2 pi i f t)); `data` is `folded`, and must
        include `gain`. If `circular`, there is only h+, and hx is -i times it.
        """
        fine = data[:, :, None] * self.folded(templates).conj()[:, None]
        pairs = fine.shape[1:4]
        shares = self._kernel @ fine.reshape(self._thinning, -1).view(np.float32)
        coarse = np.zeros((*pairs, self._size if circular else self._size // 2 + 1), np.complex64)
        for first, share in enumerate(shares.view(np.complex64), self._first):
            coarse[..., first : first + self._blocks] += share.reshape(*pairs, -1)
        inverse = scipy.fft.ifft if circular else scipy.fft.irfft
        series = inverse(coarse, norm="forward", overwrite_x=True).take(self._kept, axis=-1)
        if circular:
            return series[:, :, 0].conj() * (2 / self._window)
        z = np.zeros((*pairs[:2], len(self._kept), 2), np.float32)
        z[..., : pairs[2]] = (series / self._window).swapaxes(2, 3)
        return z.view(np.complex64)[..., 0]


class MatchedFilter:
    """The data, ready to be filtered for geocentre arrival times from `earliest` to `latest`.

    Time is counted in samples of `spacing` seconds. The window starts at sample `start`, and is
    `width` samples long; neither need be whole.
    """

    def __init__(self, network: Network, earliest: float, latest: float) -> None:
        first, band = network[0], span(network.mask)
        self.frequencies = network.frequencies[band]
        half = (latest - earliest) / 2
        self._zoom = Zoom(self.frequencies, half + EARTH_RADIUS)
        self.earliest, self.spacing = earliest, self._zoom.spacing
        self.width = 2 * half / self.spacing
        self.start = self._zoom.middle - self.width / 2

        weights, strain = 4 / first.duration * network.inverse_psd[:, band], network.strain[:, band]
        shift = np.exp(2j * np.pi * self.frequencies * (earliest - first.start_time + half))
        self._unit = math.sqrt(weights.max())  # keeps single precision in range
        data = strain * weights * shift * self._zoom.gain / self._unit
        self._data = self._zoom.folded(data[:, None].astype(np.complex64))
        weights = (weights / self._unit**2).astype(np.float32)
        self._weights = {parts: weights.repeat(parts, axis=1) for parts in (1, 2)}
        self._batch = max(1, CACHED // len(self.frequencies))

    def __call__(self, templates: Iterable[np.ndarray], circular: bool = False) -> Filtered:
        """Filter templates as `Model.template` gives them."""
        remaining = iter(templates)
        batches = iter(lambda: list(islice(remaining, self._batch)), [])
        parts = zip(*(self._filter(np.array(each), circular) for each in batches), strict=True)
        series, grams, norms = (np.concatenate(each, axis=1) for each in parts)
        plus, cross, mixed = grams.transpose(2, 0, 1)
        power = (plus + cross) / 2 * (1 + ROUNDING)
        return Filtered(series, power, (plus - cross) / 2 - 1j * mixed, norms[0])

    def _filter(self, templates: np.ndarray, circular: bool) -> tuple[np.ndarray, ...]:
        """The series, the polarisations' products and the norms, each by (detector, template)."""
        # Real and imaginary parts, if it has both, go side by side. Scaled, they fit in 32 bits.
        parts = templates.view(templates.real.dtype)
        peak = np.abs(parts).max(axis=(1, 2)).clip(np.finfo(parts.dtype).tiny)
        parts = (parts / peak[:, None, None]).astype(np.float32, copy=False)
        scaled = parts.view(np.complex64) if np.iscomplexobj(templates) else parts
        weights = self._weights[parts.shape[2] // scaled.shape[2]]
        gram = np.zeros((len(weights), len(parts), 3))
        if parts.shape[1] > 1:  # they may be alike, and cancel to far below single precision
            parts, weights = parts.astype(float), weights.astype(float)
        for k, (one, other) in enumerate([(0, 0), (1, 1), (0, 1)][: 2 * parts.shape[1] - 1]):
            gram[..., k] = np.matvec(parts[:, one] * parts[:, other], weights)
        if circular:
            gram[..., 1] = gram[..., 0]
        norm = np.sqrt(gram[..., :2].sum(axis=(0, 2))).clip(1e-15)  # one may lie off the band
        z = self._zoom(self._data, scaled, circular)
        z *= (1 / norm[:, None]).astype(np.float32)
        return z, gram / norm[:, None] ** 2, (norm * peak * self._unit).clip(1e-100)[None]
