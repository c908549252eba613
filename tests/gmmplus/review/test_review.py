from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import gmmplus
from gmmplus.io.tables import write_table
from gmmplus.review.overtraining import overtraining
from gmmplus.review.steadiness import outliers, steadiness
from gmmplus.review.tail import tail
from gmmplus.triggers.lists import GLITCH_TIME, read_segments

LAGS = 149


def simulated(period, seed, clustered):
    """A steady background over the model's livetime. If `clustered`, pairs of glitches make it."""
    rng, parts = np.random.default_rng(seed), []
    for file, (start, stop) in enumerate(period.segments):
        count, times = rng.poisson(1300), []
        for _ in range(2):
            glitches = rng.uniform(start, stop, rng.poisson(500 if clustered else 50_000))
            appetite = rng.exponential(size=len(glitches))
            times.append(rng.choice(glitches, count, p=appetite / appetite.sum()))
        rows = {"time[0]": times[0], "time[1]": times[1], "slide": rng.integers(1, LAGS + 1, count)}
        parts.append(pd.DataFrame(rows).assign(file=file, T=rng.normal(size=count)))
    exposure = dict(period.training["exposure"])
    exposure["lag"] = pd.DataFrame({"lag": np.arange(1, LAGS + 1), "live": 1e4})
    training = period.training | {"exposure": exposure}
    return replace(period, background=pd.concat(parts, ignore_index=True), training=training)


@pytest.mark.parametrize("clustered", [False, True])
def test_at_most_five_of_a_hundred_steady_backgrounds_have_anything_named(model, clustered):
    each = (simulated(model.periods[0], seed, clustered) for seed in range(100))
    assert sum(steadiness(x)["outlier"].any() or tail(x, np.empty(0)).recurring for x in each) <= 5


def test_a_noisy_minute_a_bad_lag_and_a_recurring_glitch_are_each_named(model):
    period, rng = model.periods[0], np.random.default_rng(0)
    assert not outliers(steadiness(period)) and not tail(period, np.empty(0)).recurring
    rows, minute = period.background, 60 * (period.segments[1, 0] // 60 + 3)
    glitch = period.segments[2, 0] + 333.3
    planted = [
        rows[rows["file"] == 1][:300].assign(**{"time[1]": minute + 60 * rng.random(300)}),
        rows.sample(60, random_state=0).assign(slide=77),
        rows[rows["file"] == 2][:50].assign(**{"time[0]": glitch, "T": rng.uniform(3, 9, 50)}),
    ]
    period = replace(period, background=pd.concat([rows, *planted], ignore_index=True))
    words, found = outliers(steadiness(period)), tail(period, np.array([glitch + 0.5]))
    assert sorted(x.partition(" (")[0] for x in words) == [
        "lag 77",
        f"the minute from GPS {minute:.0f} in H1",
    ]
    assert found.recurring and found.commonest["near_candidate"]
    assert tuple(found.commonest[["detector", GLITCH_TIME, "triggers"]]) == ("L1", glitch, 50)


def test_the_list_of_glitches_is_no_veto_even_as_segments(model, tmp_path):
    glitches = tail(model.periods[0], np.empty(0)).glitches
    write_table(glitches.assign(stop=glitches[GLITCH_TIME] + 1), tmp_path / "a.csv")
    with pytest.raises(gmmplus.InputError, match="cut off its tail"):
        read_segments([tmp_path / "a.csv"])


def test_training_triggers_look_better_than_held_out_ones(model):
    found = overtraining(model.periods[0])
    for name, sign in {"background": -1, "signal": 1}.items():
        trained, held = found.statistics[name]
        assert 0 < sign * (trained.mean() - held.mean()) < 2
    np.testing.assert_allclose(found.fits.groupby(["class", "feature"])["mixture"].sum(), 1)
    assert "coherent energy" in set(found.fits["feature"])
