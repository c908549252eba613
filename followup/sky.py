"""Where on the sky a signal came from, as a multi-order HEALPix map.

A posterior's thousand samples cannot draw a thin ring. So its shapes are kept, and a quarter of a
million angles are drawn for them afresh. Pixels are split for as long as the draws can support it.
"""

from dataclasses import dataclass

import astropy_healpix as healpix
import numpy as np
import pandas as pd
from astropy import units
from scipy.special import logsumexp

from followup.evidence.extrinsic import ExtrinsicIntegral
from followup.evidence.marginalised import ANGLE_KERNELS, ANGLES_CLIPPED, ANGLES_EFFECTIVE
from followup.evidence.problem import Problem
from followup.evidence.proposal import Population, around, effective_size

ROUNDS = ((64, 256), (64, 512), (128, 2048))  # templates, and the angles drawn for each
FINEST = 12  # the order of a pixel under an arcminute wide
SPLIT = 48  # the effective draws in a pixel that is split into four
SQUARE_DEGREES = (180 / np.pi) ** 2  # in a steradian


@dataclass(frozen=True)
class SkyMap:
    uniq: np.ndarray  # each pixel's number in the NUNIQ scheme
    density: np.ndarray  # its probability per steradian

    @classmethod
    def of_draws(cls, ra: np.ndarray, dec: np.ndarray, weights: np.ndarray) -> SkyMap:
        finest = _pixels(ra, dec)
        weights = weights / weights.sum()
        effective = effective_size(weights)
        pixels, shares, counts = np.arange(12)[None], np.ones(1), np.array([effective])
        leaves = []
        for order in range(FINEST + 1):  # a row of `pixels` is one split pixel's children
            own = finest >> 2 * (FINEST - order)
            places = np.searchsorted(pixels.ravel(), own).clip(max=pixels.size - 1)
            inside = weights * (pixels.ravel()[places] == own)
            sums, squares = (np.bincount(places, inside**n, pixels.size) for n in (1, 2))
            family = sums.reshape(pixels.shape)
            seen = family * (counts / family.sum(axis=1))[:, None] + 0.25  # so that none is empty
            shares = (seen * (shares / seen.sum(axis=1))[:, None]).ravel()
            counts = np.maximum(sums**2 / squares.clip(1e-300), sums * effective)
            split = (counts >= SPLIT) & (shares * effective > 0.01) & (order < FINEST)
            area = np.pi / 3 / 4**order
            leaves.append((4 ** (order + 1) + pixels.ravel()[~split], shares[~split] / area))
            pixels = 4 * pixels.ravel()[split, None] + np.arange(4)
            shares, counts = shares[split], counts[split]
            if not split.any():
                break
        return cls(*map(np.concatenate, zip(*leaves, strict=True)))

    def area(self, probability: float) -> float:
        """Square degrees of the smallest region that holds it."""
        ranked = np.argsort(-self.density)
        areas = self._areas[ranked]
        held, covered = (np.r_[0, np.cumsum(x)] for x in (areas * self.density[ranked], areas))
        return float(np.interp(probability, held, covered) * SQUARE_DEGREES)

    def credible_level(self, ra: np.ndarray, dec: np.ndarray) -> np.ndarray:
        """The probability of all pixels that are denser than the one at each place, and its own."""
        order, number = healpix.uniq_to_level_ipix(self.uniq)
        starts = number << 2 * (FINEST - order)
        along, ranked = np.argsort(starts), np.argsort(-self.density)
        levels = np.empty(len(ranked))
        levels[ranked] = np.cumsum((self._areas * self.density)[ranked])
        return levels[along[np.searchsorted(starts[along], _pixels(ra, dec), "right") - 1]]

    @property
    def _areas(self) -> np.ndarray:
        return np.pi / 3 / 4.0 ** healpix.uniq_to_level_ipix(self.uniq)[0]


def sky_map(problem: Problem, posterior: pd.DataFrame, seed: int) -> SkyMap:
    """From a posterior of this problem, by whichever engine."""
    integral, rng = ExtrinsicIntegral(problem), np.random.default_rng(seed)
    shapes, angles = integral.cubes(posterior)
    proposal = around(angles, ANGLE_KERNELS, rng)
    for templates, draws in ROUNDS:
        points, log_density = proposal.draw(templates * draws, rng)
        chosen = shapes[rng.integers(len(shapes), size=templates)], np.zeros(templates)
        terms = integral(chosen, (points, log_density), 0, rng).terms.reshape(templates, draws)
        # The shapes weigh alike.
        terms -= logsumexp(terms - log_density.reshape(terms.shape), axis=1, keepdims=True)
        drawn = Population(points, terms.ravel(), log_density, ANGLES_CLIPPED)
        if (templates, draws) != ROUNDS[-1]:
            proposal = drawn.proposal(drawn.coldest(ANGLES_EFFECTIVE), ANGLE_KERNELS, rng)
    place = integral.geometry.angles(points.T)
    return SkyMap.of_draws(place["ra"], place["dec"], drawn.weights(1))


def _pixels(ra: np.ndarray, dec: np.ndarray) -> np.ndarray:
    return healpix.lonlat_to_healpix(ra * units.rad, dec * units.rad, 2**FINEST, order="nested")
