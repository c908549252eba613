"""How often a run's own glitches come, by kind, against the flat prior of the weights."""

from dataclasses import dataclass

import numpy as np

from followup.coherence import FAINTEST, LOUDEST, parts

CELLS = (20, 16, 20)  # in frequency, length and SNR: each spans a factor of about 1.3
SURE = 5.0  # ln of the evidence over noise at which a detector is taken to hold a glitch
SAME_GLITCH = 0.05  # seconds between its times in different slides
BLURS = {0.8: 0.9, 2.0: 0.1}  # cells: share. Most glitches are like those seen, some roughly so.
LOUDER_SHARE = 0.3  # of each glitch is spread to louder ones, where too few are seen to count
LOUDER_INDEX = 1.8  # the number of glitches above an SNR falls as this power of it
UNSEEN = 1.0  # glitches of each family that are taken to lie anywhere at all


@dataclass(frozen=True)
class Census:
    log_rates: np.ndarray  # (families, detectors, *CELLS): per second, over the flat prior

    @classmethod
    def take(cls, weights: np.ndarray, times: np.ndarray, seconds: float) -> Census:
        """From slid triggers' `weights` and `times`, which lie in `seconds` of each detector."""
        _, glitches, places = parts(weights)
        counts = np.zeros((*glitches.shape[1:], *CELLS))
        for detector, own in enumerate(times.T):
            rows = np.flatnonzero(glitches[..., detector].max(axis=1) > SURE)
            family = glitches[rows, :, detector].argmax(axis=1)
            cells = (places[rows, family, detector] * CELLS).clip(0, np.subtract(CELLS, 1))
            glitch = recurrences(own[rows], SAME_GLITCH)
            once = 1 / np.bincount(glitch)[glitch]
            np.add.at(counts, (family, detector, *cells.astype(int).T), once)
        density = _spread(counts) * np.prod(CELLS) + UNSEEN
        return cls(np.log(density / seconds).astype(np.float32))

    def at(self, weights: np.ndarray) -> np.ndarray:
        """The `log_rates` of these triggers' glitches, shape (triggers, families, detectors)."""
        places = np.nan_to_num(parts(weights)[2])
        rates = np.empty(places.shape[:3])
        for k, detector in np.ndindex(rates.shape[1:]):
            rates[:, k, detector] = look_up(self.log_rates[k, detector], places[:, k, detector])
        return rates


def look_up(table: np.ndarray, places: np.ndarray) -> np.ndarray:
    """One family's and detector's table at places of shape (glitches, 3)."""
    from scipy import ndimage  # late, since a model without a census needs none of SciPy

    return ndimage.map_coordinates(table, (places * CELLS - 0.5).T, order=1, mode="nearest")


def recurrences(times: np.ndarray, gap: float) -> np.ndarray:
    """A number from 0 for each time. Those within `gap` of each other are one glitch's."""
    order, glitch = np.argsort(times), np.empty(len(times), int)
    glitch[order] = np.cumsum(np.diff(times[order], prepend=-np.inf) > gap) - 1
    return glitch


def _spread(counts: np.ndarray) -> np.ndarray:
    from scipy import ndimage

    fall, steps = (FAINTEST / LOUDEST) ** (LOUDER_INDEX / CELLS[2]), np.arange(CELLS[2])
    louder = np.triu((1 - fall) * fall ** (steps - steps[:, None]))
    counts = (1 - LOUDER_SHARE) * counts + LOUDER_SHARE * counts @ louder
    blurred = [ndimage.gaussian_filter(counts, (0, 0, blur, blur, blur)) for blur in BLURS]
    return np.tensordot(list(BLURS.values()), blurred, 1)
