"""Half of all glitches are taken to be blips: faint, short, and low in frequency.

Two blips are alike far more often than two wavelets from a broad prior, so without this their
likeness would count as coherence.
"""

import math

import numpy as np
from scipy.stats import pareto

from followup.evidence import Evidence

SHARE = 0.5
RANGES = {"frequency": (30, 250), "Q": (1, 6)}
SNR = pareto(1.5, scale=6)  # the number louder than an SNR falls as its 1.5th power


def blip_gain(wavelet: Evidence) -> float:
    """What the blips' share of the prior adds to ln B of a wavelet in one detector.

    It is the posterior's mean ratio of the new prior to the old. The old one is uniform in ln hrss,
    and so in ln SNR.
    """
    posterior, priors = wavelet.posterior, wavelet.priors
    snr = posterior["network_optimal_snr"]
    ratio = snr * SNR.pdf(snr) * math.log(priors["hrss"].maximum / priors["hrss"].minimum)
    for name, (low, high) in RANGES.items():
        mass = priors[name].cdf(high) - priors[name].cdf(low)
        ratio *= posterior[name].between(low, high) / mass if mass else 0  # 0: out of band
    return math.log(1 - SHARE + SHARE * np.mean(ratio))
