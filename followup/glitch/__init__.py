"""The glitch hypothesis: unrelated transients in one or more detectors.

Against Gaussian noise any glitch is a decisive signal. So the same flexible shapes are fitted to
the network, coherently, and to each detector alone, and those two evidences are compared.
"""

import itertools
import math

import numpy as np
from scipy.stats import pareto

from followup.evidence import Evidence, Fit, Score, Scores

WAVELET, NOISE_BURST = SHAPES = ("wavelet", "noise_burst")
TWINS = Fit(NOISE_BURST, "twins")  # unrelated bursts that share their time, length and band

# Priors. A search picks the glitches that are most like a signal.
COINCIDENCE = 0.1  # seconds within which a second glitch lies
LOOKALIKE_ODDS = 0.1  # that a glitch has a physical model's shape, against a flexible one
TWIN_ODDS = 0.01  # that glitches are twins, against having nothing in common
# Blips are faint, short, and low in frequency. Two are alike far more often than two wavelets from
# a broad prior, so without their share of it their likeness would count as coherence.
BLIP_SHARE = 0.5
BLIP_RANGES = {"frequency": (30, 250), "Q": (1, 6)}
BLIP_SNR = pareto(1.5, scale=6)  # the number louder than an SNR falls as its 1.5th power


def shape_fits(detectors: list[str]) -> list[Fit]:
    """What every follow-up fits, whatever its models."""
    return [*(Fit(shape, detector) for shape in SHAPES for detector in (None, *detectors)), TWINS]


def glitch_score(scores: Scores, time_window: float) -> Score:
    """The evidence for glitches, with every non-empty set of detectors equally likely to have them.

    Each glitch after the first lies within COINCIDENCE, so a wide window does not favour a signal.
    """
    singles = [score for _, score in glitch_shapes(scores).values()]
    values = np.array([score.log_bayes_factor for score in singles])
    errors = np.array([score.log_bayes_factor_error for score in singles])
    sets = np.array(list(itertools.product((0, 1), repeat=len(singles)))[1:])
    closeness = (sets.sum(axis=1) - 1) * math.log(time_window / COINCIDENCE)
    terms = sets @ values + closeness - math.log(len(sets))
    total = np.logaddexp.reduce([*terms, scores[TWINS].log_bayes_factor + math.log(TWIN_ODDS)])
    error = np.linalg.norm(np.exp(terms - total) @ sets * errors)
    return Score(float(total), float(error), all(score.converged for score in singles))


def glitch_shapes(scores: Scores) -> dict[str, tuple[str, Score]]:
    """For each detector, the shape that best explains its data alone, weighed by its odds."""
    best: dict[str, tuple[str, Score]] = {}
    for fit, score in scores.items():
        if fit.detector and fit != TWINS:
            weighed = fit.model, score.plus(0 if fit.model in SHAPES else math.log(LOOKALIKE_ODDS))
            rivals = best.get(fit.detector, weighed), weighed
            best[fit.detector] = max(rivals, key=lambda pair: pair[1].log_bayes_factor)
    return best


def blip_gain(wavelet: Evidence) -> float:
    """What the blips' share of the prior adds to ln B of a wavelet in one detector.

    It is the posterior's mean ratio of the new prior to the old. The old one is uniform in ln hrss,
    and so in ln SNR.
    """
    posterior, priors = wavelet.posterior, wavelet.priors
    snr = posterior["network_optimal_snr"]
    ratio = snr * BLIP_SNR.pdf(snr) * math.log(priors["hrss"].maximum / priors["hrss"].minimum)
    for name, (low, high) in BLIP_RANGES.items():
        mass = priors[name].cdf(high) - priors[name].cdf(low)
        ratio *= posterior[name].between(low, high) / mass if mass else 0  # 0: out of band
    return math.log(1 - BLIP_SHARE + BLIP_SHARE * np.mean(ratio))
