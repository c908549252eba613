from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logsumexp

from followup.errors import FollowupError
from followup.evidence import evidence, get_engine
from followup.evidence.bank import Bank, make_bank
from followup.evidence.samplers import bilby_likelihood
from followup.waveforms import get_model
from tests.followup.simulate import TRIGGER, inject, noise, response

MODEL = get_model("bbh", approximant="IMRPhenomXPHM")
ANGLES = {"theta_jn": 0.8, "phase": 1.5, "phi_12": 3, "phi_jl": 1.5, "ra": 4, "dec": 1, "psi": 0}
FIXED = ANGLES | {"mass_ratio": 0.4, "a_1": 0.8, "a_2": 0.5, "tilt_1": 1.5, "tilt_2": 1}
PRIORS = FIXED | {"chirp_mass": "Uniform(70, 130)", "luminosity_distance": "PowerLaw(2, 2e3, 2e4)"}
CASE = {"trigger_time": TRIGGER, "priors": PRIORS, "error": 0.2}


@pytest.fixture(scope="module")
def bank():
    return make_bank(noise(["H1", "L1"], 0), MODEL, trigger_time=TRIGGER, priors=PRIORS, size=512)


def data(snr):
    network = noise(["H1", "L1"], 1)
    if snr:
        inject(network, MODEL, FIXED | {"chirp_mass": 90, "luminosity_distance": 5000}, snr)
    return network


def on_a_grid(network):
    """Midpoint sums over mass, arrival time and distance, of bilby's inner products."""
    prior, middles = MODEL.prior(PRIORS, (20, 448)), (np.arange(60) + 0.5) / 60
    delays = (np.arange(1000) + 0.5) / 5000 - 0.1
    shifts = np.exp(2j * np.pi * np.outer(delays, network.frequencies))
    scale = 1 / prior["luminosity_distance"].rescale(middles**3)  # denser nearby
    terms = []
    for mass in prior["chirp_mass"].rescale(middles):
        point = FIXED | {"chirp_mass": mass, "luminosity_distance": 1, "geocent_time": TRIGGER}
        pairs = [(each, response(MODEL, each, point)) for each in network]
        power = sum(each.optimal_snr_squared(h).real for each, h in pairs)
        product = sum(
            each.frequency_domain_strain * h.conj() / each.power_spectral_density_array
            for each, h in pairs
        )
        overlap = 4 / network[0].duration * (shifts @ product).real
        terms.append(np.outer(overlap, scale) - power * scale**2 / 2 + np.log(3 * middles**2))
    return logsumexp(terms) - np.log(np.size(terms))


@pytest.mark.parametrize("snr", [0, 7])
def test_a_bank_gives_the_integral_of_bilbys_likelihood(bank, snr):
    network = data(snr)
    found = evidence(network, MODEL, bank=bank, **CASE)
    assert found.converged and found.statistics["waveforms"] == 0
    assert abs(found.log_bayes_factor - on_a_grid(network)) < 3 * found.log_bayes_factor_error
    likelihood = bilby_likelihood(network, MODEL)
    for row in found.posterior[:5].to_dict("records"):
        expected = likelihood.log_likelihood_ratio(row)
        assert row["log_likelihood"] == pytest.approx(expected, abs=0.05)


def test_a_bank_that_is_too_coarse_hands_over_to_the_adaptive_engine(bank):
    network = data(7)
    coarse = replace(bank, basis=bank.basis[-2:], coefficients=bank.coefficients[:, -2:])
    found = evidence(network, MODEL, bank=coarse, **CASE)
    assert found.converged and found.statistics["waveforms"] > 0
    assert abs(found.log_bayes_factor - on_a_grid(network)) < 3 * found.log_bayes_factor_error


@pytest.mark.parametrize(("rate", "snr", "by_bank"), [(256, 8, True), (1024, 30, False)])
def test_a_bank_answers_only_if_its_grid_resolves_the_arrival_time(rate, snr, by_bank):
    network, model = noise(["H1", "L1"], 2, rate=rate), get_model("cusp")
    known = {"ra": 4, "dec": 1, "psi": 0, "f_low": 20, "f_high": 400}
    inject(network, model, known | {"amplitude": 1e-21}, snr)
    case = {"trigger_time": TRIGGER, "priors": known}
    bank = make_bank(network, model, size=1024, **case)
    found, expected = evidence(network, model, bank=bank, **case), evidence(network, model, **case)
    assert (found.statistics["waveforms"] == 0) == by_bank
    assert found.log_bayes_factor == pytest.approx(expected.log_bayes_factor, abs=0.2)


def test_a_saved_bank_serves_only_what_it_was_made_for(bank, tmp_path):
    np.savez(tmp_path / "bank.npz", **vars(bank))
    saved = Bank(**np.load(tmp_path / "bank.npz"))
    first, again = (evidence(data(7), MODEL, bank=each, **CASE) for each in (bank, saved))
    assert first.log_bayes_factor == again.log_bayes_factor
    with pytest.raises(FollowupError, match="made for another"):
        evidence(data(7), MODEL, bank=saved, **CASE | {"priors": PRIORS | {"a_1": 0.7}})
    with pytest.raises(FollowupError, match="made for another"):
        evidence(noise(["H1", "V1"], 1), MODEL, bank=saved, **CASE)


def test_precession_is_fast_only_with_the_sky_and_angles_fixed():
    heavy = {"chirp_mass": "Uniform(70, 200)"}
    assert get_engine("auto").sampler_for(MODEL, heavy | ANGLES, (20, 448)) is None
    assert get_engine("auto").sampler_for(MODEL, heavy, (20, 448)) == "dynesty"
