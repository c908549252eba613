from dataclasses import replace

import numpy as np
import pytest

import gmmplus
from gmmplus.errors import InputError
from gmmplus.features import evaluate
from gmmplus.significance import Background
from gmmplus.triggers import read
from gmmplus.units import YEAR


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


def excess(model, unseen, seconds):
    """The worst gap between counts and rates over all iFARs, in units of its 99% bound."""
    period, rng = model.periods[0], np.random.default_rng(0)
    table = gmmplus.score(unseen, model, all_lags=True).query("lag != 0 or slag != 0")
    new = Background(table["T"].to_numpy(), table[["time_L1", "time_H1"]].to_numpy(), seconds)
    levels = period.calibration.ascending[-np.array([5, 10, 20, 50, 100, 200, 500])]
    (old, old_draws), (seen, new_draws) = (
        counts_above(noise, levels, rng) for noise in (period.calibration, new)
    )

    def gap(old, new):  # square roots even out the variance of counts
        return np.sqrt(new + 0.375) - np.sqrt(old * seconds / period.background_seconds + 0.375)

    scatter = gap(old_draws, new_draws) - gap(old, seen)
    spread = scatter.std(axis=0)
    bound = np.quantile(np.abs(scatter / spread).max(axis=1), 0.99)
    return np.abs(gap(old, seen) / spread).max() / bound


@pytest.fixture(params=["K0[012]", "K0[356]"])
def halves(shared, request):
    folder = shared / "cwb/lh"
    trained = set(folder.glob(f"background/wave_*{request.param}*"))
    unseen = set(folder.glob("background/wave_*")) - trained
    return {"background": sorted(trained), "signal": folder / "wnb"}, sorted(unseen)


def test_rates_hold_on_chunks_left_out_of_training(halves, record_property):
    paths, unseen = halves
    worst = excess(gmmplus.train(gmmplus.load_settings(**paths)), unseen, 3 * 358_800)
    record_property("excess", float(worst))
    assert worst < 1


def test_a_model_that_memorises_its_glitches_fails(halves, record_property):
    paths, unseen = halves
    counts = {"background_components": 200, "signal_components": 10}
    model = gmmplus.train(gmmplus.load_settings(**paths, **counts, recipe="paper"))
    # Rates from the very glitches that its 200 components learnt, lent to all time.
    period = model.periods[0]
    learnt = read(paths["background"], model.attributes).triggers.query("slide != 0")
    learnt = learnt[period.fold_of(learnt) < 0]
    learnt = learnt.assign(T=period.folds[0](evaluate(period.features, learnt)))
    changes = {"background_seconds": 0.8 * 3 * 358_800, "segments": np.array([[0, 2e9]])}
    model = replace(model, periods=[replace(period, background=learnt, **changes)])
    worst = excess(model, unseen, 3 * 358_800)
    record_property("excess", float(worst))
    assert worst > 1
