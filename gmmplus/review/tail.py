"""What the background's tail is made of: its loudest triggers, by the glitch that they share."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from followup.coherence.census import recurrences
from gmmplus.io.units import format_duration, parse_duration
from gmmplus.model import Period
from gmmplus.rates.significance import ROUND_IFARS
from gmmplus.triggers.lists import GLITCH_TIME
from gmmplus.triggers.table import detector_times

SHARE, FEWEST, MOST = 0.1, 100, 2000  # of the background's triggers, that make its tail
SAME_GLITCH = 0.1  # seconds between its times in two slides
NEAR = 1.0  # seconds from a candidate
RECURRING, FEWEST_REPEATS = 3, 8  # times any other glitch's triggers; and in all


@dataclass(frozen=True)
class Tail:
    glitches: pd.DataFrame  # loudest first
    thresholds: pd.DataFrame  # for each iFAR, the triggers and the glitches that set it

    @property
    def commonest(self) -> pd.Series:
        return self.glitches.loc[self.glitches["triggers"].idxmax()]

    @property
    def recurring(self) -> bool:
        """Whether the commonest glitch stands out even from the others that recur."""
        first, second = [*self.glitches["triggers"].nlargest(2), 0][:2]
        return first >= max(FEWEST_REPEATS, RECURRING * second)


def tail(period: Period, candidates: np.ndarray) -> Tail:
    """`candidates` are zero-lag times. A trigger goes with its glitch that recurs most."""
    size = int(np.clip(SHARE * len(period.background), FEWEST, MOST))
    rows = period.background.nlargest(size, period.ranked_by)
    times = detector_times(rows)
    groups = np.array([recurrences(own, SAME_GLITCH) for own in times.T]).T
    groups += len(rows) * np.arange(groups.shape[1])
    detector = np.bincount(groups.ravel())[groups].argmax(axis=1)
    own = np.arange(len(rows)), detector
    each = pd.DataFrame(
        {
            "detector": np.array(period.detectors or [""])[detector],
            GLITCH_TIME: times[own].round(3),
            "frequency": np.asarray(rows.get("frequency[0]", np.nan), float),
            "loudest": rows[period.ranked_by].to_numpy(),
        }
    )
    grouped = each.groupby(groups[own], sort=False)
    glitches = grouped.first().assign(triggers=grouped.size()).reset_index(drop=True)
    gaps = np.abs(glitches[GLITCH_TIME].to_numpy()[:, None] - candidates)
    glitches["near_candidate"] = (gaps < NEAR).any(axis=1)

    seconds = period.background_seconds
    ranks = {x: int(seconds / x) for x in map(parse_duration, ROUND_IFARS[::-1]) if x <= seconds}
    counts = [
        (format_duration(x), n, len(set(groups[own][:n])))
        for x, n in ranks.items()
        if n <= len(rows)
    ]
    return Tail(glitches, pd.DataFrame(counts, columns=["iFAR", "triggers", "distinct glitches"]))
