import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

from gmmplus.efficiency import fit_curve
from gmmplus.sensitivity import Outcome, fit_curves, measure
from gmmplus.significance import Background

GRID = 5e-23 * np.sqrt(3) ** np.arange(9)
SHAPES = {  # how log10 of an injection's response scatters, and the share that is never found
    "normal": (stats.norm(0, 0.25), 0),
    "antenna-like": (stats.gumbel_l(0, 0.15), 0),
    "plateau": (stats.logistic(0, 0.1), 0.2),
}


def simulate(rng, shape, n, grid):
    """A search whose true threshold, set by 20 background triggers, is 0."""
    response, lost = SHAPES[shape]
    hrss = np.tile(GRID, n) if grid else 10 ** rng.uniform(-22.4, -20.4, 9 * n)
    identity = np.repeat(np.arange(n), 9) if grid else np.arange(9 * n)
    own = response.rvs(identity.max() + 1, random_state=rng)
    own[rng.random(len(own)) < lost] = -np.inf
    rows = {"waveform": "w", "hrss": hrss, "injection_time": identity}
    rows["statistic"] = np.log10(hrss / 2.3e-22) + own[identity]
    noise = 0.1 * (rng.exponential(size=rng.poisson(1000)) - np.log(1000 / 20))
    background = Background(noise, rng.uniform(0, 1e5, (len(noise), 2)), 20.0)
    return Outcome(pd.DataFrame(rows), background, "", 1.0), 2.3e-22 / 10 ** response.isf(
        0.5 / (1 - lost)
    )


@pytest.mark.parametrize(
    ("shape", "n", "grid"),
    [
        ("normal", 10, True),
        ("antenna-like", 50, True),
        ("plateau", 50, True),
        ("normal", 10, False),
    ],
)
def test_the_90_per_cent_interval_covers_the_truth(shape, n, grid, record_property):
    rng, hits = np.random.default_rng(0), []
    for seed in range(120):
        outcome, truth = simulate(rng, shape, n, grid)
        curve = fit_curves([outcome], 1.0, seed, replicates=100)["w"]
        low, high = curve.interval(curve.hrss(0.5)[1:])
        hits.append(low <= truth <= high)
    record_property("coverage", sum(map(int, hits)) / len(hits))
    assert stats.binomtest(sum(hits), len(hits), 0.9).pvalue > 0.005


def test_the_fit_agrees_with_logistic_regression():
    rng = np.random.default_rng(0)
    x = rng.uniform(-23, -20, 20_000)
    found = rng.random(len(x)) < special.expit((x + 21.7) / 0.15)

    def loss(p):
        return np.logaddexp(0, np.where(found, -1, 1) * (x - p[0]) / p[1]).sum()

    middle, width = optimize.minimize(loss, [-21.5, 0.2], method="Nelder-Mead").x
    curve = fit_curve(10**x, found * 1.0, np.array([[0.5]]), rng)
    for level in (0.1, 0.5, 0.9):
        expected = middle + width * special.logit(level)
        assert np.log10(curve.hrss(level)[0]) == pytest.approx(expected, abs=0.015)


def period(found_share, weight, n):
    found = np.tile(np.arange(n) < found_share * n, 9) & (np.repeat(GRID, n) > 1e-22)
    rows = {"waveform": "w", "hrss": np.repeat(GRID, n), "injection_time": np.tile(np.arange(n), 9)}
    background = Background(np.zeros(50), np.arange(100.0).reshape(50, 2) * 60, 10.0)
    return Outcome(pd.DataFrame(rows).assign(statistic=found - 0.5), background, "", weight)


def test_an_efficiency_never_reached_has_no_hrss():
    row = measure({"T": [period(0.4, 1, 50)]}, [1.0], 0).table.iloc[0]
    assert np.isfinite(row["hrss10"])
    assert row[["hrss50", "hrss50_low", "hrss50_high", "hrss90"]].isna().all()
    assert "never reaches 50%" in row["note"]


def test_periods_are_weighted_by_livetime_not_by_injections():
    curve = fit_curves([period(1, 3, 10), period(0.2, 1, 200)], 1.0, 0, replicates=0)["w"]
    assert curve.found[0, -1] / curve.injected[0, -1] == pytest.approx(0.75 + 0.25 * 0.2)


def test_a_ranking_does_not_differ_from_itself():
    outcome, _ = simulate(np.random.default_rng(0), "normal", 20, True)
    row = measure({"T": [outcome], "same": [outcome]}, [1.0], 0).table.iloc[0]
    assert row[["change_percent", "change_percent_low", "change_percent_high"]].eq(0).all()
