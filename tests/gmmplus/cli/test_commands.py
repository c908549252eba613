import re
import subprocess
import sys
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from markupsafe import escape
from scipy.stats import poisson

import gmmplus
from gmmplus.io.tables import read_table, write_table
from gmmplus.report.search_plots import poisson_quantile
from tests.samples import ADHOC, BACKGROUND, CHUNKS, WNB

ROOT = Path(__file__).parents[3]


def test_help_imports_nothing_heavy():
    words = [
        sys.executable,
        "-X",
        "importtime",
        "-c",
        "from gmmplus.cli import main; main()",
        "--help",
    ]
    done = subprocess.run(words, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "sensitivity" in done.stdout
    assert not imported & {"numpy", "pandas", "scipy", "sklearn", "uproot", "matplotlib", "bilby"}


def test_the_version(cli):
    assert cli("--version") == (0, f"gmmplus {version('gmmplus')}\n")


def test_a_config_makes_flags_needless_and_names_stay_text(cli):
    Path("known.txt").write_text("=<b>x</b> 1238400214\n")
    Path("gmmplus.yaml").write_text(
        f"periods: {{'<script>': {{background: '{BACKGROUND}'}}}}\nsignal: '{WNB}'\nrecipe: paper\n"
        "signal_components: [2, 3]\nbackground_components: {first: 2, last: 4}\n"
        "known_events: known.txt\n"
    )
    assert cli("train")[0] == 0
    assert cli("score", BACKGROUND, "--output", "candidates.csv", "--output", "a.tex")[0] == 0
    assert cli("report")[0] == 0
    assert "'=<b>x</b>" in Path("candidates.csv").read_text()
    assert r"=\textless{}b\textgreater{}x" in Path("a.tex").read_text()
    page = Path("report.html").read_text()
    assert "<script>" not in page
    assert "<b>x" not in page
    assert "grid of component counts" in page


def test_names_stay_text_and_keep_their_own_pictures(cli, model):
    names = ["=O3 a", "=O3-A", "007", "$(touch x) $x^", "<script>'\""]
    periods = [
        replace(model.periods[0], name=name, signals=model.periods[0].signals[900 * k :])
        for k, name in enumerate(names[:2])
    ]
    replace(model, periods=periods).save("model.npz")
    table = gmmplus.score(BACKGROUND, model)
    write_table(
        table.assign(
            period=names[0], known_event=np.resize(names, 14), ifar_years_without_known=1.0
        ),
        "candidates.csv",
    )
    settings = gmmplus.load_settings(sensitivity_ifars="6h")
    result = gmmplus.measure_sensitivity(ADHOC, model, settings)
    renamed = dict(zip(result.table["waveform"], names, strict=False))
    for rows, path in (
        (result.table, "sensitivity.csv"),
        (result.curves, "sensitivity_curves.csv"),
    ):
        write_table(
            rows.assign(waveform=rows["waveform"].map(renamed)).dropna(subset="waveform"), path
        )

    assert cli("report")[0] == 0
    page = Path("report.html").read_text()
    assert [page.count(f"<td>{escape(name)}</td>") >= 2 for name in names] == [True] * 5
    assert "<script" not in page
    pictures = re.findall(r'src="([^"]*)" alt="Signal and background', page)
    assert len(set(pictures)) == len(list(Path("figures").glob("features-*"))) == 2


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".h5", ".root"])
@pytest.mark.parametrize("rows", [0, 45_000])
def test_tables_keep_every_digit(model, tmp_path, suffix, rows):
    table = gmmplus.score(CHUNKS[0], model).sample(rows, replace=True, random_state=0)
    write_table(table, tmp_path / f"a{suffix}")
    stored = read_table(tmp_path / f"a{suffix}")
    assert list(stored) == list(table)
    for name in ("gps_time", "far", "ifar_is_bound", "file", "entry"):
        np.testing.assert_array_equal(stored[name], table[name])


def test_the_bands_of_the_cumulative_plot_are_poissons():
    means = np.geomspace(1e-4, 1e6, 200)
    for share in (0.00135, 0.16, 0.84, 0.99865):
        np.testing.assert_array_equal(poisson_quantile(share, means), poisson.ppf(share, means))


def test_a_simulations_candidates_have_their_injection_times(model):
    table = gmmplus.score(WNB, model)
    assert (table["gps_time"] - table["injection_time"]).abs().median() < 0.01


def test_a_branch_can_rank_without_a_model(cli):
    words = ["--rank-by", "rho[0]", "--cut", "netcc[0] > 0.7", "--background", CHUNKS[0]]
    assert cli("sensitivity", ADHOC, *words, "--ifar", "1h", "--output", "s.parquet")[0] == 0
    table = pd.read_parquet("s.parquet").set_index("waveform")
    # cWB's own fit fails for these two.
    assert table["hrss50"][["GA1d0", "GA2d5"]].between(5e-23, 1e-21).all()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["sensitivity", ADHOC, "--ifar", "100yr"], "reaches 12.5 d"),
        (["sensitivity", ADHOC, "--ifar", "100"], "with a unit"),
        (["sensitivity", BACKGROUND], "no injections"),
        (["sensitivity", ADHOC, "--rank-by", "rho"], "It has rho[0]"),
        (["score", "nowhere"], "no such file"),
        (["score", "~nobody-at-all/x"], "no such file"),
        (["score", BACKGROUND, "--output", "a.xlsx"], "unknown format"),
        (["score", BACKGROUND, "--output", CHUNKS[0]], "is an input"),
        (["score", BACKGROUND, "--output", ROOT / "LICENSE" / "a.csv"], "cannot be written"),
    ],
)
def test_bad_requests_leave_nothing(cli, model_file, words, cause):
    status, text = cli(*words, "--model", model_file)
    assert status == 1
    assert cause in text
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("backgroud: x", "did you mean `background`"),
        ("periods: {a: {cut: x}}", "another section"),
        ("seed: 1\nseed: 2", "line 2: seed is set twice"),
        ("cut: rho[0] >", "cannot be parsed"),
        ("signal_components: 100000", "signal_components"),
        (f"background: {WNB}\nsignal: {WNB}", "is a simulation"),
        (f"background: {BACKGROUND}\nsignal: {BACKGROUND}", "is a background run"),
        (f"background: {BACKGROUND}\nsignal: {WNB}\ncut: rho[0] > 999", "no trigger is left"),
        ("", "no background"),
    ],
)
def test_bad_configs_leave_nothing(cli, config, cause):
    Path("gmmplus.yaml").write_text(config)
    status, text = cli("train")
    assert status == 1
    assert cause in text
    assert list(Path().iterdir()) == [Path("gmmplus.yaml")]


def test_paths_in_a_config_are_relative_to_it():
    settings = gmmplus.load_settings(ROOT / "configs/observing-run.yaml", known_events="mine.txt")
    assert settings.by_period()["O3b-LH"].signal == (ROOT / "configs/O3b/LH/wnb/merge",)
    assert (settings.known_events, settings.model) == (Path("mine.txt"), Path("model.npz"))


def test_a_mistyped_engine_leaves_an_earlier_follow_up_alone(cli):
    Path("result.json").write_text("{}")
    Path("f.yaml").write_text(
        "detectors: [H1, L1]\ntrigger_time: 1300000000\ndata_source: gaussian\n"
        "model_names: [cusp]\nengine: dinesty\n"
    )
    assert "no engine 'dinesty'" in cli("followup", "f.yaml", "--output", ".")[1]
    assert Path("result.json").exists()
