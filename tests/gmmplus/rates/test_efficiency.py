import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

from gmmplus.rates.efficiency import Outcome, average, fit_curve
from gmmplus.rates.sensitivity import fit_curves, measure
from gmmplus.rates.significance import Background

GRID = 5e-23 * np.sqrt(3) ** np.arange(9)
SHAPES = {  # how log10 of an injection's response scatters, and the share that is never found
    "normal": (stats.norm(0, 0.25), 0),
    "antenna-like": (stats.gumbel_l(0, 0.15), 0),
    "plateau": (stats.logistic(0, 0.1), 0.2),
}


def listed(hrss, times):
    rows = {"waveform": "w", "against": "hrss", "amplitude": hrss, "injection_time": times}
    return pd.DataFrame(rows).assign(hrss=hrss, distance=np.nan)


def table(*outcomes, periods=("",)):
    return measure({"T": outcomes}, dict.fromkeys(periods, "LH"), [1.0], 0).table


def simulate(rng, shape, n, grid):
    """A search whose true threshold, set by 20 background triggers, is 0."""
    response, lost = SHAPES[shape]
    hrss = np.tile(GRID, n) if grid else 10 ** rng.uniform(-22.4, -20.4, 9 * n)
    identity = np.repeat(np.arange(n), 9) if grid else np.arange(9 * n)
    own = response.rvs(identity.max() + 1, random_state=rng)
    own[rng.random(len(own)) < lost] = -np.inf
    statistic = np.log10(hrss / 2.3e-22) + own[identity]
    noise = 0.1 * (rng.exponential(size=rng.poisson(1000)) - np.log(1000 / 20))
    background = Background(noise, rng.uniform(0, 1e5, (len(noise), 2)), 20.0)
    truth = 2.3e-22 / 10 ** response.isf(0.5 / (1 - lost))
    return Outcome(listed(hrss, identity), statistic, background), truth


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
        curve = fit_curves(outcome, 1.0, [seed], replicates=100)["w", "hrss"]
        low, high = curve.interval(curve.amplitude(0.5)[1:])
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
    curve = fit_curve(10**x, found * 1.0, np.array([0.5]), rng)
    for level in (0.1, 0.5, 0.9):
        expected = middle + width * special.logit(level)
        assert np.log10(curve.amplitude(level)[0]) == pytest.approx(expected, abs=0.015)


def period(found_share, weight, n, name="", grid=GRID, halfway=1e-22):
    hrss = np.repeat(grid, n)
    found = np.tile(np.arange(n) < found_share * n, len(grid)) & (hrss > halfway)
    background = Background(np.zeros(50), np.arange(100.0).reshape(50, 2) * 60, 10.0)
    return Outcome(
        listed(hrss, np.tile(np.arange(n), len(grid))), found - 0.5, background, name, weight
    )


def test_an_efficiency_never_reached_has_no_hrss():
    row = table(period(0.4, 1, 50)).iloc[0]
    assert np.isfinite(row["hrss10"])
    assert row[["hrss50", "hrss50_low", "hrss50_high", "hrss90"]].isna().all()
    assert "never reaches 50%" in row["note"]


def test_periods_are_weighted_by_livetime_not_by_injections():
    curves = [
        fit_curves(each, 1.0, [0], 0)["w", "hrss"]
        for each in (period(1, 3, 100), period(0.2, 1, 2000))
    ]
    assert average(curves, [3, 1]).efficiency[0, -1] == pytest.approx(0.75 + 0.25 * 0.2, abs=0.005)


def test_a_period_without_injections_leaves_the_whole_search_without_a_figure():
    assert list(table(period(1, 1, 50, "a"), periods="ab")["period"]) == ["a"]
    assert list(table(period(1, 1, 50, "a"), period(1, 1, 50, "b"), periods="ab")["period"]) == [
        "",
        "a",
        "b",
    ]


def test_a_period_does_not_stand_in_for_another_at_amplitudes_that_it_alone_has():
    deaf = period(1, 3, 50, "b", GRID[4:], halfway=2e-21)
    hrss50 = table(period(1, 1, 50, "a"), deaf, periods="ab")["hrss50"][0]
    assert GRID[6] < hrss50 < GRID[7]


def test_folds_average_their_efficiencies_not_their_statistics():
    hrss = np.repeat(GRID, 50)
    statistic = np.log10(hrss[:, None] / [1e-22, 1e-21])  # their mean would step once, between
    curve = fit_curve(hrss, statistic, np.zeros(1), np.random.default_rng(0), shares=[0.25, 0.75])
    np.testing.assert_allclose(
        curve.points[:, 1] / 50, 0.25 * (GRID > 1e-22) + 0.75 * (GRID > 1e-21)
    )


def test_a_ranking_does_not_differ_from_itself():
    outcome, _ = simulate(np.random.default_rng(0), "normal", 20, True)
    row = measure({"T": [outcome], "same": [outcome]}, {"": "LH"}, [1.0], 0).table.iloc[0]
    assert row[["change_percent", "change_percent_low", "change_percent_high"]].eq(0).all()
