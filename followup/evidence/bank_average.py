"""The evidence as a bank's mean likelihood.

Only the basis is filtered against the data. One matrix product then gives every template's SNR.
"""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
import scipy.fft
from bilby.core.prior import PriorDict
from bilby.gw.detector import Interferometer
from numpy.random import Generator
from scipy.special import logsumexp, softmax

from followup.errors import FollowupError
from followup.evidence.bank import Bank, fingerprint, shape_keys, whiten
from followup.evidence.conditionals import draw_amplitude
from followup.evidence.marginalised import POSTERIOR_SAMPLES
from followup.evidence.proposal import effective_size, resample
from followup.evidence.result import Estimate, with_snrs
from followup.waveforms.model import Model, band_mask

BLOCKS = 64  # each sees its own choice of times, and their scatter gives the error
SCOUTS = 512  # templates that are tried at every time, to find the times worth trying
TIMES = 256  # about the most that a block tries
LEAST_RATE = 4096  # Hz, of the grid of arrival times
COARSEST = 2  # its spacing over the likelihood's width, at which its sum errs by 1%
FEWEST_EFFECTIVE = 50  # templates, below which the error itself is not to be trusted


def average(
    bank: Bank,
    interferometers: Sequence[Interferometer],
    model: Model,
    prior: PriorDict,
    error: float,
    rng: Generator,
) -> Estimate:
    """The evidence, from one arrival time and one amplitude drawn for each template."""
    window = prior["geocent_time"]
    trigger_time, reach = window.rescale(0.5), window.width / 2
    if str(bank.fingerprint) != fingerprint(interferometers, model, prior, trigger_time):
        raise FollowupError("The bank was made for another model, prior, PSD or segment.")
    spacing = 1 / max(LEAST_RATE, 2 * interferometers[0].sampling_frequency)
    times = np.arange(spacing * rng.random() - reach, reach, spacing)  # unbiased, by its jitter
    by_detector = _filter(bank.basis, interferometers, times, spacing)
    series = by_detector.sum(axis=0)
    odds = _time_odds(bank.coefficients[:SCOUTS] @ series)
    blocks = np.array_split(bank.coefficients, BLOCKS)
    draws = [_draw_times(block, series, odds, rng) for block in blocks]
    cell, snr, log_weight = map(np.concatenate, zip(*draws, strict=True))

    exponent = model.amplitude_power
    amplitude, log_amplitude = draw_amplitude(
        prior[model.amplitude], exponent, snr * bank.snrs, bank.snrs**2, rng
    )
    optimal = bank.snrs * amplitude**exponent
    log_weight += log_amplitude + bank.log_weights + math.log(spacing / window.width)
    log_weight += optimal * (snr - optimal / 2)
    weights = softmax(log_weight)
    shares = [part.sum() for part in np.array_split(weights, BLOCKS)]
    reached = math.sqrt(BLOCKS * np.var(shares, ddof=1))

    rows = resample(weights, POSTERIOR_SAMPLES, rng)
    values = dict(zip(shape_keys(model, prior), bank.shapes[rows].T, strict=True))
    values |= {model.amplitude: amplitude[rows], "geocent_time": trigger_time + times[cell[rows]]}
    values |= {key: prior[key].peak for key in prior.fixed_keys}
    signals = bank.coefficients[rows] * optimal[rows, None]
    parts = bank.basis.transpose(1, 0, 2).copy().view(np.float32)
    power = np.einsum("nk,dkl,nl->nd", signals, parts @ parts.mT, signals, optimize=True)
    overlap = np.einsum("nk,dkn->nd", signals, by_detector[..., cell[rows]])
    lost = np.mean(optimal[rows] ** 2 - power.sum(axis=1))  # to the basis: twice ln B's bias
    effective = effective_size(weights)
    resolved = spacing < COARSEST * _peak_width(bank, signals, interferometers)
    names = [each.name for each in interferometers]
    return Estimate(
        float(logsumexp(log_weight) - math.log(len(weights))),
        reached,
        bool(resolved and reached <= error and lost <= error / 2 and effective >= FEWEST_EFFECTIVE),
        with_snrs(pd.DataFrame({key: values[key] for key in prior}), names, overlap, power),
        {"waveforms": 0, "likelihoods": len(weights), "effective_samples": round(effective)},
    )


def _filter(
    basis: np.ndarray, interferometers: Sequence[Interferometer], times: np.ndarray, spacing: float
) -> np.ndarray:
    """(d|basis) by (detector, vector, time), at evenly spaced seconds after the trigger."""
    first, mask = interferometers[0], band_mask(interferometers)
    data = whiten(interferometers, [each.frequency_domain_strain for each in interferometers])
    data *= np.exp(2j * np.pi * first.frequency_array[mask] * times[0]) / 2
    spectra = np.zeros((len(data), len(basis), len(mask)), np.complex64)
    spectra[..., mask] = data[:, None].astype(np.complex64) * basis.conj().swapaxes(0, 1)
    return scipy.fft.irfft(spectra, round(first.duration / spacing), norm="forward")[
        ..., : len(times)
    ]


def _peak_width(
    bank: Bank, signals: np.ndarray, interferometers: Sequence[Interferometer]
) -> float:
    """The seconds to which the data fix the arrival of signals with these coefficients."""
    frequencies = interferometers[0].frequency_array[band_mask(interferometers)]
    spectra = np.abs(np.tensordot(signals[:16].astype(np.float32), bank.basis, 1)) ** 2
    return 1 / (2 * np.pi * math.sqrt(spectra.sum(axis=1).mean(axis=0) @ frequencies**2 + 1))


def _time_odds(snrs: np.ndarray) -> np.ndarray:
    """The chance that a block tries each time, from the scouts' SNRs by (template, time)."""
    log_likelihood = np.maximum(snrs.max(axis=0), 0).astype(float) ** 2 / 2
    odds = np.mean([softmax(power * log_likelihood) for power in (1, 0.5, 0.1)], axis=0)
    return np.clip(TIMES * odds, 1 / len(odds), 1)


def _draw_times(
    templates: np.ndarray, series: np.ndarray, odds: np.ndarray, rng: Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A time for each template, by its best-fitting likelihood; the SNR there; the log weight."""
    tried = np.flatnonzero(rng.random(len(odds)) < odds)
    snrs = templates @ series[:, tried]
    best = np.square(np.maximum(snrs, 0)) / 2
    best -= best.max(axis=1, keepdims=True)
    total = np.cumsum(np.exp(np.maximum(best, -60)) / odds[tried].astype(np.float32), axis=1)
    rows = np.arange(len(templates))
    pick = (total < total[:, -1:] * rng.random((len(rows), 1), np.float32)).sum(axis=1)
    return tried[pick], snrs[rows, pick], np.log(total[:, -1], dtype=float) - best[rows, pick]
