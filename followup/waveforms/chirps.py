"""A face-on binary, interpolated between a few hundred frequencies.

Once the Newtonian chirp is taken out, its amplitude and phase are smooth in ln f.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import lal
import lalsimulation
import numpy as np
from bilby.gw.conversion import chirp_mass_and_mass_ratio_to_component_masses as component_masses

from followup.errors import FollowupError

INTERPOLATED = ("IMRPhenomXAS",)  # the approximants that this is tested for
SPACING = 0.005  # in ln f: the waveform then errs by under 1e-3 of its norm
STEEPEST = 1.5  # radians between two nodes, beyond which whole turns might be miscounted
WORTHWHILE = 3  # frequencies a node


@dataclass(frozen=True)
class FaceOn:
    approximant: str
    reference_frequency: float

    def __call__(self, frequencies: np.ndarray, **binary: float) -> np.ndarray:
        grid = _grid(frequencies[0], frequencies[-1], len(frequencies))
        if len(frequencies) < WORTHWHILE * len(grid.nodes):
            return self._exact(grid.all, **binary)
        sparse = self._exact(grid.some, **binary)
        rate = 3 / 128 * (np.pi * lal.MTSUN_SI * binary["chirp_mass"]) ** (-5 / 3)
        size, phase = np.abs(sparse), np.angle(sparse)
        steps = _wrapped(np.diff(phase) + rate * grid.falls)
        if np.any(np.abs(steps[grid.apart & (size[1:] > 1e-4 * size.max())]) > STEEPEST):
            return self._exact(grid.all, **binary)
        # Counted from the node before, phases are small enough for single precision.
        table = np.zeros((4, len(size)), np.float32)
        table[0], table[1, :-1], table[2], table[3, :-1] = size, np.diff(size), phase, steps
        size, rise, phase, steps = table.take(grid.before, axis=1)
        size += rise * grid.along
        phase += steps * grid.along - np.float32(rate) * grid.fallen
        strain = np.empty(len(size), np.complex64)
        strain.real, strain.imag = size * np.cos(phase), size * np.sin(phase)
        return strain

    def _exact(
        self, frequencies: Any, chirp_mass: float, mass_ratio: float, **others: float
    ) -> np.ndarray:
        masses = [lal.MSUN_SI * mass for mass in component_masses(chirp_mass, mass_ratio)]
        spins = 0, 0, others["chi_1"], 0, 0, others["chi_2"]
        metres = others["luminosity_distance"] * 1e6 * lal.PC_SI
        code = getattr(lalsimulation, self.approximant)
        try:
            plus, _ = lalsimulation.SimInspiralChooseFDWaveformSequence(
                0, *masses, *spins, self.reference_frequency, metres, 0, None, code, frequencies
            )
        except RuntimeError:
            raise FollowupError(
                f"LALSimulation cannot make {self.approximant} for a chirp mass of "
                f"{chirp_mass:.4g} and a ratio of {mass_ratio:.4g}. Keep the priors in its range."
            ) from None
        return plus.data.data.copy()


@dataclass(frozen=True)
class _Grid:
    all: Any  # the frequencies, as LAL takes them
    some: Any  # those at the nodes
    nodes: np.ndarray
    apart: np.ndarray  # whether other frequencies lie between a node and the next
    falls: np.ndarray  # the change in f^(-5/3) between them
    before: np.ndarray  # by frequency: the last node,
    along: np.ndarray  # the share of the way to the next one,
    fallen: np.ndarray  # and the change in f^(-5/3) since


@lru_cache(maxsize=4)
def _grid(low: float, high: float, count: int) -> _Grid:
    frequencies = np.linspace(low, high, count)
    wanted = np.geomspace(low, high, 2 + int(np.log(high / low) / SPACING))
    nodes = np.unique(np.rint(np.interp(wanted, frequencies, np.arange(count))).astype(int))
    every, some = lal.CreateREAL8Sequence(count), lal.CreateREAL8Sequence(len(nodes))
    every.data, some.data = frequencies, frequencies[nodes]
    before, along = np.divmod(np.interp(np.arange(count), nodes, np.arange(len(nodes))), 1)
    before, newtonian = before.astype(int), frequencies ** (-5 / 3)
    between = np.array([along, newtonian - newtonian[nodes[before]]], np.float32)
    return _Grid(
        every, some, nodes, np.diff(nodes) > 1, np.diff(newtonian[nodes]), before, *between
    )


def _wrapped(angles: np.ndarray) -> np.ndarray:
    return angles - 2 * np.pi * np.rint(angles / (2 * np.pi))
