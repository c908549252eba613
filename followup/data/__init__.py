"""From strain and PSDs to bilby interferometers that share one segment and one band."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from bilby.gw.detector import Interferometer

from followup.data import segment
from followup.data.conditioning import (
    empty_interferometer,
    noise_level,
    set_psd,
    set_strain,
    whitened,
)
from followup.data.injections import inject, lead_time
from followup.data.psd import Curve, estimate_curve, read_curve
from followup.data.strain import Strain, load_strain, simulate_strain
from followup.settings import Recipe, Settings
from followup.waveforms import Model

__all__ = ["Data", "empty_interferometer", "known_curves", "load_data", "whitened"]

LONGEST_DELAY = 0.06  # seconds: light across the Earth, and a search's timing error


@dataclass(frozen=True)
class Data:
    """What every model is fitted to. In a slide, all times are the first detector's."""

    interferometers: list[Interferometer]
    trigger_time: float
    band: tuple[float, float]
    shifts: dict[str, float]  # seconds from the first detector's clock to each one's
    noise_levels: dict[str, float]  # the variance of the whitened noise, which should be 1
    psd_origins: dict[str, str]
    notes: list[str]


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
    detectors = {name: empty_interferometer(name) for name in settings.detectors}
    time = settings.of("trigger_time", settings.detectors[0])
    shifts = {name: _shift(settings.of("trigger_time", name) - time) for name in detectors}
    curves = dict(known or known_curves(settings))
    # The data can only narrow the band, and so only shorten the templates.
    band = segment.choose_band(settings, curves.values(), [])
    duration, _ = segment.wanted_span(settings, _extent(settings, models, band), band)
    reach = duration + (0 if len(curves) == len(detectors) else settings.psd_duration / 2)
    strains = {
        name: _strain(settings, detector, time + shifts[name], reach, band, curves.get(name))
        for name, detector in detectors.items()
    }
    band = segment.choose_band(settings, curves.values(), strains.values())
    extent = _extent(settings, models, band)
    estimated = [strains[name] for name in detectors if name not in curves]
    start, duration = segment.choose_span(settings, extent, band, [*strains.values()], estimated)

    origins = {name: curve.source for name, curve in curves.items()}
    for name, strain in strains.items():
        set_strain(detectors[name], strain, time, start, duration, band)
        if name not in curves:
            starts, size = segment.off_source(strain, start, duration, settings.psd_duration)
            curves[name] = estimate_curve(strain.values, starts, size, strain.rate, band)
            origins[name] = f"median of {len(starts)} segments of {size / strain.rate:g} s"
        set_psd(detectors[name], curves[name])
    levels = {name: noise_level(detector) for name, detector in detectors.items()}
    interferometers = list(detectors.values())
    for injection in settings.injections:
        inject(interferometers, injection, time)
    notes = _notes(extent, (-start, start + duration), settings.time_window, levels)
    return Data(interferometers, time, band, shifts, levels, origins, notes)


def _shift(difference: float) -> float:
    """The slide between two detectors' trigger times, without the delay that a signal has."""
    whole = round(difference)
    return float(whole) if abs(difference - whole) < LONGEST_DELAY else difference


def _extent(
    settings: Settings, models: Sequence[Model], band: tuple[float, float]
) -> tuple[float, float]:
    before, after = np.max(
        [each.extent(settings.priors.get(each.name), band) for each in models], 0
    )
    leads = [lead_time(injection, band) for injection in settings.injections]
    return float(max([before, *leads])), float(after)


def _strain(
    settings: Settings,
    detector: Interferometer,
    time: float,
    reach: float,
    band: tuple[float, float],
    curve: Curve | None,
) -> Strain:
    sources = settings.of("data_source", detector.name)
    if sources != ["gaussian"]:
        return load_strain(
            sources, detector.name, settings.channels.get(detector.name), time, reach
        )
    design = detector.power_spectral_density
    curve = curve or Curve(design.frequency_array, design.psd_array, "bilby's design curve")
    rng = np.random.default_rng([settings.seed, *detector.name.encode()])
    return simulate_strain(curve, band, 2 * segment.sampling_rate(band), reach, rng)


def _notes(
    extent: tuple[float, float], room: tuple[float, float], window: float, levels: dict[str, float]
) -> list[str]:
    notes = [
        f"The longest template lasts {needs:.1f} s {side} its arrival, but the segment has "
        f"{has - window:.1f} s. Such templates wrap round, and fit a real signal less well."
        for needs, has, side in zip(extent, room, ("before", "after"), strict=True)
        if needs > has - window
    ]
    return notes + [
        f"The noise in {name} has {level:.2g} times the power of its PSD, which scales ln B alike."
        for name, level in levels.items()
        if not 0.8 < level < 1.25
    ]
