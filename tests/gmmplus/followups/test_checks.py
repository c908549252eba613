"""The decision path as jobs, and the folders that releases have written."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

import pytest

from followup import analysis
from followup.settings import Settings
from gmmplus.followups import run
from tests.gmmplus.jobs.runs import run_in_sandbox

STORED = Path(__file__).parents[2] / "stored"
CUSP = {"model": "cusp", "snr": 11, "parameters": {"f_high": 120, "ra": 4, "dec": 0.8, "psi": 0}}
SETTINGS = Settings(
    detectors=["H1", "L1"],
    trigger_time=1.3e9,
    data_source="gaussian",
    model_names=["cusp", "kink"],
    duration=2,
    maximum_frequency=250,
    error=0.25,
    replicates=20,
    injections=[CUSP],
)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("followup")
    run.set_up(SETTINGS, folder)
    while jobs := run.plan(folder):
        for job in jobs:
            run_in_sandbox(job, tmp_path_factory.mktemp("sandbox"))
    return folder


def test_close_models_are_checked_and_the_jobs_agree_with_one_process(finished):
    result = json.loads((finished / "result.json").read_text())
    alone = analysis.analyse(SETTINGS)
    assert result["verdict"] == asdict(alone.verdict)
    assert result["verdict"]["diagnosis"] == "degenerate"
    assert result["degeneracy"] == list(map(asdict, alone.findings.degeneracy))
    assert [each["threshold"] for each in result["degeneracy"]] == [0.97, 0.99]
    for name in ("cusp", "kink"):
        assert asdict(alone.findings.predictive[name]).items() <= result["models"][name].items()


@pytest.mark.parametrize(
    ("changes", "lost", "expected"),
    [
        ({}, None, []),
        ({}, "replicates-kink-0", ["replicates-kink-0"]),
        ({"match_thresholds": [0.9]}, None, ["report"]),
        ({"replicates": 21}, None, ["replicates-cusp-0", "replicates-kink-0"]),
    ],
)
def test_only_what_changed_is_run_again(finished, tmp_path, changes, lost, expected):
    folder = shutil.copytree(finished, tmp_path / "copy")
    if lost:
        (folder / "checks" / f"{lost}.parquet").write_text("cut short")
    jobs = run.set_up(SETTINGS.model_copy(update=changes), folder).plan(folder)
    assert [job.name for job in jobs] == expected
    assert (folder / "result.json").exists() == (not expected)


def test_checks_left_by_an_earlier_run_are_not_reported(finished, tmp_path):
    folder = shutil.copytree(finished, tmp_path / "copy")
    (job,) = run.set_up(SETTINGS.model_copy(update={"checks": "never"}), folder).plan(folder)
    result = job.arguments["found"]
    assert result["degeneracy"] == job.arguments["checks"] == []
    assert result["models"]["cusp"]["ppc_p_value"] is result["verdict"]["diagnosis"] is None


@pytest.mark.parametrize("name", ["data.h5", "fits/kink.parquet"])
def test_a_damaged_folder_is_refused_in_a_line(cli, tmp_path, name):
    folder = shutil.copytree(STORED / "followup-without-checks", tmp_path / "old")
    (folder / name).write_text("cut short")
    status, text = cli("report", folder)
    assert (status, "holds no whole follow-up" in text) == (1, True)
    assert not (folder / "report.html").exists()
