"""Injected strain against LALSimulation, bilby and closed forms."""

import lal
import lalsimulation
import numpy as np
import pytest
from scipy import signal, stats

from followup.errors import FollowupError
from followup.network import empty_interferometer
from followup.waveforms.populations import named
from followup.waveforms.populations.sampling import Sampler
from followup.waveforms.populations.schedule import Schedule
from followup.waveforms.populations.signals import Injector
from followup.waveforms.populations.sources import Entry

RATE, GPS, LEVEL = 4096, 1_300_000_000.3, 1e-46
WHITE = dict.fromkeys(["L1", "H1", "V1"], lambda f: np.full(len(f), LEVEL))


def injector(source):
    return Injector(source, WHITE, (16, 1024), RATE)


def draws(source, count=1):
    rng, maker = np.random.default_rng(1), injector(source)
    return [maker.draw(GPS, rng) for _ in range(count)]


def called(population, name):
    return next(source for source in population() if source.name == name)


def clock(arrival):
    """Each sample's seconds after the arrival."""
    return (arrival.first + np.arange(len(arrival.strain))) / RATE - arrival.time


def mismatch(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize(("frequency", "q"), [(70, 3), (235, 9), (849, 100)])
def test_a_sine_gaussian_arrives_as_lalsimulation_projects_it(frequency, q):
    (made,) = draws(called(named.adhoc, f"SG{frequency}Q{q}"))
    pair = lalsimulation.SimBurstSineGaussian(q, frequency, made.hrss, 0, 0, 1 / RATE)
    for each in pair:
        each.epoch += GPS
    angles = [made.parameters[key] for key in ("ra", "dec", "psi")]
    for name, arrival in made.arrivals.items():
        site = lal.cached_detector_by_prefix[name]
        theirs = lalsimulation.SimDetectorStrainREAL8TimeSeries(*pair, *angles, site)
        frame = lal.CreateREAL8TimeSeries("", int(GPS) - 4, 0, 1 / RATE, lal.StrainUnit, 8 * RATE)
        frame.data.data[:] = 0
        lalsimulation.SimAddInjectionREAL8TimeSeries(frame, theirs, None)
        expected = frame.data.data[arrival.first - (int(GPS) - 4) * RATE :][: len(arrival.strain)]
        # LALSimulation also follows the light along the arms, which matters at high frequency.
        assert mismatch(arrival.strain, expected) < 5e-5 * frequency


def test_a_gaussian_pulse_has_its_closed_form():
    (made,), tau = draws(called(named.adhoc, "GA2d5")), 2.5e-3
    height = made.hrss / (np.pi * tau**2 / 2) ** 0.25
    for arrival in made.arrivals.values():
        expected = arrival.plus * height * np.exp(-((clock(arrival) / tau) ** 2))
        assert mismatch(arrival.strain, expected) < 1e-3


def test_table_2_has_its_waveforms_and_amplitudes():
    sources = named.adhoc()
    assert [sum(s.name.startswith(key) for s in sources) for key in ("GA", "SG", "WN")] == [
        4,
        13,
        3,
    ]
    grid = [sources[0].loudness.quantile((n + 0.5) / 9) for n in range(9)]
    np.testing.assert_allclose(grid, 5e-23 * np.sqrt(3) ** np.arange(9))


def test_a_white_noise_burst_fills_its_band_and_envelope():
    arrivals = [made.arrivals["L1"] for made in draws(called(named.adhoc, "WNB300_100_0d100"), 20)]
    spread = [np.average(clock(each) ** 2, weights=each.strain**2) for each in arrivals]
    assert np.sqrt(np.mean(spread)) == pytest.approx(0.1 / np.sqrt(2), rel=0.1)
    frequencies, power = signal.periodogram(arrivals[0].strain * 1e22, RATE)
    assert power[(frequencies > 295) & (frequencies < 405)].sum() > 0.999 * power.sum()


def test_the_snr_is_bilbys():
    parameters = {"chirp_mass": 40, "luminosity_distance": 900}
    source = Entry(model="bbh", parameters=parameters).source()
    (made,) = draws(source)
    assert made.distance == pytest.approx(900)
    for name, arrival in made.arrivals.items():
        detector = empty_interferometer(name)
        detector.set_strain_data_from_zero_noise(2048, 8, int(GPS))
        detector.minimum_frequency = 16
        given = made.parameters | {"geocent_time": GPS}
        modes = source.model.modes(detector.frequency_array, detector.frequency_mask, given)
        energy = np.sum(np.abs(detector.get_detector_response(modes, given)) ** 2)
        assert arrival.snr == pytest.approx(np.sqrt(4 / 8 * energy / LEVEL), rel=0.01)


@pytest.mark.parametrize("kind", ["WNB", "PULSE"])
def test_recommended_signals_are_polarised(kind):
    def axes(name):
        moments = [made.moments for made in draws(called(named.recommended, name), 5)]
        return np.divide(*np.linalg.eigvalsh(moments).T)

    assert axes(f"{kind}_linear") == pytest.approx(0, abs=1e-9)
    assert axes(f"{kind}_circular") == pytest.approx(1, abs=0.05)


def test_recommended_pulses_last_about_a_cycle_and_follow_the_snr_law():
    signals = draws(called(named.recommended, "PULSE_elliptical"), 60)
    shares = []
    for made in signals:
        strain = made.arrivals["L1"].strain
        lobes = np.bincount(np.cumsum(np.diff(np.sign(strain), prepend=0) != 0), strain**2)
        shares.append(np.sort(lobes)[-3:].sum() / lobes.sum())
    assert np.quantile(shares, 0.1) > 0.9
    levels = [(1 / 8 - 1 / made.snr) / (1 / 8 - 1 / 100) for made in signals]
    assert stats.kstest(levels, "uniform").pvalue > 0.01


def test_a_table_on_an_uneven_clock_keeps_its_shape_and_its_memory_makes_no_step(tmp_path):
    def ring(t):
        return 1e-21 * np.exp(-((t / 0.01) ** 2) + 2j * np.pi * 300 * t)

    t = np.sort(np.random.default_rng(0).uniform(-0.3, 0.2, 20_000))
    memory = 1e-20 * (1 + np.tanh(t / 0.08))  # far below the band, and loud at the table's end
    np.savetxt(tmp_path / "sn.txt", np.c_[t + 7, ring(t).real + memory, ring(t).imag])
    source = Entry(file=tmp_path / "sn.txt", parameters={"luminosity_distance": 5}).source()
    sampler = Sampler(source, RATE)
    plus, cross = sampler.polarisations({"luminosity_distance": 5})
    expected = 2 * ring((np.arange(sampler.size) - sampler.lead) / RATE)
    assert mismatch(plus + 1j * cross, expected) < 0.02
    assert draws(source)[0].distance == pytest.approx(0.005)


def test_signals_never_overlap_and_chunks_never_repeat():
    injectors = [injector(source) for source in named.wnb()[:3]]
    first, second = (list(Schedule(injectors, t, t + 60, None, 0)) for t in (10**9, 10**9 + 60))
    arrivals = [made.arrivals["H1"] for made in first + second]
    edges = [edge for each in arrivals for edge in (each.first, each.first + len(each.strain))]
    assert edges == sorted(edges)
    assert len({made.parameters["ra"] for made in first + second}) == 16
    with pytest.raises(FollowupError, match="Set the spacing to 5 s"):
        Schedule(injectors, 10**9, 10**9 + 60, 3, 0)
