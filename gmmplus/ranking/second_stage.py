"""From T and the strain's weights to the statistic that ranks.

It is the odds of a signal against this run's glitches, with a share of T. All that is learned is
a census of the glitches, which each fold takes from its own training slides.
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from followup.coherence import FAMILIES, log_coherence
from followup.coherence.census import Census
from gmmplus.errors import InputError
from gmmplus.ranking.folds import Split
from gmmplus.triggers import TriggerSet
from gmmplus.triggers.segments import covered

ATTRIBUTES = ("frequency[0]", "duration[0]")  # they say which shapes to try
# T rests on the same strain, so it counts for less than its face value. A logistic fit to training
# bursts gives 0.7, but those are the very kind of signal that T knows best.
SHARE_OF_T = 0.5
# Beyond these, log_coherence counts only logarithmically, on this scale. Lower values befall
# signals whose polarisations differ in shape, and higher ones glitches that no shape fits.
TRUSTED, SOFTNESS = (5.0, 15.0), 1.5
ENOUGH = 0.5  # the share of a background that must have strain, to stand for the rest

_WEIGHT = "weight "


def with_weights(triggers: pd.DataFrame, weights: np.ndarray) -> pd.DataFrame:
    """`weights` has a row for each trigger."""
    return triggers.assign(**{f"{_WEIGHT}{k}": column for k, column in enumerate(weights.T)})


def weights_of(triggers: pd.DataFrame) -> np.ndarray:
    flat = triggers.filter(like=_WEIGHT).to_numpy()
    return flat.reshape(len(flat), FAMILIES, flat.shape[1] // FAMILIES)


def take_censuses(background: TriggerSet, split: Split) -> list[Census]:
    """Each fold's, from the slides that it trains on."""
    weights, times = weights_of(background.triggers), background.times
    if not has_enough(weights[:, 0, 0]):
        raise InputError(
            f"{background.name}: most of its slid triggers have no strain. "
            "Give --strain for all of the background's time, in every detector."
        )
    cells = np.r_[0, covered(np.c_[split.edges[:-1], split.edges[1:]], background.segments), 0]
    return [
        Census.take(weights[rows], times[rows], cells[own].sum())
        for rows, own in zip(split.training(times, background["slide"]), split.cells, strict=True)
    ]


def combined(first_stage: np.ndarray, weights: np.ndarray, census: Census) -> np.ndarray:
    """The statistic, from T. It is NaN where the weights are."""
    coherence = log_coherence(weights)
    rarity = log_coherence(weights, census.at(weights)) - coherence
    beyond = coherence - (trusted := coherence.clip(*TRUSTED))
    trusted += np.sign(beyond) * SOFTNESS * np.log1p(np.abs(beyond) / SOFTNESS)
    return (trusted + rarity + SHARE_OF_T * first_stage).astype(np.float32)


def has_enough(statistic: np.ndarray) -> bool:
    return bool(np.isfinite(statistic).sum() >= ENOUGH * len(statistic))


def filled(
    first_stage: ArrayLike, statistic: ArrayLike, rivals: ArrayLike, levels: ArrayLike
) -> np.ndarray:
    """The statistic with no blank: for want of strain, a trigger keeps the rank that its T has.

    `rivals` is a background's T, and `levels` its statistic, where known. Background that lacks
    strain is filled from itself, and so is neither lost nor made quieter than the rest.
    """
    statistic, first_stage, levels = (
        np.array(statistic),
        np.asarray(first_stage),
        np.asarray(levels),
    )
    if (lacking := np.isnan(statistic) & ~np.isnan(first_stage)).any():
        rivals, levels = np.sort(rivals), -np.sort(-levels[np.isfinite(levels)])
        louder = len(rivals) - np.searchsorted(rivals, first_stage[lacking])
        above_all = np.nextafter(levels.max(initial=0), np.inf)
        places = -(-louder * len(levels) // max(len(rivals), 1))  # rounded to the quieter side
        statistic[lacking] = np.r_[above_all, levels][places]
    return statistic
