"""Which seconds and frequencies to analyse, and which seconds to leave for the PSD.

Times here are in seconds after the trigger.
"""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from followup.data.psd import ROLL_OFF, Curve
from followup.data.strain import Strain
from followup.errors import FollowupError
from followup.network import Band
from followup.settings import DEFAULT_BAND, DEFAULT_MINIMA, MOST_FREQUENCIES, Recipe

NARROWEST = 8  # Hz: less is no band, but a mistake in the settings
USABLE = 0.875  # of the Nyquist frequency; above it the anti-alias filter takes over
SHORTEST = 4  # seconds, unless the settings ask for less
LONGEST = 512
CLEARANCE = ROLL_OFF + 0.1  # the least time between an arrival and the segment's edge
RINGING = 0.75  # seconds left after an arrival for the whitened signal to die away
PSD_SEGMENTS = {4: 7, 2: 3}  # by their seconds, the fewest for a median; the longer resolve lines


def choose_bands(
    settings: Recipe, curves: Mapping[str, Curve], strains: Iterable[Strain]
) -> dict[str, Band]:
    """Each detector's: what the settings ask for, or else the widest that the data and PSDs cover.

    All end at one frequency.
    """
    high = min([DEFAULT_BAND[1], *(curve.frequencies[-1] for curve in curves.values())])
    for strain in strains:
        high = min(high, USABLE * strain.rate / 2)
        if (settings.maximum_frequency or 0) > strain.rate / 2:
            raise FollowupError(
                f"{strain.source} is sampled at {strain.rate:g} Hz. "
                f"Lower maximum_frequency to {USABLE * strain.rate / 2:g} Hz."
            )
    high, bands = settings.maximum_frequency or high, {}
    for name in settings.detectors:
        covered = curves[name].frequencies[0] if name in curves else 0
        usual = max(DEFAULT_MINIMA.get(name, DEFAULT_BAND[0]), covered)
        low = settings.of("minimum_frequency", name) or usual
        if high - low < NARROWEST:
            raise FollowupError(
                f"The data and PSDs leave {name} no band: {low:g} to {high:g} Hz. "
                "Check psd_source, minimum_frequency and maximum_frequency."
            )
        bands[name] = float(low), float(high)
    return bands


def choose_band(
    settings: Recipe, curves: Iterable[tuple[str, Curve]], strains: Iterable[Strain]
) -> Band:
    """The network's, which is the widest of its detectors'."""
    return min(choose_bands(settings, dict(curves), strains).values())


def sampling_rate(band: Band) -> float:
    """The lowest power of two whose Nyquist frequency lies above the band."""
    return 2.0 ** (math.floor(math.log2(band[1])) + 2)


def wanted_span(settings: Recipe, extent: tuple[float, float], band: Band) -> tuple[float, float]:
    """A duration that holds templates of this `extent`, and where the segment should end."""
    before, after = extent
    end = settings.time_window + max(after, RINGING + ROLL_OFF)
    needed = 2.0 ** math.ceil(math.log2(before + settings.time_window + end))
    longest = min(LONGEST, 2.0 ** math.floor(math.log2(MOST_FREQUENCIES / band[1])))
    return settings.duration or min(max(needed, SHORTEST), longest), end


def choose_span(
    settings: Recipe,
    extent: tuple[float, float],
    band: Band,
    strains: Sequence[Strain],
    estimated: Sequence[Strain],
) -> tuple[float, float]:
    """The segment's start and duration.

    It slides to fit the data. Unless the settings fix it, it also shrinks to fit them, and to leave
    enough of each strain whose PSD is to be `estimated`.
    """
    duration, end = wanted_span(settings, extent, band)
    margin = settings.time_window + CLEARANCE
    if duration < 2 * margin:
        raise FollowupError(
            f"A duration of {duration:g} s leaves the time_window in the segment's tapers. "
            f"Set it to {math.ceil(2 * margin)} or more."
        )
    while True:
        try:
            start = _place(duration, min(end, duration / 2), margin, strains)
            for strain in estimated:
                off_source(strain, start, duration, settings.psd_duration)
            return start, duration
        except FollowupError:
            duration /= 2
            if settings.duration or duration < max(SHORTEST, 2 * margin):
                raise


def _place(duration: float, end: float, margin: float, strains: Sequence[Strain]) -> float:
    earliest, latest = margin - duration, -margin
    for strain in strains:
        first, last = strain.unbroken()
        earliest, latest = max(earliest, first), min(latest, last - duration)
        if earliest > latest + 0.25 / strain.rate:
            raise FollowupError(
                f"{strain.source} runs without a gap or NaN only from {-first:.2f} s before the "
                f"trigger to {last:.2f} s after it, which does not hold a {duration:g} s segment "
                f"with {margin:g} s on each side. Give more data, or a shorter duration."
            )
    return max(earliest, min(end - duration, latest))


def off_source(
    strain: Strain, start: float, duration: float, most: float
) -> tuple[np.ndarray, int]:
    """The first samples and the size of half-overlapping segments near the analysed one."""
    stretches = [
        (strain.index(first), strain.index(last))
        for low, high in strain.stretches()
        for first, last in ((low, min(high, start)), (max(low, start + duration), high))
    ]
    gates = [(strain.index(first), strain.index(last)) for first, last in strain.gates()]
    for seconds, enough in PSD_SEGMENTS.items():
        size = round(min(seconds, duration) * strain.rate)
        starts = [
            index
            for first, last in stretches
            for index in range(first, last - size + 1, size // 2)
            if not any(index < end and begin < index + size for begin, end in gates)
        ]
        if len(starts) >= enough:
            starts.sort(key=lambda index: abs(index - strain.index(0)))
            return np.array(starts[: max(enough, round(2 * most * strain.rate / size) - 1)]), size
    raise FollowupError(
        f"{strain.source} has too little data outside the {duration:g} s segment for a median PSD. "
        "Give more data, or a PSD file in psd_source."
    )
