import bilby
import numpy as np
import pytest
from scipy.special import logsumexp

from followup.errors import FollowupError
from followup.evidence import evidence
from followup.evidence.filters import MatchedFilter
from followup.evidence.samplers import bilby_likelihood
from followup.waveforms import Model, get_model
from tests.followup.evidence import brute_force
from tests.followup.simulate import (
    DETECTORS,
    TRIGGER,
    fast_models,
    inject,
    injection,
    noise,
    response,
    shared_cusp,
)


def signal(name, count, snr, **changes):
    model, network = get_model(name), noise(DETECTORS[:count], seed=5)
    return network, model, inject(network, model, injection(model) | changes, snr)


def assert_agrees(found, expected, error=0.0):
    assert found.converged
    assert abs(found.log_bayes_factor - expected) < 3 * np.hypot(
        found.log_bayes_factor_error, error
    )


def test_the_reference_cusp(shared):
    network = shared_cusp(shared / "evidence" / "cusp.npz")
    found = evidence(network, get_model("cusp"), trigger_time=TRIGGER, time_window=1)
    assert found.log_bayes_factor == pytest.approx(16.70, abs=0.15)


@pytest.mark.parametrize("window", [0.002, 0.1, 0.45])
def test_the_matched_filter_is_bilbys_inner_product_between_samples_too(window):
    network, model, truth = signal("sine_gaussian", 1, 100, frequency=400)
    detector, matched = network[0], MatchedFilter(network, TRIGGER - window, TRIGGER + window)
    filtered = matched([model.polarisations(matched.frequencies, truth)])
    modes = model.modes(detector.frequency_array, detector.frequency_mask, truth)
    samples = matched.width * np.linspace(0, 1, 101)
    times = matched.earliest - detector.start_time + samples * matched.spacing
    shifts = np.exp(-2j * np.pi * np.outer(times, detector.frequency_array))
    plus, cross = ([detector.inner_product(h * s).real for s in shifts] for h in modes.values())
    found = filtered.at(np.zeros(101, int), matched.start + samples[None])[0, 0]
    assert np.abs(found - (plus + 1j * np.array(cross)) / filtered.norm).max() < 2e-3


@pytest.mark.parametrize(
    ("name", "count", "snr"),
    [("cusp", 2, 0), ("cusp", 3, 60), ("sine_gaussian", 2, 20), ("wavelet", 1, 8), ("bbh", 3, 20)],
)
def test_ln_b_is_the_brute_force_integral(name, count, snr):
    row = brute_force.compare(get_model(name), DETECTORS[:count], snr, seed=1, error=0.1)
    assert row["converged"]
    assert abs(row["sigmas"]) < 3


@pytest.mark.parametrize("name", ["damped_sine", "wavelet"])
def test_with_all_else_fixed_ln_b_is_an_integral_over_time(name):
    network, model, truth = signal(name, 2, 10)
    arrival = truth.pop("geocent_time")
    found = evidence(network, model, trigger_time=arrival, time_window=0.004, priors=truth)
    likelihood = bilby_likelihood(network, model)
    times = arrival + np.linspace(-0.004, 0.004, 201)
    values = [likelihood.log_likelihood_ratio(truth | {"geocent_time": time}) for time in times]
    assert_agrees(found, logsumexp(values) - np.log(200))


@pytest.mark.parametrize("parts", [[1], [0.8, 0.6]])
def test_rounding_does_not_fit_a_linear_wave_where_the_detector_is_blind(parts):
    def waveform(frequencies, amplitude):
        return amplitude * np.outer(parts, np.exp(-((frequencies / 300) ** 2)))

    model, network = Model(waveform, {"amplitude": "LogUniform(1e-26, 1e-15)"}), noise(["H1"], 5)
    inject(network, model, {"amplitude": 1}, 14)
    likelihood = bilby_likelihood(network, model)
    effort = {"priors": {"ra": 1, "dec": 0.5}, "error": 0.005, "max_waveforms": 8000}
    for seed in range(3):
        found = evidence(network, model, trigger_time=TRIGGER, seed=seed, **effort)
        best = found.posterior.nlargest(1, "log_likelihood").to_dict("records")[0]
        assert best["log_likelihood"] == pytest.approx(likelihood.log_likelihood_ratio(best), abs=1)


def test_the_whole_sky_is_the_mean_of_its_parts_for_a_loud_signal():
    network, model, truth = signal("wavelet", 2, 40)
    shape = {"frequency": truth["frequency"], "Q": truth["Q"]}
    whole, *halves = (
        evidence(network, model, trigger_time=TRIGGER, priors=shape | sky)
        for sky in ({}, {"dec": "Cosine(0, pi / 2)"}, {"dec": "Cosine(-pi / 2, 0)"})
    )
    assert_agrees(whole, logsumexp([each.log_bayes_factor for each in halves]) - np.log(2), 0.05)


@pytest.mark.parametrize(("name", "count", "snr"), [("wavelet", 3, 30), ("cusp", 1, 300)])
def test_samples_have_bilbys_likelihood_and_reach_the_peak(name, count, snr):
    network, model, truth = signal(name, count, snr)
    posterior = evidence(network, model, trigger_time=TRIGGER, error=0.2).posterior
    likelihood = bilby_likelihood(network, model)
    for row in posterior[:20].to_dict("records"):
        assert row["log_likelihood"] == pytest.approx(
            likelihood.log_likelihood_ratio(row), abs=0.05
        )
        power = network[0].optimal_snr_squared(response(model, network[0], row)).real
        assert row["H1_optimal_snr"] == pytest.approx(power**0.5, rel=1e-4)
    assert posterior.log_likelihood.max() > likelihood.log_likelihood_ratio(truth) - 1


def test_quoted_errors_match_the_scatter_and_a_seed_repeats():
    network, model, _ = signal("cusp", 2, 8)
    runs = [evidence(network, model, trigger_time=TRIGGER, seed=seed) for seed in [0, *range(12)]]
    values = [each.log_bayes_factor for each in runs]
    assert values[0] == values[1]
    quoted = np.mean([each.log_bayes_factor_error for each in runs])
    assert 0.5 < np.std(values[1:], ddof=1) / quoted < 1.6


def test_it_refines_to_the_error_asked_for_or_says_that_it_did_not():
    network, model, _ = signal("cusp", 2, 8)
    fine = evidence(network, model, trigger_time=TRIGGER, error=0.02)
    assert fine.converged and fine.log_bayes_factor_error <= 0.02
    cut = evidence(network, model, trigger_time=TRIGGER, error=0.02, max_waveforms=500)
    assert not cut.converged
    assert np.isnan(cut.to_result("cusp").log_bayes_factor)


def test_both_engines_agree_and_save_as_bilby_results(tmp_path):
    network, model, _ = signal("cusp", 2, 2)
    case = {"trigger_time": TRIGGER, "priors": {"amplitude": "LogUniform(1e-22, 6e-22)"}}
    settings = {"nlive": 50, "sample": "unif", "bound": "none", "dlogz": 0.5}
    nested = evidence(network, model, engine="dynesty", sampler_settings=settings, **case)
    fast = evidence(network, model, **case)
    assert_agrees(fast, nested.log_bayes_factor, nested.log_bayes_factor_error)
    assert list(fast.posterior) == list(nested.posterior)
    assert nested.posterior.geocent_time.between(TRIGGER - 0.1, TRIGGER + 0.1).all()
    noise_evidence = bilby_likelihood(network, model).noise_log_likelihood()
    for found in (fast, nested):
        found.to_result(found.engine).save_to_file(outdir=tmp_path)
        saved = bilby.read_in_result(tmp_path / f"{found.engine}_result.json")
        assert saved.log_evidence == pytest.approx(noise_evidence + found.log_bayes_factor)
        assert saved.posterior.shape == found.posterior.shape


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"time_window": 0.6}, "within the data"),
        ({"time_window": 0}, "must be positive"),
        ({"error": 0}, "must be positive"),
        ({"engine": "fast"}, "no engine 'fast'"),
    ],
)
def test_bad_requests_name_their_cause(arguments, message):
    with pytest.raises(FollowupError, match=message):
        evidence(noise(["H1"], 0), get_model("cusp"), trigger_time=TRIGGER, **arguments)


def test_strain_that_is_not_finite_is_refused():
    network = noise(["H1", "L1"], 0)
    network[1].strain_data._frequency_domain_strain[100] = np.nan
    with pytest.raises(FollowupError, match="L1 needs finite strain"):
        evidence(network, get_model("cusp"), trigger_time=TRIGGER)


@pytest.mark.parametrize("name", ["bns", "eccentric_bbh"])
def test_a_sampler_weighs_the_models_that_have_no_fast_default(name):
    model, network = get_model(name), noise(DETECTORS[:1], seed=5)
    prior = model.prior({}, (20, 448))
    fixed = {key: float(each.rescale(0.6)) for key, each in prior.items()}
    far = {"bns": 2000, "eccentric_bbh": 9000}[name]  # so faint that a few draws do
    priors = fixed | {"luminosity_distance": f"Uniform({far}, {2 * far})"}
    settings = {"nlive": 20, "sample": "unif", "bound": "none", "dlogz": 1}
    nested = evidence(
        network,
        model,
        trigger_time=TRIGGER,
        priors=priors,
        engine="dynesty",
        sampler_settings=settings,
    )
    fast = evidence(
        network, model, trigger_time=TRIGGER, priors=priors, engine="marginalised", error=0.2
    )
    assert_agrees(fast, nested.log_bayes_factor, nested.log_bayes_factor_error)


@pytest.mark.parametrize("name", fast_models())
def test_a_fast_template_has_the_snr_of_the_waveform_anywhere_in_the_prior(name):
    model, network, rng = get_model(name), noise(["H1"], 0, duration=8), np.random.default_rng(0)
    matched, prior = (
        MatchedFilter(network, TRIGGER - 0.1, TRIGGER + 0.1),
        model.prior({}, (20, 448)),
    )
    for _ in range(10):
        values = {key: float(each.rescale(rng.random())) for key, each in prior.items()}
        values |= {model.amplitude: 1.0}
        if model.ellipse:
            values |= {model.ellipse.parameter: model.ellipse.circular, "phase": 0.0}
        modes = model.modes(network.frequencies, network.mask, values).values()
        power = sum(network[0].optimal_snr_squared(each).real for each in modes)
        found = matched([model.template(matched.frequencies, values)], bool(model.ellipse))
        assert found.norm[0] == pytest.approx(power**0.5, rel=2e-4)
