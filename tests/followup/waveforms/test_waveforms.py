import pickle

import lalsimulation
import numpy as np
import pytest
from bilby.gw import source

from followup.errors import FollowupError
from followup.waveforms import get_model, model_names
from tests.followup.simulate import SKY, injection, noise, response, tabulated

BAND = (20, 448)
FREQUENCIES = np.arange(20, 448, 0.5)


def strain(name, frequencies=FREQUENCIES, options=None, **changes):
    model = get_model(name, **options or {})
    return model.polarisations(frequencies, injection(model) | changes)


def transform(function, start, end, frequencies):
    """The Fourier integral, by the midpoint rule."""
    step = (end - start) / 40_000
    times = start + step * (np.arange(40_000) + 0.5)
    return step * np.exp(-2j * np.pi * np.outer(frequencies, times)) @ function(times)


def assert_same(found, expected, tolerance=1e-4):
    assert np.abs(found - expected).max() < tolerance * np.abs(expected).max()


@pytest.mark.parametrize("name", model_names())
def test_every_model_scales_with_its_amplitude_and_can_go_to_a_worker(name, tmp_path):
    model = pickle.loads(pickle.dumps(get_model(name, **tabulated(tmp_path).get(name, {}))))
    point = {key: each.rescale(0.3) for key, each in model.prior({}, BAND).items()} | SKY
    detector = noise(["H1"], 0)[0]
    assert_same(
        response(model, detector, model.scaled(point, 3)), 3 * response(model, detector, point)
    )


@pytest.mark.parametrize(
    ("name", "generate"),
    [("cusp", lalsimulation.GenerateStringCusp), ("kink", lalsimulation.GenerateStringKink)],
)
def test_the_exponential_cutoff_is_lalsimulations(name, generate):
    series = generate(1e-21, 200, 1 / 4096)[0]
    times = float(series.epoch) + series.deltaT * np.arange(series.data.length)
    some = FREQUENCIES[::60]
    theirs = series.deltaT * np.exp(-2j * np.pi * np.outer(some, times)) @ series.data.data
    assert_same(strain(name, some, {"cutoff": "exponential"})[0], np.abs(theirs), 2e-3)


def test_the_step_cutoff_and_the_slopes():
    for name, alpha in [("cusp", 4 / 3), ("kink", 5 / 3), ("kink_kink", 2)]:
        found = strain(name, np.array([19.0, 100, 201]))[0]
        assert found * 1e21 == pytest.approx([0, 100**-alpha, 0])


def test_memory_is_a_tanh_step():
    some = FREQUENCIES[:300:30]
    slope = transform(lambda t: 1e-21 / 0.003 / np.cosh(t / 0.003) ** 2, -0.1, 0.1, some)
    assert_same(strain("memory_effect", some)[0], slope / (2j * np.pi * some))


def test_damped_sine_is_a_decaying_cosine():
    some = FREQUENCIES[::43]
    expected = transform(
        lambda t: 1e-21 * np.exp(-t / 0.02) * np.cos(300 * np.pi * t), 0, 0.3, some
    )
    assert_same(strain("damped_sine", some)[0], expected)


@pytest.mark.parametrize(("Q", "f_dot"), [(10, 200), (100, -1000), (200, 1000)])
def test_chirplet_is_its_formula_even_where_it_sweeps_out_of_band(Q, f_dot):
    def envelope(u):
        return 1e-21 * np.exp(-(1 - 0.3 * np.tanh(u)) * (u * 300 * np.pi / Q) ** 2)

    def phase(u):
        return 2 * np.pi * (150 * u + f_dot * u**2) + 100 * u**3

    some = FREQUENCIES[::43]
    plus, cross = strain("asymmetric_gaussian_chirplet", Q=Q, f_dot=f_dot)[:, ::43]
    assert_same(plus, transform(lambda u: envelope(u) * np.cos(phase(u)), -1, 1, some), 1e-3)
    assert_same(cross, transform(lambda u: envelope(u) * np.sin(phase(u)), -1, 1, some), 1e-3)


def test_the_triplet_has_the_known_heights():
    def pulses(t):
        shapes = np.exp(-((t[:, None] - [0, 5e-4, 1e-3]) ** 2) / (2 * 2e-4**2))
        return shapes @ [113.05, -298.55, 217.2] / 3.0857e22

    some = np.arange(100.0, 2000, 150)
    found = strain("ccsn_gaussian_triplet", some, luminosity_distance=10)[0]
    assert_same(found, transform(pulses, -0.002, 0.003, some))


@pytest.mark.parametrize(("Q", "ellipticity"), [(1, 0), (9, -0.6)])
def test_the_wavelet_carries_its_hrss(Q, ellipticity):
    found = strain("wavelet", np.arange(0.05, 2000, 0.1), Q=Q, ellipticity=ellipticity)
    assert np.sqrt(2 * 0.1 * np.sum(np.abs(found) ** 2)) / 1e-22 == pytest.approx(1, abs=1e-4)


def test_the_supernova_table_is_read_as_bilby_reads_it(tmp_path):
    options = tabulated(tmp_path)["supernova"]
    theirs = source.supernova(None, 1000, file_path=options["file"])
    expected = np.array([theirs["plus"], theirs["cross"]])[:, 40:896]
    assert_same(strain("supernova", options=options), expected)
    with pytest.raises(FollowupError, match="duration of 2 s"):
        strain("supernova", np.arange(20, 100, 0.25), options)


def test_bbh_is_lalsimulations():
    sun, megaparsec = 1.988409870698051e30, 3.085677581491367e22
    mass_1 = 30 * 1.8**0.2 / 0.8**0.6 * sun
    theirs = lalsimulation.SimInspiralChooseFDWaveform(
        *(mass_1, 0.8 * mass_1, 0, 0, 0.2, 0, 0, -0.1, 1000 * megaparsec, 0.7, 1, 0, 0, 0),
        *(0.5, 20, 1024, 20, None, lalsimulation.IMRPhenomXAS),
    )
    assert_same(strain("bbh"), np.array([each.data.data[40:896] for each in theirs]))


@pytest.mark.parametrize(
    ("approximant", "fast", "spin"),
    [
        ("IMRPhenomXAS", True, "chi_1"),
        ("IMRPhenomD", True, "chi_1"),
        ("IMRPhenomXHM", False, "chi_1"),
        ("IMRPhenomXPHM", False, "tilt_1"),
    ],
)
def test_the_approximant_decides_spins_and_engine(approximant, fast, spin):
    model = get_model("bbh", approximant=approximant)
    assert model.fast == fast
    assert spin in model.priors


def test_the_longest_binary_fits_its_extent():
    before, _ = get_model("bbh").extent({}, BAND)
    frequencies = np.arange(20, 21, 1 / 64)
    plus = strain("bbh", frequencies, chirp_mass=9, mass_ratio=1, chi_1=0.9, chi_2=0.9)[0]
    lead = np.angle(plus[1] / plus[0]) * 64 / (2 * np.pi)
    assert 0.8 * before < lead < before


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("cups", {}, "no model 'cups'.*cusp"),
        ("cusp", {"cut": "step"}, "options are: cutoff"),
        ("cusp", {"cutoff": "smooth"}, "step or exponential"),
        ("bbh", {"approximant": "Phenom"}, "no approximant"),
        ("bbh", {"approximant": "NRSur7dq4"}, "NRSur7dq4_v1.0.h5.*LAL_DATA_PATH"),
        ("supernova", {}, "file"),
        ("supernova", {"file": "absent.txt", "frequency_step": 1}, "absent.txt"),
    ],
)
def test_bad_requests_name_their_cause(name, options, message, monkeypatch):
    monkeypatch.delenv("LAL_DATA_PATH", raising=False)
    with pytest.raises(FollowupError, match=message):
        get_model(name, **options)


def test_a_package_adds_a_model_through_its_entry_point(tmp_path, monkeypatch):
    (tmp_path / "my_bursts.py").write_text(
        "from followup.waveforms import Model\n"
        "def flat(height=1):\n"
        "    return Model(lambda f, amplitude: amplitude * height + 0 * f, {'amplitude': 1})\n"
    )
    about = tmp_path / "my_bursts-1.dist-info"
    about.mkdir()
    (about / "METADATA").write_text("Name: my_bursts\nVersion: 1\n")
    (about / "entry_points.txt").write_text("[followup.models]\nflat = my_bursts:flat\n")
    monkeypatch.syspath_prepend(tmp_path)
    model = get_model("flat", height=2)
    assert (model.name, model.options) == ("flat", {"height": 2})
    assert np.all(model.polarisations(FREQUENCIES, {"amplitude": 3}) == 6)
