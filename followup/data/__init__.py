"""From strain and PSDs to bilby interferometers that share one segment."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from bilby.gw.detector import Interferometer, PowerSpectralDensity
from scipy.ndimage import uniform_filter1d
from scipy.stats import chi2

from followup.data import mismatch, segment
from followup.data.injections import inject, lead_time
from followup.data.inpainting import inpainted, within
from followup.data.psd import ROLL_OFF, Curve, estimate_curve, read_curve
from followup.data.strain import Strain, load_strain, simulate_strain
from followup.errors import NoStrainError
from followup.network import Band, Network, empty_interferometer, whitened
from followup.settings import Recipe, Settings
from followup.waveforms import Model

LONGEST_DELAY = 0.06  # seconds: light across the Earth, and a search's timing error
GATE_MARGIN = 0.05  # seconds inpainted on each side of a gate, whose edges ring once resampled
DEAD = 0.1  # of the usual power, under which whitened strain holds no noise
USUAL_LEVELS = (0.8, 1.25)  # of the noise's power over its PSD; beyond them a result has a note


@dataclass(frozen=True)
class Data:
    """What every model is fitted to. In a slide, all times are the first detector's."""

    interferometers: list[Interferometer]
    trigger_time: float
    band: Band  # the widest of the detectors'
    shifts: dict[str, float]  # seconds from the first detector's clock to each one's
    noise_levels: dict[str, float]  # the variance of the whitened noise, which should be 1
    psd_origins: dict[str, str]
    findings: list[str]  # the notes, but for those on the noise levels
    # The rest are by detector, and hold only the detectors that have any.
    gates: dict[str, list[list[float]]] = field(default_factory=dict)  # GPS; inpainted
    hardware_injections: dict[str, list[str]] = field(default_factory=dict)  # their kinds
    glitches: dict[str, list[dict[str, Any]]] = field(default_factory=dict)  # that were removed
    removed: dict[str, np.ndarray] = field(default_factory=dict)  # the spectrum that went with them
    census: dict[str, np.ndarray] = field(default_factory=dict)  # a search's own glitches

    @property
    def network(self) -> Network:
        return Network(self.interferometers)

    @property
    def notes(self) -> list[str]:
        return self.findings + [
            f"The noise in {name} has {level:.2g} times the power of its PSD, "
            "which scales ln B alike."
            for name, level in self.noise_levels.items()
            if not USUAL_LEVELS[0] < level < USUAL_LEVELS[1]
        ]


def known_curves(recipe: Recipe) -> dict[str, Curve]:
    """The PSD of each detector that has one given, rather than estimated."""
    sources = {name: recipe.of("psd_source", name) for name in recipe.detectors}
    return {name: read_curve(source) for name, source in sources.items() if source != "median"}


def load_data(
    settings: Settings, models: Sequence[Model], known: Mapping[str, Curve] | None = None
) -> Data:
    """Read or simulate the strain, in a segment and a band that suit all the `models`.

    To load many segments, read the `known_curves` once and pass them in.
    """
    from followup.data import quality  # late, as it imports gwpy

    detectors = {name: empty_interferometer(name) for name in settings.detectors}
    time = settings.of("trigger_time", settings.detectors[0])
    shifts = {name: _shift(settings.of("trigger_time", name) - time) for name in detectors}
    curves = dict(known or known_curves(settings))
    # The data can only narrow the band, and so only shorten the templates.
    bands = segment.choose_bands(settings, curves, [])
    band = min(bands.values())
    duration, _ = segment.wanted_span(settings, _extent(settings, models, band), band)
    reach = duration + (0 if len(curves) == len(detectors) else settings.psd_duration / 2)
    strains = {}
    for name, detector in detectors.items():
        if settings.simulates(name):
            curve = curves.get(name) or _design_curve(detector)
            rng = np.random.default_rng([settings.seed, *name.encode()])
            strains[name] = simulate_strain(
                curve, bands[name], 2 * segment.sampling_rate(band), reach, rng
            )
        else:
            sources, channel = settings.of("data_source", name), settings.channels.get(name)
            around = max(reach, mismatch.REACH) if name in curves else reach
            strains[name] = load_strain(sources, name, channel, time + shifts[name], around)
    bands = segment.choose_bands(settings, curves, strains.values())
    band = min(bands.values())
    extent = _extent(settings, models, band)
    estimated = [strains[name] for name in detectors if name not in curves]
    start, duration = segment.choose_span(settings, extent, band, [*strains.values()], estimated)

    origins = {name: curve.source for name, curve in curves.items()}
    rate, begins = segment.sampling_rate(band), time + start
    for name, detector in detectors.items():
        strain = strains[name]
        spectrum = strain.spectrum(start, duration, rate)
        detector.minimum_frequency, detector.maximum_frequency = bands[name]
        detector.set_strain_data_from_frequency_domain_strain(spectrum, rate, duration, begins)
        if name not in curves:
            starts, size = segment.off_source(strain, start, duration, settings.psd_duration)
            curves[name] = estimate_curve(strain.values, starts, size, strain.rate, bands[name])
            origins[name] = f"median of {len(starts)} segments of {size / strain.rate:g} s"
        elif not settings.simulates(name):
            mismatch.refuse_mismatch(curves[name], strain, bands[name], (start, start + duration))
        used = detector.frequency_array[detector.frequency_mask]
        detector.power_spectral_density = PowerSpectralDensity(used, curves[name].at(used))
    gates = {
        name: spans
        for name, strain in strains.items()
        if (spans := _gates(strain, time, (start, start + duration), settings.time_window))
    }
    for name, spans in gates.items():
        filled = inpainted(detectors[name], detectors[name].frequency_domain_strain, spans)
        detectors[name].strain_data.frequency_domain_strain = filled
    levels = {name: noise_level(each, gates.get(name, [])) for name, each in detectors.items()}
    network = Network(detectors.values())
    for injection in settings.injections:
        inject(network, injection, time)
    hardware, notes = quality.check(settings, {name: time + shifts[name] for name in detectors})
    notes += _notes(extent, (-start, start + duration), settings.time_window)
    notes += [
        f"{name} is gated from {first - time:+.2f} to {last - time:+.2f} s, which is inpainted."
        for name, spans in gates.items()
        for first, last in spans
    ]
    notes += [
        f"{name} is silent from {first:+.1f} to {last:+.1f} s. That gap is left out."
        for name, strain in strains.items()
        for first, last in strain.silences
    ]
    return Data(network, time, band, shifts, levels, origins, notes, gates, hardware)


def _gates(
    strain: Strain, time: float, span: tuple[float, float], window: float
) -> list[list[float]]:
    """Those in the segment, in GPS seconds."""
    gates = [(first - GATE_MARGIN, last + GATE_MARGIN) for first, last in strain.gates()]
    if any(first < window and last > -window for first, last in gates):
        raise NoStrainError(
            f"{strain.source} is gated within the time_window. "
            "Give ungated strain, or leave that detector out."
        )
    return [[float(time + a), float(time + b)] for a, b in gates if a < span[1] and b > span[0]]


def _shift(difference: float) -> float:
    """The slide between two detectors' trigger times, without the delay that a signal has."""
    whole = round(difference)
    return float(whole) if abs(difference - whole) < LONGEST_DELAY else difference


def _extent(settings: Settings, models: Sequence[Model], band: Band) -> tuple[float, float]:
    before, after = np.max(
        [each.extent(settings.priors.get(each.name), band) for each in models], 0
    )
    leads = [lead_time(injection, band) for injection in settings.injections]
    return float(max([before, *leads])), float(after)


def _design_curve(detector: Interferometer) -> Curve:
    design = detector.power_spectral_density
    return Curve(design.frequency_array, design.psd_array, "bilby's design curve")


def noise_level(detector: Interferometer, gates: Sequence[Sequence[float]] = ()) -> float:
    """By a median over the untapered samples, which a transient hardly moves."""
    edge = round(ROLL_OFF * detector.sampling_frequency)
    samples = whitened(detector, detector.frequency_domain_strain)[edge:-edge]
    samples = samples[~within(detector, gates)[edge:-edge]]
    # Strain that others have inpainted has stretches with nothing left in the band.
    power = uniform_filter1d(samples**2, edge // 2)
    alive = power >= DEAD * np.quantile(power, 0.7)
    return float(np.median(samples[alive] ** 2) / chi2.median(1))


def _notes(extent: tuple[float, float], room: tuple[float, float], window: float) -> list[str]:
    return [
        f"The longest template lasts {needs:.1f} s {side} its arrival, but the segment has "
        f"{has - window:.1f} s. Such templates wrap round, and fit a real signal less well."
        for needs, has, side in zip(extent, room, ("before", "after"), strict=True)
        if needs > has - window
    ]
