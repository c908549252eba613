from dataclasses import replace

import numpy as np
import pytest
from scipy import signal

from followup.data.strain import Strain, any_strain
from followup.data.stretch import OVERLAP, PIECE, RATE, whiten

RAW, SECONDS, ASD = 4096, 192, 1e-23
TIME = np.arange(SECONDS * RAW) / RAW


def noise(seed=0):
    values = np.random.default_rng(seed).standard_normal(len(TIME)) * ASD * np.sqrt(RAW / 2)
    return Strain(values, 0, RAW, "test")


def spectrum(values, low=24, high=900):
    """Over that of unit white noise."""
    hertz, psd = signal.welch(values[np.isfinite(values)], RATE, nperseg=RATE, average="median")
    return psd[(hertz >= low) & (hertz < high)] * RATE / 2


def test_noise_with_lines_rumble_a_drift_and_loud_glitches_comes_out_white():
    strain = noise()
    strain.values[:] *= np.linspace(1, 2, len(TIME))
    strain.values[:] += 1e-20 * np.sin(2 * np.pi * 60.1 * TIME) + 1e-18 * np.sin(
        2 * np.pi * 7.3 * TIME
    )
    strain.values[RAW // 3 :: 5 * RAW] += 1e-19
    for piece in whiten(strain, [0, 64, 128]).values[:, 0]:
        assert np.nanmedian(np.abs(piece)) / 0.6745 == pytest.approx(1, abs=0.1)
        assert spectrum(piece).max() < 5


def test_a_signal_keeps_its_time_and_has_the_snr_of_the_true_psd():
    wave = 1e-21 * np.exp(-(((TIME - 100) / 0.01) ** 2)) * np.cos(2 * np.pi * 200 * (TIME - 100))
    covered = np.where(abs(TIME - 100) < 10, wave, np.nan)
    white = whiten(noise(), [64], replace(noise(), values=covered)).values[0, 1]
    assert np.isfinite(white).sum() == 19 * RATE
    assert np.nanargmax(white) == (100 - 64 + OVERLAP) * RATE
    expected = np.sqrt(2 * np.sum(wave**2) / RAW) / ASD
    assert np.sqrt(np.nansum(white**2)) == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize("filling", [np.nan, 0])
def test_gaps_and_gates_are_missing_and_spoil_nothing_else(filling):
    strain = noise()
    strain.values[90 * RAW : 92 * RAW] = strain.values[100 * RAW : 101 * RAW] = filling
    white = whiten(strain, [64]).values[0, 0]
    missing = np.isnan(white.reshape(-1, RATE)).any(axis=1)
    assert list(np.flatnonzero(missing) + 64 - OVERLAP) == list(range(89, 102))
    assert np.nanmax(np.abs(white)) < 6
    assert spectrum(white).mean() == pytest.approx(1, abs=0.1)


def test_raw_detector_strain_comes_out_white(shared):
    for path in sorted(shared.glob("public/noise/*_GW200128_022011.hdf5")):
        strain = any_strain([str(path)], path.name[:2], None, 1264213229, PIECE)
        power = spectrum(whiten(strain, [-PIECE // 2]).values[0, 0], 24, 424)
        np.testing.assert_allclose(power.reshape(8, -1).mean(axis=1), 1, atol=0.15)
        assert power.max() < 3
