import json
import shutil

import numpy as np
import pytest

import gmmplus
from gmmplus.errors import InputError
from gmmplus.rates.significance import Background
from gmmplus.triggers import read
from gmmplus.triggers.paths import find
from gmmplus.triggers.selection import recovered, select
from tests.samples import ADHOC, BACKGROUND, CHUNKS, WNB, altered


@pytest.mark.parametrize(
    ("folder", "expected"),
    [
        ("lh/background", ("L1H1", 8115, 33, 2_152_800, 7200, 0)),
        ("lh/wnb", ("L1H1", 4547, 4547, 0, 0, 6732)),
        ("lh/adhoc", ("L1H1", 5125, 5125, 0, 0, 6732)),
        ("lhv/background", ("L1H1V1", 1122, 14, 118_800, 1200, 0)),
        ("lhv/wnb", ("L1H1V1", 548, 548, 0, 0, 792)),
    ],
)
def test_totals(shared, cli, folder, expected):
    facts = json.loads(cli("inspect", shared / "cwb" / folder, "--json")[1])
    keys = ["triggers", "zero_lag_triggers", "background_seconds", "zero_lag_seconds", "injections"]
    assert ("".join(facts["detectors"]), *(facts[key] for key in keys)) == expected
    assert facts["usable"]


@pytest.mark.parametrize(
    ("label", "triggers", "injections"),
    [
        ("BBH_20", 8, 9),
        ("BBH_30", 9, 9),
        ("BNS_20", 0, 4),
        ("BNS_30", 4, 4),
        ("SGQ9_20", 13, 14),
        ("SGQ9_40", 13, 14),
        ("BKG", 1, 0),
    ],
)
def test_files_of_cwb_6_0(shared, label, triggers, injections):
    facts = gmmplus.inspect(shared / "public" / "cwb-6.0" / f"*_{label}_*")
    assert facts["detectors"] == ["L1", "H1", "V1"]
    assert (facts["triggers"], facts["injections"]) == (triggers, injections)
    assert not facts["usable"]
    assert "CWB_Plugin_QLveto.C" in facts["problems"][0]
    if label == "BKG":
        assert (facts["zero_lag_triggers"], facts["zero_lag_seconds"]) == (0, 1400)
        assert facts["background_seconds"] == 700 * 1400
    if label == "BNS_30":
        assert facts["recovered_injections"] == 0


def test_rates_equal_cwbs_report(shared, caplog):
    caplog.set_level("INFO")
    found = select(read([shared / "cwb/oracle/merge"], ["netcc[0]"]), "netcc[0] > 0.7")
    assert "V_cat2LH_hvetoLH" in caplog.text
    slid = found.where(found.triggers["slide"] != 0)
    background = Background(
        slid.triggers["rho[0]"].to_numpy(), slid.times, found.background_seconds
    )
    rho, rate = np.loadtxt(shared / "cwb/oracle/far_rho.txt").T
    ours = background.louder(rho) / background.seconds
    np.testing.assert_allclose(ours[rho >= 6], rate[rho >= 6], rtol=1e-5)


def test_found_and_injected_equal_cwbs_report(shared):
    found = select(recovered(read([ADHOC], ["netcc[0]"])), "rho[0] > 8 && netcc[0] > 0.7")
    injections = found.injections.assign(
        hit=found.injections.index.isin(found.triggers["injection"])
    )
    assert injections["waveform"].nunique() == 24
    for name, rows in injections.groupby("waveform"):
        ours = rows.groupby("hrss")["hit"].agg(["sum", "size"]).reset_index()
        theirs = np.loadtxt(shared / f"cwb/oracle/efficiency/eff_{name}.txt")
        np.testing.assert_allclose(ours, theirs[:, :3], rtol=1e-4)


def test_the_window_can_be_set_by_waveform():
    found = read([ADHOC])

    def counts(windows):
        hits = recovered(found, windows).triggers["injection"]
        assert hits.is_unique
        return found.injections["waveform"][hits].value_counts()

    fewer = counts(None).sub(counts({"SG70Q1*": 0.005}), fill_value=0)
    assert list(fewer[fewer != 0].index) == ["SG70Q100"]


@pytest.mark.parametrize(
    ("best", "others"),
    [
        ("M2.V_hvetoLH", "M1 M2 M2.V_hvetoLH.C_bin1 M2.V_hvetoLH.S_x M2.V_hvetoLH.S_x.T_3"),
        ("M1.K_chunk2.V_hvetoLH", "M1 M1.K_chunk2 M1.K_chunk2.V_hvetoLH.XK_Test50"),
        ("M1.V_a", "M1 M1.V_a.X_Test M1.V_a.XN_Train M1.V_a.XKN_Test M1.V_a.XGB_rthr0"),
        ("M1.V_a.V_b", "M1.V_a M1.V_a.V_b.K_chunk1"),
        ("M1.C_U.V_a", "M1 M1.C_U"),
        ("M1", "M2.U_some M1.T0 M1.XGB_rthr0.V_a"),
    ],
)
def test_a_merge_folder_gives_each_productions_flagged_uncut_file(tmp_path, best, others):
    for name in ("B.M1", *(f"A.{steps}" for steps in (best, *others.split()))):
        (tmp_path / f"wave_{name}.root").touch()
    assert [path.name for path in find([tmp_path])] == [f"wave_A.{best}.root", "wave_B.M1.root"]


@pytest.mark.parametrize("tag", ["X_Test", "XK_Train", "XN_Test", "XKN_Test", "XGB_rthr0"])
def test_a_file_from_the_xgboost_stage_is_refused(tmp_path, model, tag):
    with pytest.raises(InputError, match="XGBoost"):
        gmmplus.score(altered(tmp_path, name=f"wave_A.M1.{tag}.root"), model)


def test_a_folder_that_cannot_be_listed_is_named(tmp_path, monkeypatch):
    def closed(folder):
        raise PermissionError(13, "Permission denied", str(folder))

    monkeypatch.setattr("pathlib.Path.iterdir", closed)
    with pytest.raises(InputError, match=f"{tmp_path.name}: Permission denied"):
        read([tmp_path])


def test_an_empty_run_has_no_candidates(tmp_path, cli, model_file):
    empty = altered(tmp_path, lambda b: b.update({key: v[:0] for key, v in b.items()}))
    assert read([empty]).background_seconds == 358_800
    assert cli("score", empty, "--model", model_file) == (0, "0 candidates: candidates.csv\n")


def test_veto_segments_drop_triggers_and_their_livetime():
    found = read([CHUNKS[0]])
    vetoed = select(found, vetoes={"H1": np.array([[1238400000.0, 1238400300.0]])})
    assert len(vetoed.triggers) == (found.triggers["time[1]"] >= 1238400300).sum()
    assert vetoed.slide_seconds() == 900
    assert vetoed.background_seconds == 0.75 * found.background_seconds


def eta_0(branches):
    chi2 = branches["penalty"]
    branches["rho"][:, 0] = np.sqrt(branches["ecor"] / (1 + chi2 * (np.maximum(1, chi2) - 1)))


FAULTS = {
    "no Qveto": (lambda b: b.pop("Qveto"), "CWB_Plugin_QLveto.C"),
    "no Lveto": (lambda b: b.pop("Lveto"), "CWB_Plugin_QLveto.C"),
    "a Qveto a detector": (lambda b: b.update(Qveto=b["Qveto"][:, :2].copy()), "older layout"),
    "Wveto": (lambda b: b.update(Wveto=b["Qveto"][:, :2].copy()), "older layout"),
    "XGBoost": (lambda b: b["rho"][:, 2].fill(0.5), "XGBoost"),
    "another rho": (eta_0, "rho[0]"),
    "another merge's livetime": (lambda b: b["run"].fill(99), "no livetime"),
}


@pytest.mark.parametrize(("change", "cause"), FAULTS.values(), ids=FAULTS)
def test_unusable_files_are_refused(cli, tmp_path, model_file, change, cause):
    path = altered(tmp_path, change)
    before = set(tmp_path.iterdir())
    for words in (
        ["train", "--background", path, "--background", CHUNKS[1], "--signal", WNB],
        ["score", path, "--model", model_file],
    ):
        status, text = cli(*words)
        assert status == 1
        assert path.name in text
        assert cause in text
    assert set(tmp_path.iterdir()) == before


@pytest.mark.parametrize("keep", [0, 50, 200_000, -100])
def test_a_truncated_file_is_refused(tmp_path, keep):
    path = altered(tmp_path)
    path.write_bytes(CHUNKS[0].read_bytes()[:keep])
    with pytest.raises(InputError, match="truncated or not a ROOT file"):
        read([path])


@pytest.mark.parametrize(("folder", "missing"), [(BACKGROUND, "live_"), (ADHOC, "mdc_")])
def test_a_missing_companion_is_named(tmp_path, folder, missing):
    with pytest.raises(InputError, match=f"companion {missing}"):
        read([shutil.copy(next(folder.glob("wave_*")), tmp_path)])


@pytest.mark.parametrize("path", [CHUNKS[0], next(WNB.iterdir())])
def test_a_job_given_twice_is_refused(path):
    with pytest.raises(InputError, match="same job"):
        read([path, path.parent])


def test_networks_and_kinds_are_not_mixed(shared, model):
    three = shared / "cwb/lhv/background"
    with pytest.raises(InputError, match="different networks"):
        read([BACKGROUND, three])
    with pytest.raises(InputError, match="different kinds"):
        read([BACKGROUND, WNB])
    with pytest.raises(InputError, match="L1H1V1, but the model"):
        gmmplus.score(three, model)
