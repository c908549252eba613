import math
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp
from scipy.stats import ks_2samp, logistic, multivariate_normal, qmc

from followup.analysis import analyse, check, locator, prepare, run_fit
from followup.coherence.census import CELLS
from followup.data.injections import inject
from followup.errors import FollowupError
from followup.evidence import Fit, Score, evidence
from followup.evidence.filters import EARTH_RADIUS
from followup.glitch import TWINS, glitch_score, noise_burst, tiling
from followup.glitch.noise_burst import draw_sources
from followup.glitch.population import BROAD_SHARE, population_ratios
from followup.network import isotropic, whiten
from followup.settings import Injection, Settings
from followup.waveforms import get_model
from tests.followup import transients

TIME = 1.3e9


def simulated(seed=0, detectors="H1 L1"):
    settings = Settings(
        detectors=detectors,
        trigger_time=TIME,
        data_source="gaussian",
        psd_source="aLIGO_O4_high",
        model_names=["cusp"],
        duration=2,
        maximum_frequency=500,
        error=0.25,
        seed=seed,
    )
    return settings, prepare(settings)


def tile(network, duration, *span):
    return next(each for each in tiling.tile_all(network, *span) if each.duration == duration)


def random_sources(network, count, rng):
    return draw_sources(network, isotropic(count, rng), rng)


def add_burst(data, seed, snr, detectors=slice(None)):
    """Unpolarised noise in 100 to 200 Hz, for about 0.1 s."""
    network = data.network[detectors]
    f, t = network[0].frequency_array, np.fft.fftfreq(len(network[0].time_array), 1 / 2)
    noise = np.fft.rfft(np.random.default_rng(seed).standard_normal((2, len(t))))
    modes = np.fft.rfft(np.fft.irfft(noise * (abs(f - 150) < 50)) * np.exp(-((t / 0.05) ** 2)))
    place = {"ra": 4.0, "dec": 0.8, "psi": 0.3, "geocent_time": TIME}
    modes = dict(zip(("plus", "cross"), modes, strict=True))
    transients.add(network, [each.get_detector_response(modes, place) for each in network], snr)


def test_noise_pixels_are_independent_with_unit_variance():
    tiles = tile(simulated()[1].network, 1 / 16, TIME, 0.4)
    pixels = tiles.pixels[:, :: tiling.STEPS, 1:-1]
    assert np.mean(np.abs(pixels) ** 2) == pytest.approx(1, abs=0.08)
    assert abs(np.mean(pixels[..., 1:] * pixels[..., :-1].conj())) < 0.08
    assert abs(np.mean(pixels**2)) < 0.08


def test_the_likelihood_is_a_ratio_of_gaussian_densities():
    network = simulated(detectors="H1 L1 V1")[1].network
    tiles = tile(network, 1 / 2, TIME, 0.1)
    box = noise_burst.Box(tiles, tiles.times[1], slice(40, 46), snr=9)
    sources = random_sources(network, 4, np.random.default_rng(0))
    found = noise_burst.log_likelihood(box, sources)
    for value, delays, shape in zip(found, sources.delays, sources.covariances, strict=True):
        turns = np.exp(2j * np.pi * np.outer(delays, tiles.frequencies[box.band]))
        pixels = tiles.pixels[:, box.time, box.band] * turns
        c = np.eye(3) + shape / shape.trace() * 9**2 / (2 * 6)
        real = np.r_[pixels.real, pixels.imag].T
        signal = multivariate_normal(cov=np.block([[c.real, -c.imag], [c.imag, c.real]]) / 2)
        noise = multivariate_normal(cov=np.eye(6) / 2)
        assert value == pytest.approx(np.sum(signal.logpdf(real) - noise.logpdf(real)), abs=1e-3)


def test_sources_are_delayed_and_weighted_as_bilbys():
    network = simulated(detectors="H1 V1")[1].network
    rng = np.random.default_rng(0)
    ours = random_sources(network, 2000, rng)
    theirs = []
    for ra, psi, z, ellipticity, polarised in rng.uniform(
        [0, 0, -1, -1, -1], [6.283, 3.142, 1, 1, 1], (2000, 5)
    ):
        sky = ra, np.arcsin(z), TIME
        plus, cross = (
            [each.antenna_response(*sky, psi, x) for each in network] for x in ("plus", "cross")
        )
        power = np.square(plus) + np.square(cross) * (ellipticity**2 if polarised > 0 else 1)
        delays = [each.time_delay_from_geocenter(*sky) for each in network]
        theirs.append((delays[1] - delays[0], power[1] / power[0]))
    delay, ratio = np.transpose(theirs)
    our_ratio = (ours.covariances[:, 1, 1] / ours.covariances[:, 0, 0]).real
    assert ks_2samp(ours.delays[:, 1], delay).pvalue > 0.01
    assert ks_2samp(our_ratio, ratio).pvalue > 0.01


def test_importance_sampling_agrees_with_a_sum_over_every_box(monkeypatch):
    monkeypatch.setattr(tiling, "DURATIONS", [1 / 8])
    monkeypatch.setattr(tiling, "EDGES", 6)
    monkeypatch.setattr(noise_burst, "SNRS", np.array([8.0, 12.0]))
    _, data = simulated()
    add_burst(data, 0, snr=11)
    tiles = tile(data.network, 1 / 8, TIME, 0.04)
    sources = random_sources(data.network, 4000, np.random.default_rng(5))
    terms = [
        noise_burst.log_likelihood(noise_burst.Box(tiles, time, slice(*band), snr), sources)
        for time in tiles.times
        for band in tiles.bands
        for snr in (8, 12)
    ]
    found = noise_burst.noise_burst_evidence(data.network, TIME, 0.04, seed=0)
    value, error = found.log_bayes_factor, found.log_bayes_factor_error
    assert error < 0.2
    assert value > 10
    assert value == pytest.approx(logsumexp(terms) - np.log(np.size(terms)), abs=0.4)


def glitches(h1, l1, twins, window):
    values = {Fit("pulse", "H1"): h1, Fit("pulse", "L1"): l1, TWINS: twins}
    scores = {fit: Score(math.log(value), 0.1) for fit, value in values.items()}
    return math.exp(glitch_score(scores, window).log_bayes_factor)


def test_the_glitch_evidence_averages_over_which_detectors_glitch():
    assert glitches(20, 3, 500, 0.1) == pytest.approx((20 + 3 + 60) / 3 + 5)


def test_a_wide_window_does_not_favour_a_signal():
    """Ten times the window costs every evidence a factor of ten: a pair of glitches' only once."""
    assert glitches(1e9, 1e9, 1, 0.1) / glitches(1e8, 1e8, 0.1, 1) == pytest.approx(10)


def prior_draws():
    priors = get_model("pulse").prior(None, (20, 1000))
    rng = np.random.default_rng(0)
    draws = pd.DataFrame({key: each.rescale(rng.random(300_000)) for key, each in priors.items()})
    return SimpleNamespace(
        posterior=draws.assign(network_optimal_snr=draws.amplitude / 1e-23), priors=priors
    )


def test_reweighting_to_real_glitches_averages_to_one_over_the_pulses_prior():
    """With no data the posterior is the prior, and no prior can change the evidence."""
    flat = prior_draws()
    census = np.full(CELLS, -2.0)
    census[8:12, 1:5, 4:9] = 0
    assert math.log(population_ratios(flat).mean()) == pytest.approx(0, abs=0.05)
    assert math.log(population_ratios(flat, census).mean()) == pytest.approx(0, abs=0.1)
    flat.posterior = flat.posterior.query("frequency > 400 and width < 0.15")
    gain = math.log(population_ratios(flat).mean())
    assert gain == pytest.approx(math.log(BROAD_SHARE), abs=0.01)


def test_a_glitch_from_overhead_has_the_evidence_of_one_from_the_whole_sky():
    settings, data = simulated()
    add_glitch(data, -0.09, 14, frequency=150, width=0.2)
    ours, _ = run_fit(settings, data, Fit("wavelet", "H1"))
    whole = evidence(data.network[:1], get_model("wavelet"), trigger_time=TIME - 0.05)
    assert ours.log_bayes_factor == pytest.approx(whole.log_bayes_factor, abs=0.5)


@pytest.mark.parametrize("snr", [0, 7, 25])
def test_a_spike_in_one_detector_is_a_sum_over_shapes_times_signs_and_snrs(snr):
    settings, data = simulated(detectors="H1")
    if snr:
        add_glitch(data, 0, snr, frequency=70, width=0.75, phase=np.pi)
    h1 = data.network[0]
    f, white = h1.frequency_array.clip(1), whiten(h1, h1.frequency_domain_strain)
    size = 2**15
    near = abs(h1.start_time + np.arange(size) * h1.duration / size - TIME) < 0.1 + EARTH_RADIUS
    snrs, observed = np.geomspace(0.1, 100, 2000), np.linspace(0, 30, 3001)
    prior = logistic.logpdf(np.log(snrs), np.log(15), 1 / 3) + np.log(np.log(snrs[1] / snrs[0]))
    both_signs = np.logaddexp(*np.multiply.outer([1, -1], np.outer(observed, snrs))) - np.log(2)
    table = logsumexp(both_signs - snrs**2 / 2 + prior, axis=1)

    def average(shapes):
        templates = whiten(h1, np.array(list(shapes)))
        templates /= np.linalg.norm(templates, axis=1, keepdims=True)
        series = (np.fft.ifft(each * white, size, norm="forward").real[near] for each in templates)
        values = [np.interp(abs(each), observed, table) for each in series]
        return logsumexp(values) - np.log(np.size(values))

    cuts = qmc.scale(qmc.Sobol(2, rng=0).random(1024), [1.2, 25], [1.8, 512])
    strings = average(
        f**-alpha * np.exp(np.minimum(0, 1 - f / top)) / (1 + f**-2) ** 4 for alpha, top in cuts
    )
    gaussians = average(np.exp(-((np.pi * tau * f) ** 2)) for tau in np.geomspace(1e-4, 1e-2, 200))
    expected = logsumexp([strings, gaussians], b=[0.98, 0.02]) + np.log1p(EARTH_RADIUS / 0.1)
    found, _ = run_fit(settings, data, Fit("spike", "H1"))
    assert found.converged
    assert found.log_bayes_factor_error < 0.5
    assert found.log_bayes_factor == pytest.approx(expected, abs=3 * found.log_bayes_factor_error)


def test_a_cusp_that_no_model_fits_is_a_signal_by_its_spike():
    settings, data = simulated()
    place = {"f_high": 90, "ra": 4, "dec": 0.8, "psi": 0}
    cusp = Injection(model="cusp", options={"cutoff": "exponential"}, snr=18, parameters=place)
    inject(data.network, cusp, TIME)
    settings = settings.model_copy(update={"model_names": ["sine_gaussian"]})
    found = analyse(settings, data)
    assert (found.verdict.label, found.verdict.model) == ("signal", "unmodelled")
    assert "a spike fits better" in found.verdict.reasons[0]
    assert locator(settings, found.scores) == "pulse"


def test_no_model_takes_the_name_of_a_shape():
    with pytest.raises(FollowupError, match="spike is a shape"):
        check(simulated()[0].model_copy(update={"model_names": ["spike"]}))


def test_a_users_wavelet_prior_holds_on_both_sides():
    settings, data = simulated()
    own = {"model_names": ["wavelet"], "priors": {"wavelet": {"frequency": "Uniform(99, 101)"}}}
    _, found = run_fit(settings.model_copy(update=own), data, Fit("wavelet", "L1"))
    assert found.posterior["frequency"].between(99, 101).all()


def add_glitch(data, delay, snr, detector="H1", **shape):
    shape = {"frequency": 37, "width": 0.55, "phase": 0.3, "ellipticity": 0} | shape
    glitch = Injection(model="pulse", detector=detector, snr=snr, parameters=shape)
    inject(data.network, glitch, TIME + delay)


def test_two_like_tomtes_are_no_signal():
    settings, data = simulated()
    add_glitch(data, 0.002, 12)
    add_glitch(data, -0.002, 11, "L1", phase=0.3 + np.pi)
    assert (
        analyse(settings.model_copy(update={"model_names": ["kink"]}), data).verdict.label
        != "signal"
    )


def test_a_lone_glitch_is_named_by_its_shape_in_one_detector_or_two():
    for detectors in ("H1", "H1 L1"):
        settings, data = simulated(detectors=detectors)
        add_glitch(data, 0, 25)
        verdict = analyse(settings, data).verdict
        assert (verdict.label, verdict.shaped_like) == ("glitch", "pulse")
    assert verdict.unseen_share < 0.05  # the two are aligned, and equally sensitive


def test_a_white_noise_burst_is_a_signal():
    settings, data = simulated()
    add_burst(data, 1, snr=22)
    verdict = analyse(settings, data).verdict
    assert (verdict.label, verdict.model) == ("signal", "unmodelled")


def test_unrelated_bursts_of_the_same_time_and_band_are_no_signal():
    settings, data = simulated()
    add_burst(data, 1, 16, slice(0, 1))
    add_burst(data, 2, 16, slice(1, 2))
    assert analyse(settings, data).verdict.label in ("glitch", "inconclusive")
