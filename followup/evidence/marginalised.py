"""The fast engine: adaptive importance sampling over shapes, with the rest integrated for each.

Each round draws templates from a proposal, averages their likelihoods over the extrinsic
parameters, and fits new proposals to everything seen so far. The target is tempered until the
samples can support the whole posterior. Only rounds drawn after that enter the evidence, each
weighted by the proposal that it came from, so that no sample is judged by a fit to itself.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from bilby.core.prior import PriorDict
from bilby.gw.detector import InterferometerList
from numpy.random import Generator
from scipy.special import logsumexp, softmax

from followup.errors import FollowupError
from followup.evidence.extrinsic import Averages, ExtrinsicIntegral
from followup.evidence.proposal import Proposal, climbing, covering, resample
from followup.evidence.result import Estimate
from followup.waveforms import Model

MIN_EFFECTIVE = 100  # with fewer effective samples, the error itself is not to be trusted
POSTERIOR_SAMPLES = 1000
# Kernels at fractions of the inverse temperature. The warm ones keep looking for other modes.
LADDER = {1.0: 44, 0.3: 10, 0.05: 4}
CLIMBERS = 10
DEBUG = False


@dataclass(frozen=True)
class Round:
    proposal: Proposal
    size: int  # counting the draws that fell outside the prior
    shapes: np.ndarray  # (template, dimension) in the unit cube
    averages: Averages

    def log_weights(self) -> np.ndarray:
        return self.averages.log_likelihood - np.log(self.proposal.density(self.shapes))


class History:
    """Every round so far, as one sample from the sum of their proposals."""

    def __init__(self) -> None:
        self.rounds: list[Round] = []
        self._coverage = np.empty(0)

    def add(self, new: Round) -> None:
        if self.rounds:
            self._coverage += new.size * new.proposal.density(self.shapes)
        self.rounds.append(new)
        coverage = sum(each.size * each.proposal.density(new.shapes) for each in self.rounds)
        self._coverage = np.append(self._coverage, coverage)
        self.shapes = np.concatenate([each.shapes for each in self.rounds])
        self.angles = np.concatenate([each.averages.angles for each in self.rounds])
        self.height = np.concatenate([each.averages.log_likelihood for each in self.rounds])

    def weights(self, coldness: float) -> np.ndarray:
        """For the prior times the likelihood to the power `coldness`."""
        return softmax(coldness * self.height - np.log(self._coverage))

    def coldest(self, effective: float) -> float:
        """The highest power, up to 1, that leaves this many effective samples."""
        coldness = 1.0
        while coldness > 1e-9 and _effective(self.weights(coldness)) < effective:
            coldness *= 0.75
        return coldness

    def fit(self, points: np.ndarray, coldness: float, rng: Generator) -> Proposal:
        """A proposal for `shapes` or `angles`."""
        kernels = [
            covering(points, self.weights(coldness * fraction), count, rng)
            for fraction, count in LADDER.items()
        ]
        return Proposal(points.shape[1], [*kernels, climbing(points, self.height, CLIMBERS)])


def marginalise(
    interferometers: InterferometerList,
    model: Model,
    prior: PriorDict,
    error: float,
    max_waveforms: int,
    rng: Generator,
) -> Estimate:
    """Refine until ln B has the standard `error`, or `max_waveforms` are spent."""
    if not error > 0:
        raise FollowupError(f"The error wanted on ln B must be positive, not {error}.")
    integral = ExtrinsicIntegral(interferometers, model, prior)
    dimensions = len(integral.shape)
    shapes, angles = Proposal(dimensions), Proposal(integral.geometry.dimensions)
    batch = 96 * (1 + dimensions)
    size, draws = min(96 * 3 ** min(dimensions, 4) // (1 + (dimensions > 2)), max_waveforms), 32
    cost = 100 + len(integral.filter.frequencies) / 30  # of a waveform, in extrinsic draws
    history = History()
    settled: list[Round] = []
    coldness, best, likelihoods = 0.0, -np.inf, 0
    while True:
        points, inside = shapes.draw(size, rng)
        latest = Round(shapes, size, points[inside], integral(points[inside], angles, draws, rng))
        history.add(latest)
        likelihoods += draws * len(latest.shapes)
        settled = [*settled, latest] if coldness == 1 else []
        coldness = history.coldest(30 + 15 * dimensions)
        climbed, best = history.height.max() - best, history.height.max()

        log_evidence, found, weights = _estimate(settled or [latest])
        trusted = len(settled) > 1 and coldness == 1 and climbed < 2
        converged = trusted and found <= error and _effective(weights) >= MIN_EFFECTIVE
        if DEBUG:
            print(
                len(history.height),
                size,
                draws,
                f"b={coldness:.3g} best={best:.1f} lnB={log_evidence:.2f} {found:.3f} ess={_effective(weights):.0f}",
            )
        if converged or len(history.height) >= max_waveforms:
            break
        shapes = history.fit(history.shapes, coldness, rng)
        angles = history.fit(history.angles, coldness, rng)
        size = max(batch, len(history.height) // 8)
        favoured = softmax(coldness * latest.averages.log_likelihood)
        variance = draws * favoured @ (1 / np.maximum(latest.averages.effective_draws, 1))
        draws = int(np.clip(np.sqrt(cost * variance), 32, 1024))

    samples = pd.concat([each.averages.samples for each in settled or [latest]])
    posterior = samples.iloc[resample(weights, POSTERIOR_SAMPLES, rng)].reset_index(drop=True)
    statistics = {
        "waveforms": len(history.height),
        "likelihoods": likelihoods,
        "effective_samples": round(_effective(weights)),
        "rounds": len(history.rounds),
    }
    return Estimate(log_evidence, found, bool(converged), posterior, statistics)


def _estimate(rounds: list[Round]) -> tuple[float, float, np.ndarray]:
    """ln B, its standard error, and the templates' normalised weights."""
    log_weights = np.concatenate([each.log_weights() for each in rounds])
    size = sum(each.size for each in rounds)
    weights = softmax(log_weights)
    variance = max(1 / _effective(weights) - 1 / size, 0)
    return float(logsumexp(log_weights) - np.log(size)), float(np.sqrt(variance)), weights


def _effective(weights: np.ndarray) -> float:
    return float(1 / (weights @ weights))
