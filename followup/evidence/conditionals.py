"""Draws of arrival time, phase and amplitude near where the data put them.

Each function returns its draws with the log of prior density over proposal density. Every proposal
has heavy tails or a share of the prior, so a poor guess costs efficiency and never accuracy.
"""

import numpy as np
from bilby.core.prior import Prior
from numpy.random import Generator
from scipy.special import log_ndtr, ndtri_exp

# Chances go as exp(coldness SNR^2), where the likelihood's coldness is 1/2. The warm ones are for
# loud signals, whose best cell the sampled series may misjudge: their log falls by WARM_FALL.
COLD, WARM_FALL = np.float32(0.4), 12
QUIET_SNR = 3  # about what noise alone reaches: below it, the data say little of where to draw
LEAST_SHARE, QUIET_SHARE = 0.08, 0.8  # of draws from the prior: always, and more in quiet data

Draws = tuple[np.ndarray, np.ndarray]


def _prior_share(snr: np.ndarray) -> np.ndarray:
    """The quieter the data, the better the prior is as a proposal."""
    return LEAST_SHARE + QUIET_SHARE / (1 + np.square(np.square(snr / QUIET_SNR)))


def phasor(angle: np.ndarray) -> np.ndarray:
    """exp(i angle) to single precision, which is ten times faster."""
    single, unit = angle.astype(np.float32), np.empty(angle.shape, complex)
    unit.real, unit.imag = np.cos(single), np.sin(single)
    return unit


def squared(z: np.ndarray) -> np.ndarray:
    return z.real**2 + z.imag**2


def draw_cell(
    snr_squared: np.ndarray, template: np.ndarray, lag: np.ndarray, cells: int, rng: Generator
) -> Draws:
    """The sample, from 0 to `cells`, in which each draw's signal reaches the geocentre.

    `snr_squared` is (detector, template, sample), and cell j is its sample j + `lag`, which is
    (detector, draw). A draw follows the peaks of one detector, usually the loudest.
    """
    detectors, templates, samples = snr_squared.shape
    peak = snr_squared.max(axis=2, keepdims=True)
    drop = snr_squared - peak
    chance = np.zeros_like(drop)
    for coldness in (COLD, WARM_FALL / np.maximum(peak, 50)):
        term = np.exp(np.maximum(coldness * drop, -60))
        chance += term * ((1 + peak) / term.sum(axis=2, keepdims=True))
    chance /= 2 * (1 + peak).sum(axis=0)

    # One search serves all templates, as each one's chances are a unit step of the running total.
    total = np.cumsum(chance.transpose(1, 0, 2), dtype=float)
    ends = total.reshape(templates, -1)[:, -1]
    size, lengths = len(template), np.diff(ends, prepend=0)[template]
    picks = np.searchsorted(total, ends[template] - lengths * rng.random(size))
    detector, sample = np.divmod(picks % (detectors * samples), samples)
    cell = sample - lag[detector, np.arange(size)]

    share = _prior_share(np.sqrt(peak.max(axis=(0, 2))) - 1)[template]  # noise peaks near 3 or 4
    cell = np.where(rng.random(size) < share, rng.integers(cells, size=size), cell)
    inside = (cell >= 0) & (cell < cells)
    cell = np.clip(cell, 0, cells - 1)
    rows = templates * np.arange(detectors)[:, None] + template
    followed = chance.take(rows * samples + cell + lag).sum(axis=0) / lengths
    return cell, np.where(inside, -np.log(share + (1 - share) * cells * followed), -np.inf)


def draw_offset(snr: list[np.ndarray], length: np.ndarray, rng: Generator) -> Draws:
    """The time from the middle of a cell: a Cauchy at one Newton step towards the peak of |snr|.

    `snr` holds the network's complex SNR at the middle and its first two derivatives.
    """
    value, rate, bend = snr
    slope = (value.conj() * rate).real
    curvature = slope**2 / (squared(value) + 1) - squared(rate) - (value.conj() * bend).real
    curvature = np.maximum(curvature, 0.5)
    centre, width = np.clip(slope / curvature, -length / 2, length / 2), 1 / np.sqrt(curvature)
    low, high = np.arctan((-length / 2 - centre) / width), np.arctan((length / 2 - centre) / width)
    step = np.tan(low + (high - low) * rng.random(low.shape))
    return centre + width * step, np.log((high - low) * width * (1 + step**2))


class Whitener:
    """Coordinates in which the likelihood is a round Gaussian in w = amplitude exp(i angle).

    In w, (d|h) = Re(w overlap) and (h|h) = power |w|^2 + Re(skew conj(w)^2). One detector cannot
    measure the angle of a linear signal, so `slack` is added to keep the map invertible.
    """

    def __init__(self, power: np.ndarray, skew: np.ndarray, slack: np.ndarray) -> None:
        power = power * (1 + slack) + 1e-100
        self.determinant = np.sqrt(power**2 - squared(skew))
        self._direct = np.sqrt((power + self.determinant) / 2)
        self._mirror = skew * (0.5 / self._direct)

    def forward(self, w: np.ndarray) -> np.ndarray:
        return self._direct * w + self._mirror * w.conj()

    def backward(self, v: np.ndarray) -> np.ndarray:
        return (self._direct * v - self._mirror * v.conj()) * (1 / self.determinant)

    def snr(self, overlap: np.ndarray) -> np.ndarray:
        """The best fit, whitened: its modulus is the SNR."""
        return self.backward(overlap.conj())


def draw_turn(whitener: Whitener, overlap: np.ndarray, rng: Generator) -> Draws:
    """exp(i angle), from a wrapped Cauchy about the best fit in whitened coordinates."""
    best = whitener.snr(overlap)
    snr = np.sqrt(squared(best))
    # A wrapped Cauchy is the unit circle seen from this focus.
    focus = best * (1 / (np.sqrt(snr**2 + 1) + 1))
    even = phasor(2 * np.pi * rng.random(snr.shape))
    focused = whitener.backward((even + focus) * (1 + focus * even.conj()))
    share = 0.1 + _prior_share(snr)
    turn = np.where(rng.random(snr.shape) < share, even, focused * (1 / np.sqrt(squared(focused))))
    white = whitener.forward(turn)
    spread = squared(white - focus * np.sqrt(squared(white)))
    density = (1 - squared(focus)) * whitener.determinant / spread
    return turn, -np.log(share + (1 - share) * density)


def draw_amplitude(
    prior: Prior, exponent: int, overlap: np.ndarray, power: np.ndarray, rng: Generator
) -> Draws:
    """The amplitude parameter, given (d|h) and (h|h) at a value of 1. h is its `exponent` power.

    The likelihood is a Gaussian in that power, cut to the prior's range.
    """
    if prior.is_fixed:
        return np.full(overlap.shape, prior.peak), np.zeros(overlap.shape)
    least, most = np.sort(prior.rescale(np.array([1e-9, 1 - 1e-9])) ** exponent)
    width = 1 / np.sqrt(np.maximum(power, most**-2.0))
    snr = overlap * width
    low, high = least / width - snr, most / width - snr
    sign = np.where(low + high > 0, -1, 1)  # the normal integral is exact only in its lower tail
    log_high = log_ndtr(np.maximum(sign * low, sign * high))
    kept = -np.expm1(log_ndtr(np.minimum(sign * low, sign * high)) - log_high)
    uniform = rng.random(snr.shape)
    normal = sign * ndtri_exp(log_high + np.log1p(-uniform * kept))
    value = np.clip((snr + normal) * width, least, most) ** exponent

    share = _prior_share(np.maximum(snr, 0))
    from_prior = rng.random(snr.shape) < share
    value[from_prior] = prior.rescale(uniform[from_prior])
    scale = value**exponent
    gaussian = (
        np.exp(-0.5 * (scale / width - snr) ** 2 - log_high)
        * (scale >= least * (1 - 1e-12))
        * (scale <= most * (1 + 1e-12))
    )
    density = gaussian / (kept * width * np.sqrt(2 * np.pi)) * scale / value
    prior_density = prior.prob(value)
    return value, np.log(prior_density / (share * prior_density + (1 - share) * density))
