"""Which pulses real detectors make.

Real glitches crowd into a few shapes, so two are alike far more often than two pulses from a broad
prior. Without their share of it, their likeness would count as coherence.
"""

import math

import numpy as np
from scipy.stats import norm, vonmises

from followup.coherence import FAINTEST, LOUDEST
from followup.coherence.census import CELLS, look_up
from followup.coherence.wavelets import places
from followup.evidence import Evidence

BROAD_SHARE = 0.25  # of pulses keep the broad prior
CENSUS_SHARE = 0.5  # of the rest follow a search's own glitches, where there is one

# `benchmarks.followup.fit_glitches` fits this to LIGO and Virgo glitches of May 2019, as measured
# by antiglitch (github.com/andrew-lundgren/antiglitch, MIT) and classed by Gravity Spy.
# A kind's share; its median frequency, width and SNR; the scatter of their logarithms; and its
# phase, to within pi, with the concentration of twice that.
KINDS = np.array(
    [
        [0.30, 78.6, 0.71, 15.7, 0.34, 0.11, 0.38, 0.25, 0.72],
        [0.21, 35.5, 0.55, 16.5, 0.13, 0.12, 0.44, 0.32, 1.94],
        [0.18, 104, 0.74, 49.7, 0.34, 0.11, 0.72, 0.08, 1.9],
        [0.14, 33.8, 0.46, 9.41, 0.16, 0.17, 0.17, 0.39, 1.47],
        [0.08, 64.3, 0.40, 11.6, 0.69, 0.16, 0.43, 0.21, 0.70],
        [0.04, 66.1, 0.54, 305, 0.60, 0.24, 0.67, 0.00, 1.53],
        [0.04, 51.3, 0.53, 55.3, 0.43, 0.24, 0.42, 0.19, 1.17],
    ]
)
# That catalogue starts at an SNR of 7.5, and a search picks up fainter glitches too.
FAINTER_SHARE, FAINT_SNR, FAINT_SCATTER = 0.3, 7.5, 0.25


def population_ratios(pulse: Evidence, census: np.ndarray | None = None) -> np.ndarray:
    """At each sample of a pulse in one detector, the glitches' prior over the pulse's own.

    That is uniform in phase and in the logarithms of frequency, width and amplitude, and so of SNR.
    """
    posterior, priors = pulse.posterior, pulse.priors
    points = posterior[["frequency", "width", "network_optimal_snr"]].to_numpy().clip(1e-9)
    density = _real(points, posterior["phase"].to_numpy())
    if census is not None:
        density += CENSUS_SHARE * (_searched(points, census, priors["width"].minimum) - density)
    keys = ("frequency", "width", "amplitude")
    volume = math.prod(math.log(priors[key].maximum / priors[key].minimum) for key in keys)
    return BROAD_SHARE + (1 - BROAD_SHARE) * volume * density


def _real(points: np.ndarray, phases: np.ndarray) -> np.ndarray:
    """The density in ln frequency, ln width and ln SNR, times the phase's over a uniform one."""
    logs = np.log(points)[:, None]
    shares, medians, scatters, phase, kappa = np.split(KINDS.T, [1, 4, 7, 8])
    each = norm.pdf(logs, np.log(medians.T), scatters.T)
    faint = norm.pdf(logs[..., 2], math.log(FAINT_SNR), FAINT_SCATTER)
    each[..., 2] += FAINTER_SHARE * (faint - each[..., 2])
    turned = 2 * np.pi * vonmises.pdf(2 * (phases[:, None] - phase), kappa)
    return (shares * each.prod(axis=2) * turned).sum(axis=1)


def _searched(points: np.ndarray, log_rates: np.ndarray, narrowest: float) -> np.ndarray:
    """The same density from a census of one detector's wavelets."""

    def cube(frequency: np.ndarray, width: np.ndarray, snr: np.ndarray) -> np.ndarray:
        return np.c_[*places(frequency, width), np.log(snr / FAINTEST) / np.log(LOUDEST / FAINTEST)]

    where = cube(*points.T)
    stretch = np.abs(cube(*points.T * math.e) - where).prod(axis=1)  # of the cube, by an e-fold
    inside = ((where >= 0) & (where <= 1)).all(axis=1)
    pulses = np.exp(log_rates[:, : round(places(1, narrowest)[1] * CELLS[1])])  # the rest ring
    return inside * stretch * np.exp(look_up(log_rates, where)) * log_rates.size / pulses.sum()
