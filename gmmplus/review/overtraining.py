"""How T differs between the triggers that a fold saw and those it did not; how its mixtures fit."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtr

from gmmplus.features import LOUDNESS, evaluate, plain_name
from gmmplus.model import Period
from gmmplus.triggers.table import detector_times

MOST = 20_000  # triggers of a class: more would not move a distribution
BINS = 30


@dataclass(frozen=True)
class Overtraining:
    statistics: dict[str, tuple[np.ndarray, np.ndarray]]  # by class: T in training, and held out
    fits: pd.DataFrame  # for each class and feature, a histogram's shares and the mixture's

    @property
    def misfits(self) -> pd.Series:
        """The greatest gap between the two cumulative distributions, by class and feature."""
        gaps = (self.fits["held_out"] - self.fits["mixture"]).groupby(
            [self.fits["class"], self.fits["feature"]], sort=False
        )
        return gaps.agg(lambda own: own.cumsum().abs().max())


def overtraining(period: Period) -> Overtraining:
    statistics, fits = {}, []
    for name, whole in {"background": period.background, "signal": period.signals}.items():
        rows = whole[:: 1 + len(whole) // MOST]
        points, folds = evaluate(period.features, rows), len(period.folds)
        seen = period.split.training(detector_times(rows), rows["slide"].to_numpy())
        seen = ~period.scoring(rows) if name == "signal" else seen
        # Each trigger once, by one of the folds that saw it.
        chosen = (seen * np.random.default_rng(0).random(seen.shape)).argmax(axis=0)
        own = [seen[k] & (chosen == k) for k in range(folds)]
        trained = [period.folds[k](points[own[k]]) for k in range(folds) if own[k].any()]
        if trained:  # the paper's recipe keeps none of its training triggers
            statistics[name] = np.concatenate(trained), rows["T"].to_numpy()[seen.any(axis=0)]
        fits += _histograms(period, name, points)
    return Overtraining(statistics, pd.concat(fits, ignore_index=True))


def _histograms(period: Period, name: str, points: np.ndarray) -> list[pd.DataFrame]:
    """Against the first fold's mixture. The two end bins hold all that lies beyond them."""
    mixture, points = getattr(period.folds[0], name), period.folds[0].bounds.clip(points)
    tables = []
    for j, text in enumerate(period.features):
        if text == LOUDNESS and len(period.features) > 1:  # which is not fitted
            continue
        edges = np.histogram_bin_edges(
            np.quantile(points[:, j], [0.002, 0.998]).astype(float), BINS
        )
        spread = np.sqrt(mixture.covariances[:, j, j])
        below = ndtr((edges[1:-1, None] - mixture.means[:, j]) / spread) @ mixture.weights
        counts = np.bincount(np.searchsorted(edges[1:-1], points[:, j]), minlength=BINS)
        table = {"class": name, "feature": plain_name(text), "value": (edges[1:] + edges[:-1]) / 2}
        table |= {"held_out": counts / counts.sum(), "mixture": np.diff(np.r_[0, below, 1])}
        tables.append(pd.DataFrame(table))
    return tables
