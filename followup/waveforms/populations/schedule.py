"""When each signal arrives."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from followup.errors import FollowupError
from followup.waveforms.populations.signals import Injector, Signal

EDGE = 12  # seconds clear of arrivals at each end: cWB lists none within segEdge + 1
JITTER = 0.25  # seconds either way, so that arrivals do not keep step with cWB's pixels
DELAY = 0.025  # seconds from the geocentre to any detector, at most
WINDOW = 5  # seconds round an arrival in which cWB measures a signal: its default iwindow


class Schedule:
    """The sources take turns from `start` to `end`, and no two signals overlap."""

    def __init__(
        self, injectors: Sequence[Injector], start: int, end: int, spacing: float | None, seed: int
    ) -> None:
        self.injectors, self.start, self.end, self.seed = injectors, start, end, seed
        self.detectors, self.rate = list(injectors[0].detectors), injectors[0].sampler.rate
        before = max(each.sampler.before for each in injectors) + JITTER + DELAY
        after = max(each.sampler.after for each in injectors) + JITTER + DELAY
        least = math.ceil(before + after)
        clear = math.ceil(max(before, after, WINDOW / 2) + WINDOW / 2)  # of each other's windows
        self.spacing = max(least, clear) if spacing is None else spacing
        if not least <= self.spacing < math.inf:
            raise FollowupError(
                f"Signals {spacing:g} s apart could overlap. Set the spacing to {least} s or more."
            )
        self._first = max(before, EDGE)
        needed = self._first + max(after, EDGE)
        self.count = math.floor((end - start - needed) / self.spacing) + 1
        if self.count < 1:
            raise FollowupError(
                f"A span of {end - start} s holds no signal. Give {math.ceil(needed)} s or more."
            )

    def __iter__(self) -> Iterator[Signal]:
        for index in range(self.count):
            # With the start in the seed, the chunks of a long run never repeat each other.
            rng = np.random.default_rng([self.seed, self.start, index])
            offset = self._first + index * self.spacing + rng.uniform(-JITTER, JITTER)
            injector = self.injectors[index % len(self.injectors)]
            yield injector.draw(round(self.start + offset, 6), rng)
