"""What each detector saw: by a model's posterior (`modelled`), or by none (`unmodelled`).

Series are whitened, so that the noise has unit variance.
"""

import numpy as np

PERCENTILES = [5, 50, 95]


def match(first: np.ndarray, second: np.ndarray) -> float:
    """The overlap of two sets of whitened series, by (detector, time), as they stand."""
    return float(np.vdot(first, second) / (np.linalg.norm(first) * np.linalg.norm(second) or 1))
