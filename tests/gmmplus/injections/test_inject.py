"""`gmmplus inject`: its files against each other and against cWB's answers, and its refusals."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import yaml
from gwpy.timeseries import TimeSeries

from gmmplus.injections import folder

STORED = Path(__file__).parents[2] / "stored/injections"
TABLE = STORED / "ring_with_memory.txt"
START = 1_300_003_000


@pytest.fixture
def inject(cli):
    def run(population, *words, seconds=40):
        span = "--start", START, "--end", START + seconds
        return cli("inject", population, *span, "--output", "out", *words)

    return run


def frames(detector):
    files = Path(f"out/{detector}_MDC.in").read_text().splitlines()
    return TimeSeries.read(files, f"{detector}:MDC")


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def test_the_list_states_what_cwb_measured(inject):
    """cwb.csv is from cWB 6.4.5 on these frames and Gaussian noise, by benchmarks.injections."""
    assert inject(STORED / "models.yaml", "--detectors", "L1", "H1", "V1", seconds=320)[0] == 0
    listed, cwb = pd.read_csv("out/injections.csv"), pd.read_csv(STORED / "cwb.csv")
    assert list(listed["name"]) == list(cwb["name"])
    np.testing.assert_allclose(listed["hrss"], cwb["hrss"], rtol=1e-5)
    # cWB's band has a soft edge, and it estimates its own PSDs.
    for key, rtol, atol in [("hrss", 0.035, 5e-25), ("snr", 0.15, 0)]:
        ours, theirs = (table.filter(regex=f"^{key}_") for table in (listed, cwb))
        np.testing.assert_allclose(ours, theirs, rtol, atol)
    # cWB's time is the middle of the whitened energy, weighted over the detectors by SNR^4.
    middle = np.average(listed.filter(regex="^time_"), 1, listed.filter(regex="^snr_") ** 4)
    even = ~listed["name"].isin(["bbh", "damped_sine"])
    assert (cwb["time_L1"] - middle)[even].abs().max() < 0.002
    seen_twice = listed.filter(regex="^snr_").gt(10).sum(axis=1) > 1
    assert (cwb["trigger_time"] - listed["time_L1"])[seen_twice].abs().lt(0.05).all()


def test_frames_and_lists_agree_where_signals_cross_from_file_to_file(inject, monkeypatch):
    monkeypatch.setattr(folder, "FRAME", 17)  # the second signal arrives within 0.25 s of 17
    assert inject("cusp", seconds=60)[0] == 0
    listed = pd.read_csv("out/injections.csv")
    lines = [line.split() for line in Path("out/injections.txt").read_text().splitlines()]
    entries = yaml.safe_load(Path("out/pycwb.yaml").read_text())["injection"]["parameters"]
    assert len(listed) == 8
    for detector in ("L1", "H1"):
        strain = frames(detector)
        assert strain.span == (START, START + 60)
        pycwb = np.zeros(len(strain))
        for (_, row), words, entry in zip(listed.iterrows(), lines, entries, strict=True):
            time, plus = map(float, words[words.index(detector) + 1 :][:2])
            near = strain.crop(time - 2.5, time + 2.5)
            hrss = np.linalg.norm(near.value) / 64
            assert hrss / row[f"hrss_{detector}"] == pytest.approx(1, rel=1e-4)
            assert hrss / abs(plus * float(words[1])) == pytest.approx(1, rel=1e-4)
            assert near.times.value[np.abs(near.value).argmax()] == pytest.approx(time, abs=2e-4)
            with h5py.File(entry["files"][detector]) as file:
                wave = file[f"{entry['id']}/{detector}_wf_{entry['label']}"]
                first = round((wave.attrs["start_time"] - START) * wave.attrs["sample_rate"])
                pycwb[first : first + len(wave)] += wave
        np.testing.assert_array_equal(pycwb, strain.value)


def test_the_seed_and_the_psd_do_as_they_say(inject):
    def listed(*words):
        shutil.rmtree("out", ignore_errors=True)
        assert inject("recommended", *words)[0] == 0
        return pd.read_csv("out/injections.csv")

    Path("low.txt").write_text("10 1e-23\n2000 1e-23\n")
    Path("high.txt").write_text("10 4e-46\n2000 4e-46\n")
    low, high = listed("--psd", "low.txt"), listed("--psd", "L1=high.txt", "--psd", "H1=high.txt")
    np.testing.assert_allclose(high[["snr", "hrss"]], low[["snr", "hrss"]] * [1, 2])
    assert not set(listed("--seed", "1")["geocent_time"]) & set(low["geocent_time"])
    assert json.loads(Path("out/injections.json").read_text())["seed"] == 1


def test_a_name_is_one_inert_word(inject):
    labels = ["=ab_long", "ab", "L1 {{ 7*7 }}\ninsp", "007"]
    entries = [{"model": "wavelet", "label": label, "snr": 10} for label in labels]
    Path("own.yaml").write_text(yaml.safe_dump({"injections": entries}))
    assert inject("own.yaml")[0] == 0
    names = [line.split()[11] for line in Path("out/injections.txt").read_text().splitlines()]
    assert names == ["ab", "l1_7_7_Insp", "007", "ab_long"]  # cWB would take ab for an ab_long
    entries = yaml.safe_load(Path("out/pycwb.yaml").read_text())["injection"]["parameters"]
    assert [entry["name"] for entry in entries] == names


def test_a_table_from_a_spreadsheet_gives_the_same_signals(inject):
    rows = ["{2};{0};7;{1}".format(*row.split()) for row in TABLE.read_text().splitlines()[1:]]
    text = "\r\n".join(["Model 7", "h_cross;Time (s);run;h+", *rows]).replace(".", ",")
    Path("tables").mkdir()
    Path("tables", TABLE.name).with_suffix(".CSV").write_text(text, encoding="utf-16")
    assert inject("tables")[0] == 0
    Path("out").rename("first")
    assert inject(TABLE)[0] == 0
    assert Path("out/injections.txt").read_text() == Path("first/injections.txt").read_text()


def test_public_supernovae(inject, shared):
    assert inject(shared / "public/supernovae", seconds=48)[0] == 0
    assert pd.read_csv("out/injections.csv")["name"].nunique() == 4


FILES = {
    "cm.txt": "0 0 0\n0.01 5 0\n0.02 -9 0\n0.03 0 0\n",
    "ms.txt": "0 0 0\n100 5e-22 0\n200 -9e-22 0\n300 0 0\n",
    "short.txt": "0 0 0\n0.01 5e-22\n",
    "twice.yaml": "injections: [{model: cusp, snr: 9}, {model: cusp, snr: 20}]",
    "both.yaml": "injections: [{model: cusp, snr: 9, hrss: 1e-22}]",
    "typo.yaml": "injections: [{model: cusp, parameters: {fhigh: 90}}]",
    "zero.yaml": "injections: [{model: damped_sine, parameters: {tau: 0}}]",
    "loud.yaml": "injections: [{model: cusp, hrss: 20}]",
    "degrees.yaml": "injections: [{model: cusp, parameters: {dec: 45}}]",
    "shrill.yaml": "injections: [{model: wavelet, parameters: {frequency: 2000, Q: 40}}]",
}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("recomended", "Try recommended"),
        ("supernova", "Give them in a YAML population"),
        ("wnb --end 1300000000", "the end after the start"),
        ("wnb --end 13000030000", "within a year"),
        ("wnb --end 1300003010", "Give 24 s or more"),
        ("wnb --detectors L1 Q7", "no detector `Q7`"),
        ("wnb --detectors L1 L1", "listed twice"),
        ("wnb --psd L1=AdV", "none is given for H1"),
        ("wnb --psd nothing", "give a file, or one of bilby's curves"),
        ("wnb --rate 1000", "give cWB's inRate"),
        ("wnb --band 500 100", "give two frequencies"),
        ("wnb --output {{7*7}}", "no blank or brace"),
        ("wnb --output cm.txt", "cm.txt: cannot be written"),
        ("cm.txt", "cm.txt: varies by 14"),
        ("ms.txt", "Give times in seconds"),
        ("short.txt", "short.txt, line 2: expected three numbers"),
        ("twice.yaml", "twice.yaml: two waveforms would be called cusp"),
        ("both.yaml", "Give only one"),
        ("typo.yaml", "typo.yaml: cusp takes no prior for fhigh"),
        ("zero.yaml", "zero.yaml: damped_sine cannot be made"),
        ("loud.yaml", "an hrss of 20"),
        ("degrees.yaml", "Give radians"),
        ("shrill.yaml", "Raise the sampling rate"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(inject, words, message):
    for name, text in FILES.items():
        Path(name).write_text(text)
    before = contents()
    status, text = inject(*words.split())
    assert (status, contents()) == (1, before)
    assert message in text


def test_a_folder_loses_nothing(inject):
    Path("out").mkdir()
    Path("out/notes.txt").write_text("mine")
    assert inject("wnb")[0] == 0
    before = contents()
    assert "already holds injections.txt" in inject("wnb", "--seed", "1")[1]
    assert contents() == before
    assert before[Path("out/notes.txt")] == b"mine"


def test_a_span_too_large_for_the_disk_is_refused_after_one_frame(inject, monkeypatch):
    usage = shutil.disk_usage(".")._replace(free=10**9)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    assert "and 1 GB are free" in inject("wnb", seconds=10**7)[1]
    assert contents() == {}
