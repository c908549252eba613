import numpy as np
import pytest

from followup.analysis import analyse, cleaned, load, prepare
from followup.settings import Settings
from gmmplus.io.config import load_config

TIME = 1.3e9
SKY = {"ra": 4.0, "dec": 0.8, "psi": 0.3}
BINARY = {"chirp_mass": 30, "mass_ratio": 0.8, "chi_1": 0, "chi_2": 0, "theta_jn": 0.4, "phase": 0}


def binary(snr, **changes):
    return {"model": "bbh", "snr": snr, "parameters": BINARY | SKY | changes}


def glitch(delay, snr):
    shape = {
        "frequency": 90,
        "width": 0.7,
        "phase": 1,
        "ellipticity": 0,
        "geocent_time": TIME + delay,
    }
    return {"model": "pulse", "detector": "H1", "snr": snr, "parameters": shape}


def settings(*injections, **changes):
    usual = {"detectors": "H1 L1", "trigger_time": TIME, "data_source": "gaussian", "duration": 4}
    usual |= {"psd_source": "aLIGO_O4_high", "maximum_frequency": 448, "model_names": "bbh"}
    usual |= {"priors": {"bbh": {"chirp_mass": "LogUniform(15, 60)"}}}
    return Settings(**usual | changes, injections=list(injections))


@pytest.mark.parametrize(
    ("delay", "snr", "treatment"),
    [
        (-2, 300, "inpainted"),
        (0.4, 25, "inpainted"),
        (0.08, 30, "subtracted"),
    ],
)
def test_a_glitch_goes_and_the_binary_beside_it_stays(delay, snr, treatment):
    data = prepare(settings(binary(20), glitch(delay, snr)))
    [found] = data.glitches["H1"]
    assert (list(data.glitches), found["treatment"]) == (["H1"], treatment)
    assert (found["time"], found["snr"]) == (
        pytest.approx(delay, abs=0.01),
        pytest.approx(snr, rel=0.15),
    )
    signal = load(settings(binary(20))).network.strain - load(settings()).network.strain
    overlap, power = data.network.products(signal)
    assert overlap.sum() / np.sqrt(power.sum()) == pytest.approx(20, abs=3)


@pytest.mark.parametrize("place", [SKY, {"ra": 1.0, "dec": 0.5, "theta_jn": 1.57}])
def test_nothing_of_a_loud_binary_is_removed(place):
    own = settings(binary(100, chirp_mass=17, **place))
    data = load(own)
    np.testing.assert_array_equal(cleaned(own, data).network.strain, data.network.strain)


def test_two_glitches_at_one_time_are_both_left_to_the_contest():
    assert not prepare(settings(glitch(0, 80), glitch(0.004, 12) | {"detector": "L1"})).glitches


@pytest.mark.parametrize(
    ("name", "label", "words"),
    [("glitch-on-top", "signal", "SNR 13"), ("one-loud-detector", "inconclusive", "like a binary")],
)
def test_real_strain(shared, name, label, words):
    own = load_config(Settings, shared / f"faults/strain/{name}.yaml")
    verdict = analyse(own.model_copy(update={"model_names": ["bbh"], "error": 0.3})).verdict
    assert verdict.label == label and words in verdict.reasons[0]
