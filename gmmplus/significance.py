"""From any ranking statistic to a false-alarm rate."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gmmplus.errors import InputError
from gmmplus.units import format_duration

BLOCK_SECONDS = 10.0
_BLOCKS = 4093  # blocks share weights modulo this prime, so that any two rankings can be paired


@dataclass(frozen=True)
class Background:
    """Held-out background: a statistic and detector times for each trigger, and the livetime."""

    statistic: np.ndarray
    times: np.ndarray  # shape (triggers, detectors)
    seconds: float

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


def p_value(far: np.ndarray, seconds: float, trials: float = 1) -> np.ndarray:
    """The chance that noise gives at least one trigger as loud in the time searched."""
    return -np.expm1(-far * seconds * trials)
