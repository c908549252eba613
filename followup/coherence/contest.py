"""The evidence that a cut holds a signal, and that each detector holds a glitch."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import fft

from followup.coherence import FAINTEST, LOUDEST
from followup.coherence.boxes import boxes
from followup.coherence.cut import Cut, Family, power
from followup.coherence.echoes import DELAY_RATE, echoes, log_sum
from followup.coherence.likeness import likeness
from followup.coherence.wavelets import wavelets

TRIED = 2  # shapes of each family for which the sky is averaged over; they stand for the rest
# The SNR, in the second loudest detector, up to which the shapes lie closer than noise can tell.
# Louder triggers are weighed as if they had this, and `likeness` sees to the finer detail.
RESOLVED = 22.0
_LEAST_ECHO = -3  # ln of the evidence for a signal that one detector hardly sees


def weigh(cut: Cut, detectors: Sequence[str]) -> np.ndarray:
    """One trigger's weights. Nothing in them is learned, so they serve every fold and model."""
    families = wavelets(cut), boxes(cut)
    second_loudest = float(np.sort(families[0].energies.max(axis=1))[-2])
    scale = RESOLVED / max(RESOLVED, (2 * second_loudest) ** 0.5)
    weights = np.array([_weigh_family(cut, detectors, each, scale) for each in families])
    weights[:, 0] += likeness(cut, families[0])
    return weights.astype(np.float32)


def log_evidence(energies: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """Over noise, for Gaussian amplitudes of one unknown variance, by Laplace's method."""
    level = np.maximum(energies / pixels, 1 + FAINTEST**2 / 2 / pixels)
    width = np.sqrt(np.pi / 2 / pixels) * level / (level - 1) / np.log(LOUDEST / FAINTEST)
    return energies - energies / level - pixels * np.log(level) + np.log(width)


def _weigh_family(cut: Cut, detectors: Sequence[str], family: Family, scale: float) -> np.ndarray:
    """The evidences are those of the strain times `scale`."""
    excess = family.energies - family.pixels
    family = replace(family, energies=scale**2 * family.energies)
    singles = log_evidence(family.energies, family.pixels) + np.log(family.windows)
    terms = singles + family.log_prior
    glitches = log_sum(terms)
    shares = np.exp((terms - glitches[:, None]).clip(-50))
    snr = np.sqrt(2 * (shares * excess).sum(axis=1).clip(1))
    loudness = np.log(snr / FAINTEST) / np.log(LOUDEST / FAINTEST)

    # A guess at each shape's evidence as a signal: the loudest detector, and the others near it.
    others = np.logaddexp(singles, _LEAST_ECHO)
    guesses = terms.max(axis=0) + others.sum(axis=0) - others.max(axis=0)
    tried = np.argsort(-guesses)[:TRIED]
    firsts = singles[:, tried].argmax(axis=0)
    pairs = zip(firsts, tried, strict=True)
    echoed = [_echo(cut, detectors, family, *pair, scale) for pair in pairs]
    signal = log_sum(terms[firsts, tried] + echoed) + log_sum(guesses) - log_sum(guesses[tried])
    return np.append(signal, np.column_stack([glitches, shares @ family.places, loudness]))


def _echo(
    cut: Cut, detectors: Sequence[str], family: Family, first: int, shape: int, scale: float
) -> float:
    """ln of the evidence that the other detectors hold echoes of what the `first` does."""
    energies, pixels = family.energies[:, shape].tolist(), float(family.pixels[shape])
    fit, total = family.fit(first, shape), 0.0
    for other in set(range(len(detectors))) - {first}:
        sources = echoes(detectors[first], detectors[other])
        product = fit.spectra[other].conj() * cut.middle(fit.seconds)[0][other]
        overlaps = fft.ifft(product, round(fit.seconds * DELAY_RATE), norm="forward")[sources.lags]
        # Delays are finer than the shapes' times, which must not give a signal an edge.
        overlaps *= min(scale, (energies[other] / (float(power(overlaps).max()) or 1)) ** 0.5)
        second = power(overlaps) if pixels == 1 else np.full(len(overlaps), energies[other], "f4")
        gain = float(fit.gains[other] / fit.gains[first])
        total += sources.log_ratio(energies[first], overlaps, second, pixels, gain)
    return total
