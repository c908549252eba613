"""The glitch hypothesis: unrelated transients in one or more detectors.

Against Gaussian noise any glitch is a decisive signal. So the same flexible shapes are fitted to
the network, coherently, and to each detector alone, and those two evidences are compared.
"""

import itertools
import math
from collections.abc import Mapping

import numpy as np

from followup.fits import Fit, Score, Scores

WAVELET, NOISE_BURST = SHAPES = ("wavelet", "noise_burst")
COINCIDENCE = 0.1  # seconds within which a second glitch is expected, since a search chose them
LOOKALIKE = 0.1  # the odds that a glitch has a physical model's shape, and not a flexible one


def glitch_shapes(scores: Scores) -> dict[str, tuple[str, Score]]:
    """For each detector, the shape that best explains its data alone, weighed by its odds."""
    best: dict[str, tuple[str, Score]] = {}
    for fit, score in scores.items():
        odds = 1 if fit.model in SHAPES else LOOKALIKE
        value = score.log_bayes_factor + math.log(odds)
        if fit.detector and (
            fit.detector not in best or value > best[fit.detector][1].log_bayes_factor
        ):
            weighed = Score(value, score.log_bayes_factor_error, score.converged)
            best[fit.detector] = fit.model, weighed
    return best


def glitch_score(singles: Mapping[str, Score], time_window: float) -> Score:
    """The evidence for glitches, with every non-empty set of detectors equally likely to have them.

    Each glitch after the first lies within COINCIDENCE, so a wide window does not favour a signal.
    """
    values = np.array([score.log_bayes_factor for score in singles.values()])
    errors = np.array([score.log_bayes_factor_error for score in singles.values()])
    sets = np.array(list(itertools.product((0, 1), repeat=len(values)))[1:])
    terms = sets @ values + (sets.sum(axis=1) - 1) * math.log(time_window / COINCIDENCE)
    total = np.logaddexp.reduce(terms)
    sensitivities = np.exp(terms - total) @ sets
    return Score(
        float(total - math.log(len(sets))),
        float(np.linalg.norm(sensitivities * errors)),
        all(score.converged for score in singles.values()),
    )


def shape_fits(detectors: list[str]) -> list[Fit]:
    """What every follow-up fits, whatever its models."""
    return [Fit(shape, detector) for shape in SHAPES for detector in (None, *detectors)]
