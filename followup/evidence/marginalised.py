"""The fast engine: adaptive importance sampling over shapes, with the rest integrated for each.

Each round draws templates from one proposal and their angles from another, averages each template's
likelihood over its draws, and fits both proposals anew. Their targets are tempered until the points
can support the whole posterior. Only rounds drawn after that enter the evidence, each weighted by
the proposal that it came from, so that no point is judged by a fit to itself.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import logsumexp, softmax

from followup.errors import FollowupError
from followup.evidence.extrinsic import Averages, ExtrinsicIntegral
from followup.evidence.problem import MARGINALISED, POSTERIOR_SAMPLES, Evidence, Problem, Score
from followup.evidence.proposal import Population, Proposal, around, effective_size, resample

FULL_EFFORT_AT = 0.1  # an error; a looser one shrinks the rounds, down to half
FIRST_ROUND, BATCH = 150, 64  # templates, times 2^d and 1 + d for d shape parameters
LARGEST_ROUND = 3000  # templates; rounds grow with the search, so that refitting stays cheap
FEWEST_DRAWS, MOST_DRAWS = 32, 96  # of angles, for the average template
FIRST_COLDNESS = 0.2  # by which draws are shared out, until there is a fitted one
WAVEFORM_COST, FREQUENCIES_A_DRAW = 100, 30  # in draws: a fixed cost, and one by its length
SHAPE_KERNELS, ANGLE_KERNELS = 56, 96
SHAPES_EFFECTIVE = 15  # times 2 + d: the points that tempering must leave, to fit a proposal to
ANGLES_KEPT = 60_000  # of a round's draws, to fit the next proposals to
ANGLES_EFFECTIVE = 400  # that tempering must leave, so that no mode of 1% or more is lost
ANGLES_CLIPPED = 20  # of their greatest weights
ANGLES_SETTLED = 0.4  # a coldness; angles are drawn many times over, so a wide proposal does
PATIENCE = 6  # rounds with no higher peak, after which the angles are as good as they will get
DRAWS_A_WAVEFORM = 100  # of those allowed: more end the search too
HIGHER_PEAK = 2.5  # a gain in ln L which shows that the search is still climbing
CLEAR = 15  # a template's ln B that noise does not reach
SETTLED_EFFECTIVE = 100  # templates that an evidence must rest on, at full effort
# The weights' own variance misses the rare heavy ones that a run has not drawn, and more so in more
# dimensions. By the scatter over seeds, the error grows by this share for each after the first.
UNSEEN_TAIL = 0.04
GUIDED_ROUNDS, GUIDED_EFFECTIVE = 3, 15  # a replicate needs only a rough evidence


@dataclass
class Round:
    """Templates from one proposal, and what was learnt from them."""

    proposal: Proposal
    size: int  # counting the draws that fell outside the prior
    shapes: Population
    averages: Averages
    coverage: np.ndarray  # at each shape, the density of all rounds' draws so far


# The rounds that an evidence may rest on, and the effective templates that they must hold: from
# few, the error itself is not to be trusted.
Attempt = tuple[list[Round], float]


class Search:
    """The proposals for shapes and angles, and the rounds that they have learnt from."""

    def __init__(self, integral: ExtrinsicIntegral, effort: float, rng: Generator) -> None:
        self._integral, self._effort, self._rng = integral, effort, rng
        dimensions = len(integral.shape)
        self._shapes, self._angles = Proposal(dimensions), Proposal(integral.geometry.dimensions)
        self._batch = round(effort * BATCH * (1 + dimensions))
        self._effective = SHAPES_EFFECTIVE * (2 + dimensions) * effort
        self._survey = round(effort * FIRST_ROUND * 2 ** min(dimensions, 6))
        self._size = min(self._survey, 3 * self._batch // 2)
        self._draws, self._coldness = FEWEST_DRAWS, FIRST_COLDNESS
        self._recent: list[Population] = []
        self.rounds: list[Round] = []
        self.waveforms = self.likelihoods = 0
        self._tempered = True  # whether the proposals aim at less than the whole posterior
        self._best, self._stalled = -math.inf, 0

    def guided(self, guide: pd.DataFrame) -> Iterator[Attempt]:
        """A few rounds near these posterior samples. If they are too few, the search goes on."""
        shapes, angles = self._integral.cubes(guide)
        self._shapes = around(shapes, SHAPE_KERNELS, self._rng)
        if len(self._integral.network) > 1:  # one detector leaves the angles nearly free
            self._angles = around(angles, ANGLE_KERNELS, self._rng)
        self._size, self._draws = self._batch, 2 * FEWEST_DRAWS
        for _ in range(GUIDED_ROUNDS):
            self._draw()
            yield self.rounds, GUIDED_EFFECTIVE

    def adaptive(self, max_waveforms: int) -> Iterator[Attempt]:
        """Rounds that each learn from those before. Two in a row must be untempered to count."""
        settled: list[Round] = []
        while not self.rounds or self._surveying():
            self._draw()
        self._adapt()
        while True:
            counts = not self._tempered
            latest = self._draw()
            self._adapt()
            settled = [*settled, latest] if counts and not self._tempered else []
            needed = SETTLED_EFFECTIVE * self._effort if len(settled) > 1 else math.inf
            yield settled or [latest], needed
            if max(self.waveforms, self.likelihoods / DRAWS_A_WAVEFORM) >= max_waveforms:
                return

    def _surveying(self) -> bool:
        """Whether to go on drawing from the prior. A clear signal can be climbed at once."""
        clear = max(each.shapes.log_likelihood.max() for each in self.rounds) > CLEAR
        return self._shapes.uniform and not clear and self.waveforms < 0.8 * self._survey

    def _draw(self) -> Round:
        """Run a round with the present proposals."""
        points, log_density = self._shapes.draw(self._size, self._rng)
        inside = np.isfinite(log_density)
        count, draws = int(inside.sum()), self._draws
        angles, log_angles = self._angles.draw(count * draws, self._rng)
        own = points[inside], log_density[inside]
        averages = self._integral(own, (angles, log_angles), self._coldness, self._rng)

        kept = np.flatnonzero(np.isfinite(log_angles))[:ANGLES_KEPT]
        drawn = Population(angles[kept], averages.terms[kept], log_angles[kept])
        self._recent = [*self._recent[-2:], drawn]
        shapes = Population(points[inside], averages.log_likelihood, log_density[inside])
        new = Round(self._shapes, self._size, shapes, averages, coverage=np.zeros(count))
        for old in self.rounds:
            old.coverage += new.size * new.proposal.density(old.shapes.points)
        self.rounds.append(new)
        for each in self.rounds:
            new.coverage += each.size * each.proposal.density(shapes.points)
        self.waveforms += count
        self.likelihoods += count * draws
        return new

    def _adapt(self) -> None:
        """Fit the proposals to what has been seen, and size the next round."""
        # Clipping keeps a few lucky draws from holding the temperature up, or undoing a good fit.
        seen = Population.join([each.shapes for each in self.rounds], round(self._effective / 3))
        coverage = np.concatenate([each.coverage for each in self.rounds])
        seen = replace(seen, log_density=np.log(coverage))
        coldness = self._coldness = seen.coldest(self._effective)
        self._shapes = seen.proposal(coldness, SHAPE_KERNELS, self._rng)
        angles = Population.join(self._recent, ANGLES_CLIPPED)
        angle_coldness = angles.coldest(ANGLES_EFFECTIVE)
        self._angles = angles.proposal(angle_coldness, ANGLE_KERNELS, self._rng)

        before, self._best = self._best, seen.log_likelihood.max()
        climbing = len(self.rounds) > 1 and self._best > before + HIGHER_PEAK
        lopsided = effective_size(replace(seen, clipped=1).weights(1)) < self._effective / 2
        self._stalled = 0 if climbing else self._stalled + 1
        rough = angle_coldness < ANGLES_SETTLED and self._stalled < PATIENCE
        self._tempered = coldness < 1 or rough or climbing or lopsided

        # Variance times cost is least at sqrt(cost * variance) draws.
        latest = self.rounds[-1].averages
        favoured = softmax(coldness * latest.log_likelihood)
        variance = favoured @ (latest.draws / latest.effective_draws)
        cost = WAVEFORM_COST + len(self._integral.filter.frequencies) / FREQUENCIES_A_DRAW
        self._draws = int(np.clip(math.sqrt(cost * variance), FEWEST_DRAWS, MOST_DRAWS))
        self._size = max(self._batch, min(self.waveforms // 8, LARGEST_ROUND))


def marginalise(
    problem: Problem, error: float, max_waveforms: int, rng: Generator, guide: pd.DataFrame | None
) -> Evidence:
    """Refine until ln B has the standard `error`, or about `max_waveforms` are spent."""
    if not error > 0:
        raise FollowupError(f"The error wanted on ln B must be positive, not {error}.")
    effort = min(1, max(0.5, FULL_EFFORT_AT / error))
    integral = ExtrinsicIntegral(problem)
    search, inflation = (
        Search(integral, effort, rng),
        1 + UNSEEN_TAIL * max(0, len(integral.shape) - 1),
    )
    guided = search.guided(guide) if guide is not None else []
    for rounds, needed in chain(guided, search.adaptive(max_waveforms)):
        shapes = Population.join([each.shapes for each in rounds])
        log_weights = shapes.log_likelihood - shapes.log_density
        weights, size = softmax(log_weights), sum(each.size for each in rounds)
        effective = effective_size(weights)
        reached = inflation * math.sqrt(max(1 / effective - 1 / size, 0))
        if converged := reached <= error and effective >= needed:
            break

    samples = pd.concat([each.averages.samples for each in rounds])
    return problem.answer(
        MARGINALISED,
        Score(float(logsumexp(log_weights) - math.log(size)), reached, converged),
        samples.iloc[resample(weights, POSTERIOR_SAMPLES, rng)].reset_index(drop=True),
        waveforms=search.waveforms,
        likelihoods=search.likelihoods,
        effective_samples=round(effective),
        rounds=len(search.rounds),
    )
