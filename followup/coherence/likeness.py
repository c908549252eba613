"""Whether two detectors that fit one wavelet are alike in the detail that the wavelet misses.

The wavelets' lattice is too coarse to tell loud glitches apart. A polarised signal is the same
waveform in both detectors however loud it is, so their difference holds only noise.
"""

import numpy as np

from followup.coherence.cut import Cut, Family, Fit

TERMS = 4  # of the polynomial in ln f that multiplies the wavelet
DEGREES = TERMS - 1.5  # complex ones that are left, once amplitude, phase and delay are fitted
# The mismatch that is usual for a polarised signal, from calibration, and for two glitches.
SIGNAL_MISMATCH, GLITCH_MISMATCH = 0.001, 0.02
FAINTEST = 25  # energy in the fainter detector, below which noise hides such mismatches
UNPOLARISED = 0.1  # the share of signals that differ as much as glitches do


def likeness(cut: Cut, wavelets: Family) -> float:
    """ln of a likelihood ratio, of a signal over glitches, from the two loudest detectors."""
    shape = int(wavelets.energies.sum(axis=0).argmax())
    first, second = np.argsort(-wavelets.energies[:, shape])[:2].tolist()
    if wavelets.energies[second, shape] < FAINTEST:
        return 0.0
    fits = wavelets.fit(first, shape), wavelets.fit(second, shape)
    energy, unrelated = difference(cut, fits, (first, second))
    levels = 1 + np.array([SIGNAL_MISMATCH, GLITCH_MISMATCH]) * unrelated / DEGREES
    signal, glitches = -DEGREES * np.log(levels) - energy / levels
    return float(np.logaddexp(np.log1p(-UNPOLARISED) + signal - glitches, np.log(UNPOLARISED)))


def difference(cut: Cut, fits: tuple[Fit, Fit], pair: tuple[int, int]) -> tuple[float, float]:
    """The energy of the best difference of two detectors, and what it would be were they unrelated.

    `fits` are each one's own, of the same wavelet.
    """
    spectra = cut.middle(fits[0].seconds)[0]
    wavelets = np.array([fit.spectra[k] for fit, k in zip(fits, pair, strict=True)])
    bins = np.flatnonzero(wavelets[0])
    wavelets, logs = wavelets[:, bins], np.log(bins)
    logs -= np.abs(wavelets[0]) ** 2 @ logs
    basis = wavelets[:, None] * np.vander(logs, TERMS, increasing=True).T
    duals = basis.conj()
    noises = np.linalg.inv((duals @ basis.transpose(0, 2, 1)).real + 1e-12 * np.eye(TERMS))
    seen = duals @ spectra[pair, :][:, bins, None]
    first, second = (noises @ seen)[..., 0]
    energies = (seen[..., 0].conj() * [first, second]).real.sum(axis=1).clip(1)
    delayed = 1j * noises[0] @ (duals[0] @ (bins * (first @ basis[0])))
    whiten = np.linalg.inv(np.linalg.cholesky(noises[1] + noises[0] * energies[1] / energies[0]))
    factor = np.vdot(whiten @ first, whiten @ second)
    turned = np.exp(1j * np.angle(factor)) * np.array([first, 1j * first, delayed])
    columns, target = (turned @ whiten.T).view(float).T, (whiten @ second).view(float)
    left = target - columns @ np.linalg.lstsq(columns, target)[0]
    return float(left @ left), float(energies.prod() / energies.sum())
