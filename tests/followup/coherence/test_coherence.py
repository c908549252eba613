import numpy as np
import pytest
from scipy import integrate, stats
from scipy.special import logsumexp

from followup.coherence import FAINTEST, LOUDEST, log_coherence, parts, shape_of
from followup.coherence.boxes import boxes
from followup.coherence.census import Census
from followup.coherence.contest import log_evidence, weigh
from followup.coherence.cut import SECONDS, Cut
from followup.coherence.echoes import Echoes
from followup.coherence.likeness import DEGREES, difference
from followup.coherence.wavelets import wavelets
from followup.data.stretch import GAIN_FREQUENCIES as HERTZ
from followup.data.stretch import RATE

LH = ("L1", "H1")
GAIN = np.exp(-((np.log(HERTZ.clip(1) / 130) / 0.9) ** 2) / 2) * ((HERTZ > 16) & (HERTZ < 1000))
TIME = np.arange(SECONDS * RATE) / RATE - SECONDS / 2


def sine_gaussian(frequency, q):
    return np.exp(-(((HERTZ - frequency) * q / frequency) ** 2) / 2)


def burst(seed, seconds=0.1):
    rng = np.random.default_rng(seed)
    band = np.fft.irfft(np.fft.rfft(rng.standard_normal(len(TIME))) * (abs(HERTZ - 300) < 50))
    return np.fft.rfft(np.fft.ifftshift(band * np.exp(-((TIME / seconds) ** 2) / 2)))


CUSP = HERTZ.clip(1) ** (-4 / 3) * np.exp(-HERTZ / 400)


def seen(spectrum, snr, delay=0.0, gain=GAIN):
    series = np.fft.fftshift(np.fft.irfft(spectrum * gain * np.exp(-2j * np.pi * HERTZ * delay)))
    return snr * series / np.linalg.norm(series)


def cut_of(series, frequency, duration=0.02, seed=None, gains=None):
    values = np.array(series)
    if seed is not None:
        values += np.random.default_rng(seed).standard_normal(values.shape)
    gains = np.array(gains or [GAIN] * len(values))
    return Cut(values.astype("f4"), gains.astype("f4"), frequency, duration)


def coherence(cut, detectors=LH):
    return log_coherence(weigh(cut, detectors)[None])[0]


@pytest.mark.parametrize(
    ("spectrum", "frequency", "duration"),
    [
        (CUSP, 70, 0.02),
        (np.ones_like(HERTZ), 200, 0.01),
        (sine_gaussian(849, 3), 700, 0.01),
        (sine_gaussian(153, 9), 153, 0.02),
        (sine_gaussian(70, 100), 70, 0.15),
    ],
)
def test_a_wavelet_holds_nearly_all_the_energy_of_a_simple_burst(spectrum, frequency, duration):
    cut = cut_of([seen(spectrum, 20, delay) for delay in (0, 0.00731)], frequency, duration)
    np.testing.assert_allclose(2 * wavelets(cut).energies.max(axis=1) / 20**2, 0.98, atol=0.03)


def test_noise_has_unit_energy_in_each_pixel_of_a_box():
    family = boxes(cut_of(np.zeros((2, len(TIME))), 300, 0.1, seed=0))
    large = family.pixels > 300
    assert np.median(family.energies[:, large] / family.pixels[large]) == pytest.approx(1, abs=0.07)


@pytest.mark.parametrize(("energy", "pixels"), [(60, 1), (200, 10), (900, 300)])
def test_the_evidence_is_the_integral_over_loudness(energy, pixels):
    closed = log_evidence(np.array(energy), np.array(pixels))

    def density(log_snr):
        level = 1 + np.exp(2 * log_snr) / 2 / pixels
        return np.exp(energy - energy / level - pixels * np.log(level) - closed)

    limits = np.log([FAINTEST, LOUDEST])
    total = integrate.quad(density, *limits, points=np.linspace(*limits, 30), limit=200)[0]
    assert total / np.diff(limits)[0] == pytest.approx(1, abs=0.1)


def test_an_echo_is_the_conditional_of_the_joint_gaussian():
    rng, pixels, gain = np.random.default_rng(0), 5, 0.8
    first, second = 4 * rng.standard_normal((2, pixels, 2)).view(complex)[..., 0]
    factors, unpredicted = np.array([-0.9 + 0.2j, 0.3j]), np.array([0.01, 0.6])
    energy = np.vdot(first, first).real
    variance = energy / pixels - 1

    def log_density(values, covariance):
        real = np.block([[covariance.real, -covariance.imag], [covariance.imag, covariance.real]])
        return stats.multivariate_normal(cov=real / 2).logpdf(np.r_[values.real, values.imag].T)

    terms = []
    for factor, extra in zip(gain * factors, gain**2 * unpredicted, strict=True):
        signal = np.array([[1, factor.conj()], [factor, abs(factor) ** 2 + extra]])
        joint = log_density(np.array([first, second]), np.eye(2) + variance * signal)
        terms.append(
            (joint - log_density(np.array([first, second]), np.diag([1 + variance, 1]))).sum()
        )
    overlap = np.array([np.vdot(first, second) / energy**0.5])
    found = Echoes(np.zeros(2, int), factors, unpredicted).log_ratio(
        energy, overlap, np.array([np.vdot(second, second).real]), pixels, gain
    )
    assert found == pytest.approx(logsumexp(terms) - np.log(2), abs=1e-6)


@pytest.mark.parametrize("snr", [20, 100])
def test_the_difference_of_one_waveform_is_noise_however_loud(snr):
    energies, other = [], GAIN * (HERTZ / 130) ** 0.3
    for seed in range(40):
        series = [seen(CUSP, snr), seen(CUSP * np.exp(2j), 0.7 * snr, 0.004, other)]
        cut = cut_of(series, 70, seed=seed, gains=[GAIN, other])
        family = wavelets(cut)
        shape = family.energies.sum(axis=0).argmax()
        energies.append(difference(cut, (family.fit(0, shape), family.fit(1, shape)), (0, 1))[0])
    assert stats.kstest(energies, stats.gamma(DEGREES).cdf).pvalue > 0.01


@pytest.mark.parametrize("snr", [12, 40, 400])
@pytest.mark.parametrize(
    ("spectrum", "other", "frequency", "duration"),
    [
        (CUSP, sine_gaussian(120, 3), 80, 0.02),
        (sine_gaussian(235, 9), sine_gaussian(270, 9), 240, 0.02),
        (burst(0), burst(1), 300, 0.07),
        (burst(0, 0.3), burst(1, 0.3), 300, 0.2),
    ],
)
def test_a_signal_beats_unlike_glitches_and_a_delay_that_light_cannot_have(
    spectrum, other, frequency, duration, snr
):
    def pair(second, delay):
        series = [seen(spectrum, snr), -seen(second, 0.9 * snr, delay)]
        return coherence(cut_of(series, frequency, duration, seed=snr))

    assert pair(spectrum, 0.004) > max(7, pair(other, 0.004) + 5, pair(spectrum, 0.025) + 5)


def test_a_third_detector_adds_evidence_if_it_agrees_and_costs_little_if_deaf():
    def with_virgo(spectrum, snr, gain):
        series = [seen(CUSP, 15), -seen(CUSP, 14, 0.004), seen(spectrum, snr, -0.015)]
        cut = cut_of(series, 70, seed=1, gains=[GAIN, GAIN, gain * GAIN])
        return coherence(cut, (*LH, "V1"))

    two = coherence(cut_of([seen(CUSP, 15), -seen(CUSP, 14, 0.004)], 70, seed=1))
    assert with_virgo(CUSP, 10, 0.6) > two + 3
    assert with_virgo(CUSP, 0, 0.05) == pytest.approx(two, abs=2)


@pytest.mark.parametrize(("frequency", "duration"), [(20, 0), (20, 9), (1024, 0), (1024, 9)])
def test_the_weights_are_finite_at_the_ends_of_the_band(frequency, duration):
    for gain in (GAIN, GAIN * (HERTZ < 448)):
        cut = cut_of([seen(CUSP, 3000), 0 * TIME], frequency, duration, 0, [gain, gain])
        assert np.isfinite(weigh(cut, LH)).all()


def test_a_census_counts_each_glitch_once_and_integrates_to_their_rate():
    rng, seconds = np.random.default_rng(0), 5000
    weights = np.zeros((2000, *shape_of(2)), "f4")
    weights[:, 0, 1:] = rng.normal(0.4, 0.06, (2000, 8))
    weights[:, 0, 1::4] = 50
    times = np.repeat(2.0 * np.arange(2000)[:, None], 2, axis=1)
    census = Census.take(weights, times, seconds)
    again = Census.take(np.tile(weights, (3, 1, 1)), np.r_[times, times + 0.01, times], seconds)
    np.testing.assert_allclose(again.log_rates, census.log_rates, atol=1e-5)
    assert np.exp(census.log_rates[0, 0]).mean() == pytest.approx(2000 / seconds, rel=0.01)
    usual = census.at(weights)[:, 0].mean()
    weights[:, 0, 2] = 0.9
    assert parts(weights)[2][0, 0, 0, 0] == pytest.approx(0.9)
    assert census.at(weights)[:, 0, 0].max() < usual - 5
