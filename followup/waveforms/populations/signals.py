"""Draw a population's signals, and project them on the detectors."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from followup.errors import FollowupError
from followup.network import Band, empty_interferometer
from followup.waveforms.family import SKY
from followup.waveforms.populations.sampling import Sampler
from followup.waveforms.populations.sources import Loudness, Source

TYPICAL_SNRS = (4, 60)  # of a source with no stated loudness: from missed to always found
PILOTS = 15  # draws that tell how loud such a source typically is
FAINTEST = 1e-4  # of the energy, in the band. With less, an SNR would call for an absurd strain
POSSIBLE = (1e-50, 1e-12)  # hrss. Beyond, one measure of loudness was taken for another
NEGLIGIBLE = 1e-7  # of a signal's peak: its ends are dropped below this

Psd = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Arrival:
    """A signal in one detector. Its hrss and SNR are within the band, as cWB measures them."""

    time: float
    plus: float
    cross: float
    hrss: float
    snr: float
    first: int  # the number of the first sample, counted from GPS 0
    strain: np.ndarray


@dataclass(frozen=True)
class Signal:
    """Its numbers are measured on the samples, after every fade and taper."""

    name: str
    time: float  # at the geocentre
    parameters: dict[str, float]
    moments: np.ndarray  # (2, 2): the integrals of the products of h+ and hx
    distance: float | None  # Mpc
    arrivals: dict[str, Arrival]

    @property
    def hrss(self) -> float:
        return math.sqrt(np.trace(self.moments))

    @property
    def snr(self) -> float:
        return math.hypot(*(arrival.snr for arrival in self.arrivals.values()))


class Injector:
    """Makes one source's signals. SNRs are optimal ones, against `psds` and within `band`."""

    def __init__(self, source: Source, psds: Mapping[str, Psd], band: Band, rate: int) -> None:
        self.source, self.sampler = source, Sampler(source, rate)
        self.detectors = {name: empty_interferometer(name) for name in psds}
        frequencies = self.sampler.frequencies
        self._band = (frequencies >= band[0]) & (frequencies <= band[1])
        inverse = [1 / psd(frequencies[self._band]) for psd in psds.values()]
        self._weights = 4 * frequencies[1] / rate**2 * np.array(inverse)
        self._loudness = source.loudness or self._round_threshold()

    def _round_threshold(self) -> Loudness:
        """A range of hrss or distance. It is drawn apart from all else, as efficiencies need."""
        model, rng = self.source.model, np.random.default_rng(0)
        pilots = [self.draw(1e9, rng, Loudness.of("hrss", 1e-22)) for _ in range(PILOTS)]
        factors = np.outer(TYPICAL_SNRS, [1 / max(pilot.snr, 1e-30) for pilot in pilots])
        if np.median(factors[0]) > 1 / FAINTEST**2:
            raise self._inaudible()
        if model.amplitude_power > 0:
            faint, loud = 1e-22 * np.median(factors, axis=1)
            return Loudness.of("hrss", f"LogUniform({faint:.1e}, {loud:.1e})")
        far, near = np.median([pilot.parameters[model.amplitude] for pilot in pilots] / factors, 1)
        return Loudness.of("amplitude", f"LogUniform({near:.1e}, {far:.1e})")

    def _inaudible(self) -> FollowupError:
        return FollowupError(
            f"{self.source.name} has next to no energy in the band of the SNRs. "
            "Widen the band, or give its hrss."
        )

    def draw(self, time: float, rng: Generator, loudness: Loudness | None = None) -> Signal:
        """A random signal that reaches the geocentre at this GPS time."""
        model, rate, loudness = self.source.model, self.sampler.rate, loudness or self._loudness
        parameters = self._sample(list(self.sampler.prior), rng)
        series = self.sampler.polarisations(parameters)
        spectra, moments = np.fft.rfft(series), series @ series.T / rate
        heard = spectra[:, self._band]
        products = np.real(self._weights[:, None] * heard @ heard.conj().T)  # (detector, 2, 2)
        best = math.sqrt(np.linalg.eigvalsh(products)[:, -1].sum())  # no direction gives more SNR
        while True:
            patterns = self._patterns(parameters, time)
            snrs = np.sqrt(np.abs(np.einsum("di,dij,dj->d", patterns, products, patterns)))
            if not self.source.by_volume or rng.random() * best**3 <= math.hypot(*snrs) ** 3:
                break
            parameters |= self._sample(list(SKY), rng)

        wanted = float(loudness.quantile(rng.random()))
        if loudness.measure == "amplitude":
            scale = (wanted / parameters[model.amplitude]) ** model.amplitude_power
        elif loudness.measure == "hrss":
            scale = wanted / math.sqrt(np.trace(moments))
        elif np.linalg.norm(heard) ** 2 > FAINTEST * np.linalg.norm(spectra) ** 2:
            scale = wanted / math.hypot(*snrs)
        else:
            raise self._inaudible()
        if not POSSIBLE[0] < (hrss := scale * math.sqrt(np.trace(moments))) < POSSIBLE[1]:
            raise FollowupError(
                f"{self.source.name} would have an hrss of {hrss:.2g}. Check its units."
            )
        parameters = model.scaled(parameters, scale)
        arrivals = {}
        for (name, detector), pattern, snr in zip(
            self.detectors.items(), patterns, snrs, strict=True
        ):
            delay = detector.time_delay_from_geocenter(parameters["ra"], parameters["dec"], time)
            first, strain = self._place(scale * pattern @ spectra, time, delay)
            seen = scale * np.linalg.norm(pattern @ heard) * math.sqrt(2 / series.shape[1] / rate)
            plus, cross = pattern
            arrivals[name] = Arrival(time + delay, plus, cross, seen, scale * snr, first, strain)
        distance = parameters.get("luminosity_distance")
        distance = distance and distance * model.megaparsecs
        return Signal(self.source.name, time, parameters, scale**2 * moments, distance, arrivals)

    def _sample(self, keys: list[str], rng: Generator) -> dict[str, float]:
        return {key: float(self.sampler.prior[key].rescale(rng.random())) for key in keys}

    def _patterns(self, parameters: dict[str, float], time: float) -> np.ndarray:
        """F+ and Fx, by detector."""
        angles = parameters["ra"], parameters["dec"], time, parameters["psi"]
        return np.array(
            [
                [detector.antenna_response(*angles, mode) for mode in ("plus", "cross")]
                for detector in self.detectors.values()
            ]
        )

    def _place(self, spectrum: np.ndarray, time: float, delay: float) -> tuple[int, np.ndarray]:
        """Samples on the detector's clock. Whole seconds are kept apart, for their precision."""
        sampler, second = self.sampler, int(time)
        whole, part = divmod((time - second + delay) * sampler.rate, 1)
        shift = np.exp(-2j * np.pi * sampler.frequencies * part / sampler.rate)
        strain = np.fft.irfft(spectrum * shift)[: sampler.lead + int(sampler.after * sampler.rate)]
        kept = np.flatnonzero(np.abs(strain) >= NEGLIGIBLE * np.abs(strain).max())
        first = second * sampler.rate + int(whole) - sampler.lead + int(kept[0])
        return first, strain[kept[0] : kept[-1] + 1]
