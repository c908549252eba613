"""The default recipe: several pairs of mixtures, each refined against the other, averaged.

Every step is a smooth function of the triggers, so a few more or fewer hardly change a rate.
"""

from collections.abc import Sequence

import numpy as np

from gmmplus.features import Bounds
from gmmplus.mixture.blocks import map_cores
from gmmplus.mixture.contrast import Pair, Weighted, contrast, signal_chance
from gmmplus.mixture.density import Mixture, average
from gmmplus.mixture.em import Sample
from gmmplus.mixture.smooth import fit_smooth
from gmmplus.ranking.classifier import Classifier

_SPARE = 0.03  # the share of signals beyond each bound, so that signals abound at the bounds
# Floors are shares of each feature's variance, and spread a point mass such as Qveto[0] = 0.
# Refinement starts from wider components than EM gives, since fewer triggers lie far from those.
_SIGNAL_FLOOR, _SIGNAL_WIDENING = 0.02, 2.2
_BACKGROUND_FLOOR, _BACKGROUND_WIDENING = 0.01, 1.7
_TAIL_FLOOR, _TAIL_WIDENING = 0.01, 2.5
_SHALLOW = 900  # background triggers for which the loss is undecided at T = 0
_BATCH = 16_000  # triggers of a class in one step: more would cost time and add nothing
_MOST_TO_REFINE = 30_000  # background triggers; the rest are far below any threshold
_EVEN_SHARE = 0.2  # of those, drawn without regard to T, which caps their weights
_EMPHASISED, _TAIL_COMPONENTS = 0.1, 2  # the signal's tail is a coarse fit to this share of them
_HALO_WIDENING, _BROAD_VARIANCE = 2, 4  # each must outlast the components inside it
# Of the refined mixtures, their tails, and the broad component. Larger tails cost efficiency.
_SIGNAL_SHARES, _BACKGROUND_SHARES = (0.9459, 0.05, 0.004, 0.0001), (0.96, 0.03, 0.01)
_LOUDNESS_SLOPE = 2.5  # glitches thin out as about energy^-2, and signals need not
_MOST_LOUDNESS = 30  # past any real signal's


def default_counts(triggers: int) -> list[int]:
    """From √n / 6 to √n / 2. The cap bounds the time to train and to score."""
    smallest = round(np.clip(np.sqrt(triggers) / 6, 1, 24))
    return [round(smallest * factor) for factor in (1, 1.5, 2, 3)]


def fit_ensemble(
    signal: np.ndarray,
    background: np.ndarray,
    signal_counts: Sequence[int],
    background_counts: Sequence[int],
    rng: np.random.Generator,
    emphasis: np.ndarray | None = None,
) -> Classifier:
    """The counts are paired in order. `emphasis` says how much each signal matters.

    `rng` draws only the directions that the mixtures start along.
    """
    bounds = Bounds.fit(background, signal, _SPARE)
    orders = [_shuffle(signal), _shuffle(background)]
    points = bounds.clip(np.vstack([signal[orders[0]], background[orders[1]]]))
    centre, scale = points.mean(axis=0, dtype=float), points.std(axis=0, dtype=float)
    scale[bounds.low == bounds.high] = 1
    points -= centre
    points /= scale
    signal, background = points[: len(signal)], points[len(signal) :]
    emphasis = np.ones(len(signal)) if emphasis is None else emphasis[orders[0]] / emphasis.mean()

    size = max(len(signal_counts), len(background_counts))
    counts = np.c_[np.resize(signal_counts, size), np.resize(background_counts, size)]
    tail_seed, *seeds = rng.integers(2**63, size=1 + size)
    samples = _samples(signal, _SIGNAL_FLOOR), _samples(background, _BACKGROUND_FLOOR)

    def fit_pair(k: int) -> Pair:
        own = np.random.default_rng(seeds[k]).spawn(2)
        bursts, glitches = map(fit_smooth, samples, counts[k], own, strict=True)
        return bursts.widened(_SIGNAL_WIDENING), glitches.widened(_BACKGROUND_WIDENING)

    largest_first = np.argsort(-counts.sum(axis=1), kind="stable").tolist()
    pairs = map_cores(fit_pair, largest_first)
    # The deeper the background, the further out its tail is decided.
    offset = max(float(np.log(len(background) / _SHALLOW)), 0)
    first = pairs[-1][0].log_density(background) - pairs[-1][1].log_density(background)
    kept, weights = _thin(signal_chance(first, offset))
    weights *= len(signal) / len(background)
    count = -(-max(len(signal), len(kept)) // _BATCH)
    bursts, glitches = _batches(signal, emphasis, count), _batches(background[kept], weights, count)
    refined = map_cores(lambda pair: contrast(pair, bursts, glitches, offset), pairs)

    emphasised = _samples(signal[emphasis >= np.quantile(emphasis, 1 - _EMPHASISED)], _TAIL_FLOOR)
    tail = fit_smooth(emphasised, _TAIL_COMPONENTS, np.random.default_rng(tail_seed))
    mixtures = _with_tails(refined, [pair[0] for pair in pairs], tail)
    return Classifier(bounds, *(mixture.rescaled(scale, centre) for mixture in mixtures))


def with_loudness(classifier: Classifier, place: int) -> Classifier:
    """Add the feature along which T keeps rising, past the loudest trigger in training."""
    old = classifier.bounds
    ends = zip((old.low, old.high, old.typical), (0, _MOST_LOUDNESS, 0), strict=True)
    # The log-ratio of two unit Gaussians is linear, and its slope is their distance.
    return Classifier(
        Bounds(*(np.insert(values, place, value) for values, value in ends)),
        classifier.signal.with_feature(place, _LOUDNESS_SLOPE / 2),
        classifier.background.with_feature(place, -_LOUDNESS_SLOPE / 2),
    )


def _with_tails(pairs: list[Pair], unrefined: list[Mixture], tail: Mixture) -> Pair:
    """Away from the data a ratio goes to the wider mixture, so choose who is wider where.

    Near the glitches it is the background, and near the signals that matter most it is the
    signal. Far from both, one broad component is all that is left of either: T = ln(0.01).
    Where signals are rare, refinement follows single ones, so the unrefined fits set a floor.
    """
    signals, backgrounds = zip(*pairs, strict=True)
    smaller = slice(len(pairs) // 2, None)  # these are enough for tails, and cost least to score
    broad = Mixture.sphere(tail.means.shape[1]).widened(_BROAD_VARIANCE)
    floor, halo = average(unrefined[smaller]), average(backgrounds[smaller]).widened(_HALO_WIDENING)
    return (
        average([average(signals), floor, tail.widened(_TAIL_WIDENING), broad], _SIGNAL_SHARES),
        average([average(backgrounds), halo, broad], _BACKGROUND_SHARES),
    )


def _shuffle(points: np.ndarray) -> np.ndarray:
    """An order by a hash of each row, so that a trigger's batch does not depend on the others."""
    mixers = np.random.default_rng(0).integers(2**64, size=points.shape[1], dtype=np.uint64)
    return np.argsort(points.astype(np.float32).view(np.uint32) @ mixers)


def _samples(points: np.ndarray, floor: float) -> list[Sample]:
    return [Sample(rows, floor=floor) for rows in np.array_split(points, -(-len(points) // _BATCH))]


def _batches(points: np.ndarray, weights: np.ndarray, count: int) -> list[Weighted]:
    return list(zip(np.array_split(points, count), np.array_split(weights, count), strict=True))


def _thin(importance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of very many rows, all the important ones and a reweighted draw of the rest."""
    n = len(importance)
    chance = np.minimum(1, _MOST_TO_REFINE * (importance / importance.sum() + _EVEN_SHARE / n))
    chance = chance if n > _MOST_TO_REFINE else np.ones(n)
    kept = np.flatnonzero(np.random.default_rng(0).random(n) < chance)
    return kept, 1 / chance[kept]
