"""One bank of waveforms for many data sets that share a PSD, such as a campaign's.

With the sky fixed, a template is one whitened vector for the whole network, whatever its spins and
modes. Short signals span few dimensions, so each is kept as its coefficients in a small basis.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import joblib
import numpy as np
from bilby.gw.detector import Interferometer
from numpy.random import Generator

from followup.errors import FollowupError
from followup.evidence.problem import Problem
from followup.evidence.proposal import Population
from followup.network import Band, Network
from followup.waveforms.basis import reduced_basis
from followup.waveforms.family import SKY, Model, Priors

MOST_SHAPES = 6  # free parameters, besides amplitude and time
LONGEST = 2.0  # seconds: longer templates have no small basis
PILOT = 2048  # templates that show where more are needed, and that the basis is made from
KERNELS = 200  # of the proposal that the rest are drawn from
TYPICAL_SNR = 6  # at which two templates are judged alike: a bank is for faint signals
LOSS = 1e-6  # the share of the templates' power that the basis may leave out
FEWEST = 256  # templates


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
        shapes = np.reshape(
            [prior[key].rescale(cube[:, i]) for i, key in enumerate(keys)], (len(keys), len(cube))
        ).T
        templates = np.array([template(shape) for shape in shapes])
        snrs = np.maximum(np.linalg.norm(templates, axis=1), 1e-100)
        return shapes, templates / snrs[:, None], snrs

    pilot = rng.random((min(size, PILOT), len(keys)))
    cube, log_weights = _spread(pilot, generate(pilot)[1], size, rng)
    parts = []
    for first in range(0, size, PILOT):
        shapes, templates, snrs = generate(cube[first : first + PILOT])
        if not first:
            basis = reduced_basis(templates, LOSS, np.mean).astype(np.float32)
        parts.append((shapes, templates.astype(np.float32) @ basis.T, snrs))
    return Bank(
        np.array(fingerprint(problem, trigger_time)),
        basis.view(np.complex64).reshape(len(basis), len(network), -1),
        log_weights,
        *map(np.concatenate, zip(*parts, strict=True)),
    )


def _spread(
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


def fingerprint(problem: Problem, trigger_time: float) -> str:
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
