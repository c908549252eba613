"""A rate holds only for triggers selected as its background was, in noise like its own."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

import gmmplus
from gmmplus.errors import InputError
from gmmplus.features import evaluate
from gmmplus.triggers import read
from gmmplus.triggers.selection import recovered
from tests.samples import (
    ADHOC,
    ATTRIBUTES,
    CHUNKS,
    SECONDS,
    WNB,
    altered,
    as_table,
    later,
    tables,
    train,
    write,
)

pytestmark = pytest.mark.usefixtures("undrawn")

SLID, UNSLID = "lag != 0 or slag != 0", "lag == 0 and slag == 0"
SIX_HOURS = gmmplus.load_settings(sensitivity_ifars="6h")


@pytest.fixture(scope="module")
def early():
    return train(background=CHUNKS[:2])


@pytest.fixture(scope="module")
def without_blips(tmp_path_factory):
    table, live = tables(CHUNKS[:2])
    path = tmp_path_factory.mktemp("quiet") / "a.parquet"
    return train(background=write(path, table[table["Qveto[0]"] > 0.3], live))


def far_against(statistic, noise, seconds):
    return np.array([1 + (np.asarray(noise) >= value).sum() for value in statistic]) / seconds


def test_own_time_has_the_stored_background_and_like_new_time_is_pooled(early):
    table = gmmplus.score(CHUNKS, early, all_lags=True)
    stored, is_new = early.periods[0].background["T"], table["file"] == str(CHUNKS[2])
    pooled = np.r_[stored, table[is_new].query(SLID)["T"]]
    for rows, origin, noise, chunks in (
        (table[~is_new], "stored", stored, 2),
        (table[is_new], "pooled", pooled, 3),
    ):
        assert set(rows["background"]) == {origin}
        np.testing.assert_allclose(rows["far"], far_against(rows["T"], noise, chunks * SECONDS))


def test_new_time_with_new_glitches_has_its_own_rates(without_blips, tmp_path):
    table = gmmplus.score(CHUNKS[2], without_blips, all_lags=True)
    assert set(table["background"]) == {"own"}
    noise = table.query(SLID)["T"]
    np.testing.assert_allclose(table["far"], far_against(table["T"], noise, SECONDS))
    # Its slides may lie in other files, but they must have a livetime.
    zero_lag = write(tmp_path / "zero.parquet", as_table(CHUNKS[2:]).query(UNSLID))
    named = gmmplus.score(zero_lag, without_blips, background=CHUNKS[2])
    np.testing.assert_array_equal(named["far"], table.query(UNSLID)["far"])
    assert set(gmmplus.score(zero_lag, without_blips)["background"]) == {"stored"}
    with pytest.raises(InputError, match="no livetime to give its own"):
        gmmplus.score(write(tmp_path / "all.parquet", as_table(CHUNKS[2:])), without_blips)


def test_a_rehearsal_on_new_time_leaves_its_slide_out(without_blips):
    table = gmmplus.score(CHUNKS[2], without_blips, slide=7)
    slides = gmmplus.score(CHUNKS[2], without_blips, all_lags=True).query(SLID)
    noise = slides.query("lag != 7 or slag != 0")["T"]
    np.testing.assert_allclose(table["far"], far_against(table["T"], noise, SECONDS - 1200))


@pytest.mark.parametrize("bare", [False, True])
def test_on_time_that_no_fold_saw_t_is_the_folds_mean(tmp_path, model, bare):
    if bare:  # whose stretches of time are known only by their triggers
        model = train(background=write(tmp_path / "a.parquet", as_table(CHUNKS)), livetime="12d")
    period, row = model.periods[0], as_table(CHUNKS[:1]).query(UNSLID)[:1]
    gaps = 1238405000 + 97.3 * np.arange(40) - row["time_L1"].item()
    copies = pd.concat([later(row, seconds) for seconds in (*gaps, *gaps + 1e6)])
    table = gmmplus.score(write(tmp_path / "b.parquet", copies), model)
    each = [fold(evaluate(period.features, row)).item() for fold in period.folds]
    np.testing.assert_allclose(table["T"], period.split.shares @ each, atol=1e-4)
    assert table["far"].nunique() == 1
    assert table["p_value"].isna().all()
    [why] = gmmplus.explain(table[:1], model)
    assert why.features["contribution"].sum() == pytest.approx(table["T"][0], abs=1e-3)


def test_a_training_signal_is_scored_only_by_the_fold_that_held_it_out(model):
    period = model.periods[0]
    assert (period.scoring(recovered(read([WNB], ATTRIBUTES)).triggers).sum(axis=0) == 1).all()
    assert period.scoring(read([ADHOC], ATTRIBUTES).triggers).all()


def test_a_trigger_beyond_every_period_goes_to_the_nearest(tmp_path):
    b = write(tmp_path / "b.parquet", *(later(each, 1e5) for each in tables(CHUNKS[:2])))
    model = train(periods={"b": {"background": b}, "a": {"background": CHUNKS[:2]}})
    row = as_table(CHUNKS[:1]).query(UNSLID)[:1]
    times = np.array([1.2e9, 1238406000, 1238484000, 1.3e9])
    rows = pd.concat([later(row, time - row["time_L1"].item()) for time in times])
    table = gmmplus.score(write(tmp_path / "a.parquet", rows), model).sort_values("gps_time")
    assert list(table["period"]) == ["a", "a", "b", "b"]


def test_the_training_datas_zero_lag_time_is_not_lent(tmp_path):
    stated = {"livetime": "8d", "zero_lag_time": "40min"}
    old = write(tmp_path / "old.parquet", as_table(CHUNKS[:2]))
    new = write(tmp_path / "new.parquet", as_table(CHUNKS[2:]).query(UNSLID))
    model, settings = train(background=old, **stated), gmmplus.load_settings(**stated)
    for own in (settings, None):
        assert set(gmmplus.score(old, model, own)["searched_seconds"]) == {2400}
        assert gmmplus.score(new, model, own)["p_value"].isna().all()
    table = gmmplus.score(new, model, gmmplus.load_settings(zero_lag_time="20min"))
    assert set(table["searched_seconds"]) == {1200}


def cut(folder, tag, condition):
    def change(branches):
        keep = condition(branches)
        branches.update({key: values[keep] for key, values in branches.items()})

    return [altered(folder, change, f"wave_{k}.M1{tag}.root", CHUNKS[k]) for k in range(2)]


@pytest.mark.parametrize(
    ("tag", "condition", "cause"),
    [
        (".C_rho", lambda b: b["rho"][:, 0] > 7, "has no cuts, but .* has cuts C_rho"),
        ("", lambda b: b["rho"][:, 0] > 7, r"well below rho\[0\] = 7"),
        ("", lambda b: b["frequency"][:, 0] > 50, "selected otherwise"),
    ],
)
def test_a_cut_background_gives_no_rates_to_uncut_triggers(tmp_path, tag, condition, cause):
    files = cut(tmp_path, tag, condition)
    model = train(background=files)
    assert set(gmmplus.score(files, model)["background"]) == {"stored"}
    with pytest.raises(InputError, match=cause):
        gmmplus.score(CHUNKS[0], model)
    assert set(gmmplus.score(CHUNKS[2], model)["background"]) == {"own"}
    if "otherwise" not in cause:
        with pytest.raises(InputError, match=cause.partition(" = ")[0]):
            gmmplus.measure_sensitivity(ADHOC, model)


def test_veto_flags_are_set_only_against_veto_flags(tmp_path, early):
    def flag(branches):
        branches["veto_hveto_H1"] = (branches["time"][:, 1] % 20 < 1).astype(np.uint8)

    flagged = [altered(tmp_path, flag, f"wave_{k}.root", CHUNKS[k]) for k in range(2)]
    model, zero_lag = train(background=flagged), as_table(CHUNKS[:1]).query(UNSLID)
    for refused in (
        lambda: gmmplus.score(CHUNKS[0], model),
        lambda: gmmplus.score(flagged[0], early),
        lambda: gmmplus.score(write(tmp_path / "a.parquet", zero_lag), model),
        lambda: gmmplus.measure_sensitivity(ADHOC, model),
        lambda: gmmplus.measure_sensitivity(ADHOC, rank_by="rho[0]", background=flagged),
        lambda: read([flagged[0], CHUNKS[1]]),
    ):
        with pytest.raises(InputError, match="veto flags veto_hveto_H1"):
            refused()
    vouched = write(tmp_path / "a.parquet", zero_lag.assign(vetoed=False))
    assert len(gmmplus.score(vouched, model)) == len(zero_lag)


@pytest.mark.parametrize("value", [np.inf, -np.inf, 1e20, np.nan])
def test_a_trigger_is_ranked_by_the_attributes_that_it_has(model, value):
    period = model.periods[0]
    rows = read(CHUNKS[:1], ATTRIBUTES).triggers[:1].assign(**{"Qveto[0]": value, "ecor": value})
    [fold] = [period.folds[k] for k in np.flatnonzero(period.scoring(rows))]
    known = [
        k for k, text in enumerate(period.features) if not ("Qveto[0]" in text or "ecor" in text)
    ]
    point = fold.bounds.clip(evaluate(period.features, rows))[0, known]

    def density(mixture):
        parts = zip(
            mixture.means[:, known], mixture.covariances[:, known][:, :, known], strict=True
        )
        return logsumexp(
            [multivariate_normal(*part).logpdf(point) for part in parts], b=mixture.weights
        )

    expected = density(fold.signal) - density(fold.background)
    assert period.statistic(rows).item() == pytest.approx(expected, abs=1e-3)


def test_sensitivity_is_against_the_background_that_is_named(without_blips):
    def hrss50(**named):
        table = gmmplus.measure_sensitivity(ADHOC, without_blips, compare="rho[0]", **named).table
        return table[["hrss50", "baseline_hrss50"]]

    stored, new = hrss50(settings=SIX_HOURS), hrss50(settings=SIX_HOURS, background=CHUNKS[2])
    assert ((new / stored).median() > 1.1).all()
    configured = hrss50(settings=SIX_HOURS.changed(background=(CHUNKS[2],)))
    pd.testing.assert_frame_equal(configured, new)


def test_a_background_that_gives_no_rate_is_refused(early):
    for refused in (
        lambda: gmmplus.score(CHUNKS[0], early, background=CHUNKS[2]),
        lambda: gmmplus.score(CHUNKS[2], early, background=CHUNKS[0]),
        lambda: gmmplus.measure_sensitivity(ADHOC, early, background=CHUNKS[0]),
    ):
        with pytest.raises(InputError, match="--background is for new time"):
            refused()
    assert len(gmmplus.score(CHUNKS[:2], early, background=CHUNKS[:2]))


def test_super_lags_with_one_time_give_rates_to_their_own_time_only(tmp_path):
    def one_time(paths):
        return as_table(paths).rename(columns={"time_L1": "gps_time"}).drop(columns="time_H1")

    old = write(tmp_path / "old.parquet", one_time(CHUNKS[:2]))
    model = train(
        background=old, livetime="8d", signal=write(tmp_path / "s.parquet", one_time([WNB]))
    )
    assert set(gmmplus.score(old, model)["background"]) == {"stored"}
    with pytest.raises(InputError, match="only one detector's times"):
        gmmplus.score(write(tmp_path / "new.parquet", one_time(CHUNKS[2:]).query(UNSLID)), model)
