import numpy as np
import pytest

from followup.evidence import evidence, pose
from followup.glitch.noise_burst import noise_burst_sky
from followup.sky import SQUARE_DEGREES, SkyMap, sky_map
from followup.waveforms import get_model
from tests.followup.simulate import DETECTORS, SKY, TRIGGER, inject, injection, noise


@pytest.mark.parametrize("width", [0.002, 0.1])
def test_a_gaussian_spot_has_its_closed_form_area(width):
    ra, dec = np.random.default_rng(0).normal([[3], [0]], width, (2, 50_000))
    found = SkyMap.of_draws(ra, dec, np.ones(len(ra)))
    for share in (0.5, 0.9):
        expected = -2 * np.pi * width**2 * np.log(1 - share) * SQUARE_DEGREES
        assert found.area(share) == pytest.approx(expected, rel=0.06)
    assert found.area(1.1) == pytest.approx(4 * np.pi * SQUARE_DEGREES)


def test_a_map_holds_the_truth_and_the_posteriors_samples_evenly():
    model, network = get_model("sine_gaussian"), noise(DETECTORS, 0)
    inject(network, model, injection(model), 20)
    posterior = evidence(network, model, trigger_time=TRIGGER, error=0.1).posterior
    found = sky_map(pose(network, model, None, TRIGGER, 0.1), posterior, 0)
    levels = found.credible_level(posterior["ra"].to_numpy(), posterior["dec"].to_numpy())
    assert (np.mean(levels < 0.5), np.mean(levels < 0.9)) == pytest.approx((0.5, 0.9), abs=0.1)
    truth = np.array([SKY["ra"]]), np.array([SKY["dec"]])
    unmodelled = SkyMap.of_draws(*noise_burst_sky(network, TRIGGER, 0.1, 0))
    assert found.credible_level(*truth) < 0.99 and unmodelled.credible_level(*truth) < 0.99
    assert found.area(0.9) < unmodelled.area(0.9) < 5000
