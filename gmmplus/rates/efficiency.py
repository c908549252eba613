"""Found and missed injections to an efficiency curve against their amplitude."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr, ndtri, stdtrit  # scipy.stats takes a second to import

from gmmplus.rates.significance import Background

CONFIDENCE = 0.9
_RESOLUTION = 0.01  # in log10: amplitudes closer than this are fitted as one
_STEPS = 300  # at which a curve is tabulated
# Weak priors keep a fit finite when the data are a clean step, or never level off.
_PRIOR_MEAN = np.array([0.0, np.log(0.12), 0.3, 4.0])
_PRIOR_PRECISION = 1 / np.array([10.0, 1.5, 1.0, 3.0]) ** 2
# A volume needs the efficiency to have died away: at most so much of it, and of the volume, may
# lie at the lowest amplitudes, which are pooled until they hold so many injections.
_DEAD, _FAINT_SHARE, _FAINTEST = 0.03, 0.3, 20


@dataclass(frozen=True)
class Outcome:
    """How one period's injections were ranked.

    `statistic` has a row for each, -inf if it was missed, and a column for each of the `shares`.
    """

    injections: pd.DataFrame  # with the columns of `sensitivity.amplitudes`
    statistic: np.ndarray
    background: Background
    period: str = ""
    weight: float = 1.0  # its livetime, or a stand-in
    shares: Sequence[float] = (1.0,)
    searched: float = np.nan  # the zero-lag seconds that it stands for


@dataclass(frozen=True)
class Curve:
    """An efficiency curve, with its bootstrap replicates after it on each first axis."""

    grid: np.ndarray  # log10 of the amplitude, over the range that was injected
    efficiency: np.ndarray
    points: np.ndarray  # rows of log10 amplitude, found and injected
    independent: int  # how many injections, counting each once for all its amplitudes
    integral: (
        np.ndarray
    )  # of efficiency / amplitude^4, from the points alone; NaN if they end early

    def amplitude(self, level: float) -> np.ndarray:
        """Where each curve reaches a level: 0 if below the injected range, inf if never in it."""
        return 10 ** np.array(
            [np.interp(level, curve, self.grid, -np.inf, np.inf) for curve in self.efficiency]
        )

    def interval(self, replicates: np.ndarray) -> tuple[Any, Any]:
        """Percentiles, widened as Student's t widens them when the injections are few."""
        n = max(self.independent, 2)
        tail = ndtr(stdtrit(n - 1, (1 - CONFIDENCE) / 2) * np.sqrt(n / (n - 1)))
        low, high = np.quantile(replicates, [tail, 1 - tail], axis=0, method="nearest")
        return low, high


def fit_curve(
    amplitude: np.ndarray,
    statistic: np.ndarray,
    thresholds: np.ndarray,
    rng: np.random.Generator,
    identity: np.ndarray | None = None,
    shares: Sequence[float] = (1.0,),
) -> Curve:
    """Fit by binomial likelihood, at a threshold and then at each of its bootstrap replicates.

    `statistic` has a column for each of the `shares`, and an injection is found in the share of
    those that are above the threshold. Injections of one `identity` are resampled together.
    """
    n = len(amplitude)
    identity = np.arange(n) if identity is None else np.unique(identity, return_inverse=True)[1]
    independent = int(identity.max()) + 1
    group = np.unique(np.round(np.log10(amplitude) / _RESOLUTION), return_inverse=True)[1]
    x = np.bincount(group, np.log10(amplitude)) / np.bincount(group)
    passing = cache(lambda threshold: (statistic.reshape(n, -1) > threshold) @ np.array(shares))
    found, injected = np.empty((2, len(thresholds), len(x)))
    for row, threshold in enumerate(thresholds):
        drawn = rng.integers(independent, size=independent) if row else np.arange(independent)
        times_drawn = np.bincount(drawn, minlength=independent)[identity].astype(float)
        found[row] = np.bincount(group, times_drawn * passing(threshold))
        injected[row] = np.bincount(group, times_drawn)
    grid = np.linspace(x[0], x[-1], _STEPS)
    efficiency = _sigmoid(_maximise(x - x.mean(), found, injected), grid - x.mean())
    return Curve(
        grid,
        efficiency,
        np.c_[x, found[0], injected[0]],
        independent,
        _integral(x, found, injected),
    )


def _integral(x: np.ndarray, found: np.ndarray, injected: np.ndarray) -> np.ndarray:
    """By trapezoids in the logarithm, where even a coarse grid sees a smooth bump.

    Above the highest amplitude, the efficiency is taken to stay as it is there.
    """
    if len(x) < 3:
        return np.full(len(found), np.nan)
    usual = found[0] / injected[0]  # where a replicate drew nothing
    efficiency = np.divide(found, injected, np.tile(usual, (len(found), 1)), where=injected > 0)
    widths = np.gradient(x) * np.log(10)
    weights = widths * 10 ** (-3 * x)
    weights[-1] += 10 ** (-3 * x[-1]) * np.exp(-1.5 * widths[-1]) / 3
    totals = efficiency @ weights
    faint = slice(
        1 + np.searchsorted(np.cumsum(injected[0]), min(_FAINTEST, injected[0].sum() / 10))
    )
    dead = found[0, faint].sum() <= _DEAD * injected[0, faint].sum()
    small = usual[faint] @ weights[faint] < _FAINT_SHARE * totals[0]
    return totals if dead and small else totals * np.nan


def binomial_interval(found: np.ndarray, injected: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Wilson's."""
    z = ndtri((1 + CONFIDENCE) / 2)
    half = z * np.sqrt((found * (1 - found / injected)).clip(0) + z**2 / 4)
    low, high = ((found + z**2 / 2 + side * half) / (injected + z**2) for side in (-1, 1))
    return low.clip(0, 1), high.clip(0, 1)


def average(curves: Sequence[Curve], weights: Sequence[float]) -> Curve | None:
    """Their weighted mean, over the amplitudes that all of them measured. None if none are."""
    low, high = max(each.grid[0] for each in curves), min(each.grid[-1] for each in curves)
    if len(curves) == 1 or low > high:
        return curves[0] if low <= high else None
    grid, shares = np.linspace(low, high, _STEPS), np.array(weights) / sum(weights)
    on_grid = [[np.interp(grid, each.grid, row) for row in each.efficiency] for each in curves]
    counts = np.array([each.points[:, 2].sum() for each in curves])
    scales = shares * counts.sum() / counts
    points = np.vstack([c.points * [1, s, s] for c, s in zip(curves, scales, strict=True)])
    independent = sum(each.independent for each in curves)
    integral = shares @ [each.integral for each in curves]
    return Curve(grid, np.tensordot(shares, on_grid, 1), points, independent, integral)


def _sigmoid(parameters: np.ndarray, x: np.ndarray) -> np.ndarray:
    """A logistic curve with a slope for each side and a plateau."""
    _, _, plateau, _, _, rise = _pieces(parameters, x)
    return np.clip(plateau * rise, 1e-12, 1 - 1e-12)


def _jacobian(parameters: np.ndarray, x: np.ndarray) -> np.ndarray:
    width, skew, plateau, u, bend, rise = _pieces(parameters, x)
    slope = plateau * rise * (1 - rise)
    by_u = slope * (1 - skew * u / bend)
    by_skew = -slope * (bend - 1) * (1 - skew**2)
    return np.stack([-by_u / width, -by_u * u, by_skew, rise * plateau * (1 - plateau)], axis=1)


def _pieces(parameters: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, ...]:
    middle, log_width, raw_skew, raw_plateau = parameters.T[..., None]
    width, skew, plateau = np.exp(log_width), np.tanh(raw_skew), expit(raw_plateau)
    u = (x - middle) / width
    bend = np.sqrt(u * u + 1)
    return width, skew, plateau, u, bend, expit(u - skew * (bend - 1))


def _maximise(x: np.ndarray, found: np.ndarray, injected: np.ndarray) -> np.ndarray:
    """Damped Fisher scoring, for all replicates at once."""

    def merit(parameters: np.ndarray, rows: np.ndarray | int) -> np.ndarray:
        p = _sigmoid(parameters, x)
        terms = found[rows] * np.log(p) + (injected[rows] - found[rows]) * np.log1p(-p)
        return terms.sum(axis=-1) - 0.5 * (parameters - _PRIOR_MEAN) ** 2 @ _PRIOR_PRECISION

    middles, widths, plateaus = np.linspace(x[0] - 0.3, x[-1] + 0.3, 25), [-3, -2, -1], [0, 1.5, 4]
    guesses = np.stack(np.meshgrid(middles, widths, 0.3, plateaus), axis=-1).reshape(-1, 4)
    parameters = np.tile(guesses[merit(guesses, 0).argmax()], (len(found), 1))
    rows = np.arange(len(found))
    best, damping = merit(parameters, rows), np.full(len(found), 0.1)
    for _ in range(100):
        p, jacobian = _sigmoid(parameters[rows], x), _jacobian(parameters[rows], x)
        scaled = jacobian / (p * (1 - p))[:, None]
        gradient = (scaled @ (found[rows] - injected[rows] * p)[..., None])[..., 0]
        gradient -= (parameters[rows] - _PRIOR_MEAN) * _PRIOR_PRECISION
        fisher = (scaled * injected[rows, None]) @ jacobian.mT + np.diag(_PRIOR_PRECISION)
        fisher *= 1 + damping[rows, None, None] * np.eye(4)
        step = np.linalg.solve(fisher, gradient[..., None])[..., 0]
        trial = parameters[rows] + step / np.maximum(1, np.abs(step).max(axis=1, keepdims=True))
        gain = merit(trial, rows) - best[rows]
        better = gain > 0
        parameters[rows[better]] = trial[better]
        best[rows[better]] += gain[better]
        damping[rows] *= np.where(better, 0.3, 8)
        rows = rows[np.abs(gain) > 1e-5]
        if not len(rows):
            break
    return parameters
