"""One bank of waveforms for many data sets that share a PSD, such as a campaign's.

With the sky fixed, a template is one whitened vector for the whole network, whatever its spins and
modes. Short signals span few dimensions, so each is kept as its coefficients in a small basis.
Only that is filtered against the data, and one matrix product then gives every template's SNR.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import joblib
import numpy as np
import scipy.fft
from bilby.gw.detector import Interferometer
from numpy.random import Generator
from scipy.special import logsumexp, softmax

from followup.errors import FollowupError
from followup.evidence.conditionals import draw_amplitude
from followup.evidence.problem import MARGINALISED, POSTERIOR_SAMPLES, Evidence, Problem, Score
from followup.evidence.proposal import Population, effective_size, resample, tempered
from followup.network import Band, Network
from followup.waveforms.basis import reduced_basis
from followup.waveforms.family import SKY, Model, Priors

MOST_SHAPES = 6  # free parameters, besides amplitude and time
LONGEST = 2.0  # seconds: longer templates have no small basis
PILOT = 2048  # templates that show where more are needed, and that the basis is made from
KERNELS = 200  # of the proposal that the rest are drawn from
TYPICAL_SNR = 6  # at which two templates are judged alike: a bank is for faint signals
LOSS = 1e-6  # the share of the templates' power that the basis may leave out
FEWEST = 256  # templates in a bank

BLOCKS = 64  # each sees its own choice of times, and their scatter gives the error
SCOUTS = 512  # templates that are tried at every time, to find the times worth trying
TIMES = 256  # about the most that a block tries
WARMEST = 0.1  # the least power of the scouts' likelihood that those times follow
LEAST_RATE = 4096  # Hz, of the grid of arrival times
COARSEST = 2  # its spacing over the likelihood's width, at which its sum errs by 1%
FEWEST_EFFECTIVE = 50  # templates, below which the error itself is not to be trusted


@dataclass(frozen=True)
class Bank:
    """Arrays only, so that `np.savez` can keep it."""

    fingerprint: np.ndarray  # of the model, priors, PSD and segment
    basis: np.ndarray  # (vector, detector, frequency), whitened, arriving at the trigger time
    log_weights: np.ndarray  # prior density over the density that the templates were drawn with
    shapes: np.ndarray  # (template, parameter)
    coefficients: np.ndarray  # (template, vector), of the templates scaled to SNR 1
    snrs: np.ndarray  # of the templates, where the amplitude parameter is 1


def suits_bank(model: Model, priors: Priors | None, band: Band) -> bool:
    """Whether the model is costly and short, with its sky fixed and few parameters free."""
    prior = model.prior(priors, band)
    shapes, seconds = len(model.shape_keys(prior)), sum(model.longest(prior, band))
    small = shapes <= MOST_SHAPES and seconds < LONGEST
    return not model.fast and small and all(prior[key].is_fixed for key in SKY)


def make_bank(
    interferometers: Sequence[Interferometer],
    model: Model,
    *,
    trigger_time: float,
    priors: Priors | None = None,
    size: int = 65536,
    seed: int = 0,
) -> Bank:
    """`size` templates that cover the prior. Only the strain's grid and PSD are used."""
    network = Network(interferometers)
    prior = model.prior(priors, network.band)
    if not all(prior[key].is_fixed for key in SKY) or size < FEWEST:
        raise FollowupError(f"A bank needs ra, dec and psi fixed, and {FEWEST} or more templates.")
    problem, rng = Problem(network, model, prior), np.random.default_rng(seed)
    keys = model.shape_keys(prior)
    fixed = problem.fixed | {model.amplitude: 1.0, "geocent_time": trigger_time}
    frequencies, mask = network.frequencies, network.mask
    transfers = {}
    for mode in ("plus", "cross"):
        responses = [each.get_detector_response({mode: mask + 0j}, fixed) for each in network]
        transfers[mode] = network.whiten(responses).compress(mask, axis=1)

    def template(shape: np.ndarray) -> np.ndarray:
        modes = model.modes(frequencies, mask, fixed | dict(zip(keys, shape, strict=True)))
        signal = np.sum([transfers[mode] * modes[mode][mask] for mode in modes], axis=0)
        return signal.view(float).ravel()

    def generate(cube: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        shapes = np.reshape(prior.rescale(keys, cube.T), cube.T.shape).T
        templates = np.array([template(shape) for shape in shapes])
        snrs = np.maximum(np.linalg.norm(templates, axis=1), 1e-100)
        return shapes, templates / snrs[:, None], snrs

    pilot = rng.random((min(size, PILOT), len(keys)))
    cube, log_weights = _even_cover(pilot, generate(pilot)[1], size, rng)
    parts = []
    for first in range(0, size, PILOT):
        shapes, templates, snrs = generate(cube[first : first + PILOT])
        if not first:
            basis = reduced_basis(templates, LOSS, np.mean).astype(np.float32)
        parts.append((shapes, templates.astype(np.float32) @ basis.T, snrs))
    return Bank(
        np.array(_fingerprint(problem, trigger_time)),
        basis.view(np.complex64).reshape(len(basis), len(network), -1),
        log_weights,
        *map(np.concatenate, zip(*parts, strict=True)),
    )


def _even_cover(
    pilot: np.ndarray, templates: np.ndarray, size: int, rng: Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Points of the unit cube and their log weights: more of them where a template has few alike.

    Under the prior itself, a signal from a rare corner would find a handful of templates.
    """
    alike = np.exp(TYPICAL_SNR**2 * (templates @ templates.T - 1)).sum(axis=1)
    proposal = Population(pilot, -np.log(alike), np.zeros(len(pilot))).proposal(1, KERNELS, rng)
    points, log_density = proposal.draw(20 * size, rng)  # a tenth or more fall inside the cube
    inside = np.flatnonzero(np.isfinite(log_density))
    return points[inside[:size]], math.log(len(inside) / len(points)) - log_density[inside[:size]]


def _fingerprint(problem: Problem, trigger_time: float) -> str:
    """In single precision, so that it holds on another machine."""
    model, prior = problem.model, problem.prior
    quantiles = [
        (key, np.float32(prior[key].rescale(np.array([0.1, 0.4, 0.9]))).tobytes())
        for key in prior
        if key != "geocent_time"
    ]
    grids = [
        f"{each.name} {each.start_time:.4f} {each.duration:g} {each.sampling_frequency:g}".encode()
        + np.float32(each.amplitude_spectral_density_array[each.frequency_mask]).tobytes()
        for each in problem.network
    ]
    options = {key: str(value) for key, value in model.options.items() if "file" not in key}
    return joblib.hash((model.name, options, quantiles, grids, f"{trigger_time:.4f}"))


def bank_evidence(bank: Bank, problem: Problem, error: float, rng: Generator) -> Evidence:
    """The bank's mean likelihood, with one arrival time and one amplitude drawn a template."""
    network, model, prior = problem.network, problem.model, problem.prior
    window = prior["geocent_time"]
    trigger_time, reach = window.rescale(0.5), window.width / 2
    if str(bank.fingerprint) != _fingerprint(problem, trigger_time):
        raise FollowupError("The bank was made for another model, prior, PSD or segment.")
    spacing = 1 / max(LEAST_RATE, 2 * network[0].sampling_frequency)
    times = np.arange(spacing * rng.random() - reach, reach, spacing)  # unbiased, by its jitter
    by_detector = _filter_basis(bank.basis, network, times, spacing)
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


def _filter_basis(
    basis: np.ndarray, network: Network, times: np.ndarray, spacing: float
) -> np.ndarray:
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
    odds = tempered(np.maximum(snrs.max(axis=0), 0).astype(float) ** 2 / 2, WARMEST)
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
