"""The paper's recipe: a grid of component counts, and the pair that finds the most signals."""

from collections.abc import Sequence

import numpy as np

from gmmplus.cores import track
from gmmplus.features import Bounds
from gmmplus.mixture.density import Mixture
from gmmplus.mixture.em import Sample
from gmmplus.mixture.ladder import ladder
from gmmplus.ranking.classifier import Classifier


def default_counts(triggers: int) -> list[int]:
    """Near the paper's for an observing run's worth of triggers."""
    return sorted({max(1, round(np.sqrt(triggers) * x)) for x in np.linspace(0.05, 0.4, 8)})


def search_grid(
    training: tuple[np.ndarray, np.ndarray],
    validation: tuple[np.ndarray, np.ndarray],
    counts: tuple[Sequence[int], Sequence[int]],
    rank: int,
    rng: np.random.Generator,
) -> tuple[Classifier, np.ndarray]:
    """Each argument is (signal, background).

    A signal is found if it beats the validation background's `rank`-th loudest trigger. Gives the
    best pair and every pair's efficiency, shape (signal counts, background counts).
    """
    bounds = Bounds.fit(*training[::-1])
    points, n = bounds.clip(np.vstack(validation)), len(validation[0])

    def climb(side: int, name: str) -> list[Mixture]:
        rungs = ladder(Sample(bounds.clip(training[side])), counts[side], rng)
        return [next(rungs) for _ in track(counts[side], f"Fitting {name} mixtures")]

    signals, backgrounds = climb(0, "signal"), climb(1, "background")
    # Once a mixture, not once a pair.
    noise = np.array([mixture.log_density(points) for mixture in backgrounds], np.float32)
    efficiency = np.ones((len(signals), len(backgrounds)))
    for row, mixture in zip(efficiency, signals if rank <= len(points) - n else [], strict=False):
        statistic = mixture.log_density(points).astype(np.float32) - noise
        threshold = np.partition(statistic[:, n:], -rank, axis=1)[:, -rank, None]
        row[:] = (statistic[:, :n] > threshold).mean(axis=1)
    i, j = np.unravel_index(efficiency.argmax(), efficiency.shape)
    return Classifier(bounds, signals[i], backgrounds[j]), efficiency
