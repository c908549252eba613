"""Take the glitches beside a candidate out of its strain, and never a part of a signal.

One that lies apart from the time window is inpainted. One within it is the hypothesis of a signal
and a glitch together: it is fitted by pulses and subtracted, if another detector shows something
else there. What is left still has to beat glitches in every detector.
"""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from followup.cleaning.scan import LIGHT_TRAVEL, Pulse, Scan
from followup.data import Data, noise_level
from followup.data.inpainting import inpainted
from followup.network import Network

LOUD = 8.0  # the SNR of a glitch; noise alone reaches 5.5 in a segment
TRACE = 6.0  # the SNR down to which a glitch is followed
HINT = 4.5  # an SNR that noise seldom reaches at a given time
NEAR = 0.15  # seconds beyond the window in which a hole would cut into a signal
APART = 0.025  # the least seconds between a glitch and a signal that are told apart
ECHO = 0.4  # the share of a pulse's SNR that, in another detector, makes it a signal's
DWARFED = 3  # a ratio of SNRs beyond which two pulses are no parts of one chirp
OCCAM = 13  # what each pulse's five parameters cost in ln B
HOLE, MOST_HOLES = 0.04, 30  # seconds on each side of a pulse, besides its own length

# The best coherent model's rough ln B, and its signal in each detector. None if it cannot be had.
QuickFit = Callable[[Network], tuple[float, np.ndarray] | None]


def clean(data: Data, window: float, quick_fit: QuickFit) -> Data:
    """The same data without its glitches, and with a record of them."""
    network = copy.deepcopy(data.network)
    cleaner = _Cleaner(network, data, window, quick_fit)
    cleaner.inpaint(cleaner.dwarfs_the_candidate)
    cleaner.subtract()
    cleaner.inpaint(cleaner.is_unexplained)
    changes = zip(network, data.network.strain - network.strain, strict=True)
    removed = {each.name: change for each, change in changes if each.name in cleaner.glitches}
    levels = {x.name: noise_level(x, cleaner.holes[x.name]) for x in network if x.name in removed}
    data = replace(data, interferometers=network, noise_levels=data.noise_levels | levels)
    return replace(data, glitches=cleaner.glitches, removed=removed)


@dataclass
class _Cleaner:
    network: Network
    data: Data
    window: float
    quick_fit: QuickFit
    glitches: dict[str, list[dict[str, Any]]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.scans = {each.name: Scan(each, self.data.trigger_time) for each in self.network}
        self.near = self.window + NEAR
        self.holes = {name: list(self.data.gates.get(name, [])) for name in self.scans}
        self.fits: list[tuple[float, np.ndarray] | None] = []

    def inpaint(self, is_glitch: Callable[[str, Pulse], bool]) -> None:
        """Fill a hole round each detector's loudest distant pulse, until that is no glitch."""
        for name, scan in self.scans.items():
            holes, begun = self.holes[name], len(self.holes[name])
            while len(holes) < MOST_HOLES:
                pulse = scan.loudest(scan.detector.frequency_domain_strain, beyond=self.near)
                reach = HOLE + 3 * pulse.duration
                ends = np.abs(pulse.time) + np.array([-reach, reach])
                hole = np.sort(np.sign(pulse.time) * ends.clip(self.near - HOLE))
                hole += self.data.trigger_time
                goes_on = any(a < hole[1] and b > hole[0] for a, b in holes[begun:])
                if not (goes_on and pulse.snr > TRACE):
                    if pulse.snr < LOUD or self.echoes(name, pulse) or not is_glitch(name, pulse):
                        break
                    self.record(name, pulse, "inpainted")
                holes.append(hole.tolist())
                filled = inpainted(scan.detector, scan.detector.frequency_domain_strain, holes)
                scan.detector.strain_data.frequency_domain_strain = filled

    def dwarfs_the_candidate(self, name: str, pulse: Pulse) -> bool:
        return pulse.snr > DWARFED * self.loudest(name, self.near).snr

    def is_unexplained(self, name: str, pulse: Pulse) -> bool:
        """Whether most of it outlasts the best coherent model. A faint one harms nothing."""
        if DWARFED * pulse.snr < self.loudest(name, self.near).snr:
            return False
        self.fits = self.fits or [self.quick_fit(self.network)]
        if not (fit := self.fits[0]):
            return False
        left = dict(zip(self.scans, self.network.strain - fit[1], strict=True))[name]
        return self.scans[name].echo(pulse, left) > max(TRACE, 0.6 * pulse.snr)

    def subtract(self) -> None:
        """Each detector's loudest pulse near the window, if the others hold something else."""
        for name in sorted(self.scans, key=lambda name: -self.loudest(name, self.near).snr):
            pulse, scan = self.loudest(name, self.near), self.scans[name]
            reach = self.window + LIGHT_TRAVEL
            others = [self.loudest(other, reach) for other in self.scans if other != name]
            other = max(others, key=lambda each: each.snr, default=replace(pulse, snr=0))
            apart = (
                abs(other.time - pulse.time) > APART and self.echo(name, pulse) < 0.7 * other.snr
            )
            if pulse.snr < LOUD or other.snr < HINT or not apart:
                continue
            parts = [
                part
                for each, part in scan.pursue(self.near, TRACE)
                if abs(each.time - other.time) > APART / 2 and not self.echoes(name, each)
            ]
            raw = scan.detector.frequency_domain_strain
            cleaned = raw - sum(parts)
            if not parts or scan.loudest(cleaned, reach).snr < HINT - 1:
                continue
            sure = other.snr > TRACE and scan.echo(other) < ECHO * pulse.snr
            before = None if sure else self.quick_fit(self.network)
            scan.detector.strain_data.frequency_domain_strain = cleaned
            energies = [scan.detector.optimal_snr_squared(each).real for each in (raw, cleaned)]
            gain = (energies[0] - energies[1]) / 2 - OCCAM * len(parts)
            after = self.quick_fit(self.network) if before else None
            if sure or (before and after and after[0] > max(LOUD, before[0] - gain)):
                self.record(name, pulse, "subtracted")
            else:
                scan.detector.strain_data.frequency_domain_strain = raw

    def loudest(self, name: str, within: float) -> Pulse:
        return self.scans[name].loudest(self.scans[name].detector.frequency_domain_strain, within)

    def echo(self, name: str, pulse: Pulse) -> float:
        return max((x.echo(pulse) for other, x in self.scans.items() if other != name), default=0)

    def echoes(self, name: str, pulse: Pulse) -> bool:
        return self.echo(name, pulse) > max(HINT, ECHO * pulse.snr)

    def record(self, name: str, pulse: Pulse, treatment: str) -> None:
        facts = {key: float(getattr(pulse, key)) for key in ("time", "frequency", "snr")}
        self.glitches.setdefault(name, []).append(facts | {"treatment": treatment})
