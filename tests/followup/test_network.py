import lal
import numpy as np
import pytest

from followup.network import whitened
from tests.followup.simulate import DETECTORS, TRIGGER, noise


def test_whitening_turns_bilbys_inner_product_into_a_dot_product():
    network, signals = noise(DETECTORS, 0), noise(DETECTORS, 1).strain
    data, white = network.whiten(network.strain), network.whiten(signals)
    expected = [(data * white.conj()).real.sum(axis=1), (np.abs(white) ** 2).sum(axis=1)]
    np.testing.assert_allclose(network.products(signals), expected)
    assert whitened(network[0], network.strain[0]).var() == pytest.approx(1, abs=0.1)


def test_antenna_patterns_and_delays_are_bilbys():
    network, ra, dec = noise(DETECTORS, 0), 1.3, -0.9
    longitude = ra - lal.GreenwichMeanSiderealTime(TRIGGER)
    east = np.array([-np.sin(longitude), np.cos(longitude), 0])
    direction = np.cos(dec) * np.cross(east, [0, 0, 1]) + [0, 0, np.sin(dec)]
    patterns = network.antenna_patterns(east[:, None], np.cross(east, direction)[:, None])[:, 0]
    for each, pattern, delay in zip(network, patterns, network.delays(direction), strict=True):
        plus, cross = (each.antenna_response(ra, dec, TRIGGER, 0, x) for x in ("plus", "cross"))
        assert pattern == pytest.approx(plus + 1j * cross, abs=1e-6)
        assert delay == pytest.approx(each.time_delay_from_geocenter(ra, dec, TRIGGER), abs=1e-8)
