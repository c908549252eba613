import numpy as np
import pytest

from followup.network import whitened
from followup.reconstruction import match
from followup.reconstruction.spectrogram import Frame
from followup.reconstruction.unmodelled import reconstruct
from followup.waveforms import get_model
from tests.followup.simulate import DETECTORS, SKY, TRIGGER, inject, injection, noise, response


def test_a_frame_gives_its_series_back_and_noise_unit_variance():
    series, frame = np.random.default_rng(0).standard_normal(4096), Frame(64, 1024, (0, 512))
    np.testing.assert_allclose(frame.synthesise(frame.analyse(series)), series, atol=1e-12)
    assert np.mean(np.abs(frame.analyse(series)) ** 2) == pytest.approx(1, abs=0.06)


def test_noise_has_no_reconstruction():
    assert reconstruct(noise(DETECTORS[:2], 0), TRIGGER, 0.1, 0) is None


@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_binary_is_matched_and_lies_in_the_band(count):
    model, network = get_model("bbh"), noise(DETECTORS[:count], 1)
    values = inject(network, model, injection(model), 20)
    truth = np.array([whitened(each, response(model, each, values)) for each in network])
    found, loud = reconstruct(network, TRIGGER, 0.1, 0), np.abs(truth) > 0.3
    assert match(found.mean, truth) > 0.88
    assert ((found.bands[:, 0] < truth) & (truth < found.bands[:, 2]))[loud].mean() > 0.65
    assert found.residual_p_value > 0.01


def test_a_sine_gaussians_properties_are_its_own():
    model, network = get_model("sine_gaussian"), noise(DETECTORS[:2], 2)
    values = inject(network, model, {"hrss": 1e-22, "frequency": 150, "Q": 12, **SKY}, 50)
    found = {key: x[1] for key, x in reconstruct(network, TRIGGER, 0.1, 0).properties.items()}
    tau = 12 / (np.sqrt(2) * np.pi * 150)
    hrss = np.sqrt(
        2 / network[0].duration * np.sum(np.abs(response(model, network[0], values)) ** 2)
    )
    assert found["frequency"] == pytest.approx(150, rel=0.02)
    assert found["duration"] == pytest.approx(tau / 2, rel=0.15)
    assert found["bandwidth"] == pytest.approx(1 / (2 * np.pi * tau), rel=0.15)
    assert (found["hrss_H1"], found["snr"]) == pytest.approx((hrss, 50), rel=0.1, abs=0)
