"""Find transients in one detector, as pulses: the loudest first, and then in what it leaves."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from bilby.gw.detector import Interferometer
from scipy import fft, optimize

from followup.network import whiten
from followup.waveforms.pulses import NOISE_WIDTH, log_spectrum

WIDTHS = np.geomspace(NOISE_WIDTH, 0.035, 8)
STEP, SPAN = 0.8, 3  # in widths: between two pulses' frequencies, and from one's to its band's end
LIGHT_TRAVEL = 0.035  # seconds between any two detectors, with some error
EDGE = 0.25  # seconds at each end of the segment, where its taper makes pulses of slow noise
MOST_PULSES = 20


@dataclass(frozen=True)
class Pulse:
    time: float  # seconds after the trigger
    frequency: float
    width: float
    snr: float

    @property
    def duration(self) -> float:
        return 1 / (2 * np.pi * self.frequency * self.width)


class Scan:
    """A bank of pulses on a detector's grid. Every spectrum here is raw strain."""

    def __init__(self, detector: Interferometer, trigger_time: float) -> None:
        self.detector, self._start = detector, detector.start_time - trigger_time
        self._frequencies = detector.frequency_array.clip(1)
        self._gains = whiten(detector, np.ones(len(self._frequencies)))
        low, high = detector.minimum_frequency, detector.maximum_frequency
        by_size: dict[int, list[tuple[float, float, int, np.ndarray]]] = {}
        for width in WIDTHS:
            for frequency in np.exp(np.arange(np.log(low), np.log(high), STEP * width)):
                ends = np.clip(frequency * np.exp([-SPAN * width, SPAN * width]), low, high)
                first, last = np.rint(ends * detector.duration).astype(int)
                size = 2 ** int(1.5 * (last - first + 2)).bit_length()
                template = self._template(frequency, width, slice(first, last + 1))
                by_size.setdefault(size, []).append((frequency, width, first, template))
        self._banks = list(by_size.items())

    def loudest(self, spectrum: np.ndarray, within: float = np.inf, beyond: float = -1) -> Pulse:
        """Of those whose time is between `beyond` and `within` seconds from the trigger."""
        white, best = (spectrum * self._gains).astype(np.complex64), Pulse(0, 100, 0.5, 0)
        for size, bank in self._banks:
            times = self._start + np.arange(size) * self.detector.duration / size
            products = np.zeros((len(bank), size), np.complex64)
            for row, (_, _, first, template) in zip(products, bank, strict=True):
                row[: len(template)] = template * white[first : first + len(template)]
            snrs = np.abs(fft.ifft(products, norm="forward", overwrite_x=True))
            inside = np.abs(times - times.mean()) < self.detector.duration / 2 - EDGE
            snrs *= inside & (np.abs(times) <= within) & (np.abs(times) > beyond)
            k, sample = np.unravel_index(snrs.argmax(), snrs.shape)
            if snrs[k, sample] > best.snr:
                best = Pulse(float(times[sample]), *bank[k][:2], float(snrs[k, sample]))
        return best

    def echo(self, pulse: Pulse, spectrum: np.ndarray | None = None) -> float:
        """The SNR here of another detector's pulse, at any delay that a signal could have."""
        spectrum = self.detector.frequency_domain_strain if spectrum is None else spectrum
        product = self._template(pulse.frequency, pulse.width) * spectrum * self._gains
        snrs = np.abs(fft.ifft(product, 2 * (len(product) - 1), norm="forward"))
        times = self._start + np.arange(len(snrs)) * self.detector.duration / len(snrs)
        return float(snrs[np.abs(times - pulse.time) < LIGHT_TRAVEL].max(initial=0))

    def pursue(self, within: float, faintest: float) -> list[tuple[Pulse, np.ndarray]]:
        """The pulses that the strain holds near the trigger, each with its fitted spectrum."""
        left = strain = self.detector.frequency_domain_strain
        pulses: list[Pulse] = []
        parts = np.zeros((0, len(strain)))
        while len(pulses) < MOST_PULSES and (pulse := self.loudest(left, within)).snr > faintest:
            pulses.append(self._refined(pulse, left))
            parts = self._fitted(pulses, strain)
            left = strain - parts.sum(axis=0)
        return list(zip(pulses, parts, strict=True))

    def sensitivity(self, pulse: Pulse) -> float:
        """The SNR of a strain of that shape, in units that all detectors share."""
        shape = np.exp(log_spectrum(self._frequencies, pulse.frequency, pulse.width))
        return float(np.linalg.norm(shape * self._gains))

    def _template(self, frequency: float, width: float, bins: slice = slice(None)) -> np.ndarray:
        """Whitened, and of unit norm."""
        shape = np.exp(log_spectrum(self._frequencies[bins], frequency, width).clip(-60))
        shape *= self._gains[bins]
        return shape / (np.linalg.norm(shape) or 1)

    def _placed(self, pulse: Pulse) -> np.ndarray:
        turns = self.detector.frequency_array * (pulse.time - self._start)
        return self._template(pulse.frequency, pulse.width) * np.exp(-2j * np.pi * turns)

    def _refined(self, pulse: Pulse, spectrum: np.ndarray) -> Pulse:
        white = spectrum * self._gains

        def moved(steps: np.ndarray) -> Pulse:
            frequency = pulse.frequency * np.exp(steps[1] * pulse.width)
            width = pulse.width * np.exp(np.clip(steps[2], -1, 1))
            return Pulse(pulse.time + steps[0] * pulse.duration, frequency, width, 0)

        best = optimize.minimize(
            lambda steps: -(abs(np.vdot(self._placed(moved(steps)), white)) ** 2),
            np.zeros(3),
            method="Nelder-Mead",
            options={"initial_simplex": 0.3 * np.eye(4, 3, -1), "xatol": 0.1, "fatol": 0.2},
        )
        return replace(moved(best.x), snr=float(np.sqrt(-best.fun)))

    def _fitted(self, pulses: Sequence[Pulse], spectrum: np.ndarray) -> np.ndarray:
        """Each pulse's part of the strain, by least squares of them all."""
        atoms = np.array([self._placed(each) for each in pulses])
        weights = np.linalg.lstsq(atoms.T, spectrum * self._gains, rcond=1e-3)[0]
        return weights[:, None] * atoms / np.where(self._gains, self._gains, 1)
