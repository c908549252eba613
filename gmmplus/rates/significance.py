"""From any ranking statistic to a false-alarm rate."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from gmmplus.errors import InputError
from gmmplus.io.units import format_duration, parse_duration
from gmmplus.triggers.segments import coalesce, covered, within

log = logging.getLogger(__name__)

BLOCK_SECONDS = 10.0
_BLOCKS = 4093  # blocks share weights modulo this prime, so that any two rankings can be paired
_UNLIKE = 0.1  # at most this share of backgrounds that are alike is judged unlike
_FEWEST = 30  # triggers from which to judge how they cluster
ROUND_IFARS = ["1s", "1min", "10min", "1h", "6h", "1d", "7d", "30d", "1yr", "5yr", "50yr", "100yr"]


@dataclass(frozen=True)
class Background:
    """Held-out background: a statistic and detector times for each trigger, and the livetime."""

    statistic: np.ndarray
    times: np.ndarray  # shape (triggers, detectors)
    seconds: float
    segments: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))  # the time that was slid
    origin: str = "stored"  # or "pooled", or "own"

    @cached_property
    def ascending(self) -> np.ndarray:
        return np.sort(self.statistic)

    def louder(self, statistic: np.ndarray) -> np.ndarray:
        """How many background triggers are at least as loud."""
        order = np.argsort(statistic)  # searching in order is several times faster
        quieter = np.empty(len(order), int)
        quieter[order] = np.searchsorted(self.ascending, statistic[order])
        return len(self.statistic) - quieter

    def far(self, statistic: np.ndarray) -> np.ndarray:
        """In Hz. The 1 is the candidate itself, so no rate is below 1 / livetime."""
        return np.where(np.isnan(statistic), np.nan, (1 + self.louder(statistic)) / self.seconds)

    def far_interval(self, louder: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The 90% interval of the rate, in Hz, above a statistic that so many triggers exceed."""
        counts, *ends = self._intervals
        low, high = (np.interp(louder, counts, end) / self.seconds for end in ends)
        return low, high

    @cached_property
    def _intervals(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Poisson's, for counts divided by how much the triggers cluster."""
        from scipy.special import gammaincinv  # late: it is slow to import

        size = len(self.statistic)
        counts = np.unique(np.r_[0:32, np.geomspace(32, 32 + size, 200).round()])
        ranks = _FEWEST * 4 ** np.arange(6)
        excess = np.interp(counts, ranks, self._clustering(ranks)) if size else 1
        low = np.nan_to_num(gammaincinv(counts / excess, 0.05))
        return counts, excess * low, excess * gammaincinv(counts / excess + 1, 0.95)

    def rank(self, ifar: float) -> int:
        """Which background trigger, from the loudest, a candidate must beat to reach an iFAR."""
        rank = int(self.seconds / ifar * (1 + 1e-12))
        if rank < 1:
            raise InputError(
                f"an iFAR of {format_duration(ifar)} is past the background's livetime, which "
                f"reaches {format_duration(self.seconds)}. Ask for less, or run more slides."
            )
        return rank

    def threshold(self, ifar: float) -> float:
        """A statistic above this has at least that iFAR (seconds)."""
        rank = self.rank(ifar)
        return float(self.ascending[-rank]) if rank <= len(self.statistic) else -np.inf

    def without(self, segments: np.ndarray) -> Background:
        """Less every trigger with a detector's time in the segments, and less that livetime."""
        keep = ~within(self.times, segments).any(axis=1)
        lost = covered(self.segments, segments).sum() / np.diff(self.segments).sum()
        seconds = self.seconds * (1 - lost) ** self.times.shape[1]
        return Background(self.statistic[keep], self.times[keep], seconds)

    def pooled(self, other: Background) -> Background:
        n = min(self.times.shape[1], other.times.shape[1])
        return Background(
            np.r_[self.statistic, other.statistic],
            np.vstack([self.times[:, :n], other.times[:, :n]]),
            self.seconds + other.seconds,
            coalesce(np.vstack([self.segments, other.segments])),
            "pooled",
        )

    def is_like(self, other: Background) -> bool:
        """Whether both have one rate, above the loudest 2, 4, 8... of their triggers and in all.

        At each level, the other's share of the count should be its share of the livetime. The
        test is binomial, on counts divided by how much this background's triggers cluster.
        """
        from scipy.special import betainc  # late: it is slow to import

        both = self.pooled(other).ascending
        levels = np.unique(np.r_[both[:1], both[-(2 ** np.arange(1, len(both).bit_length()))]])
        ours, theirs = self.louder(levels), other.louder(levels)
        clustering = self._clustering(ours.clip(_FEWEST))
        ours, theirs = ours / clustering, theirs / clustering
        share = other.seconds / (self.seconds + other.seconds)
        tails = np.r_[betainc(theirs, ours + 1, share), betainc(ours, theirs + 1, 1 - share)]
        return not (tails < _UNLIKE / len(tails)).any()

    def _clustering(self, ranks: np.ndarray) -> np.ndarray:
        """The variance of the count of the loudest triggers, over Poisson's, by blocks of time."""
        loudest = np.argpartition(-self.statistic, min(ranks.max(), len(self.statistic)) - 1)[
            : ranks.max()
        ]
        blocks = (self.times[loudest[np.argsort(-self.statistic[loudest])]] // BLOCK_SECONDS).T
        blocks = [np.unique(each, return_inverse=True)[1] for each in blocks]
        count = max(np.diff(self.segments).sum() / BLOCK_SECONDS, *(b.max() + 1 for b in blocks))
        excess = [
            [(np.bincount(each[:n]) ** 2).sum() / n - n / count - 1 for each in blocks]
            for n in ranks.clip(max=len(self.statistic))
        ]
        return 1 + np.maximum(excess, 0).sum(axis=1)

    def resampled(
        self, loudest: int, replicates: int, rng: np.random.Generator
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Bootstrap blocks of time: the loudest statistics, descending, and their running count.

        One glitch recurs in many slides, so counts vary more than Poisson's. A trigger is drawn
        with whichever of its detectors' blocks holds more of the loud triggers.
        """
        order = np.argsort(-self.statistic, kind="stable")[:loudest]
        blocks = (self.times[order] // BLOCK_SECONDS).astype(np.int64)
        blocks = (blocks * blocks.shape[1] + np.arange(blocks.shape[1])) % _BLOCKS
        crowding = np.bincount(blocks.ravel(), minlength=_BLOCKS)[blocks]
        block = np.take_along_axis(blocks, crowding.argmax(axis=1)[:, None], axis=1)[:, 0]
        statistic = self.statistic[order]
        for _ in range(replicates):
            yield statistic, np.cumsum(rng.poisson(1, _BLOCKS)[block])

    def thresholds(self, ifar: float, replicates: int, rng: np.random.Generator) -> np.ndarray:
        """The threshold, and then its bootstrap replicates."""
        rank = self.rank(ifar)
        return np.array(
            [self.threshold(ifar)]
            + [
                np.append(statistic, -np.inf)[np.searchsorted(count, rank)]
                for statistic, count in self.resampled(4 * rank + 200, replicates, rng)
            ]
        )


def reachable_ifar(wanted: float | None, livetime: float) -> float:
    """The iFAR asked for, up to the livetime; by default a round one that ten triggers set."""
    if wanted is None:
        usable = (ifar for ifar in map(parse_duration, ROUND_IFARS) if ifar <= livetime / 10)
        return max(usable, default=livetime)
    if wanted > livetime:
        log.info("  %s is out of reach: using %s", *map(format_duration, (wanted, livetime)))
    return min(wanted, livetime)


def p_value(far: np.ndarray, seconds: float, trials: float = 1) -> np.ndarray:
    """The chance that noise gives at least one trigger as loud in the time searched."""
    return -np.expm1(-far * seconds * trials)
