"""What released versions wrote, which every later one must open. Never write these anew."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import gmmplus
from gmmplus.io.campaigns import read_table
from gmmplus.ranking.second_stage import combined
from gmmplus.triggers.production import Selection
from tests.samples import BACKGROUND

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize(
    ("name", "statistics", "seconds", "louder"),
    [
        ("format-1", [12.11, 10.5605, 3.9746], 1_076_400, [3, 3, 13]),
        ("paper-recipe", [22.2392, 3.2027, 2.6517], 214_200, [1, 16, 21]),
    ],
)
def test_a_released_model_scores_the_same(name, statistics, seconds, louder):
    table = gmmplus.score(BACKGROUND, gmmplus.Model.load(STORED / f"model-{name}.npz"))[:3]
    np.testing.assert_allclose(table["T"], statistics, atol=1e-3)
    np.testing.assert_allclose(table["far"] * seconds, louder)


def test_a_model_of_format_2_opens_whole():
    model = gmmplus.Model.load(STORED / "model-format-2.npz")
    assert (model.cut, model.periods[0].selection) == ("rho[0] > 6.5", Selection([], []))
    table = gmmplus.score(BACKGROUND, model).query("background == 'stored'")[:2]
    np.testing.assert_allclose(table["T"], [6.6853, 5.3219], atol=1e-3)
    np.testing.assert_allclose(table["far"] * 717_600, [3, 4])


@pytest.mark.parametrize(
    ("version", "identity"), [(1, "3668ad7d42c47f8c"), (2, "ef18d02479e2e650")]
)
def test_a_released_model_keeps_the_identity_that_its_results_carry(version, identity):
    assert gmmplus.Model.load(STORED / f"model-format-{version}.npz").identity == identity


def test_a_model_of_format_3_keeps_its_second_stage():
    model = gmmplus.Model.load(STORED / "model-format-3.npz")
    period, weights = model.periods[0], np.full((1, 2, 9), 0.5)
    weights[..., 0], weights[..., 1::4] = 60, 25
    statistics = [combined(np.zeros(1), weights, census).item() for census in period.censuses]
    np.testing.assert_allclose(statistics, [15.9339, 15.5132, 15.5548], atol=1e-3)
    np.testing.assert_allclose(period.calibration.ascending[-2:], [4.0454, 9.0501], atol=1e-3)
    assert model.identity == "22f3d5f95972becb"


@pytest.mark.parametrize(("name", "pictures"), [("without-checks", 8), ("with-checks", 11)])
def test_a_released_folder_is_still_drawn_whole(cli, tmp_path, name, pictures):
    folder = shutil.copytree(STORED / f"followup-{name}", tmp_path / "old")
    assert cli("report", folder)[0] == 0
    page, result = (folder / "report.html").read_text(), (folder / "result.json").read_text()
    assert page.count('src="data:image/png') == pictures
    assert all(reason in page for reason in json.loads(result)["verdict"]["reasons"])


def test_a_released_campaign_is_still_read_and_drawn(cli, tmp_path):
    folder = shutil.copytree(STORED / "campaign", tmp_path / "old")
    assert list(read_table(folder)["status"]) == ["ok"] * 8
    assert cli("report", folder)[0] == 0
    page = (folder / "report.html").read_text()
    assert page.count('src="data:image/png') == 4 and "0.99 ± 0.01" in page
