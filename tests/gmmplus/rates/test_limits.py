"""Energies, volumes and limits against closed forms and a Monte Carlo."""

import numpy as np
import pandas as pd
import pytest
from astropy import constants, units
from scipy.stats import poisson

from gmmplus.io.units import YEAR
from gmmplus.rates.efficiency import Outcome
from gmmplus.rates.emission import Emission, emission_of
from gmmplus.rates.limits import with_limits
from gmmplus.rates.sensitivity import measure
from gmmplus.rates.significance import Background
from gmmplus.settings import WaveformSettings

FREQUENCY = 100
# hrss times Gpc, of an isotropic source of one solar mass
CANDLE = (
    np.sqrt(constants.GM_sun / constants.c) / (np.pi * FREQUENCY * units.Hz * units.Gpc)
).si.value


def measured(hrss, found, pattern="isotropic"):
    rows = pd.DataFrame({"amplitude": hrss, "hrss": hrss, "injection_time": np.arange(len(hrss))})
    rows = rows.assign(waveform="w", against="hrss", distance=np.nan)
    background = Background(np.zeros(50), np.arange(100.0).reshape(50, 2) * 60, 10.0)
    outcome = Outcome(rows, found - 0.5, background, searched=2 * YEAR)
    return measure(
        {"T": [outcome]}, {"": "LH"}, [1.0], 0, None, {"w": Emission(FREQUENCY, pattern)}
    )


@pytest.fixture(scope="module")
def step():
    hrss = np.repeat(1e-22 * 10 ** (0.02 * (np.arange(-30, 60) + 0.5)), 10)
    return measured(hrss, hrss > 1e-22)


def test_a_step_has_the_closed_form_energy_and_volume(step):
    row = step.table.iloc[0]
    assert row["energy_at_10kpc"] == pytest.approx(2.123e-10, rel=0.02)
    assert row["volume"] == pytest.approx(4 * np.pi / 3 * (CANDLE / 1e-22) ** 3, rel=0.005)


def antenna(rng, count):
    """F+ and Fx of a right-angled detector, for isotropic sources."""
    z, (phi, psi) = rng.uniform(-1, 1, count), rng.uniform(0, 2 * np.pi, (2, count))
    turned = ((1 + z**2) / 2 * np.cos(2 * phi) + 1j * z * np.sin(2 * phi)) * np.exp(2j * psi)
    return turned.real, turned.imag


def polarisations(pattern, cosine):
    """Their hrss, where the loudest direction's is 1 in all."""
    if pattern == "linear":
        return 1 - cosine**2, 0 * cosine
    if pattern == "isotropic":
        return np.full((2, len(cosine)), np.sqrt(0.5))
    return (1 + cosine**2) / np.sqrt(8), cosine / np.sqrt(2)


@pytest.mark.parametrize("pattern", ["isotropic", "rotating", "face-on", "linear"])
def test_the_volume_is_that_of_sources_drawn_in_sky_inclination_and_distance(pattern):
    rng = np.random.default_rng(0)

    def seen(hrss, cosine):
        response = np.hypot(*np.multiply(antenna(rng, len(hrss)), polarisations(pattern, cosine)))
        return hrss * response * rng.lognormal(0, 0.15, len(hrss)) > 5e-23

    hrss = np.repeat(2e-23 * 3 ** (np.arange(9) / 2), 12_000)  # the papers' coarse grid
    fixed = {"face-on": 1, "linear": 0}.get(pattern)
    cosine = rng.uniform(-1, 1, len(hrss)) if fixed is None else np.full(len(hrss), fixed)
    row = measured(hrss, seen(hrss, cosine), pattern).table.iloc[0]

    # The flux is the mean squared hrss over all directions.
    cosine = rng.uniform(-1, 1, 2_000_000)
    loudest = CANDLE / np.sqrt(np.mean(np.sum(np.square(polarisations(pattern, cosine)), axis=0)))
    radius = loudest / 3e-23
    share = seen(loudest / (radius * rng.random(len(cosine)) ** (1 / 3)), cosine).mean()
    assert row["volume"] == pytest.approx(4 * np.pi / 3 * radius**3 * share, rel=0.05)
    assert row["volume_low"] < row["volume"] < row["volume_high"]


@pytest.mark.parametrize("lowest", [0.02, 0.3])
def test_there_is_no_volume_unless_the_efficiency_dies_away(lowest):
    hrss = np.repeat(1e-23 * 3 ** (np.arange(9) / 2), 100)
    found = (hrss > 1e-22) | (np.arange(900) % 100 < 100 * lowest)
    assert (
        measured(hrss, found).table[["volume", "volume_low", "volume_high"]].isna().all(axis=None)
    )


@pytest.mark.parametrize("count", [0, 1, 3])
def test_limits_are_poissons_and_leave_known_events_out(step, count):
    years = np.array([0.5, 9] + [2] * count) / YEAR
    candidates = pd.DataFrame({"ifar_years": years, "known_event": ["", "GW1"] + [""] * count})
    table, curves = with_limits(
        step.table, step.curves, candidates.assign(analysis="LH", searched_seconds=2 * YEAR)
    )
    mean = (table["rate_density_limit"] * table["volume"] * 2).item()
    assert poisson.cdf(count, mean) == pytest.approx(0.1)
    line = curves.dropna(subset="rate_limit")
    np.testing.assert_allclose(line["rate_limit"] * line["efficiency"] * 2, mean)


def sample(plus, cross, frequency=200, bandwidth=10):
    return pd.DataFrame(
        {
            "labelled": 1,
            "plus": plus,
            "cross": cross,
            "frequency": frequency,
            "bandwidth": bandwidth,
        }
    )


@pytest.mark.parametrize(
    ("name", "rows", "expected"),
    [
        ("SG235Q8d9", sample([0.5] * 3, 0.5), (235, "face-on")),
        ("SG235Q9", sample([1] * 3, 0), (235, "linear")),
        ("SG235Q9", sample([0.5, 0.2, 0.13], [0.5, 0.1, 0.01]), (235, "rotating")),
        ("SG235Q9", sample([0.5, 0.7, 0.9], [0.5, 0.3, 0.1]), (235, "isotropic")),
        ("SGE70Q3", None, (70, "rotating")),
        ("WNB150_100_0d100", None, (200, "isotropic")),
        ("mine", sample([0.5] * 3, 0.5), (200, "face-on")),
        ("stated", None, (50, "linear")),
    ],
)
def test_an_emission_comes_from_the_config_the_injections_or_the_name(name, rows, expected):
    stated = {"sta*": WaveformSettings(frequency=50, emission="linear")}
    assert emission_of(name, rows, stated) == Emission(*expected)


def test_broad_waveforms_have_no_emission():
    cases = [
        ("GA4d0", sample([1] * 3, 0)),
        ("CUSP0050", None),
        ("mine", sample([1] * 3, 0, 200, 90)),
    ]
    assert [emission_of(*case, {}).pattern for case in cases] == [""] * 3
