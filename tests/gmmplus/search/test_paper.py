"""From the sample files to what a paper quotes."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from astropy.time import Time
from scipy.stats import chi2

import gmmplus
from gmmplus.io.units import YEAR, utc
from gmmplus.rates.significance import Background
from tests.samples import ADHOC, BACKGROUND, PLANTED, SMALL, WNB

pytestmark = pytest.mark.usefixtures("undrawn")


def test_the_ledger_sums_to_the_efficiencies_and_says_why_each_was_missed(tmp_path):
    (tmp_path / "veto.txt").write_text("1238700100 1238700160\n")
    changes = {
        "cut": "netcc[0] > 0.8",
        "vetoes": tmp_path / "veto.txt",
        "sensitivity_ifars": ["1h", "6h"],
    }
    settings = gmmplus.load_settings(background=BACKGROUND, signal=WNB, **SMALL, **changes)
    found = gmmplus.measure_sensitivity(ADHOC, gmmplus.train(settings), settings)
    rows, keys = found.injections, ["waveform", "ifar_years"]
    points = found.curves.groupby(keys)[["found", "injected"]].sum()
    sums = rows.astype({"waveform": str}).groupby(keys)["found"].agg(["sum", "size"])
    np.testing.assert_allclose(sums, points, atol=1e-3)
    assert set(rows["outcome"]) == {"found", "under threshold", "no trigger", "cut", "vetoed"}
    in_veto = rows["injection_time"].between(1238700100, 1238700160)
    assert set(rows["outcome"][in_veto]) == {"vetoed", "no trigger"}
    assert "vetoed" not in set(rows["outcome"][~in_veto])
    assert found.table["vetoed_share"][0] == pytest.approx(in_veto.mean())
    names = list(found.table["waveform"].unique())
    assert names.index("SG70Q9") < names.index("SG70Q100") < names.index("SG100Q9")
    assert set(found.table["emission"][found.table["waveform"].str.match("SG")]) == {"face-on"}


def test_limits_count_candidates_only_once_they_are_scored(cli, model_file):
    shutil.copy(model_file, "model.npz")
    Path("events.txt").write_text(f"GW1 {PLANTED[1]}\nGW2 1238400500\nGW3 1187008882\n")

    def measured():
        assert cli("sensitivity", ADHOC, "--ifar", "1d")[0] == 0
        return pd.read_csv("sensitivity.csv").dropna(subset="rate_density_limit").iloc[0]

    blind = measured()
    assert (
        "In the time searched: GW2" in cli("score", BACKGROUND, "--known-events", "events.txt")[1]
    )
    assert cli("report")[0] == 0  # the sensitivity's table is still the blind one
    drawn = (
        pd.read_csv("figures/limits-density-L1H1.csv").set_index("waveform").loc[blind["waveform"]]
    )
    opened = measured()
    assert np.isnan(blind["survivors"]) and opened["survivors"] == drawn["survivors"] == 1
    assert blind["rate_density_limit"] * blind["volume"] * 3600 / YEAR == pytest.approx(
        2.3026, 1e-4
    )
    assert opened["rate_density_limit"] / blind["rate_density_limit"] == pytest.approx(
        3.8897 / 2.3026, 1e-4
    )
    page = Path("report.html").read_text()
    assert "GW3" in page and "the limits count 1 candidate " in page


def test_an_ifars_interval_is_poissons_and_wider_where_glitches_recur():
    rng = np.random.default_rng(0)
    times, louder = rng.uniform(0, 1e8, (5000, 2)), np.array([0, 3, 100])
    apart = Background(rng.random(5000), times, 1.0, np.array([[0, 1e8]]))
    expected = np.nan_to_num(chi2.ppf(0.05, 2 * louder) / 2), chi2.ppf(0.95, 2 * louder + 2) / 2
    np.testing.assert_allclose(apart.far_interval(louder), expected, rtol=0.01)
    times = np.c_[rng.choice(times[:20, 0], 5000), times[:, 1]]
    low, high = Background(apart.statistic, times, 1.0, apart.segments).far_interval(louder)
    assert high[-1] - low[-1] > 2 * (expected[1][-1] - expected[0][-1])


def test_candidates_have_their_counts_and_intervals(model):
    table = gmmplus.score(BACKGROUND, model)
    np.testing.assert_array_equal(
        table["louder"], [(model.periods[0].background["T"] >= x).sum() for x in table["T"]]
    )
    assert table.eval("ifar_years_low < ifar_years < ifar_years_high").all()
    assert table["utc"][0].startswith("2019-04-04 08:55:58.99")


def test_utc_is_astropys():
    gps = np.r_[
        np.random.default_rng(0).uniform(7e8, 1.45e9, 50), 1167264016.5, 1167264018.5
    ].round(3)
    np.testing.assert_array_equal(
        utc(gps), Time(gps, format="gps").utc.isot.astype("datetime64[ms]")
    )


def test_inspect_names_a_models_inputs_that_have_changed(cli):
    folder = shutil.copytree(BACKGROUND, Path("runs").absolute())
    gmmplus.train(gmmplus.load_settings(background=folder, signal=WNB, **SMALL)).save("model.npz")
    assert "all as they were" in cli("inspect", "model.npz")[1]
    changed, missing, *_ = sorted(folder.iterdir())
    changed.write_bytes(b"other")
    missing.unlink()
    lines = [line.split() for line in cli("inspect", "model.npz")[1].splitlines()]
    assert lines[-2:] == [["changed", str(changed)], ["missing", str(missing)]]
