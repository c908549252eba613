"""The signals of one cycle that theory predicts: even in time, and linearly polarised.

They look like blips and tomtes, whose prior knows their population. A pulse of any phase,
polarisation and loudness pays for more freedom than they have, and so cannot win for them.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.stats import logistic

from followup.evidence import Score, evidence
from followup.evidence.problem import mixed
from followup.network import Network
from followup.waveforms import Model
from followup.waveforms.family import STRAIN
from followup.waveforms.power_laws import STRING_PRIORS, exponential_power_law

# ln SNR is logistic, with the tail of sources that are uniform in volume.
LOUDNESS = logistic(math.log(15), 1 / 3)


def _gaussian(frequencies: np.ndarray, amplitude: float, tau: float) -> np.ndarray:
    """The transform of exp(-(t / tau)^2), with about that `amplitude` as its hrss."""
    return amplitude * math.sqrt(tau) * np.exp(-np.minimum((np.pi * tau * frequencies) ** 2, 60))


# Each with its share of the prior. Few glitches match a string's power law, but many blips are
# Gaussian pulses: at a share of 0.1, they alone make over 1% of coincident blips signals.
STRINGS = {**STRING_PRIORS, "f_low": 0, "alpha": "Uniform(1.2, 1.8)"}
FAMILIES = (
    (0.98, Model(exponential_power_law, STRINGS, single=True)),
    (0.02, Model(_gaussian, {"amplitude": STRAIN, "tau": "LogUniform(1e-4, 1e-2)"}, single=True)),
)


def spike_evidence(network: Network, priors: Mapping[str, float] | None, **arguments: Any) -> Score:
    """Against Gaussian noise, with the arguments of `evidence`.

    Of `priors` it takes the place on the sky. psi stays free, since it sets the spike's sign.
    """
    place, scores = {key: priors[key] for key in ("ra", "dec")} if priors else {}, []
    for share, model in FAMILIES:
        found = evidence(network, model, priors=place, **arguments)
        # Under the amplitude's own prior, ln SNR is uniform over as wide a range.
        amplitude, snrs = found.priors["amplitude"], found.posterior["network_optimal_snr"]
        extent = math.log(amplitude.maximum / amplitude.minimum)
        ratios = extent * LOUDNESS.pdf(np.log(snrs.clip(1e-9)))
        scores.append(found.reweighted(ratios).plus(math.log(share)))
    return mixed(scores)
