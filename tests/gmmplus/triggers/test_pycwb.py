"""pycWB's own output, against its own answers."""

import json
import shutil
import zlib

import numpy as np
import pandas as pd
import pytest
from pyarrow import parquet

import gmmplus
from gmmplus.errors import InputError
from gmmplus.triggers import read
from gmmplus.triggers.selection import recovered, select

pytestmark = pytest.mark.usefixtures("undrawn")

KEYS = ["triggers", "zero_lag_triggers", "background_seconds", "zero_lag_seconds", "injections"]


@pytest.fixture
def runs(shared):
    return shared / "pycwb"


@pytest.fixture
def copy(runs, tmp_path):
    return lambda name: shutil.copytree(runs / name, tmp_path / name, copy_function=shutil.copyfile)


@pytest.mark.parametrize(
    ("folder", "expected"),
    [
        ("bkg", [99, 15, 2040, 360, 0]),
        ("bkg/*.parquet", [99, 15, 2040, 360, 0]),
        ("lagoff", [11, 0, 240, 0, 0]),
        ("wnb", [64, 64, 0, 0, 66]),
        ("sg", [32, 32, 0, 0, 48]),
        ("sg-partial", [15, 15, 0, 0, 24]),
        ("sg-partial/fragment", [15, 15, 0, 0, 24]),
    ],
)
def test_totals(runs, folder, expected):
    facts = gmmplus.inspect(runs / folder)
    assert [facts[key] for key in KEYS] == expected
    assert facts["format"] == "pycWB"


@pytest.mark.parametrize(("folder", "jobs"), [("wnb", "1234"), ("sg", "1234"), ("sg-partial", "1")])
def test_matches(runs, folder, jobs):
    ours = recovered(read([runs / folder])).triggers[["time[0]", "injection_time"]]
    theirs = pd.read_csv(runs / f"recipe/{folder.removesuffix('-partial')}_matches.csv")
    theirs = theirs[theirs["id"].str[0].isin(list(jobs))][["gps_time", "sim_gps_time"]]
    np.testing.assert_allclose(
        *(np.sort(rows, axis=0) for rows in (ours, theirs)), rtol=0, atol=1e-6
    )


def test_times_are_in_each_detectors_own_data(runs):
    found = read([runs / "bkg"])
    lagged = found.where(found.triggers["slide"] % 10**6 > 0)
    planted = np.loadtxt(runs / "recipe/L1_truth.txt")
    assert len(lagged.triggers) == 73
    assert (np.abs(lagged.times[:, :1] - planted).min(axis=1) < 0.2).sum() == 71
    left = select(lagged, vetoes={"L1": planted[:, None] + [-0.2, 0.2]})
    assert len(left.triggers) == 2


def test_lags_keep_their_offset(runs):
    assert set(read([runs / "lagoff"]).livetime["slide"]) == {2, 3}
    with pytest.raises(InputError, match="count twice"):
        read([runs / "bkg", runs / "lagoff"])


@pytest.mark.parametrize(
    ("run", "name", "donor", "cause"),
    [
        ("bkg", "progress", "lagoff", "does not hold the triggers"),
        ("lagoff", "progress", "bkg", "does not hold the triggers"),
        ("bkg", "jobs", "lagoff", "another run"),
        ("sg", "simulations", "wnb", "match no row"),
        ("sg", "catalog", "sg-partial", "does not hold the triggers"),
    ],
)
def test_another_runs_companion_is_refused(runs, copy, run, name, donor, cause):
    shutil.copyfile(runs / donor / f"{name}.parquet", (folder := copy(run)) / f"{name}.parquet")
    with pytest.raises(InputError, match=cause):
        read([folder])


def test_an_unmerged_catalog_is_not_a_run_that_found_nothing(runs):
    with pytest.raises(InputError, match=r"progress\.parquet is missing"):
        read([runs / "sg-partial/catalog.parquet"])


def test_unfinished_jobs_count_neither_as_livetime_nor_as_missed(copy):
    for name, expected in (
        ("sg", {"triggers": 27, "injections": 42}),
        ("bkg", {"zero_lag_seconds": 300}),
    ):
        path = copy(name) / "progress.parquet"
        pd.read_parquet(path).query("job_id != 4").to_parquet(path)
        assert expected.items() <= gmmplus.inspect(path.parent).items()


def test_a_fragments_jobs_may_be_compressed(copy):
    path = copy("sg-partial") / "fragment/catalog_1.parquet"
    table = parquet.read_table(path)
    jobs = table.schema.metadata[b"jobs"]
    packed = {b"jobs": zlib.compress(jobs), b"pycwb_inline_jobs_encoding": b"zlib-json-v1"}
    parquet.write_table(table.replace_schema_metadata(table.schema.metadata | packed), path)
    assert json.loads(jobs) and gmmplus.inspect(path)["recovered_injections"] == 14


def test_a_whole_search(runs, cli, tmp_path):
    (tmp_path / "gmmplus.yaml").write_text("signal_components: 1\nbackground_components: 1\n")
    assert cli("train", "--background", runs / "bkg", "--signal", runs / "wnb")[0] == 0
    assert cli("score", runs / "bkg")[0] == cli("sensitivity", runs / "sg")[0] == 0
    assert cli("report")[0] == 0
    assert len(pd.read_csv("candidates.csv")) == 15
    assert pd.read_csv("sensitivity.csv")["hrss50"].between(1.25e-23, 4e-22).all()
    assert cli("sensitivity", runs / "wnb", "--rank-by", "rho[0]")[0] == 0
    assert set(pd.read_csv("sensitivity.csv")["against"]) == {"snr"}
