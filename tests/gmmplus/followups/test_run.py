import json
import logging
import shutil
import subprocess
import sys
from pathlib import Path

import bilby
import joblib
import numpy as np
import pandas as pd
import pytest
import typer
import yaml
from astropy.io import fits
from typer.testing import CliRunner

import gmmplus
from followup import analysis
from followup.errors import FollowupError
from followup.evidence import Fit
from followup.settings import Settings
from gmmplus.cli.followup import followup
from gmmplus.errors import InputError
from gmmplus.followups import candidates, run
from gmmplus.jobs.local import run_rounds
from gmmplus.settings import HandoverSettings
from tests.samples import DEMO

pytestmark = pytest.mark.usefixtures("undrawn")

STRAIN = DEMO / "strain"
CUSP = 1238400213.972  # planted in the simulated strain, with SNR 20
RECIPE = {
    "detectors": ["L1", "H1"],
    "data_source": str(STRAIN),
    "psd_source": {name: str(STRAIN / f"{name}_psd.txt") for name in ("L1", "H1")},
    "model_names": ["cusp"],
    "duration": 2,
    "maximum_frequency": 500,
    "error": 0.25,
}
TIMES = {"L1": CUSP, "H1": CUSP + 0.004}
NAME = "L1-1238400213.972_H1-1238400213.976"


@pytest.fixture(scope="module", autouse=True)
def one_process():
    """Workers would each spend seconds importing bilby."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(joblib._parallel_backends, "cpu_count", lambda: 1)
        yield


@pytest.fixture(scope="module")
def handed_over(tmp_path_factory):
    folder = tmp_path_factory.mktemp("followups")
    rows = [
        (1e9, 9.0, "L1H1", 1e9, 1e9),
        (CUSP, 5.0, "L1H1", *TIMES.values()),
        (CUSP, 2.0, "L1V1", CUSP, None),
        (CUSP, 0.5, "L1H1", CUSP, CUSP + 1),
    ]
    columns = ["gps_time", "ifar_years", "network", "time_L1", "time_H1"]
    ranked = pd.DataFrame(rows, columns=columns, index=[7, 3, 3, 0])
    work = candidates.set_up(ranked, HandoverSettings(**RECIPE, ifar="1yr"), [folder / "a.csv"])
    table = candidates.marked(folder, run_rounds(work))
    pd.testing.assert_frame_equal(table[columns], ranked)
    return table, folder / "followup" / NAME


@pytest.fixture
def folder(handed_over, tmp_path):
    return shutil.copytree(handed_over[1], tmp_path / "copy")


@pytest.fixture
def computed(monkeypatch):
    """The labels of the fits that are computed, and not read."""
    labels, run_fit = [], analysis.run_fit

    def counting(settings, data, fit, guide):
        labels.append(fit.label)
        return run_fit(settings, data, fit, guide)

    monkeypatch.setattr(analysis, "run_fit", counting)
    return labels


def settings(**changes):
    return Settings(**RECIPE | {"trigger_time": TIMES} | changes)


def test_each_chosen_candidate_is_marked_and_none_stops_another(handed_over):
    table, folder = handed_over
    assert table.verdict.tolist() == ["no strain", "signal", "failed", ""]
    assert table.verdict_model.tolist() == ["", "cusp", "", ""]
    assert table.followup_report.tolist() == ["", str(folder / "report.html"), "", ""]
    assert "no strain at GPS 1000000000" in table.verdict_note.iloc[0]
    assert {path.name for path in folder.parent.iterdir()} == {NAME, "staged"}


def test_the_result_its_bilby_file_and_its_page_agree(folder):
    entry = json.loads((folder / "result.json").read_text())["models"]["cusp"]
    saved = bilby.read_in_result(str(folder / entry["result_file"]))
    assert saved.log_bayes_factor == entry["log_bayes_factor"]
    assert saved.posterior.network_optimal_snr.median() == pytest.approx(20, abs=3)
    page = (folder / "report.html").read_text()
    assert f"{entry['log_bayes_factor']:.2f}" in page
    assert page.count("<img") == page.count('src="data:image/png') == 7


def test_the_command_reuses_finished_work(folder, tmp_path, computed):
    (config := tmp_path / "a.yaml").write_text(
        yaml.dump(RECIPE | {"trigger_time": TIMES, "ifar_years": 5})
    )
    written = (folder / "report.html").stat().st_mtime_ns
    (app := typer.Typer()).command()(followup)
    outcome = CliRunner().invoke(app, [str(config), "--output", str(folder)])
    assert "Verdict: signal" in outcome.output
    assert computed == []
    assert (folder / "report.html").stat().st_mtime_ns == written


def test_only_damaged_fits_are_run_again_and_the_numbers_come_back(folder, computed):
    before = json.loads((folder / "result.json").read_text())
    (folder / "cusp_result.json").unlink()
    (folder / "fits" / "noise_burst.parquet").write_text("cut short")
    after = run.follow_up(settings(), folder)
    assert computed == ["cusp", "noise_burst"]
    assert after["verdict"] == before["verdict"]


def test_a_fits_key_changes_with_its_data_settings_and_priors(tmp_path):
    def key(**changes):
        changed = settings(**changes)
        return run.fit_key(changed, analysis.prepare(changed), Fit("cusp"))

    np.savetxt(tmp_path / "H1.txt", np.loadtxt(RECIPE["psd_source"]["H1"]) * [1, 1.1])
    cusp = {"model": "cusp", "parameters": {"f_high": 99, "ra": 1, "dec": 0, "psi": 0}, "snr": 1}
    changes = [
        {"injections": [cusp]},
        {"psd_source": {"L1": RECIPE["psd_source"]["L1"], "H1": str(tmp_path / "H1.txt")}},
        {"minimum_frequency": 25},
        {"time_window": 0.05},
        {"priors": {"cusp": {"f_high": 300}}},
        {"model_options": {"cusp": {"cutoff": "exponential"}}},
        {"error": 0.2},
        {"seed": 1},
    ]
    assert len({key(), *(key(**change) for change in changes)}) == 1 + len(changes)
    moved = shutil.copytree(STRAIN, tmp_path / "moved")
    assert key(data_source=moved, model_names=["cusp", "kink"]) == key()


def test_a_failed_rerun_leaves_no_verdict_beside_fits_that_it_replaced(folder, monkeypatch):
    run_fit = analysis.run_fit

    def failing(settings, data, fit, guide):
        if fit.model != "noise_burst":
            raise FollowupError("out of luck")
        return run_fit(settings, data, fit)

    monkeypatch.setattr(analysis, "run_fit", failing)
    with pytest.raises(FollowupError, match="out of luck"):
        run.follow_up(settings(seed=1), folder)
    assert not (folder / "result.json").exists()
    assert not (folder / "report.html").exists()


def test_a_candidate_whose_folder_is_damaged_stops_no_other(handed_over, tmp_path):
    top = shutil.copytree(handed_over[1].parents[1], tmp_path / "copy")
    (top / "followup" / NAME / run.DATA).write_text("cut short")
    assert candidates.plan(top) == []
    table = candidates.marked(top, {})
    assert table.verdict.tolist() == ["no strain", "failed", "failed", ""]
    assert "data.npz: is missing or damaged" in table.verdict_note.iloc[1]


def test_neither_an_import_nor_a_run_leaves_bilbys_logger_changed(folder, caplog):
    modules = "gmmplus.followups.candidates, gmmplus.campaigns.run, gmmplus.campaigns.alone"
    code = f"import bilby; bilby.utils.logger.setLevel(7); import {modules}; "
    code += "print(bilby.utils.logger.level)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "7\n"
    caplog.set_level(logging.DEBUG, "bilby")
    run.follow_up(settings(), folder)
    assert logging.getLogger("bilby").level == logging.DEBUG


def test_bad_input_writes_nothing(tmp_path):
    with pytest.raises(FollowupError, match="no prior for mass"):
        run.follow_up(settings(priors={"cusp": {"mass": 3}}), tmp_path / "out")
    with pytest.raises(FollowupError, match="no model 'cups'"):
        recipe = HandoverSettings(**RECIPE | {"model_names": ["cups"]})
        candidates.set_up(pd.DataFrame(), recipe, [tmp_path / "a.csv"])
    assert list(tmp_path.iterdir()) == []


def test_an_output_that_cannot_be_written_is_found_before_any_work(tmp_path, computed):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="cannot be written"):
        run.follow_up(settings(), tmp_path / "file")
    assert computed == []


def test_an_unconverged_model_shows_no_number_and_text_stays_text(folder):
    fit = pd.read_parquet(folder / "fits" / "cusp.parquet")
    value = fit.attrs["score"]["log_bayes_factor"]
    fit.attrs["score"]["converged"] = False
    fit.to_parquet(folder / "fits" / "cusp.parquet")
    found = run.follow_up(settings(channels={"V1": "<script>"}), folder)
    page = (folder / "report.html").read_text()
    assert found["models"]["cusp"]["log_bayes_factor"] is None
    assert f"{value:.2f}" not in page
    assert "<script>" not in page
    assert "&lt;script&gt;" in page


def test_the_sky_map_is_a_whole_multi_order_map_and_the_page_names_the_event(folder):
    result = json.loads((folder / "result.json").read_text())
    with fits.open(folder / "skymap.fits") as file:
        header, pixels = file[1].header, np.array(file[1].data)
    order = np.log2(pixels["UNIQ"] // 4).astype(int) // 2
    areas = np.pi / 3 / 4.0**order
    assert (header["ORDERING"], header["MOCORDER"]) == ("NUNIQ", order.max())
    assert (areas.sum(), areas @ pixels["PROBDENSITY"]) == pytest.approx((4 * np.pi, 1))
    assert result["reconstruction"]["matches"]["cusp"] > 0.9
    page = (folder / "report.html").read_text()
    assert "2019-04-04 08:03:15.972 UTC" in page and "an iFAR of 5 yr" in page


def test_a_candidate_meets_the_census_of_a_fold_that_never_saw_its_time():
    model = gmmplus.Model.load(Path(__file__).parents[2] / "stored/model-format-3.npz")
    period = model.periods[0]
    row = period.background.iloc[0]
    times = {f"time_{name}": row["time[0]"] for name in period.detectors}
    candidate = pd.Series({**row, **times, "lag": 0, "slag": 0, "period": period.label})
    census = candidates.census_for(candidate, model)
    [fold] = [
        k for k, x in enumerate(period.censuses) if np.allclose(x.log_rates[0, 0], census["L1"])
    ]
    assert period.split.unseen(np.full((1, 2), row["time[0]"]), np.zeros(1, int))[fold, 0]
