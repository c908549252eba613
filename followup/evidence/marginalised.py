"""The fast engine: adaptive importance sampling over shapes, with the rest integrated for each.

Each round draws templates from one proposal and their angles from another, averages each template's
likelihood over its draws, and fits both proposals anew. Their targets are tempered until the points
can support the whole posterior. Only rounds drawn after that enter the evidence, each weighted by
the proposal that it came from, so that no point is judged by a fit to itself.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import logsumexp, softmax

from followup.errors import FollowupError
from followup.evidence.extrinsic import Averages, ExtrinsicIntegral
from followup.evidence.problem import MARGINALISED, POSTERIOR_SAMPLES, Evidence, Problem, Score
from followup.evidence.proposal import Population, Proposal, around, effective_size, resample

FULL_EFFORT_AT = 0.1  # an error; a looser one shrinks the rounds, down to half
FIRST_ROUND, BATCH = 150, 96  # templates, times 2^d and 1 + d for d shape parameters
LARGEST_ROUND = 3000  # templates; rounds grow with the search, so that refitting stays cheap
FEWEST_DRAWS, MOST_DRAWS = 32, 384  # of angles, for each template
SHAPE_KERNELS, ANGLE_KERNELS = 56, 96
ANGLES_KEPT = 60_000  # of a round's draws, to fit the next proposals to
ANGLES_EFFECTIVE = 400  # that tempering must leave, so that no mode of 1% or more is lost
ANGLES_CLIPPED = 20  # of their greatest weights
ANGLES_SETTLED = 0.4  # a coldness; angles are drawn many times over, so a wide proposal does
HIGHER_PEAK = 2.5  # a gain in ln L which shows that the search is still climbing
SETTLED_EFFECTIVE = 100  # templates that an evidence must rest on, at full effort
GUIDED_ROUNDS, GUIDED_EFFECTIVE = 3, 15  # a replicate needs only a rough evidence


@dataclass(frozen=True)
class Round:
    """Templates from one proposal, and what was learnt from them."""

    proposal: Proposal
    size: int  # counting the draws that fell outside the prior
    shapes: Population
    averages: Averages


class Search:
    """The proposals for shapes and angles, and the rounds that they have learnt from."""

    def __init__(self, integral: ExtrinsicIntegral, effort: float, rng: Generator) -> None:
        self._integral, self._rng = integral, rng
        dimensions = len(integral.shape)
        self._shapes, self._angles = Proposal(dimensions), Proposal(integral.geometry.dimensions)
        self._batch = round(effort * BATCH * (1 + dimensions))
        self._effective = effort * (30 + 15 * dimensions)  # points that a proposal is fitted to
        self.size, self._draws = round(effort * FIRST_ROUND * 2 ** min(dimensions, 6)), FEWEST_DRAWS
        self._coverage: list[np.ndarray] = []
        self._recent: list[Population] = []
        self.rounds: list[Round] = []
        self.waveforms = self.likelihoods = 0
        self.tempered = True  # whether the proposals aim at less than the whole posterior
        self._best = -math.inf

    def follow(self, guide: pd.DataFrame) -> None:
        """Start near these posterior samples, and not from the prior."""
        shapes, angles = self._integral.cubes(guide)
        self._shapes = around(shapes, SHAPE_KERNELS, self._rng)
        self._angles = around(angles, ANGLE_KERNELS, self._rng)
        self.size, self._draws = self._batch, 2 * FEWEST_DRAWS

    def draw(self) -> Round:
        """Run a round with the present proposals."""
        points, log_density = self._shapes.draw(self.size, self._rng)
        inside = np.isfinite(log_density)
        count, draws = int(inside.sum()), self._draws
        angles, log_angles = self._angles.draw(count * draws, self._rng)
        by_template = angles.reshape(count, draws, angles.shape[1]), log_angles.reshape(-1, draws)
        averages = self._integral(points[inside], *by_template, self._rng)

        kept = np.flatnonzero(np.isfinite(log_angles))[:ANGLES_KEPT]
        drawn = Population(angles[kept], averages.terms.ravel()[kept], log_angles[kept])
        self._recent = [*self._recent[-2:], drawn]
        shapes = Population(points[inside], averages.log_likelihood, log_density[inside])
        self._record(Round(self._shapes, self.size, shapes, averages))
        self.waveforms += count
        self.likelihoods += count * draws
        return self.rounds[-1]

    def _record(self, new: Round) -> None:
        """Keep, for every shape so far, the summed density of all rounds' proposals."""
        for old, coverage in zip(self.rounds, self._coverage, strict=True):
            coverage += new.size * new.proposal.density(old.shapes.points)
        self.rounds.append(new)
        parts = [each.size * each.proposal.density(new.shapes.points) for each in self.rounds]
        self._coverage.append(np.sum(parts, axis=0))

    def adapt(self) -> None:
        """Fit the proposals to what has been seen, and size the next round."""
        # Clipping keeps a few lucky draws from holding the temperature up, or undoing a good fit.
        seen = Population.join([each.shapes for each in self.rounds], round(self._effective / 3))
        seen = replace(seen, log_density=np.log(np.concatenate(self._coverage)))
        coldness = seen.coldest(self._effective)
        self._shapes = seen.proposal(coldness, SHAPE_KERNELS, self._rng)
        angles = Population.join(self._recent, ANGLES_CLIPPED)
        angle_coldness = angles.coldest(ANGLES_EFFECTIVE)
        self._angles = angles.proposal(angle_coldness, ANGLE_KERNELS, self._rng)

        before, self._best = self._best, seen.log_likelihood.max()
        climbing = len(self.rounds) > 1 and self._best > before + HIGHER_PEAK
        lopsided = effective_size(replace(seen, clipped=1).weights(1)) < self._effective / 2
        self.tempered = coldness < 1 or angle_coldness < ANGLES_SETTLED or climbing or lopsided

        # Variance times cost is least at sqrt(cost * variance) draws; heavy tails call for more.
        latest = self.rounds[-1].averages
        favoured = softmax(coldness * latest.log_likelihood)
        variance = self._draws * favoured @ (1 / latest.effective_draws)
        cost = 100 + len(self._integral.filter.frequencies) / 30  # of a waveform, in draws
        self._draws = int(np.clip(2 * math.sqrt(cost * variance), FEWEST_DRAWS, MOST_DRAWS))
        self.size = max(self._batch, min(self.waveforms // 8, LARGEST_ROUND))


def marginalise(
    problem: Problem, error: float, max_waveforms: int, rng: Generator, guide: pd.DataFrame | None
) -> Evidence:
    """Refine until ln B has the standard `error`, or about `max_waveforms` are spent."""
    if not error > 0:
        raise FollowupError(f"The error wanted on ln B must be positive, not {error}.")
    effort = min(1, max(0.5, FULL_EFFORT_AT / error))
    search = Search(ExtrinsicIntegral(problem), effort, rng)
    counted = _guided(search, guide, error) if guide is not None else []
    converged = bool(counted)
    settled: list[Round] = []
    while not converged and not (counted and search.waveforms >= max_waveforms):
        counts = not search.tempered
        latest = search.draw()
        search.adapt()
        settled = [*settled, latest] if counts and not search.tempered else []
        counted = settled or [latest]
        converged = len(settled) > 1 and _reaches(settled, error, SETTLED_EFFECTIVE * effort)

    log_evidence, reached, weights = _estimate(counted)
    samples = pd.concat([each.averages.samples for each in counted])
    posterior = samples.iloc[resample(weights, POSTERIOR_SAMPLES, rng)].reset_index(drop=True)
    statistics = {
        "waveforms": search.waveforms,
        "likelihoods": search.likelihoods,
        "effective_samples": round(effective_size(weights)),
        "rounds": len(search.rounds),
    }
    return problem.answer(
        MARGINALISED, Score(log_evidence, reached, converged), posterior, **statistics
    )


def _guided(search: Search, guide: pd.DataFrame, error: float) -> list[Round]:
    """Rounds drawn near the guide, if a few are enough. If not, the search learns from them."""
    search.follow(guide)
    for _ in range(GUIDED_ROUNDS):
        search.draw()
        if _reaches(search.rounds, error, GUIDED_EFFECTIVE):
            return search.rounds
    search.adapt()
    return []


def _reaches(rounds: list[Round], error: float, effective: float) -> bool:
    """From few effective samples, the error itself is not to be trusted."""
    _, reached, weights = _estimate(rounds)
    return reached <= error and effective_size(weights) >= effective


def _estimate(rounds: list[Round]) -> tuple[float, float, np.ndarray]:
    """ln B, its standard error, and the templates' normalised weights."""
    shapes = Population.join([each.shapes for each in rounds])
    log_weights = shapes.log_likelihood - shapes.log_density
    size = sum(each.size for each in rounds)
    weights = softmax(log_weights)
    variance = max(1 / effective_size(weights) - 1 / size, 0)
    return float(logsumexp(log_weights) - math.log(size)), math.sqrt(variance), weights
