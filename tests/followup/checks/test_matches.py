import tracemalloc

import numpy as np
import pandas as pd
import pytest

from followup.checks.degeneracy import best_matches, degeneracy, match_matrix
from followup.checks.matches import compress, matches
from followup.evidence import evidence
from followup.waveforms import get_model
from tests.followup.simulate import TRIGGER, inject, injection, noise, response

FREQUENCIES = np.arange(20, 256.0)


def brute_force(first, second):
    """The definition, on times so close that a peak loses under 1e-4."""
    first, second = (each / np.linalg.norm(each, axis=1, keepdims=True) for each in (first, second))
    return np.array([np.abs(np.fft.fft(row * second.conj(), 2**15)).max(axis=1) for row in first])


def family(name, count, rng, frequencies=FREQUENCIES):
    u, v = rng.random((2, count, 1))
    shapes = {
        "steps": lambda: frequencies ** (-1 / 3) * (frequencies < 30 + 220 * u),
        "bumps": lambda: np.exp(-(((frequencies - 30 - 200 * u) / (1 + 40 * v)) ** 2)),
        "chirps": lambda: np.exp(1j * (10 + 8 * u) * (frequencies / 20) ** (-5 / 3)) / frequencies,
    }
    delay, phase = rng.normal(size=(2, count, 1))
    return 1e-23 * shapes[name]() * np.exp(2j * np.pi * (frequencies * 0.004 * delay + phase))


@pytest.mark.parametrize(
    "names", [("steps", "steps"), ("steps", "chirps"), ("bumps", "bumps"), ("chirps", "bumps")]
)
def test_matches_equal_a_brute_force(names):
    rng = np.random.default_rng(1)
    first, second = family(names[0], 300, rng), family(names[1], 260, rng)
    found = matches(compress(first), compress(second))
    assert found[::12, ::12] == pytest.approx(brute_force(first[::12], second[::12]), abs=7e-4)


@pytest.mark.parametrize("delay", [0, 0.00037, -0.00037, 0.31, 0.5])
def test_any_time_and_phase_is_found(delay):
    waveform = family("chirps", 1, np.random.default_rng(2))
    moved = 7 * waveform * np.exp(2j * np.pi * FREQUENCIES * delay + 1j)
    assert matches(compress(waveform), compress(moved)).item() == pytest.approx(1, abs=3e-4)


def test_silent_and_disjoint_waveforms_match_nothing():
    low, high = 1.0 * (FREQUENCIES < 50), 1.0 * (FREQUENCIES > 90)
    assert matches(compress([low]), compress([high])).item() == 0
    found = matches(compress([0 * low, low, high]), compress([low]))
    assert found.ravel() == pytest.approx([0, 1, 0], abs=1e-4)


def test_long_waveforms_are_never_all_held():
    frequencies, rng = np.arange(20, 2048, 1 / 32), np.random.default_rng(3)
    phase = 100 * (frequencies / 20) ** (-5 / 3)
    waveform, step = np.exp(1j * phase) / frequencies, np.exp(1e-4j * phase)
    tracemalloc.start()
    found = compress(waveform * (1 + rng.random() * step) for _ in range(400))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(found) == 400
    assert peak < 400 * waveform.nbytes / 5


def test_the_probabilities_are_directed():
    best = best_matches(np.array([[0.98, 0.2], [0.995, 0.3], [0.97, 0.1], [0.5, 0.6]]))
    loose, strict = (degeneracy(["a", "b"], best, threshold) for threshold in (0.97, 0.99))
    assert (loose.p_first_in_second, loose.p_second_in_first, loose.p_deg) == (0.75, 0.5, 0.5)
    assert (strict.p_first_in_second, strict.p_second_in_first, strict.p_deg) == (0.25, 0.5, 0.25)


def test_a_draw_is_projected_on_the_loudest_detector_and_weighed_by_every_psd():
    network, model = noise(["H1", "V1"], 0), get_model("bbh", approximant="IMRPhenomXPHM")
    rng = np.random.default_rng(4)
    prior = model.prior({"chirp_mass": "Uniform(40, 60)"}, (20, 448))
    draws = pd.DataFrame({key: prior[key].rescale(rng.random(4)) for key in prior})
    draws = draws.assign(geocent_time=TRIGGER, H1_optimal_snr=3, V1_optimal_snr=4)
    band = network[0].frequency_mask
    weight = sum(1 / each.power_spectral_density_array[band] for each in network) ** 0.5
    seen = weight * [response(model, network[1], draw)[band] for draw in draws.to_dict("records")]
    found = match_matrix(network, (model, draws), (model, draws.iloc[[2, 0, 2]]))
    assert found == pytest.approx(brute_force(seen, seen[[2, 0, 2]]), abs=1e-3)


def test_a_model_is_degenerate_with_another_run_of_itself_and_not_with_an_unlike_one():
    network, cusp, sine = noise(["H1", "L1"], 1), get_model("cusp"), get_model("sine_gaussian")
    inject(network, cusp, injection(cusp), snr=7)
    first, again, unlike = (
        (model, evidence(network, model, trigger_time=TRIGGER, error=0.25, seed=seed).posterior)
        for seed, model in enumerate([cusp, cusp, sine])
    )
    itself, other = (best_matches(match_matrix(network, first, each)) for each in (again, unlike))
    assert degeneracy([], itself, 0.99).p_deg > 0.95
    assert degeneracy([], other, 0.97).p_deg < 0.05
