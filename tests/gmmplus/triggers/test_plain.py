import json

import h5py
import numpy as np
import pandas as pd
import pyarrow
import pytest
from pyarrow import parquet

import gmmplus
from gmmplus.errors import InputError
from gmmplus.triggers import read
from gmmplus.triggers.lists import read_events, read_segments
from gmmplus.triggers.segments import covered
from gmmplus.triggers.selection import recovered
from tests.samples import ATTRIBUTES, BACKGROUND, CHUNKS, SMALL, WNB, as_table


def to_hdf5(table, path):
    with h5py.File(path, "w") as file:
        file["triggers"] = table.to_records(index=False)


def titled(table, path):
    path.write_text("Triggers, O3\n\n" + table.to_csv(index=False).replace("\n", "\n\n", 3))


WRITERS = {
    "a.csv": lambda table, path: table.to_csv(path),
    "a.parquet": lambda table, path: table.to_parquet(path),
    "a.h5": to_hdf5,
    "titled.csv": titled,
    "european.csv": lambda table, path: table.to_csv(path, sep=";", decimal=",", index=False),
    "windows.tsv": lambda table, path: table.to_csv(path, sep="\t", encoding="utf-16"),
    "spelled.csv": lambda table, path: table.rename(
        columns=lambda name: name.upper().replace("[", "_").strip("]")
    ).to_csv(path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_table_scores_as_its_root_file_does(model, tmp_path, name):
    WRITERS[name](as_table(CHUNKS[:1]), tmp_path / name)
    ours, theirs = (gmmplus.score(p, model, all_lags=True) for p in (tmp_path / name, CHUNKS[0]))
    columns = ["gps_time", "T", "far", "entry", "lag", "slag"]
    pd.testing.assert_frame_equal(ours[columns], theirs[columns], check_dtype=False)


def test_any_search_can_train_on_its_own_columns(tmp_path):
    rng = np.random.default_rng(0)
    for name, n, mean in (("noise", 3000, 0), ("bursts", 1000, 3), ("new", 20_000, 0)):
        columns = {"gps_time": 1.3e9 + rng.uniform(0, 1e5, n) + 1e6 * (name != "noise")}
        columns |= {"power": np.exp(rng.normal(mean, 1, n)), "chisq": rng.normal(0, 1, n)}
        pd.DataFrame(columns).to_csv(tmp_path / f"{name}.csv", index=False)
    settings = {"background": tmp_path / "noise.csv", "signal": tmp_path / "bursts.csv", **SMALL}
    settings["features"] = ["log(power)", "chisq"]
    with pytest.raises(InputError, match="Set `livetime`"):
        gmmplus.train(gmmplus.load_settings(**settings))
    model = gmmplus.train(gmmplus.load_settings(**settings, livetime="3000d", zero_lag_time="1d"))
    stated = gmmplus.load_settings(livetime="3000d")
    with pytest.raises(InputError, match=r"new\.csv: has no livetime"):
        gmmplus.score(tmp_path / "new.csv", model, stated, background=tmp_path / "new.csv")
    table = gmmplus.score(tmp_path / "new.csv", model)
    # One background trigger a day, so a tenth of noise comes less often than every ten days.
    assert (table["far"] < 1 / 864_000).mean() == pytest.approx(0.1, abs=0.02)
    assert table["p_value"].isna().all()  # the day was that of other data
    table = gmmplus.score(tmp_path / "new.csv", model, gmmplus.load_settings(zero_lag_time="2d"))
    np.testing.assert_allclose(table["p_value"], 1 - np.exp(-2 * 86400 * table["far"]))


def test_tables_take_livetime_and_injections_from_companions(tmp_path):
    (tmp_path / "a.csv").write_text("time,lag\n1300000001,0\n1300000002,2\n")
    (tmp_path / "live_a.csv").write_text("lag,live\n0,100\n1,90\n2,80\n")
    found = read([tmp_path / "a.csv"])
    assert (found.slide_seconds(), found.background_seconds) == (100, 170)
    (tmp_path / "b.csv").write_text("time,injection_time\n1300000001.05,1300000001\n1300000009,\n")
    (tmp_path / "mdc_b.csv").write_text("time,name,hrss\n1300000005,a,1e-22\n1300000001,b,2e-22\n")
    assert list(recovered(read([tmp_path / "b.csv"])).triggers["injection"]) == [1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("time,norm\n1300000001,2\n1300000002,two\n", "row 3: `norm` is `two`"),
        ("time,norm\n,2\n", "row 2: `time` is blank"),
        ("time,norm\n1300000001,2,5\n", "more fields"),
        ("time,norm,Norm\n1300000001,2,5\n", "two `Norm`"),
        ("time,norm\n1300000001000,2\n", "in seconds"),
        ("time,norm\n1300000001,\n1300000002,\n", "blank in every row"),
        ("a,b\n1,2\n", "no header"),
    ],
)
def test_a_bad_table_names_the_cause(tmp_path, text, cause):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read([tmp_path / "a.csv"], ["norm"])


PYCWB = {
    "ecor": "coherent_energy",
    "rho[0]": "rho",
    "netcc[0]": "net_cc",
    "netcc[2]": "subnet_cc",
    "netcc[3]": "subnet_cc2",
    "neted[0]": "net_energy_disb",
    "neted[1]": "net_null",
    "norm": "packet_norm",
    "Qveto[0]": "q_veto",
    "Qveto[1]": "q_factor",
    "snr[0]": "data_energy_L1",
    "snr[1]": "data_energy_H1",
    "size[0]": "n_pixels_core",
    "volume[0]": "n_pixels_total",
    "lag": "lag_idx",
}


def catalog(folder, source, **config):
    """cWB's run as pycWB would have written it, with its first rows repeated by a restart."""
    folder.mkdir()
    found = read([source], ATTRIBUTES)
    rows = as_table([source]).rename(columns=PYCWB).filter(regex="^(?!Lveto|slag|injection)")
    rows = rows.assign(id=rows.index.astype(str), trial_idx=0, time_lag_L1=rows["lag_idx"] * 1.0)
    rows = rows.assign(job_id=found.triggers["run"] + 100 * found.triggers["file"], time_lag_H1=0.0)
    rows = rows.assign(event_start_L1=rows["time_L1"] - 0.05, event_stop_L1=rows["time_L1"] + 0.05)
    other = found.livetime if found.injections is None else found.injections
    other = other.assign(job_id=other["run"] + 100 * other["file"], trial_idx=0)
    jobs = []
    if found.injections is None:
        for _, job in other.drop_duplicates("job_id").iterrows():
            start, shift = job["start[0]"], [0, job["start[0]"] - job["start[1]"]]
            jobs.append({"index": int(job["job_id"]), "shift": shift, "analyze_start": start})
            jobs[-1]["analyze_end"] = start + job["span"]
        other = other.assign(lag_idx=other["slide"] % 10**6, livetime=other["live"])
        failed = other[:9].assign(status="failed", lag_idx=999)
        pd.concat([other.assign(status="completed"), failed]).to_parquet(
            folder / "progress.parquet"
        )
    else:
        time, config["injection"] = other["injection_time"], {"parameters": "wnb"}
        other = other.assign(gps_time=time, real_start=time - 0.05, real_end=time + 0.05)
        other.rename(columns={"waveform": "name"}).to_parquet(folder / "simulations.parquet")
    table = pyarrow.Table.from_pandas(pd.concat([rows[:5], rows]), preserve_index=False)
    metadata = {"config": json.dumps({"ifo": ["L1", "H1"], **config}), "jobs": json.dumps(jobs)}
    parquet.write_table(table.replace_schema_metadata(metadata), folder / "catalog.parquet")
    return folder


def test_pycwb_catalogs_hold_what_cwbs_files_do(tmp_path):
    keys = ["detectors", "triggers", "zero_lag_triggers", "background_seconds", "zero_lag_seconds"]
    keys += ["injections", "recovered_injections"]
    for source in (BACKGROUND, WNB):
        ours, theirs = (
            gmmplus.inspect(catalog(tmp_path / source.name, source)),
            gmmplus.inspect(source),
        )
        assert [ours[key] for key in keys] == [theirs[key] for key in keys]

    paths = {"background": tmp_path / "background", "signal": tmp_path / "wnb"}
    period = gmmplus.train(gmmplus.load_settings(**paths, **SMALL)).periods[0]
    assert len(period.features) == 12
    assert period.split.by == "time"
    with pytest.raises(InputError, match="pycWB does not compute Lveto"):
        gmmplus.train(gmmplus.load_settings(**paths, features=["norm", "Lveto[2]"]))


@pytest.mark.parametrize(
    "text",
    [
        "1238400000 1238400010.5\n1238400005 1238400008\n1238400020 1238400030\n",
        "# seg start stop duration\n0 1238400020 1238400030 10\n1 1238400000 1238400010.5 10.5\n",
        "H1 vetoes, O3\n\nStart;End\r\n1238400000;1238400010,5\r\n\r\n1238400020;1238400030\r\n",
    ],
)
def test_segment_lists(tmp_path, text):
    (tmp_path / "a.txt").write_text(text)
    segments = read_segments([tmp_path / "a.txt"])
    np.testing.assert_array_equal(segments - 1238400000, [[0, 10.5], [20, 30]])
    assert covered(np.array([[1238400005.0, 1238400025.0]]), segments) == 10.5


@pytest.mark.parametrize(
    "text",
    [
        "1238400010 1238400000",
        "1238400000",
        "10 20",
        "#DIV/0!,1238400000",
        "GW150914,n/a",
        "2019-04-04 01:02:03",
    ],
)
def test_a_bad_segment_is_refused(tmp_path, text):
    (tmp_path / "a.txt").write_text(text)
    with pytest.raises(InputError, match="line 1"):
        read_segments([tmp_path / "a.txt"])


def test_event_lists(tmp_path):
    (tmp_path / "a.csv").write_text("name,gps\nGW150914,1126259462.4\n\n1135136350.6\n")
    assert read_events(tmp_path / "a.csv") == {
        1126259462.4: "GW150914",
        1135136350.6: "1135136350.60",
    }


@pytest.mark.parametrize(
    ("injection", "cause"),
    [
        ("1300000001.12,a", "match no row of mdc_a.csv"),
        ("1300000001123,a", "in seconds"),
        ("1300000001.123,", "row 2: `name` is blank"),
    ],
)
def test_a_bad_table_of_injections_is_refused(tmp_path, injection, cause):
    (tmp_path / "a.csv").write_text("time,injection_time\n1300000001.1,1300000001.123\n")
    (tmp_path / "mdc_a.csv").write_text(f"hrss,time,name\n1e-22,{injection}\n")
    with pytest.raises(InputError, match=cause):
        read([tmp_path / "a.csv"])


def test_times_in_single_precision_are_refused(tmp_path):
    pd.DataFrame({"time": np.float32([1300000001])}).to_parquet(tmp_path / "a.parquet")
    with pytest.raises(InputError, match="float32"):
        read([tmp_path / "a.parquet"])


@pytest.mark.parametrize("name", ["a.parquet", "a.h5"])
def test_too_many_rows_are_refused(tmp_path, monkeypatch, name):
    WRITERS[name](pd.DataFrame({"time": 1.3e9 + np.arange(11)}), tmp_path / name)
    monkeypatch.setattr("gmmplus.io.loading.MAX_ROWS", 10)
    with pytest.raises(InputError, match=f"{name}: 11 rows are over the limit"):
        read([tmp_path / name])
