"""What is written is what it says."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gmmplus
from gmmplus.followups.candidates import chosen
from gmmplus.io.tables import read_table, write_table
from gmmplus.rates.sensitivity import amplitudes
from gmmplus.report import summaries
from gmmplus.settings import HandoverSettings
from gmmplus.triggers import read
from tests.samples import ADHOC, BACKGROUND, CHUNKS, PLANTED, WNB, as_table, train, write

pytestmark = pytest.mark.usefixtures("undrawn")

STORED = Path(__file__).parents[2] / "stored"


def test_the_report_leaves_out_another_models_results(cli, tmp_path):
    slides = write(tmp_path / "slides.parquet", as_table(CHUNKS))
    train(background=slides, livetime="12.5yr").save("model.npz")  # a slip of the unit
    assert cli("score", BACKGROUND)[0] == cli("sensitivity", ADHOC, "--ifar", "1yr")[0] == 0
    assert cli("report")[0] == 0
    assert "L1H1 at 1 yr" in Path("report.html").read_text()
    train(background=slides, livetime="12.5d").save("model.npz")
    assert cli("report")[0] == 0
    page = Path("report.html").read_text()
    assert page.count("is of another model") == 2
    assert " yr<" not in page
    assert not list(Path("figures").glob("hrss50*"))
    assert "Run `gmmplus score` again" in cli("report", "--candidates", "candidates.csv")[1]


def test_a_result_names_its_model_and_inputs_by_their_contents(model, tmp_path):
    def names(paths, model):
        return tuple(gmmplus.score(paths, model)[["model_id", "inputs_id"]].iloc[0])

    moved = shutil.copytree(BACKGROUND, tmp_path / "moved")
    assert names(moved, train(background=moved)) == names(CHUNKS[::-1], train())
    ours, others = names(CHUNKS, model), names(CHUNKS[:2], train(seed=1))
    assert ours[0] == model.identity != others[0]
    assert ours[1] != others[1]


def test_results_with_no_identity_still_open(cli):
    shutil.copy(STORED / "model-format-1.npz", "model.npz")
    for name in ("candidates.csv", "sensitivity.csv", "sensitivity_curves.csv"):
        shutil.copy(STORED / "search" / name, name)
    assert cli("report")[0] == 0
    page = Path("report.html").read_text()
    assert page.count("ranks where it does") == len(pd.read_csv("candidates.csv"))
    assert "hrss50 by waveform" in page


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["score", BACKGROUND, "--slide", "7", "--all-lags"], "Drop one"),
        (["sensitivity", ADHOC, "--livetime", "3d"], "--livetime is for new slides"),
        (["sensitivity", ADHOC, "--rank-by", "ecor", "--compare", "ecor"], "ranking itself"),
        (["train", "--config", "periods.yaml", "--background", "x"], "its own `background`"),
        (["train", "--config", "periods.yaml", "--signal", "x"], "its own `signal`"),
        (["report", STORED / "campaign", "--model", "model.npz"], "a search's"),
    ],
)
def test_no_flag_is_accepted_and_ignored(cli, model, words, cause):
    model.save("model.npz")
    Path("periods.yaml").write_text("periods: {a: {background: a, signal: b}}")
    status, text = cli(*words)
    assert (status, cause in text) == (1, True)


def test_a_flags_background_does_not_borrow_the_configs_livetime(tmp_path):
    (tmp_path / "a.yaml").write_text("background: a.csv\nlivetime: 3d\n")
    assert gmmplus.load_settings(tmp_path / "a.yaml", background="b.csv").livetime is None


@pytest.mark.parametrize(
    "words",
    [
        ["score", "tables", "--output", "tables/live_a.csv"],
        ["score", "tables/*.csv", "--output", "tables/a.csv"],
        ["score", BACKGROUND, "--background", "tables", "--output", "tables/a.csv"],
        ["score", BACKGROUND, "--output", "veto.csv"],
        ["score", BACKGROUND, "--known-events", "known.csv", "--output", "known.csv"],
        ["score", BACKGROUND, "--followup", "followup.yaml", "--output", "strain/H1.hdf5"],
        ["sensitivity", "tables", "--output", "tables/a.csv"],
        ["sensitivity", "b_curves.csv", "--output", "b.csv"],
        ["sensitivity", ADHOC, "--output", "wave_A.M1.root"],
        ["train", "--background", "tables", "--output", "tables/live_a.csv"],
        ["train", "--output", "veto.csv"],
        ["train", "--output", "gmmplus.yaml"],
    ],
)
def test_no_output_replaces_an_input(cli, words):
    names = "tables/a.csv tables/live_a.csv veto.csv known.csv b_curves.csv wave_A.M1.root"
    files = dict.fromkeys([*names.split(), "strain/H1.hdf5"], "precious")
    files["gmmplus.yaml"] = "vetoes: veto.csv"
    files["followup.yaml"] = "{detectors: [H1, L1], data_source: strain, model_names: [cusp]}"
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    assert "is an input, and would be lost" in cli(*words)[1]
    assert {name: Path(name).read_text() for name in files} == files


def test_a_rehearsal_says_so_and_spares_the_candidates(cli, model):
    model.save("model.npz")
    assert cli("score", BACKGROUND)[0] == cli("score", BACKGROUND, "--slide", "7")[0] == 0
    assert (
        "real candidates"
        in cli("score", BACKGROUND, "--slide", "7", "--output", "candidates.csv")[1]
    )
    assert set(pd.read_csv("candidates.csv")["lag"]) == {0}
    assert set(pd.read_csv("rehearsal.csv")["rehearsal"]) == {7}
    assert cli("report", "--candidates", "rehearsal.csv")[0] == 0
    assert "A rehearsal: these are the triggers of lag 7" in Path("report.html").read_text()
    assert cli("score", BACKGROUND, "--all-lags")[0] == cli("report")[0] == 0
    assert "<p>14 candidates" in Path("report.html").read_text()


def test_the_top_candidates_are_those_of_any_network():
    table = pd.DataFrame({"ifar_years": [5, 1, 0.1, 9, 2, np.nan]})
    recipe = {"detectors": ["H1", "L1"], "data_source": "gaussian", "model_names": ["cusp"]}
    assert chosen(table, HandoverSettings(**recipe, top=3)) == [3, 0, 4]
    assert chosen(table, HandoverSettings(**recipe, top=2, ifar="0.5yr")) == [3, 0]


def test_a_rate_without_known_events_is_marked_as_a_bound(model, tmp_path):
    best = gmmplus.score(BACKGROUND, model)["T"][0]
    louder = model.periods[0].background.query(f"T >= {best}")["time[0]"]
    np.savetxt(tmp_path / "known.txt", [PLANTED[0], *louder], "%.2f")
    settings = gmmplus.load_settings(known_events=tmp_path / "known.txt")
    table = gmmplus.score(BACKGROUND, model, settings)
    assert list(table["ifar_without_known_is_bound"][[0, 13]]) == [True, False]
    assert summaries.candidates(table)["iFAR less known"][0].startswith("> ")


def test_root_tables_keep_their_columns_names(tmp_path):
    table = pd.DataFrame({"chi_2": [1.0], "rho[0]": [2.0], "snr_1": [3.0], "snr[1]": [4.0]})
    write_table(table, tmp_path / "a.root")
    pd.testing.assert_frame_equal(read_table(tmp_path / "a.root"), table)


def test_injections_scaled_by_snr_are_measured_against_it(shared):
    found = read([shared / "public/cwb-6.0" / f"*_{name}_*" for name in ("BBH", "BNS", "SGQ9")])
    rows = amplitudes(found.injections, "")
    assert set(rows["against"]) == {"snr"}
    np.testing.assert_array_equal(rows["amplitude"], rows["factor"])
    for path in (ADHOC, WNB):
        assert set(amplitudes(read([path]).injections, "")["against"]) == {"hrss"}


def test_inspirals_are_measured_against_distance(cli, tmp_path):
    """Each is found out to 300 Mpc, beside a burst that is found from an hrss of 2e-22."""
    rng, times = np.random.default_rng(0), 1.3e9 + 10.0 * np.arange(1000)
    distance = 300 * 10 ** rng.uniform(-0.5, 0.5, 1000)
    inspiral = np.arange(1000) % 2 == 0
    mdc = pd.DataFrame({"injection_time": times, "name": np.where(inspiral, "BBH", "SG")})
    mdc["strain"], mdc["distance"] = np.where(inspiral, 1, 6e-20 / distance), distance * inspiral
    mdc.to_csv(tmp_path / "mdc_a.csv")
    found = pd.DataFrame(dict.fromkeys(["time_L1", "time_H1", "injection_time"], times))
    found[distance < 300].assign(**{"rho[0]": 1e3}).to_csv(tmp_path / "a.csv")
    words = ["--rank-by", "rho[0]", "--compare", "2 * rho[0]", "--background", BACKGROUND]
    status, text = cli("sensitivity", "a.csv", *words)
    assert (status, "distance / Mpc" in text) == (0, True)
    binary, burst = (row for _, row in pd.read_csv("sensitivity.csv").iterrows())
    assert np.isnan(binary["hrss50"])
    assert binary["distance50"] == binary["baseline_distance50"] == pytest.approx(300, rel=0.02)
    assert binary["distance50_low"] < binary["distance50"] < binary["distance10"]
    assert burst["hrss50"] == pytest.approx(2e-22, rel=0.02)
    assert cli("report")[0] == 0
    assert len(list(Path("figures").glob("*50-*.png"))) == 2
