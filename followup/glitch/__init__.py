"""The glitch hypothesis: unrelated transients in one or more detectors.

Against Gaussian noise any glitch is a decisive signal. So the same flexible shapes are fitted to
the network, coherently, and to each detector alone, and those two evidences are compared.
"""

import itertools
import math

import lal
import numpy as np
from bilby.gw.detector import Interferometer

from followup.evidence import Fit, Score, Scores

WAVELET, PULSE, NOISE_BURST, SPIKE = SHAPES = ("wavelet", "pulse", "noise_burst", "spike")
UNSAMPLED = (NOISE_BURST, SPIKE)  # they are no models, and keep no posterior
TWINS = Fit(NOISE_BURST, "twins")  # unrelated bursts that share their time, length and band

# Priors. A search picks the glitches that are most like a signal.
COINCIDENCE = 0.1  # seconds within which a second glitch lies
LOOKALIKE_ODDS = 0.1  # that a glitch is a spike or has a model's shape, against a pulse
RARE_ODDS = 0.3  # that one of several glitches is no pulse, as the commonest kinds are
TWIN_ODDS = 0.01  # that glitches are twins, against having nothing in common


def shape_fits(detectors: list[str]) -> list[Fit]:
    """What every follow-up fits, whatever its models."""
    fits = [Fit(shape, detector) for shape in SHAPES for detector in (None, *detectors)]
    return [*fits, TWINS] if len(detectors) > 1 else fits


def glitch_score(scores: Scores, time_window: float) -> Score:
    """The evidence for glitches, with every non-empty set of detectors equally likely to have them.

    Each glitch after the first lies within COINCIDENCE, so a wide window does not favour a signal.
    """
    singles = [score for _, score in glitch_shapes(scores).values()]
    values = np.array([score.log_bayes_factor for score in singles])
    errors = np.array([score.log_bayes_factor_error for score in singles])
    sets = np.array(list(itertools.product((0, 1), repeat=len(singles)))[1:])
    closeness = (sets.sum(axis=1) - 1) * math.log(time_window / COINCIDENCE)
    together = [x.log_bayes_factor for _, x in glitch_shapes(scores, RARE_ODDS).values()]
    terms = (
        np.where(sets.sum(axis=1) > 1, sets @ together, sets @ values)
        + closeness
        - math.log(len(sets))
    )
    twins = [scores[TWINS].log_bayes_factor + math.log(TWIN_ODDS)] if TWINS in scores else []
    total = np.logaddexp.reduce([*terms, *twins])
    error = np.linalg.norm(np.exp(terms - total) @ sets * errors)
    return Score(float(total), float(error), all(score.converged for score in singles))


def glitch_shapes(scores: Scores, rare_odds: float = 1) -> dict[str, tuple[str, Score]]:
    """For each detector, the shape that best explains its data alone, weighed by its odds."""
    best: dict[str, tuple[str, Score]] = {}
    for fit, score in scores.items():
        if fit.detector and fit != TWINS:
            odds = {PULSE: 1, WAVELET: rare_odds, NOISE_BURST: rare_odds}
            weighed = fit.model, score.plus(math.log(odds.get(fit.model, LOOKALIKE_ODDS)))
            rivals = best.get(fit.detector, weighed), weighed
            best[fit.detector] = max(rivals, key=lambda pair: pair[1].log_bayes_factor)
    return best


def overhead(detector: Interferometer, time: float) -> tuple[dict[str, float], float]:
    """The priors of a linear wave from above, which is any glitch at less cost; and its delay."""
    x, y, z = detector.vertex / np.linalg.norm(detector.vertex)
    ra = (math.atan2(y, x) + lal.GreenwichMeanSiderealTime(time)) % (2 * math.pi)
    place = ra, math.asin(z), time
    plus, cross = (detector.antenna_response(*place, 0, mode) for mode in ("plus", "cross"))
    priors = {"ra": ra, "dec": place[1], "psi": math.atan2(cross, plus) / 2, "ellipticity": 0}
    return priors, float(detector.time_delay_from_geocenter(*place))
