"""The arithmetic that every step shares: monomials of the points, in cache-sized blocks.

A Gaussian's log-density is linear in the monomials of x up to second order, and their sums are
its sufficient statistics. So each half of an EM step is one matrix product.
"""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from numpy.typing import DTypeLike
from threadpoolctl import ThreadpoolController

from gmmplus.cores import map_threads

BLOCK = 1024
_TASK = 8  # blocks; fixed, so that sums do not depend on the number of cores
# Subnormal numbers are slow, and so is NumPy's maximum with a scalar.
_NEGLIGIBLE = np.full(BLOCK, -50, np.float32)
_pairs, _blas = cache(np.triu_indices), cache(ThreadpoolController)


def monomials(points: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    """Rows 1, x_i and x_i x_j for i <= j, from points of shape (features, n)."""
    d, n = points.shape
    rows = np.empty(((d + 1) * (d + 2) // 2, n), dtype)
    rows[0] = 1
    rows[1 : d + 1] = points
    first = d + 1
    for i in range(1, d + 1):
        last = first + d + 1 - i
        np.multiply(rows[i], rows[i : d + 1], out=rows[first:last])
        first = last
    return rows


def pack(forms: np.ndarray) -> np.ndarray:
    """Symmetric quadratic forms in (1, x) as coefficients of the monomials."""
    i, j = _pairs(forms.shape[-1])
    return forms[:, i, j] * np.where(i == j, 1, 2)


def unpack(sums: np.ndarray, d: int) -> np.ndarray:
    """Sums of monomials as the moment matrices of (1, x)."""
    i, j = _pairs(d + 1)
    moments = np.empty((len(sums), d + 1, d + 1))
    moments[:, i, j] = moments[:, j, i] = sums
    return moments


def exponentiate(log_terms: np.ndarray, out: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fill float32 `out` with each column over its largest. Gives their sums, and true log-sums."""
    peak = log_terms.max(axis=0)
    with np.errstate(over="ignore"):
        np.subtract(log_terms, peak, out=out, casting="same_kind")
    np.maximum(out, _NEGLIGIBLE[: len(peak)], out=out)
    np.exp(out, out=out)
    total = out.sum(axis=0)
    return total, peak + np.log(total)


def slices(n: int) -> list[slice]:
    """The blocks of n points."""
    return [slice(first, first + BLOCK) for first in range(0, n, BLOCK)]


def map_blocks[Result](function: Callable[[list[slice]], Result], n: int) -> list[Result]:
    """Share n points among the cores: each call gets a run of consecutive blocks."""
    blocks = slices(n)
    return map_cores(function, [blocks[i : i + _TASK] for i in range(0, len(blocks), _TASK)])


def map_cores[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item]
) -> list[Result]:
    """A thread a core. BLAS keeps to one, or its sums would depend on the number of cores."""
    with _blas().limit(limits=1, user_api="blas"):
        return list(map_threads(function, items))
