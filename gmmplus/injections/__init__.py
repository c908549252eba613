"""`gmmplus inject` as a library call."""

from collections.abc import Sequence
from pathlib import Path

from followup.data.segment import NARROWEST
from followup.errors import FollowupError
from followup.network import Band, empty_interferometer
from followup.waveforms.populations.schedule import Schedule
from followup.waveforms.populations.signals import Injector
from gmmplus.errors import InputError
from gmmplus.injections.folder import write_injections
from gmmplus.injections.populations import load_population
from gmmplus.injections.psds import load_psds

RATES = (2048, 4096, 8192, 16384)
LONGEST = 366 * 86400  # seconds; more is a slip of the keyboard that would fill the disk
LAST_GPS = 2**31 - 1  # that a frame can hold


def inject(
    population: str,
    span: tuple[int, int],
    output: Path,
    *,
    detectors: Sequence[str],
    seed: int,
    rate: int,
    spacing: float | None,
    psds: Sequence[str],
    band: Band,
) -> str:
    """Write the frames and lists for a span of GPS seconds, and say what they hold."""
    detectors = [name.upper() for name in detectors]
    _check(span, detectors, rate, band)
    curves = load_psds(psds, detectors, band)
    sources = load_population(population, detectors)
    weights = {name: curve.at for name, curve in curves.items()}
    origins = {name: curve.source for name, curve in curves.items()}
    record = {"population": population, "start": span[0], "end": span[1], "seed": seed}
    record |= {"rate": rate, "band": band, "psd": origins}
    try:
        injectors = [Injector(source, weights, band, rate) for source in sources]
        schedule = Schedule(injectors, *span, spacing, seed)
        write_injections(schedule, output, record | {"spacing": schedule.spacing})
    except FollowupError as error:
        raise InputError(f"{population}: {error}") from error

    names = list(dict.fromkeys(source.name for source in sources))
    used = list(dict.fromkeys(source.name for source in sources[: schedule.count]))
    lines = [
        f"{output}: {schedule.count} injections, {schedule.spacing:g} s apart, at {rate} Hz.",
        f"Waveforms: {', '.join(used)}.",
        f"SNRs are from {band[0]:g} to {band[1]:g} Hz, against "
        f"{' and '.join(dict.fromkeys(origins.values()))}.",
    ]
    if left_out := names[len(used) :]:
        lines.append(f"The span is too short for {', '.join(left_out)}.")
    return "\n".join(lines)


def _check(span: tuple[int, int], detectors: list[str], rate: int, band: Band) -> None:
    start, end = span
    if not 0 <= start < end <= min(start + LONGEST, LAST_GPS):
        raise InputError(
            f"--start {start} --end {end}: give GPS seconds, the end after the start "
            "and within a year of it."
        )
    if len(set(detectors)) < len(detectors):
        raise InputError("--detectors: a name is listed twice. List each once.")
    for name in detectors:
        empty_interferometer(name)
    if rate not in RATES:
        raise InputError(f"--rate {rate}: give cWB's inRate, one of {', '.join(map(str, RATES))}.")
    if not 0 < band[0] <= band[1] - NARROWEST <= rate / 2 - NARROWEST:
        raise InputError(
            f"--band {band[0]:g} {band[1]:g}: give two frequencies above 0, "
            f"{NARROWEST} Hz or more apart, up to half of --rate."
        )
