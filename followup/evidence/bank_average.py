"""The evidence as a bank's mean likelihood.

Only the basis is filtered against the data. One matrix product then gives every template's SNR.
"""

import math

import numpy as np
import scipy.fft
from numpy.random import Generator
from scipy.special import logsumexp, softmax

from followup.errors import FollowupError
from followup.evidence.bank import Bank, fingerprint
from followup.evidence.conditionals import draw_amplitude
from followup.evidence.problem import MARGINALISED, POSTERIOR_SAMPLES, Evidence, Problem, Score
from followup.evidence.proposal import effective_size, resample, tempered
from followup.network import Network

BLOCKS = 64  # each sees its own choice of times, and their scatter gives the error
SCOUTS = 512  # templates that are tried at every time, to find the times worth trying
TIMES = 256  # about the most that a block tries
LEAST_RATE = 4096  # Hz, of the grid of arrival times
COARSEST = 2  # its spacing over the likelihood's width, at which its sum errs by 1%
FEWEST_EFFECTIVE = 50  # templates, below which the error itself is not to be trusted


def average(bank: Bank, problem: Problem, error: float, rng: Generator) -> Evidence:
    """The evidence, from one arrival time and one amplitude drawn for each template."""
    network, model, prior = problem.network, problem.model, problem.prior
    window = prior["geocent_time"]
    trigger_time, reach = window.rescale(0.5), window.width / 2
    if str(bank.fingerprint) != fingerprint(problem, trigger_time):
        raise FollowupError("The bank was made for another model, prior, PSD or segment.")
    spacing = 1 / max(LEAST_RATE, 2 * network[0].sampling_frequency)
    times = np.arange(spacing * rng.random() - reach, reach, spacing)  # unbiased, by its jitter
    by_detector = _filter(bank.basis, network, times, spacing)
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
    values = dict(zip(model.shape_keys(prior), bank.shapes[rows].T, strict=True))
    values |= {model.amplitude: amplitude[rows], "geocent_time": trigger_time + times[cell[rows]]}
    signals = bank.coefficients[rows] * optimal[rows, None]
    parts = bank.basis.transpose(1, 0, 2).copy().view(np.float32)
    power = np.einsum("nk,dkl,nl->nd", signals, parts @ parts.mT, signals, optimize=True)
    overlap = np.einsum("nk,dkn->nd", signals, by_detector[..., cell[rows]])
    lost = np.mean(optimal[rows] ** 2 - power.sum(axis=1))  # to the basis: twice ln B's bias
    effective = effective_size(weights)
    resolved = spacing < COARSEST * _peak_width(bank, signals, network)
    sound = resolved and reached <= error and lost <= error / 2 and effective >= FEWEST_EFFECTIVE
    score = Score(float(logsumexp(log_weight) - math.log(len(weights))), reached, bool(sound))
    counts = {"waveforms": 0, "likelihoods": len(weights), "effective_samples": round(effective)}
    return problem.answer(MARGINALISED, score, problem.samples(values, overlap, power), **counts)


def _filter(basis: np.ndarray, network: Network, times: np.ndarray, spacing: float) -> np.ndarray:
    """(d|basis) by (detector, vector, time), at evenly spaced seconds after the trigger."""
    mask = network.mask
    data = network.whiten(network.strain).compress(mask, axis=1)
    data *= np.exp(2j * np.pi * network.frequencies[mask] * times[0]) / 2
    spectra = np.zeros((len(data), len(basis), len(mask)), np.complex64)
    spectra[..., mask] = data[:, None].astype(np.complex64) * basis.conj().swapaxes(0, 1)
    size = round(network[0].duration / spacing)
    return scipy.fft.irfft(spectra, size, norm="forward")[..., : len(times)]


def _peak_width(bank: Bank, signals: np.ndarray, network: Network) -> float:
    """The seconds to which the data fix the arrival of signals with these coefficients."""
    frequencies = network.frequencies[network.mask]
    spectra = np.abs(np.tensordot(signals[:16].astype(np.float32), bank.basis, 1)) ** 2
    return 1 / (2 * np.pi * math.sqrt(spectra.sum(axis=1).mean(axis=0) @ frequencies**2 + 1))


def _time_odds(snrs: np.ndarray) -> np.ndarray:
    """The chance that a block tries each time, from the scouts' SNRs by (template, time)."""
    odds = tempered(np.maximum(snrs.max(axis=0), 0).astype(float) ** 2 / 2, warmest=0.1)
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
