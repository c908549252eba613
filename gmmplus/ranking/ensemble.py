"""The default recipe: several pairs of mixtures, each refined against the other, averaged."""

from collections.abc import Sequence

import numpy as np

from gmmplus.features import Bounds
from gmmplus.mixture.contrast import contrast, signal_chance
from gmmplus.mixture.density import Mixture, average
from gmmplus.mixture.em import Sample
from gmmplus.ranking.classifier import Classifier

_FLOOR = 0.01  # of each feature's variance; it also spreads a point mass such as Qveto[0] = 0
_SHRINKAGE = 50
_SPARE = 0.03
_LOUDNESS_SLOPE = 2.5  # glitches thin out as about energy^-2, and signals need not
_MOST_TO_FIT = 100_000
_MOST_TO_REFINE = 30_000


def default_counts(triggers: int) -> list[int]:
    smallest = np.clip(np.sqrt(triggers) / 6, 1, 24)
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
    bounds = Bounds.fit(background, signal, _SPARE)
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
    offset = max(np.log(len(background) / 900), 0)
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

    signals, backgrounds = map(list, zip(*pairs, strict=True))
    dearest = signal[emphasis >= np.quantile(emphasis, 0.9)]
    [dearest_fit] = _fit_each(dearest, np.array([2]), rng)
    mixtures = _with_tails(average(signals), average(backgrounds), dearest_fit)
    return Classifier(bounds, *(mixture.rescaled(scale, centre) for mixture in mixtures))


def with_loudness(classifier: Classifier, place: int) -> Classifier:
    """Add the feature along which T keeps rising, past the loudest trigger in training."""
    old = classifier.bounds
    ends = zip((old.low, old.high, old.typical), (0, 30, 0), strict=True)
    # The log-ratio of two unit Gaussians is linear, and its slope is their distance.
    return Classifier(
        Bounds(*(np.insert(values, place, value) for values, value in ends)),
        classifier.signal.with_feature(place, _LOUDNESS_SLOPE / 2),
        classifier.background.with_feature(place, -_LOUDNESS_SLOPE / 2),
    )


def _with_tails(signal: Mixture, background: Mixture, dearest: Mixture) -> tuple[Mixture, Mixture]:
    """Away from the data a ratio goes to the wider mixture, so choose who is wider where.

    Near the glitches it is the background, and near the signals that matter most it is the
    signal. Far from both, one broad component is all that is left of either: T = ln(0.01).
    """
    d = signal.means.shape[1]
    broad = Mixture(np.ones(1), np.zeros((1, d)), 4 * np.eye(d)[None])
    return (
        average([signal, dearest.widened(2.5), broad], [0.9899, 0.01, 0.0001]),
        average([background, background.widened(2), broad], [0.96, 0.03, 0.01]),
    )


def _fit_each(points: np.ndarray, counts: np.ndarray, rng: np.random.Generator) -> list[Mixture]:
    sample = Sample(points, floor=_FLOOR)
    draws = ((sample.draw(_MOST_TO_FIT, rng), count) for count in counts)
    return [draw.fit(draw.start(count, rng), 30, 3e-3).mixture for draw, count in draws]


def _thin(importance: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Of very many rows, all the important ones and a reweighted draw of the rest."""
    n = len(importance)
    chance = np.minimum(1, _MOST_TO_REFINE * (importance / importance.sum() + 0.2 / n))
    chance = chance if n > _MOST_TO_REFINE else np.ones(n)
    kept = np.flatnonzero(rng.random(n) < chance)
    return kept, 1 / chance[kept]
