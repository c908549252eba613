import json
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gmmplus
from gmmplus.errors import InputError
from gmmplus.features import paper_features
from gmmplus.search.periods import analyses
from gmmplus.triggers import read
from gmmplus.triggers.selection import recovered
from tests.samples import (
    ADHOC,
    ATTRIBUTES,
    BACKGROUND,
    CHUNKS,
    PLANTED,
    SECONDS,
    WNB,
    altered,
    as_table,
    train,
)

CONFIGS = Path(__file__).parents[3] / "configs"


@pytest.fixture(scope="module")
def paper():
    return train(recipe="paper", background=CHUNKS[:2], ifar="50yr")


def test_planted_signals_lead_with_rates_from_every_slide(model):
    table = gmmplus.score(BACKGROUND, model)
    np.testing.assert_allclose(sorted(table["gps_time"][:3]), PLANTED, atol=1e-3, rtol=0)
    slides = gmmplus.score(BACKGROUND, model, all_lags=True).query("lag != 0 or slag != 0")
    np.testing.assert_allclose(
        np.sort(slides["T"]), model.periods[0].calibration.ascending, atol=1e-5
    )
    louder = np.array([(slides["T"] >= value).sum() for value in table["T"]])
    np.testing.assert_allclose(table["far"], (1 + louder) / (3 * SECONDS))
    np.testing.assert_array_equal(table["ifar_is_bound"], louder == 0)
    np.testing.assert_allclose(table["p_value"], 1 - np.exp(-3600 * table["far"]))


def test_the_trials_factor_multiplies_the_expected_count(model):
    table = gmmplus.score(BACKGROUND, model, gmmplus.load_settings(trials_factor=3))
    np.testing.assert_allclose(table["p_value"], 1 - np.exp(-3 * 3600 * table["far"]))


def test_zero_lag_never_trains(tmp_path):
    def wreck(branches):
        branches["norm"][(branches["lag"][:, 2] == 0) & (branches["slag"][:, 2] == 0)] = 1e4

    ours, theirs = (
        train(background=[path, CHUNKS[1]]) for path in (altered(tmp_path, wreck), CHUNKS[0])
    )
    np.testing.assert_array_equal(
        ours.periods[0].background["T"], theirs.periods[0].background["T"]
    )


def test_undefined_features_are_clipped_and_counted_not_dropped(tmp_path):
    def spoil(branches):
        branches["netcc"][:5], branches["ecor"][5:9], branches["Qveto"][9, 1] = 1.2, np.nan, 1e20

    model = train(background=altered(tmp_path, spoil), features=paper_features(2))
    period = model.periods[0]
    assert period.training["clipped"]["logit(netcc[0])"] == 5
    assert len(period.background) == 1345
    assert np.isfinite(period.background["T"]).all()


def test_the_same_seed_gives_the_same_file(tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        train(background=CHUNKS[:2], seed=seed).save(tmp_path / name)
    a, b, c = ((tmp_path / name).read_bytes() for name in "abc")
    assert a == b != c


def test_a_saved_model_scores_the_same(model, model_file):
    loaded = gmmplus.Model.load(model_file)
    pd.testing.assert_frame_equal(*(gmmplus.score(CHUNKS[0], m) for m in (model, loaded)))


def test_a_damaged_or_newer_model_is_refused(model_file, tmp_path):
    path = tmp_path / "model.npz"
    path.write_bytes(model_file.read_bytes()[:-500])
    with pytest.raises(InputError, match="damaged"):
        gmmplus.Model.load(path)
    np.savez(path, manifest=np.array([{"pickled": 1}]))
    with pytest.raises(InputError, match="not a gmmplus model"):
        gmmplus.Model.load(path)
    np.savez(path, manifest=np.array(json.dumps({"format_version": 99})))
    with pytest.raises(InputError, match="Upgrade"):
        gmmplus.Model.load(path)
    assert zipfile.is_zipfile(model_file)


def test_the_paper_recipe_keeps_a_fifth_for_rates(paper):
    period = paper.periods[0]
    assert period.background_seconds == pytest.approx(0.2 * 2 * SECONDS, rel=0.01)
    assert period.training["tuned_at"] == pytest.approx(0.1 * 2 * SECONDS, rel=0.02)
    i, j = np.unravel_index(period.training["grid"].argmax(), (2, 2))
    assert (len(period.folds[0].signal), len(period.folds[0].background)) == ([3, 5][i], [4, 6][j])
    table = gmmplus.score(CHUNKS[:2], paper, all_lags=True).query("lag != 0 or slag != 0")
    assert table["T"].notna().sum() == len(period.background)
    assert table["far"][table["T"].isna()].isna().all()
    with pytest.raises(InputError, match="fitted or tuned on these injections"):
        gmmplus.measure_sensitivity(WNB, paper)


def test_rates_of_held_out_slides_are_not_lent_to_other_time(paper, tmp_path):
    table = gmmplus.score(CHUNKS[2], paper)
    np.testing.assert_allclose(table["far"] * SECONDS, np.round(table["far"] * SECONDS))
    both = gmmplus.score(BACKGROUND, paper)
    assert (both["background"] == "own").equals(both["file"] == str(CHUNKS[2]))
    as_table(CHUNKS[2:]).query("lag == 0 and slag == 0").to_csv(tmp_path / "zero.csv")
    with pytest.raises(InputError, match="split by slide"):
        gmmplus.score(tmp_path / "zero.csv", paper)


@pytest.mark.parametrize(("name", "n"), [("paper-lh", 2), ("paper-lhv", 3)])
def test_the_papers_configs(name, n):
    settings = gmmplus.load_settings(CONFIGS / f"{name}.yaml")
    assert list(settings.features) == paper_features(n)
    assert len(settings.signal_components) + len(settings.background_components) == 50
    with pytest.raises(InputError, match="too few"):
        gmmplus.train(
            gmmplus.load_settings(CONFIGS / f"{name}.yaml", background=BACKGROUND, signal=WNB)
        )


def test_a_rehearsal_leaves_zero_lag_closed_and_its_slide_out_of_the_background(model):
    table = gmmplus.score(BACKGROUND, model, slide=7)
    assert set(zip(table["lag"], table["slag"], strict=True)) == {(7, 0)}
    others = model.periods[0].background.query("slide != 7")["T"]
    louder = np.array([(others >= value).sum() for value in table["T"]])
    np.testing.assert_allclose(table["far"], (1 + louder) / (3 * SECONDS - 3600))
    with pytest.raises(InputError, match="no slide 0"):
        gmmplus.score(BACKGROUND, model, slide=0)


def test_known_events_are_marked_and_their_slides_removed(model, tmp_path):
    (tmp_path / "known.txt").write_text(f"cusp {PLANTED[0]:.1f}\n")
    table = gmmplus.score(
        BACKGROUND, model, gmmplus.load_settings(known_events=tmp_path / "known.txt")
    )
    assert table.query("known_event == 'cusp'")["gps_time"].item() == pytest.approx(
        PLANTED[0], abs=0.01
    )
    noise = model.periods[0].background
    clean = noise["T"][(np.abs(noise[["time[0]", "time[1]"]] - 1238400214) > 1).all(axis=1)]
    assert len(clean) < len(noise)
    louder = np.array([(clean >= value).sum() for value in table["T"]])
    seconds = 3 * SECONDS * (1 - 2 / 3600) ** 2
    np.testing.assert_allclose(table["far_without_known"], (1 + louder) / seconds)


def test_candidates_and_background_are_selected_alike(model, tmp_path):
    cut = train(background=CHUNKS[:2], cut="netcc[0] > 0.7")
    assert gmmplus.score(BACKGROUND, cut, all_lags=True)["netcc[0]"].min() > 0.7
    with pytest.raises(InputError, match="cut alike"):
        gmmplus.score(BACKGROUND, model, gmmplus.load_settings(cut="rho[0] > 8"))
    (tmp_path / "veto.txt").write_text("1238400200 1238400260\n")
    with pytest.raises(InputError, match="vetoed alike"):
        gmmplus.score(BACKGROUND, model, gmmplus.load_settings(vetoes=tmp_path / "veto.txt"))
    vetoed = train(background=CHUNKS[:2], vetoes={"L1": tmp_path / "veto.txt"})
    assert not gmmplus.score(CHUNKS[0], vetoed)["gps_time"].between(1238400200, 1238400260).any()


def test_periods_have_their_own_mixtures_and_one_ranking():
    periods = {"early": {"background": CHUNKS[:2]}, "late": {"background": CHUNKS[2]}}
    periods = {name: own | {"injections": ADHOC} for name, own in periods.items()}
    model = train(periods=periods)
    table = gmmplus.score(BACKGROUND, model)
    assert table["far"].is_monotonic_increasing
    assert set(table["searched_seconds"]) == {3600}
    alone = gmmplus.score(CHUNKS[2], train(background=CHUNKS[2]))
    np.testing.assert_array_equal(table.query("period == 'late'")["far"], alone["far"])
    assert set(gmmplus.measure_sensitivity(ADHOC, model).table["period"]) == {"late"}
    result = gmmplus.measure_sensitivity((), model, gmmplus.load_settings(periods=periods))
    counts = result.table.groupby("period")["injected"].sum().to_dict()
    assert counts == {"": 2 * 1782, "early": 1782, "late": 1782}
    whole, early, late = (x["volume"].to_numpy() for _, x in result.table.groupby("period"))
    np.testing.assert_allclose(3 * whole, 2 * early + late)  # by their zero-lag time
    with pytest.raises(InputError, match="overlap"):
        train(periods={"a": {"background": CHUNKS[0]}, "b": {"background": CHUNKS[0]}})


def test_networks_stay_separate_only_if_they_overlap(model):
    two = model.periods[0]
    three = replace(two, name="LHV", detectors=["L1", "H1", "V1"])
    assert analyses([two, three]) == {"": "L1H1", "LHV": "L1H1V1"}
    later = replace(three, segments=two.segments + 1e6)
    assert analyses([two, later]) == {"": "L1H1+L1H1V1", "LHV": "L1H1+L1H1V1"}


def test_two_networks_from_one_config(shared):
    three = {"background": shared / "cwb/lhv/background", "signal": shared / "cwb/lhv/wnb"}
    model = train(periods={"LH": {}, "LHV": three})
    assert [(p.split.by, p.background_seconds) for p in model.periods] == [
        ("time", 3 * SECONDS),
        ("slide", 118_800),
    ]
    table = gmmplus.score([BACKGROUND, three["background"]], model)
    assert table["period"].value_counts().to_dict() == {"LH": 14, "LHV": 14}
    assert set(table["searched_seconds"]) == {4800}


def test_an_explanation_adds_up_to_t(model):
    table = gmmplus.score(BACKGROUND, model, all_lags=True).query("lag != 0").head(3)
    for (_, row), why in zip(table.iterrows(), gmmplus.explain(table, model), strict=True):
        assert why.features["contribution"].sum() == pytest.approx(row["T"], abs=1e-3)
        assert tuple(why.neighbours.iloc[0][["file", "entry"]]) == (row["file"], row["entry"])


@pytest.mark.parametrize("name", ATTRIBUTES)
def test_a_glitch_pushed_far_out_does_not_outrank_the_planted_signals(model, name):
    period = model.periods[0]
    planted = gmmplus.score(BACKGROUND, model)["T"][:3]
    glitches = read([BACKGROUND], ATTRIBUTES).triggers.query("slide != 0")
    glitches = glitches[period.statistic(glitches) < 0]
    for value in (-1e6, 0, 1e3 * glitches[name].max(), 1e20):
        pushed = period.statistic(glitches.assign(**{name: value}))
        assert np.isfinite(pushed).all()
        assert (pushed > planted.median()).mean() < 0.01


def test_the_loudest_signals_stay_found(model):
    period, found = model.periods[0], recovered(read([ADHOC], ATTRIBUTES))
    snr = found.triggers["injection"].map(found.injections["snr"])
    passes = period.statistic(found.triggers) > period.calibration.threshold(6 * 3600)
    efficiency = pd.Series(passes, snr.index).groupby(pd.cut(snr, [0, 20, 60, 200, np.inf])).mean()
    assert efficiency.is_monotonic_increasing
    assert efficiency.iloc[-1] > 0.9


def test_a_glitch_a_hundred_times_louder_does_not_top_the_list(model):
    period = model.periods[0]
    glitches = read([BACKGROUND], ATTRIBUTES).triggers.query("slide != 0 and `netcc[0]` < 0.7")
    growth = dict.fromkeys(["ecor", "neted[1]", "snr[0]", "snr[1]"], 1e4)
    growth |= {"penalty": 1e4**0.6, "rho[0]": 1e4**0.2}
    loud = glitches.assign(**{name: glitches[name] * factor for name, factor in growth.items()})
    assert (period.statistic(loud) > gmmplus.score(BACKGROUND, model)["T"].max()).mean() < 0.02
