"""One coherent signal against a glitch in each detector, in milliseconds.

`contest` weighs a `cut` of whitened strain. Signals and glitches alike are `wavelets` or `boxes`,
and a signal in one detector has `echoes` in the others. The prior is flat in ln frequency, ln
length and ln SNR, with one transient a second; `census` puts a run's own glitches in its place.

The weights are an array of (triggers, families, 1 + 4 detectors), which needs only NumPy to read.
"""

import numpy as np

FAMILIES = 2  # wavelets and boxes
FAINTEST, LOUDEST = 5.0, 500.0  # SNRs: the ends of the prior


def shape_of(detectors: int) -> tuple[int, int]:
    """That of one trigger's weights."""
    return FAMILIES, 1 + 4 * detectors


def parts(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """ln of the evidence over noise for a signal and for each detector's glitch, by family.

    Last comes each glitch's frequency, length and SNR, from 0 to 1 evenly under the prior.
    """
    weights = weights.astype(float)
    each = weights[..., 1:].reshape(*weights.shape[:2], weights.shape[2] // 4, 4)
    return weights[..., 0], each[..., 0], each[..., 1:]


def log_coherence(weights: np.ndarray, log_rates: np.ndarray | float = 0) -> np.ndarray:
    """ln of the odds of one signal against a glitch, or noise alone, in each detector.

    `log_rates` multiplies each glitch's prior. NaN weights, for want of strain, give NaN.
    """
    signals, glitches, _ = parts(weights)
    with np.errstate(invalid="ignore"):
        apart = np.logaddexp.reduce(glitches + log_rates, axis=1, initial=0).sum(axis=1)
        return np.logaddexp.reduce(signals, axis=1) - apart
