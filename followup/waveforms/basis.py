"""Similar waveforms span few dimensions, so a set of them can be kept in a small basis."""

from collections.abc import Callable

import numpy as np


def inner(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Each row's coefficient along each of the others."""
    return (rows.conj() @ others.T).conj()


def reduced_basis(rows: np.ndarray, lost: float, over_rows: Callable) -> np.ndarray:
    """The fewest orthonormal directions that leave out no more energy than `lost`.

    That is of the worst row if `over_rows` is `np.max`, and on average if it is `np.mean`.
    """
    energies, mixtures = np.linalg.eigh(inner(rows, rows).astype(np.result_type(rows, float)))
    kept = over_rows(np.cumsum(np.abs(mixtures) ** 2 * energies, axis=1), axis=0) > lost
    return (mixtures[:, kept] / np.sqrt(energies[kept])).conj().T.astype(rows.dtype) @ rows
