import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import uproot

import gmmplus
from gmmplus.export import as_rho
from gmmplus.export.grafting import graft
from gmmplus.io.files import checksum
from gmmplus.triggers import read
from tests.samples import ADHOC, CHUNKS, WNB

STORED = Path(__file__).parents[2] / "stored"
MODEL = STORED / "model-format-2.npz"


@pytest.fixture(scope="module")
def answers():
    """cWB's own, by `benchmarks.cwb_report`."""
    return json.loads((STORED / "cwb-report.json").read_text())


def branches(path, tree="waveburst", names="*"):
    with uproot.open(path) as file:
        return file[tree].arrays(filter_name=names, library="np")


def test_cwbs_report_of_a_background_has_our_livetime_and_counts(answers, tmp_path):
    wave, live, _ = gmmplus.export_to_cwb(CHUNKS[0], MODEL, tmp_path)
    ours = as_rho(gmmplus.score(CHUNKS[0], MODEL, all_lags=True).query("lag + slag > 0")["T"])
    rows, seconds = branches(live, "liveTime"), read([CHUNKS[0]]).background_seconds
    assert rows["live"][rows["lag"][:, 2] + rows["slag"][:, 2] > 0].sum() == seconds
    assert f"{seconds:.0f}" in answers["background"]["live"]
    for threshold, rate in answers["background"]["rates"] + answers["background"]["far_rho"]:
        assert (ours > threshold).sum() == round(rate * seconds) or threshold < 1
    with pytest.raises(gmmplus.InputError, match="pruned"):
        gmmplus.score(wave, MODEL)


def test_cwbs_report_of_a_simulation_finds_the_injections_that_we_do(answers):
    settings = gmmplus.load_settings(sensitivity_ifars="6h")
    rows = gmmplus.measure_sensitivity(ADHOC, gmmplus.Model.load(MODEL), settings).injections
    ours = (
        (rows["outcome"] == "found")
        .groupby([rows["waveform"], rows["factor"]])
        .agg(["sum", "size"])
    )
    for name, counts in answers["found"].items():
        assert ours.loc[name].to_numpy().tolist() == counts, name


def test_every_other_branch_and_the_input_stay_as_they_were(model, tmp_path):
    folder = shutil.copytree(ADHOC, tmp_path / "merge")
    before = {path: checksum(path) for path in folder.iterdir()}
    wave, mdc, table = gmmplus.export_to_cwb(folder, model, folder)
    assert before == {path: checksum(path) for path in before}
    assert checksum(mdc) in before.values()
    old, new = branches(next(ADHOC.glob("wave_*"))), branches(wave)
    for name in old:
        np.testing.assert_array_equal(
            *(x[name][:, 0] if name == "rho" else x[name] for x in (old, new))
        )
    assert read([folder]).sources[0].path.name == "wave_LH_ADHOC_K100.M1.root"
    thresholds, rates = np.loadtxt(table).T
    background = model.periods[0].calibration
    louder = (as_rho(background.statistic)[:, None] > thresholds).sum(axis=0)
    np.testing.assert_allclose(rates, louder / background.seconds, rtol=1e-5)


def test_vetoed_time_leaves_the_livetime_and_its_triggers_get_no_rank(tmp_path):
    (tmp_path / "veto.txt").write_text("1238400100 1238400160\n")
    settings = gmmplus.load_settings(
        background=CHUNKS,
        signal=WNB,
        vetoes=tmp_path / "veto.txt",
        signal_components=3,
        background_components=3,
    )
    model = gmmplus.train(settings)
    written = gmmplus.export_to_cwb(CHUNKS, model, tmp_path / "out")
    lives = [branches(path, "liveTime") for path in written if path.name.startswith("live")]
    slid = sum(x["live"][x["lag"][:, 2] + x["slag"][:, 2] > 0].sum() for x in lives)
    assert slid == pytest.approx(model.periods[0].background_seconds)
    rows = branches(written[0])
    np.testing.assert_array_equal(
        rows["rho"][:, 1] == 0, (np.abs(rows["time"][:, :2] - 1238400130) < 30).any(axis=1)
    )


def test_a_jobs_file_is_grafted_too(tmp_path):
    source = next(WNB.glob("wave_*"))
    graft(source, tmp_path / "a.root", "waveburst", "rho", lambda rho: np.negative(rho, out=rho))
    old, new = (branches(path, names="rho") for path in (source, tmp_path / "a.root"))
    np.testing.assert_array_equal(new["rho"], -old["rho"])
    assert uproot.open(tmp_path / "a.root").file.fEND == (tmp_path / "a.root").stat().st_size
