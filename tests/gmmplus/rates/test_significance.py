from dataclasses import replace

import numpy as np
import pytest

import gmmplus
from gmmplus.errors import InputError
from gmmplus.features import evaluate
from gmmplus.io.units import YEAR
from gmmplus.rates.significance import Background
from gmmplus.triggers import read
from tests.samples import as_table, tables, write


def background(statistic, seconds=100.0):
    return Background(np.array(statistic, float), np.zeros((len(statistic), 2)), seconds)


def test_a_rate_counts_the_candidate_and_its_ties():
    far = background([1, 2, 2, 5]).far(np.array([0, 2, 3, 5, 6, np.nan]))
    np.testing.assert_allclose(far, np.array([5, 4, 2, 2, 1, np.nan]) / 100)


@pytest.mark.parametrize("ifar", [1, 3, 10, 33.3, 50, 100])
def test_a_threshold_and_a_rate_agree(ifar):
    noise = background(np.random.default_rng(0).integers(20, size=60))
    values = np.arange(-1, 21, 0.5)
    np.testing.assert_array_equal(values > noise.threshold(ifar), 1 / noise.far(values) >= ifar)


def test_an_ifar_past_the_livetime_says_what_is_reachable():
    with pytest.raises(InputError, match="reaches 1 d"):
        background([1], 86400).threshold(YEAR)


@pytest.mark.parametrize("recurrences", [1, 8])
def test_the_bootstrap_sees_recurring_glitches(recurrences):
    rng = np.random.default_rng(0)
    times = rng.uniform(0, 1e5, (100 * recurrences, 2))
    times[:, 1] = np.repeat(times[:100, 1], recurrences)
    draws = Background(rng.random(len(times)), times, 1).resampled(len(times), 2000, rng)
    assert np.std([count[-1] for _, count in draws]) == pytest.approx(10 * recurrences, rel=0.15)


def counts_above(noise, levels, rng):
    """Background triggers above each level, and 2000 bootstrap replicates."""
    louder = noise.louder(levels)
    draws = noise.resampled(louder.max(), 2000, rng)
    return louder, np.array([np.r_[0, count][louder] for _, count in draws])


def excess(table, rates, seconds, ifars):
    """The worst gap between the slides that reach each iFAR and those due, over its 99% bound.

    `rates` is the background that gave the table's `far`, whose own scatter counts too.
    """
    rng, table = np.random.default_rng(0), table.query("lag != 0 or slag != 0")
    new = Background(-table["far"].to_numpy(), table[["time_L1", "time_H1"]].to_numpy(), seconds)
    seen, new_draws = counts_above(new, -1 / ifars, rng)
    old, old_draws = counts_above(rates, rates.ascending[[-rates.rank(x) for x in ifars]], rng)

    def gap(due, seen):  # square roots even out the variance of counts
        return np.sqrt(seen + 0.375) - np.sqrt(due + 0.375)

    due = seconds / ifars
    scatter = gap(old_draws * due / old, new_draws) - gap(due, seen)
    spread = scatter.std(axis=0)
    bound = np.quantile(np.abs(scatter / spread).max(axis=1), 0.99)
    return np.abs(gap(due, seen) / spread).max() / bound


def excess_over_stored(model, unseen, folder):
    """Of slides that are passed off as zero lag, so that they cannot give their own rates."""
    slides = as_table(unseen).query("lag != 0 or slag != 0")
    slides.assign(lag=0, slag=0).to_parquet(folder / "unseen.parquet")
    table, rates = gmmplus.score(folder / "unseen.parquet", model), model.periods[0].calibration
    assert set(table["background"]) == {"stored"}
    ifars = rates.seconds / np.array([5, 10, 20, 50, 100, 200, 500])
    return excess(table.assign(lag=1), rates, 3 * 358_800, ifars)


@pytest.fixture(params=["K0[012]", "K0[356]"])
def halves(shared, request):
    folder = shared / "cwb/lh"
    trained = set(folder.glob(f"background/wave_*{request.param}*"))
    unseen = set(folder.glob("background/wave_*")) - trained
    return {"background": sorted(trained), "signal": folder / "wnb"}, sorted(unseen)


def test_rates_hold_on_chunks_left_out_of_training(halves, tmp_path, record_property):
    paths, unseen = halves
    worst = excess_over_stored(gmmplus.train(gmmplus.load_settings(**paths)), unseen, tmp_path)
    record_property("excess", float(worst))
    assert worst < 1


def test_a_model_that_memorises_its_glitches_fails(halves, tmp_path, record_property):
    paths, unseen = halves
    counts = {"background_components": 200, "signal_components": 10}
    model = gmmplus.train(gmmplus.load_settings(**paths, **counts, recipe="paper"))
    # Rates from the very glitches that its 200 components learnt, lent to all time.
    period = model.periods[0]
    learnt = read(paths["background"], model.attributes).triggers.query("slide != 0")
    learnt = learnt[~period.scoring(learnt)[0]]
    learnt = learnt.assign(T=period.folds[0](evaluate(period.features, learnt)))
    changes = {"background_seconds": 0.8 * 3 * 358_800, "segments": np.array([[0, 2e9]])}
    model = replace(model, periods=[replace(period, background=learnt, **changes)])
    worst = excess_over_stored(model, unseen, tmp_path)
    record_property("excess", float(worst))
    assert worst > 1


@pytest.mark.parametrize("visible", [0, 1])
def test_rates_hold_in_noise_of_another_kind(shared, tmp_path, visible, record_property):
    """Half of the slides are passed off as zero lag, and the other half gives their rates."""
    paths = {"background": shared / "cwb/lh/background", "signal": shared / "cwb/lh/wnb"}
    model = gmmplus.train(gmmplus.load_settings(**paths))
    table, live = tables(sorted(shared.glob("cwb/recorded/background/wave_*")))
    table, live = (rows.query("lag != 0 or slag != 0").copy() for rows in (table, live))
    for rows in (table, live):
        rows.loc[rows["lag"] % 2 != visible, ["lag", "slag"]] = 0
    seconds = live.query("lag != 0 or slag != 0")["live"].sum()
    scored = gmmplus.score(write(tmp_path / "a.parquet", table, live), model, all_lags=True)
    assert set(scored["background"]) == {"own"}
    slid = scored.query("lag != 0 or slag != 0")
    rates = Background(slid["T"].to_numpy(), slid[["time_L1", "time_H1"]].to_numpy(), seconds)
    hidden = scored.drop(slid.index).assign(lag=1)
    worst = excess(hidden, rates, 2_152_800 - seconds, np.array([3600.0, 21_600, 86_400]))
    record_property("excess", float(worst))
    assert worst < 1


def noise(rng, rate=1.0, seconds=20_000, recurrences=5, scale=1.0):
    """Glitches in the second detector, each of which recurs in some slides, about as loud."""
    glitches = rng.poisson(rate * seconds / 50)
    repeats = rng.geometric(1 / recurrences, glitches)
    second, level = (
        np.repeat(x, repeats)
        for x in (rng.uniform(0, seconds, glitches), rng.exponential(scale, glitches))
    )
    times = np.c_[rng.uniform(0, seconds, len(second)), second]
    return Background(
        level + rng.normal(0, 0.5, len(level)), times, 100.0 * seconds, np.array([[0.0, seconds]])
    )


@pytest.mark.parametrize(
    ("other", "least", "most"),
    [
        ({}, 0.85, 1),
        ({"seconds": 2000}, 0.85, 1),
        ({"rate": 1.6}, 0, 0.05),
        ({"rate": 0.6}, 0, 0.05),
        ({"scale": 1.7}, 0, 0.05),  # the same in bulk, but with a longer tail
    ],
)
def test_backgrounds_are_pooled_if_alike_from_bulk_to_tail(other, least, most):
    rng = np.random.default_rng(0)
    assert least <= np.mean([noise(rng).is_like(noise(rng, **other)) for _ in range(100)]) <= most
