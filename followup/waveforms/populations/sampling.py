"""A model's polarisations as a finite, smooth stretch of samples."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from followup.errors import FollowupError
from followup.settings import DEFAULT_BAND
from followup.waveforms.family import fade
from followup.waveforms.populations.sources import Source

TAPER = 0.5  # seconds at each end, beyond the extent that the model declares
RINGING = 1.5  # seconds that a model is given at least: a step in its spectrum dies away as 1/t
FADE_IN = 4  # Hz above the lowest frequency; a sharper edge would ring beyond the taper
FADE_OUT = 0.9  # of the Nyquist frequency, so that a delay of part of a sample does not ring
LONGEST_LEAD = 60  # seconds. A longer inspiral starts higher: a burst search sees only its end
MOST_LOST = 0.25  # of the energy, to the tapers and the fade-out. A step cut-off loses up to 2%


class Sampler:
    """The grid of one source's signals: `size` samples, with the arrival at sample `lead`."""

    def __init__(self, source: Source, rate: int) -> None:
        self.source, self.rate = source, rate
        self.prior = source.model.prior(None, DEFAULT_BAND)
        lowest, before, after = self._extent()
        self.before, self.after = before + TAPER, after + TAPER
        duration = 2 ** math.ceil(math.log2(max(4, self.before + self.after)))
        if step := source.model.options.get("frequency_step"):  # a spectrum with its own grid
            duration = 1 / step
            if not 2 * TAPER < duration <= 4 * LONGEST_LEAD:
                raise FollowupError(
                    f"{source.name}: give a frequency_step from 1/{4 * LONGEST_LEAD} to under 1 Hz."
                )
            self.before = self.after = duration / 2
        self.size, self.lead = 2 * round(duration * rate / 2), int(self.before * rate)
        self.frequencies = f = np.fft.rfftfreq(self.size, 1 / rate)
        self._band = (f >= lowest) & (f < rate / 2)
        self._fade_in = 1 - fade(f, lowest, lowest + FADE_IN) if lowest else np.ones(len(f))
        self._fade_out = fade(f, FADE_OUT * rate / 2, rate / 2)
        times = (np.arange(self.size) - self.lead) / rate
        self._taper = fade(-times, self.before - TAPER, self.before)
        self._taper *= fade(times, self.after - TAPER, self.after)

    @contextmanager
    def _calling(self) -> Iterator[None]:
        """A model may be given values that mean nothing, such as a negative mass."""
        try:
            with np.errstate(all="ignore"):  # it refuses a result that is not finite
                yield
        except (ArithmeticError, RuntimeError) as error:
            raise FollowupError(
                f"{self.source.name} cannot be made ({error}). Check its options and parameters."
            ) from error

    def _extent(self) -> tuple[float, float, float]:
        """The lowest frequency, and the seconds that signals last before and after they arrive."""
        model, lowest = self.source.model, self.source.lowest
        least = RINGING if lowest else 0
        for start in (lowest, *np.arange(lowest + 1, 100)):
            with self._calling():
                before, after = model.longest(self.prior, (start, self.rate / 2))
            if max(before, after) <= LONGEST_LEAD:
                return float(start), max(before, least), max(after, least)
        raise FollowupError(
            f"{self.source.name} can last {before + after:.3g} s, and the limit is "
            f"{LONGEST_LEAD} s on each side of its arrival. Narrow its priors."
        )

    def polarisations(self, parameters: dict[str, float]) -> np.ndarray:
        """h+ and hx, with shape (2, size)."""
        with self._calling():
            strain = self.source.model.polarisations(self.frequencies[self._band], parameters)
        spectra = np.zeros((2, len(self.frequencies)), complex)
        spectra[: len(strain), self._band] = strain * self._fade_in[self._band] * self.rate
        series = np.roll(np.fft.irfft(spectra * self._fade_out), self.lead, axis=1) * self._taper
        if not np.sum(series**2) > (1 - MOST_LOST) * np.sum(np.fft.irfft(spectra) ** 2):
            raise FollowupError(
                f"{self.source.name} does not fit below {FADE_OUT * self.rate / 2:g} Hz and within "
                f"{self.before + self.after:.3g} s, or is silent there. "
                "Raise the sampling rate, or narrow its priors."
            )
        return series
