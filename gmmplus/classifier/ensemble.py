"""The default recipe: several pairs of mixtures, each refined against the other, averaged."""

from collections.abc import Sequence

import numpy as np

from gmmplus.classifier import Classifier
from gmmplus.features import Bounds
from gmmplus.mixture.contrast import contrast, signal_chance
from gmmplus.mixture.density import Mixture, average
from gmmplus.mixture.em import Sample

_FLOOR = 0.02  # of each feature's variance; it also spreads a point mass such as Qveto[0] = 0
_SHRINKAGE = 100
# Both mixtures hold one broad component. Far from all data it is all that is left of either,
# so there T is ln(1e-4 / 1e-2), whichever mixture happens to have the wider tails.
_BROAD_SHARES = (1e-4, 1e-2)
_MOST_TO_FIT = 100_000
_MOST_TO_REFINE = 30_000


def default_counts(triggers: int) -> list[int]:
    smallest = np.clip(np.sqrt(triggers) / 8, 1, 24)
    return [round(smallest * factor) for factor in (1, 1.5, 2, 3)]


def fit_ensemble(
    signal: np.ndarray,
    background: np.ndarray,
    signal_counts: Sequence[int],
    background_counts: Sequence[int],
    rng: np.random.Generator,
    emphasis: np.ndarray | None = None,
) -> Classifier:
    """The counts are paired in order. `emphasis` says how much each signal matters."""
    bounds = Bounds.fit(background, signal)
    points = bounds.clip(np.vstack([signal, background]))
    centre, scale = points.mean(axis=0, dtype=float), points.std(axis=0, dtype=float)
    scale[bounds.low == bounds.high] = 1
    points -= centre
    points /= scale
    signal, background = points[: len(signal)], points[len(signal) :]
    emphasis = np.ones(len(signal)) if emphasis is None else emphasis

    size = max(len(signal_counts), len(background_counts))
    signals = _fit_each(signal, np.resize(signal_counts, size), rng)
    backgrounds = _fit_each(background, np.resize(background_counts, size), rng)

    # The deeper the background, the further out its tail is decided.
    offset = max(np.log(len(background) / 300), 0)
    first = signals[0].log_density(background) - backgrounds[0].log_density(background)
    glitches, glitch_weights = _thin(signal_chance(first, offset), rng)
    bursts, burst_weights = _thin(emphasis, rng)
    weights = np.r_[
        burst_weights * emphasis[bursts] / emphasis.mean() / len(signal),
        glitch_weights / len(background),
    ]
    rows = np.vstack([signal[bursts], background[glitches]])
    is_signal = np.arange(len(rows)) < len(bursts)
    pairs = [
        contrast(pair, rows, is_signal, weights * len(bursts), offset)
        for pair in zip(signals, backgrounds, strict=True)
    ]

    d = points.shape[1]
    broad = Mixture(np.ones(1), np.zeros((1, d)), 4 * np.eye(d)[None])
    mixtures = (
        average([average(side), broad], [1 - share, share]).rescaled(scale, centre)
        for side, share in zip(zip(*pairs, strict=True), _BROAD_SHARES, strict=True)
    )
    return Classifier(bounds, *mixtures)


def _fit_each(points: np.ndarray, counts: np.ndarray, rng: np.random.Generator) -> list[Mixture]:
    mixtures = []
    for count in counts:
        drawn = rng.choice(len(points), min(len(points), _MOST_TO_FIT), replace=False)
        sample = Sample(points[drawn], floor=_FLOOR, shrinkage=_SHRINKAGE)
        mixtures.append(sample.fit(sample.start(count, rng), max_iter=30, tol=3e-3).mixture)
    return mixtures


def _thin(importance: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Of very many rows, all the important ones and a reweighted draw of the rest."""
    n = len(importance)
    chance = np.minimum(1, _MOST_TO_REFINE * (importance / importance.sum() + 0.2 / n))
    chance = chance if n > _MOST_TO_REFINE else np.ones(n)
    kept = np.flatnonzero(rng.random(n) < chance)
    return kept, 1 / chance[kept]
