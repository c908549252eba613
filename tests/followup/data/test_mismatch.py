import re

import numpy as np
import pandas as pd
import pytest

from followup.analysis import prepare
from followup.data.mismatch import refuse_mismatch
from followup.data.psd import Curve
from followup.data.strain import Strain
from followup.errors import FollowupError
from followup.settings import Settings

RATE, BAND, SIGMA = 1024, (20, 448), 1e-22
FREQUENCIES = np.arange(10, 512, 0.25)


def check(values, low=0, high=0, factor=1):
    """Against the PSD of unit white noise, times `factor` from `low` to `high`."""
    wrong = np.where((low < FREQUENCIES) & (high > FREQUENCIES), factor, 1)
    curve = Curve(FREQUENCIES, wrong * 2 * SIGMA**2 / RATE, "psd.txt")
    half = len(values) / RATE / 2
    segment = (-min(half, 2), min(half, 2))
    try:
        refuse_mismatch(curve, Strain(SIGMA * values, -half, RATE, "H1"), BAND, segment)
    except FollowupError as error:
        return str(error)


def noise(seconds, seed=0):
    return np.random.default_rng(seed).standard_normal(seconds * RATE)


@pytest.mark.parametrize(("factor", "fault"), [(0.25, "low"), (4, "high")])
@pytest.mark.parametrize(
    ("seconds", "low", "high"), [(8, 30, 80), (4, 300, 448), (32, 20, 30), (32, 100, 112)]
)
def test_a_wrong_band_is_named(seconds, low, high, factor, fault):
    message = check(noise(seconds), low, high, factor)
    named = re.match(rf"psd.txt is too {fault} from (\d+) to (\d+) Hz", message).groups()
    assert [int(edge) for edge in named] == pytest.approx([low, high], abs=8)


@pytest.mark.parametrize("seconds", [1, 2, 4, 8, 32])
def test_the_true_psd_passes_whatever_else_is_there(seconds):
    t = np.arange(seconds * RATE) / RATE - seconds / 2
    burst = 100 * noise(seconds, 99) * np.exp(-((t / 0.1) ** 2))
    blip = 1e3 * np.exp(-(((t - 1.1) / 0.003) ** 2))
    line = np.sin(2 * np.pi * 60.3 * t)
    assert {check(noise(seconds, seed) + burst + blip + line) for seed in range(10)} == {None}


def test_a_gate_beside_the_segment_is_not_taken_for_quiet_noise():
    values = noise(32)
    values[: 13 * RATE] = values[19 * RATE :] = 0
    assert check(values) is None


def test_real_strain_passes_with_its_own_psd_and_not_with_another(shared):
    def load(folder, time, psds):
        settings = {"detectors": ["H1", "L1"], "model_names": ["cusp"], "trigger_time": time}
        return prepare(Settings(**settings, data_source=folder, psd_source=psds))

    public, cwb = shared / "public/strain", shared / "cwb/strain"
    psds = {name: public / f"{name}_GW231123_psd.txt" for name in ("H1", "L1")}
    assert load(public, 1384782888.62, psds).band == (20, 448)
    with pytest.raises(FollowupError, match=r"GW231123_psd\.txt is too low from"):
        load(public, 1126259462.42, psds)
    psds = {name: cwb / f"{name}_psd.txt" for name in ("H1", "L1")}
    for time in pd.read_csv(cwb / "truth.csv").nlargest(3, "rho")["gps_time"]:
        assert load(cwb, time, psds).band == (20, 1000)
