"""From the angles of a source to each detector's delay and complex response."""

import lal
import numpy as np
import pandas as pd
from bilby.core.prior import Cosine, Prior, Uniform
from numpy.random import Generator
from scipy.linalg import null_space

from followup.evidence.conditionals import phasor
from followup.evidence.problem import Problem


class Geometry:
    """Maps the unit cube, uniform under the prior, to the angles that leave a template unchanged.

    One angle, `turn`, multiplies every response by exp(-i harmonic turn): the phase if the model
    has one, and otherwise psi. If its prior is uniform over whole cycles, it is left out of the
    cube and set to zero here, because its best value can be read off the data.
    """

    def __init__(self, problem: Problem) -> None:
        model, prior = problem.model, problem.prior
        self._network, self._prior, self._ellipse = problem.network, prior, model.ellipse
        self.names = ["ra", "dec", "psi"]
        self.turn: str | None
        if model.ellipse:
            self.names += [model.ellipse.parameter, "phase"]
            self.turn, self.harmonic = "phase", model.ellipse.harmonic
        else:
            self.turn, self.harmonic = "psi", 2
        self._cycles = _cycles(prior[self.turn], self.harmonic)
        if not self._cycles:
            self.turn = None
        # Adding pi/2 to psi flips the sign, which the phase undoes: one such copy is enough.
        self._copies = max(1, _cycles(prior["psi"], 4)) if self.turn == "phase" else 1
        self._free = [key for key in self.names if key != self.turn and not prior[key].is_fixed]
        self.dimensions = len(self._free)

        self._sidereal = lal.GreenwichMeanSiderealTime(prior["geocent_time"].rescale(0.5))
        dec = prior["dec"]
        whole = isinstance(dec, Cosine) and np.isclose(dec.maximum - dec.minimum, np.pi)
        self._isotropic = whole and _cycles(prior["ra"], 1) > 0
        # About the first baseline, a ring of equal delay is a straight line in the cube.
        pole = self._network.places[0] - self._network.places[1:2].sum(axis=0)
        pole = pole / np.linalg.norm(pole) if pole.any() else np.eye(3)[2]
        self._frame = np.c_[null_space(pole[None]), pole]

    def __call__(self, cube: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The delays and responses by (detector, draw), at `cube` (dimensions, draws).

        A delay is in seconds after the geocentre. A response is h+'s weight plus i times hx's.
        """
        angles = self._rescaled(cube)
        x, y, z = direction = self._direction(cube, angles)
        out = np.sqrt(x**2 + y**2).clip(1e-100)
        cos, sin = x / out, y / out
        east, south = np.array([[-sin, cos, 0 * z], [z * cos, z * sin, -out]])
        response = self._network.antenna_patterns(east, south)
        if self.turn != "psi":
            response *= phasor(-2 * angles["psi"])
        if ellipse := self._ellipse:
            major, minor = ellipse.axes(angles[ellipse.parameter])
            radius, _ = ellipse.axes(ellipse.circular)
            response.real *= major / radius
            response.imag *= minor / radius
            if self.turn is None:
                response *= phasor(-self.harmonic * angles["phase"])
        return self._network.delays(direction), response

    def angles(self, cube: np.ndarray) -> dict[str, np.ndarray]:
        """The same draws by name."""
        angles = self._rescaled(cube)
        if self._isotropic:
            (x, y, z), least = self._direction(cube, angles), self._prior["ra"].minimum
            angles["ra"] = least + (np.arctan2(y, x) + self._sidereal - least) % (2 * np.pi)
            angles["dec"] = np.arcsin(np.clip(z, -1, 1))
        return angles

    def cube(self, angles: pd.DataFrame) -> np.ndarray:
        """The inverse of calling: the points (draws, dimensions) that give these angles."""
        cube = {key: self._prior[key].cdf(angles[key].to_numpy()) for key in self._free}
        if self._copies > 1:
            cube["psi"] = cube["psi"] * self._copies % 1
        if self._isotropic:
            x, y, z = self._frame.T @ self._towards(*angles[["ra", "dec"]].to_numpy().T)
            cube |= {"ra": (1 + z) / 2, "dec": np.arctan2(y, x) / (2 * np.pi) % 1}
        return np.reshape(list(cube.values()), (self.dimensions, len(angles))).T

    def turned(self, psi: np.ndarray, turn: np.ndarray, rng: Generator) -> dict[str, np.ndarray]:
        """psi and the angle with exp(i harmonic angle) = `turn`, spread over their priors."""
        name = str(self.turn)
        copy = rng.integers(self._copies, size=psi.shape)
        least = self._prior[name].minimum
        angle = (np.angle(turn) + np.pi * copy - self.harmonic * least) % (2 * np.pi)
        angle += 2 * np.pi * rng.integers(self._cycles, size=psi.shape)
        return {"psi": psi + np.pi / 2 * copy} | {name: least + angle / self.harmonic}

    def _rescaled(self, cube: np.ndarray) -> dict[str, np.ndarray]:
        """The angles, but for those of an isotropic sky, which has axes of its own."""
        shares, angles = dict(zip(self._free, cube, strict=True)), {}
        for key in self.names[2 * self._isotropic :]:
            if key in shares:
                copies = self._copies if key == "psi" else 1
                angles[key] = self._prior[key].rescale(shares[key] / copies)
            else:
                value = 0.0 if key == self.turn else self._prior[key].peak
                angles[key] = np.full(cube.shape[1], value)
        return angles

    def _direction(self, cube: np.ndarray, angles: dict[str, np.ndarray]) -> np.ndarray:
        """Unit vectors (3, draws) that point to the source."""
        if not self._isotropic:
            return self._towards(angles["ra"], angles["dec"])
        height = cube[0]
        ring = 2 * np.sqrt(height * (1 - height)) * phasor(2 * np.pi * cube[1])
        return self._frame @ [ring.real, ring.imag, 2 * height - 1]

    def _towards(self, ra: np.ndarray, dec: np.ndarray) -> np.ndarray:
        ring = np.cos(dec) * phasor((ra - self._sidereal) % (2 * np.pi))
        return np.array([ring.real, ring.imag, np.sin(dec)])


def _cycles(prior: Prior, harmonic: int) -> int:
    """The whole cycles of `harmonic` times an angle that its prior covers evenly, or else 0."""
    if not isinstance(prior, Uniform):
        return 0
    cycles = harmonic * (prior.maximum - prior.minimum) / (2 * np.pi)
    return round(cycles) if abs(cycles - round(cycles)) < 1e-4 else 0
