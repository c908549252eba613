"""How a random burst from a random direction is delayed and correlated between detectors."""

from collections.abc import Sequence
from dataclasses import dataclass

import lal
import numpy as np
from bilby.gw.detector import Interferometer
from scipy.stats import loguniform

# The share of each detector's signal power that the others do not predict. It allows for
# calibration errors, and for PSDs of different shapes within a box.
INCOHERENCE = (0.003, 0.1)


@dataclass(frozen=True)
class Sources:
    delays: np.ndarray  # (sources, detectors): seconds after the first detector
    covariances: np.ndarray  # (sources, detectors, detectors), of the strain, to any scale

    def take(self, rows: np.ndarray) -> "Sources":
        return Sources(self.delays[rows], self.covariances[rows])


def draw_sources(
    interferometers: Sequence[Interferometer], count: int, rng: np.random.Generator
) -> Sources:
    """Isotropic sources: half of them elliptically polarised, and half unpolarised."""
    direction = _unit(rng.standard_normal((count, 3)))
    x = _unit(np.cross(direction, rng.standard_normal((count, 3))))
    y = np.cross(direction, x)
    tensors = np.array([each.detector_tensor for each in interferometers])
    along_x, along_y = (np.einsum("dij,sj->sdi", tensors, axis, optimize=True) for axis in (x, y))
    plus = np.einsum("sdi,si->sd", along_x, x) - np.einsum("sdi,si->sd", along_y, y)
    cross = 2 * np.einsum("sdi,si->sd", along_x, y)
    vertices = np.array([each.vertex for each in interferometers])
    delays = -direction @ (vertices - vertices[0]).T / lal.C_SI

    polarised = _outer(plus + 1j * rng.uniform(-1, 1, (count, 1)) * cross)
    covariances = np.where(rng.random((count, 1, 1)) < 0.5, polarised, _outer(plus) + _outer(cross))
    incoherence = loguniform(*INCOHERENCE).rvs((count, 1, 1), rng)
    return Sources(delays, covariances * (1 - incoherence * (1 - np.eye(len(tensors)))))


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def _outer(responses: np.ndarray) -> np.ndarray:
    return responses[:, :, None] * responses[:, None, :].conj()
