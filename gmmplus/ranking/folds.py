"""Who is held out from whom, so that no trigger is scored by mixtures that saw it.

One glitch recurs in many slides, so the background is divided by whole stretches of time where
it can be, and otherwise by whole slides; never by row.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from gmmplus.errors import InputError
from gmmplus.triggers.production import ZERO_LAG
from gmmplus.triggers.segments import stretches

NO_FOLD = -1
_MOST_CELLS = 256  # for a table with no jobs
_ENOUGH = 0.5  # the share of the background that each fold should be left to train on
_LEAST = 0.1  # and the share below which a split by time is given up


@dataclass(frozen=True)
class Split:
    """What each fold was trained on. Time is cut into cells at `edges`."""

    by: Literal["time", "slide"]
    edges: np.ndarray
    cells: np.ndarray  # (folds, len(edges) + 1): whether the fold trained on that time
    slides: np.ndarray  # sorted slide numbers, for a split by slide
    trained_slides: np.ndarray  # (folds, slides)
    shares: np.ndarray  # each fold's share of the held-out background

    def __len__(self) -> int:
        return len(self.shares)

    def training(self, times: np.ndarray, slide: np.ndarray) -> np.ndarray:
        """The background that each fold trains on, shape (folds, triggers): none of it held out."""
        return np.logical_and.reduce(self._trained_on(times, slide))

    def unseen(self, times: np.ndarray, slide: np.ndarray) -> np.ndarray:
        """The triggers that each fold may score: it saw none of their detectors' times."""
        return ~np.logical_or.reduce(self._trained_on(times, slide))

    def _trained_on(self, times: np.ndarray, slide: np.ndarray) -> np.ndarray:
        """Shape (detectors, folds, triggers)."""
        seen = np.array([self.cells[:, cell] for cell in _cells(self.edges, times, slide).T])
        if self.by == "slide":
            place = np.searchsorted(self.slides, slide).clip(max=len(self.slides) - 1)
            seen &= self.trained_slides[:, place] & (self.slides[place] == slide)
        return seen

    def assign(self, times: np.ndarray, slide: np.ndarray) -> np.ndarray:
        """One fold for each trigger: one rule for background, zero lag and training signals.

        Where several folds are innocent, a hash of the time picks one in proportion to its share
        of the background, so that the pooled rate holds.
        """
        return self._pick(self.unseen(times, slide), times)

    def scoring(self, times: np.ndarray, slide: np.ndarray, dealt: np.ndarray) -> np.ndarray:
        """The folds that score each trigger, shape (folds, triggers): all, if all are innocent.

        `dealt` marks the training signals, which every fold but their own has seen.
        """
        unseen = self.unseen(times, slide)
        own = self._pick(unseen, times) == np.arange(len(self))[:, None]
        return own | (unseen.all(axis=0) & ~dealt)

    def _pick(self, unseen: np.ndarray, times: np.ndarray) -> np.ndarray:
        weights = np.cumsum(unseen * self.shares[:, None], 0, np.float32)
        point = (times[:, 0] // 8 * (np.sqrt(5) - 1) / 2 % 1).clip(1e-6, 1 - 1e-6)
        return np.where(weights[-1] > 0, (weights < point * weights[-1]).sum(axis=0), NO_FOLD)


def cell_edges(times: np.ndarray, jobs: np.ndarray) -> np.ndarray:
    """Between jobs, whose lags join all their times; with no jobs, at quantiles and gaps."""
    edges = jobs.ravel()
    if not len(edges):
        edges = np.floor(np.quantile(times[:, 0], np.linspace(0, 1, _MOST_CELLS)[1:-1]))
        edges = np.r_[edges, stretches(times.ravel()).ravel()[1:-1]]
    return np.unique([*edges, times.min() - 1, times.max() + 1])


def by_time(edges: np.ndarray, times: np.ndarray, slide: np.ndarray, count: int) -> Split | None:
    """About `count` stretches, each held out with all the time that super-lags join it to.

    If that leaves too little to train on, a fold is a combination of stretches instead. None if
    even those leave too little.
    """
    cells = _cells(edges, times, slide)
    slid = slide != ZERO_LAG
    used = np.bincount(cells.ravel(), minlength=len(edges) + 1) > 0
    best, most = None, _LEAST
    for combined in (False, True):
        stretch = _stretches(cells[slid], len(used), count, avoid_joins=not combined)
        joins = stretch[cells]
        members = (
            _combinations(joins) if combined else np.unique(joins[:, 0])[:, None] == joins[:, 0]
        )
        members = members[members[:, slid].any(axis=1)]
        held = np.zeros((len(members), len(used)), bool)
        for row, own in zip(held, members, strict=True):
            row[cells[own]] = True
            row[np.isin(stretch, joins[own, 0])] = True
        trains = min((~row[cells[slid]].any(axis=1)).mean() for row in held)
        if trains > most:
            shares = members[:, slid].sum(axis=1) / members[:, slid].sum()
            nothing = np.empty((len(members), 0), bool)
            best, most = Split("time", edges, used & ~held, np.empty(0), nothing, shares), trains
        if most >= _ENOUGH:
            break
    return best


def divide_slides(
    slides: np.ndarray, seconds: np.ndarray, shares: list[float], rng: np.random.Generator
) -> np.ndarray:
    """Deal whole slides into parts with about these shares of the livetime."""
    order = rng.permutation(len(slides))
    middle = (np.cumsum(seconds[order]) - seconds[order] / 2) / seconds.sum()
    part = np.empty(len(slides), int)
    part[order] = np.searchsorted(np.cumsum(shares)[:-1], middle)
    if len(np.unique(part)) < len(shares):
        raise InputError(
            f"{len(slides)} slides cannot be split {len(shares)} ways. Run more lags or more jobs."
        )
    return part


def by_slide(edges: np.ndarray, times: np.ndarray, slides: np.ndarray, held: np.ndarray) -> Split:
    """`held` (folds, slides) says which of the sorted `slides` each fold holds out."""
    used = np.bincount(np.searchsorted(edges, times.ravel(), "right"), minlength=len(edges) + 1) > 0
    shares = held.sum(axis=1) / held.sum()
    return Split("slide", edges, np.tile(used, (len(held), 1)), slides, ~held, shares)


def _cells(edges: np.ndarray, times: np.ndarray, slide: np.ndarray) -> np.ndarray:
    cells = np.searchsorted(edges, times, "right").astype(np.int32)
    # At zero lag the detectors' times are one time, even with an edge between them.
    return np.where((slide == ZERO_LAG)[:, None], cells[:, :1], cells)


def _combinations(joins: np.ndarray) -> np.ndarray:
    """For each largest set of stretches that a trigger joins, the triggers within that set."""
    joined = np.bitwise_or.reduce(1 << joins, axis=1)
    sets = np.unique(joined)
    largest = sets[((sets[:, None] & ~sets) == 0).sum(axis=1) == 1]
    return (joined & ~largest[:, None]) == 0


def _stretches(cells: np.ndarray, n_cells: int, count: int, avoid_joins: bool) -> np.ndarray:
    """Each cell's stretch: equal in triggers, or nearly so and cut where few triggers straddle."""

    def share_up_to(cell: np.ndarray) -> np.ndarray:
        return np.cumsum(np.bincount(cell, minlength=n_cells)) / len(cells)

    before = share_up_to(cells[:, 0])
    straddling = share_up_to(cells.min(axis=1)) - share_up_to(cells.max(axis=1))
    straddling *= avoid_joins
    cuts = [np.argmin(np.abs(before - k / count) + straddling) for k in range(1, count)]
    return np.searchsorted(np.unique(cuts), np.arange(n_cells)).astype(np.int32)
