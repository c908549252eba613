"""The fast engine against a brute-force integral of bilby's likelihood.

Nothing here adapts or interpolates. Shape, sky and orientation are drawn from the prior. For each
draw, arrival time, amplitude and one angle run over grids, which a random shift keeps unbiased.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from bilby.core.prior import PriorDict
from scipy.special import logsumexp, softmax

from followup.evidence import evidence
from followup.evidence.samplers import bilby_likelihood
from followup.network import Network
from followup.waveforms import Model
from tests.followup.simulate import SKY, TRIGGER, inject, injection, noise, response

BAND = (20, 448)


def _turn(model: Model) -> tuple[str, float]:
    """The angle in which the signal is a sinusoid, and its period."""
    return ("phase", 2 * np.pi / model.ellipse.harmonic) if model.ellipse else ("psi", np.pi)


def integrate(
    network: Network, model: Model, prior: PriorDict, snr: float, error: float, seed: int
) -> tuple[float, float]:
    """ln B and its error. The grids are fine enough for `snr`."""
    rng = np.random.default_rng(seed)
    likelihood = bilby_likelihood(network, model)
    band = network[0].frequency_mask
    noise_scale = np.array([np.sqrt(d.power_spectral_density_array[band]) for d in network])
    noise_scale *= np.sqrt(network[0].duration / 4)
    data = np.array([each.frequency_domain_strain[band] for each in network]) / noise_scale
    name, period = _turn(model)
    window = prior["geocent_time"]
    delays = np.linspace(0, window.maximum - window.minimum, int(32 + 3 * snr), endpoint=False)
    shifts = np.exp(2j * np.pi * np.outer(delays, network.frequencies[band]))
    turns = np.linspace(0, 2 * np.pi, int(16 + 3 * snr), endpoint=False)
    mix, levels = np.array([np.cos(turns), np.sin(turns)]), int(8 + snr)

    def draw(check: bool) -> float:
        point = {key: float(each.rescale(rng.random())) for key, each in prior.items()}
        point |= {model.amplitude: 1, "geocent_time": window.minimum + delays[1] * rng.random()}
        pair = [point, point | {name: point[name] + period / 4}]
        signals = np.array([[response(model, d, each)[band] for d in network] for each in pair])
        signals /= noise_scale
        overlap = (shifts @ (data * signals.conj()).sum(axis=1).T).real @ mix
        flat = signals.reshape(2, -1)
        power = np.einsum("it,ij,jt->t", mix, (flat @ flat.conj().T).real, mix) + 1e-200
        amplitudes = prior[model.amplitude].rescale((np.arange(levels) + rng.random()) / levels)
        scale = amplitudes**model.amplitude_power
        if check:  # that the grid does hold bilby's likelihood
            point[name] += turns[3] * period / (2 * np.pi)
            point["geocent_time"] += delays[5]
            bilby = likelihood.log_likelihood_ratio(point | {model.amplitude: amplitudes[2]})
            ours = overlap[5, 3] * scale[2] - power[3] * scale[2] ** 2 / 2
            rounding = 1e-4 * snr**2  # bilby's GPS times are good to 2e-7 s
            assert np.isclose(ours, bilby, rtol=1e-3, atol=0.02 + rounding), (ours, bilby)
        best = np.clip(overlap / power, scale.min(), scale.max())
        bound = overlap * best - power * best**2 / 2
        times, angles = np.nonzero(bound >= bound.max() - 20)
        terms = np.outer(overlap[times, angles], scale) - np.outer(power[angles], scale**2 / 2)
        return terms.max() + np.log(np.exp(terms - terms.max()).sum() / (overlap.size * levels))

    terms: list[float] = []
    reached = np.inf
    while reached > error and len(terms) < 14 / error**2:
        terms += [draw(check=index == 0) for index in range(300)]
        reached = np.sqrt(max(0, np.sum(softmax(terms) ** 2) - 1 / len(terms)))
    return float(logsumexp(terms) - np.log(len(terms))), float(reached)


def narrowed(
    network: Network, model: Model, truth: dict[str, float], keep: Sequence[str]
) -> dict[str, str]:
    """Uniform priors over which each parameter alone changes the signal by an SNR of about 1.5."""
    signals = [response(model, each, truth) for each in network]

    def change(key: str, value: float) -> float:
        moved = [response(model, each, truth | {key: value}) for each in network]
        parts = zip(network, moved, signals, strict=True)
        return sum(each.optimal_snr_squared(new - old).real for each, new, old in parts) ** 0.5

    value = truth[model.amplitude]
    priors = {model.amplitude: f"LogUniform({value / 3}, {value * 3})"}
    defaults = model.prior({}, BAND)
    for key in set(defaults.non_fixed_keys) - {model.amplitude, _turn(model)[0], *keep}:
        ends = []
        for end in (defaults[key].minimum, defaults[key].maximum):
            while change(key, end) > 1.5:
                end = truth[key] + 0.7 * (end - truth[key])
            ends.append(end)
        priors[key] = f"Uniform({ends[0]}, {ends[1]})"
    return priors


def compare(
    model: Model,
    detectors: Sequence[str],
    snr: float,
    seed: int,
    error: float = 0.07,
    repeat: int = 0,
) -> dict[str, Any]:
    """Noise alone keeps the default priors, and SNR 8 in two detectors keeps the whole sky."""
    network, priors, centre = noise(detectors, seed), {}, TRIGGER
    if snr:
        truth = inject(network, model, injection(model), snr)
        whole_sky = snr < 10 and len(detectors) < 3
        priors = narrowed(network, model, truth, ("ra", "dec") if whole_sky else ())
        centre = SKY["geocent_time"]
    window = 0.12 / max(snr, 4)
    fast = evidence(
        network,
        model,
        trigger_time=centre,
        time_window=window,
        priors=priors,
        error=error,
        seed=seed + repeat,
    )
    ln_b, error = integrate(network, model, fast.priors, snr, error, repeat)
    joint = np.hypot(error, fast.log_bayes_factor_error)
    return {
        "model": model.name,
        "detectors": len(detectors),
        "snr": snr,
        "converged": fast.converged,
        "fast": fast.log_bayes_factor,
        "fast_error": fast.log_bayes_factor_error,
        "brute_force": ln_b,
        "brute_force_error": error,
        "sigmas": (fast.log_bayes_factor - ln_b) / joint,
    }
