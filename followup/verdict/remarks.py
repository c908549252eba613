"""What a verdict must say besides its label: of injections, glitches, priors and lone detectors."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from followup.cleaning import HINT
from followup.cleaning.scan import LIGHT_TRAVEL, Scan
from followup.data import Data
from followup.evidence import Evidence, Fit, Scores
from followup.glitch import PULSE, SHAPES, glitch_shapes
from followup.network import isotropic
from followup.verdict import DETECTED_ABOVE, DISTINCT_ABOVE, NOISE_BELOW, Verdict

LOOKS = {
    "wavelet": "a sine-Gaussian",
    PULSE: "a single pulse, as blips and tomtes are",
    "noise_burst": "a burst of noise",
    "spike": "a single even pulse, as cusps, kinks and some blips are",
    "bbh": "a binary (bbh)",
}
SOURCES = 20_000
UNBOUNDED = {"ra", "dec", "psi", "phase", "theta_jn", "ellipticity", "phi_12", "phi_jl"}
UNBOUNDED |= {"tilt_1", "tilt_2", "a_1", "a_2"}  # their priors end where their meaning does
LEANING = 1.2  # the median's distance from an edge, in standard deviations; a half-normal has 1.1
INFORMED = 0.2  # the standard deviation, in shares of the prior, of a posterior that data narrowed


def remark(
    verdict: Verdict, data: Data, scores: Scores, names: Sequence[str], window: float
) -> Verdict:
    summary, *rest = verdict.reasons
    singles = {name: pair[1].log_bayes_factor for name, pair in glitch_shapes(scores).items()}
    loud = [name for name, value in singles.items() if value > NOISE_BELOW]
    lone = verdict.label in ("glitch", "inconclusive") and len(loud) == 1
    if lone and singles[loud[0]] > DETECTED_ABOVE:
        shape = _shape(scores, names)
        unseen = _unseen_share(data, loud[0], math.sqrt(2 * singles[loud[0]]), window)
        summary += f" Only {loud[0]} holds a transient, shaped like {LOOKS.get(shape, shape)}."
        if unseen is not None:
            quiet = " and ".join(name for name in singles if name != loud[0])
            summary += f" {quiet} would have missed {unseen:.0%} of such signals."
        verdict = replace(verdict, shaped_like=shape, unseen_share=unseen)
    for name, glitches in data.glitches.items():
        each = ", and ".join(
            f"SNR {x['snr']:.0f} near {x['frequency']:.0f} Hz at {x['time']:+.2f} s, "
            f"{x['treatment']}"
            for x in glitches[:3]
        )
        more = f", and {len(glitches) - 3} more" if len(glitches) > 3 else ""
        summary += f" {name} has a glitch beside the candidate: {each}{more}."
        if verdict.label == "noise" and any(x["treatment"] == "subtracted" for x in glitches):
            verdict = replace(verdict, label="glitch")
    for name, kinds in data.hardware_injections.items():
        summary = f"{name} flags a hardware injection ({', '.join(kinds)}) at this time. {summary}"
    return replace(verdict, reasons=[summary, *rest])


def leanings(found: Evidence) -> list[str]:
    """The edges of the prior that a signal's posterior is piled against, in words."""
    return list(_leanings(found)) if found.log_bayes_factor > DETECTED_ABOVE else []


def _leanings(found: Evidence) -> Iterator[str]:
    for key in sorted(set(found.priors.non_fixed_keys) - UNBOUNDED):
        prior, values = found.priors[key], found.posterior[key].to_numpy()
        shares = prior.cdf(values)
        for end, (side, edge) in enumerate(
            {"lower": prior.minimum, "upper": prior.maximum}.items()
        ):
            # In both measures, since a skewed prior piles its own draws up in either one.
            gaps = np.abs(values - edge), np.abs(shares - end)
            piled = all(np.median(gap) < LEANING * gap.std() for gap in gaps if np.isfinite(edge))
            natural = (key, edge) == ("mass_ratio", 1) or not np.isfinite(edge)
            if piled and not natural and shares.std() < INFORMED:
                timing = key == "geocent_time"
                yield "the edge of time_window" if timing else f"{key}'s {side} edge, {edge:g}"


def _shape(scores: Scores, names: Sequence[str]) -> str:
    """The best model, if it is clearly better than every flexible shape; or else the best shape."""
    value = {fit.model: each.log_bayes_factor for fit, each in scores.items() if not fit.detector}
    shape = max(SHAPES, key=value.__getitem__)
    model = max(
        (x for x in names if scores[Fit(x)].converged), key=value.__getitem__, default=shape
    )
    return model if value[model] > value[shape] + DISTINCT_ABOVE else shape


def _unseen_share(data: Data, loud: str, snr: float, window: float) -> float | None:
    """Of the sources that give one detector this transient, those that the rest would not show."""
    network = data.network
    if len(network) == 1:
        return None
    scans, own = (
        [Scan(x, data.trigger_time) for x in network],
        [x.name for x in network].index(loud),
    )
    pulse = scans[own].loudest(network.strain[own], window + LIGHT_TRAVEL)
    rng = np.random.default_rng(0)
    patterns, _ = network.waves(isotropic(SOURCES, rng), rng)
    responses = np.hypot(patterns.real, rng.uniform(-1, 1, (SOURCES, 1)) * patterns.imag)
    snrs = responses * [scan.sensitivity(pulse) for scan in scans]
    elsewhere = np.linalg.norm(np.delete(snrs, own, axis=1), axis=1) * snr / snrs[:, own]
    return round(float(np.average(elsewhere < HINT, weights=responses[:, own] ** 3)), 3)
