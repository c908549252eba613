"""The strain that cWB searched for the demo. Any change here needs `benchmarks.demo_triggers`."""

from pathlib import Path

import numpy as np
from numpy.random import RandomState  # whose stream, unlike a Generator's, NumPy never changes
from scipy import fft

from followup.data.psd import Curve
from followup.waveforms.populations.schedule import Schedule
from followup.waveforms.populations.signals import Injector
from gmmplus.demo import DATA
from gmmplus.injections.folder import added_up, write_frame
from gmmplus.injections.populations import load_population
from gmmplus.injections.psds import load_psds
from gmmplus.io.files import replacing

DETECTORS, RATE, BAND = ("L1", "H1"), 2048, (16.0, 896.0)
BACKGROUND, SIMULATION = range(1_239_000_000, 1_239_001_220), range(1_239_002_000, 1_239_003_220)
GLITCH_RATES = {BACKGROUND: 0.6, SIMULATION: 0.02}  # a second; a short search needs many
PLANTED = (1_239_000_231.4, 1_239_000_612.7, 1_239_000_968.2)  # those of planted.yaml
CLEARING = 20  # seconds without a glitch on each side of a planted signal


def write_strain(folder: Path) -> None:
    """`strain/`, with its PSDs, and the simulation's signals in `mdc/`."""
    curves = load_psds([], DETECTORS, BAND)
    pairs = zip(_injectors("planted.yaml"), PLANTED, strict=True)
    planted = [each.draw(time, np.random.default_rng(1)) for each, time in pairs]
    signals = list(schedule())
    for number, (name, curve) in enumerate(curves.items()):
        for span, rate in GLITCH_RATES.items():
            rng = RandomState([span.start, number])
            values = _coloured(
                rng.standard_normal(len(span) * RATE) + _glitches(span, rate, rng), curve
            )
            values += added_up(planted, name, span.start, span.stop, RATE)
            _write(folder / "strain", name, span, values)
        values = added_up(signals, name, SIMULATION.start, SIMULATION.stop, RATE)
        _write(folder / "mdc", name, SIMULATION, values)
        with replacing(folder / f"strain/{name}_psd.txt") as scratch:
            np.savetxt(scratch, np.c_[curve.frequencies, curve.psd][: 2 * RATE], "%g")


def schedule() -> Schedule:
    """As `gmmplus inject injections.yaml` makes it."""
    return Schedule(_injectors("injections.yaml"), SIMULATION.start, SIMULATION.stop, None, 0)


def _injectors(name: str) -> list[Injector]:
    psds = {key: curve.at for key, curve in load_psds([], DETECTORS, BAND).items()}
    sources = load_population(str(DATA / name), DETECTORS)
    return [Injector(source, psds, BAND, RATE) for source in sources]


def _glitches(span: range, rate: float, rng: RandomState) -> np.ndarray:
    """Whitened bumps in ln f: most are as broad as blips and tomtes, and a fifth ring."""
    times = rng.uniform(1, len(span) - 2, round(rate * len(span)))
    times = times[np.abs(span.start + times[:, None] - PLANTED).min(axis=1) > CLEARING]
    height, breadth, rings, turn, rank = rng.uniform(size=(5, len(times), 1))
    centre = 30 * np.where(rings < 0.2, 20, 7) ** height
    width = np.where(rings < 0.2, 0.04, 0.3) * 2.5**breadth
    frequencies = np.arange(RATE // 2 + 1).clip(1)
    shapes = fft.irfft(np.exp(2j * np.pi * turn - (np.log(frequencies / centre) / width) ** 2 / 2))
    shapes *= np.minimum(6.5 / np.sqrt(rank), 100) / np.linalg.norm(shapes, axis=1, keepdims=True)
    values = np.zeros(len(span) * RATE)
    np.add.at(
        values, (times * RATE).astype(int)[:, None] + np.arange(RATE), fft.fftshift(shapes, 1)
    )
    return values


def _coloured(white: np.ndarray, curve: Curve) -> np.ndarray:
    psd = np.interp(fft.rfftfreq(len(white), 1 / RATE), curve.frequencies, curve.psd)
    return fft.irfft(fft.rfft(white) * np.sqrt(psd * RATE / 2))


def _write(folder: Path, detector: str, span: range, values: np.ndarray) -> None:
    tag = folder.name.upper()
    with replacing(folder / f"{detector[0]}-{detector}_{tag}-{span.start}-{len(span)}.gwf") as path:
        write_frame(path, f"{detector}:{tag}", values.astype(np.float32), span.start, RATE)
