"""What a campaign's table shows. Only rows whose status is `ok` have a Bayes factor to count."""

import itertools
import math

import numpy as np
import pandas as pd

from followup.campaign.settings import NOISE

UNDECIDED = "undecided"
CORRELATION_COLUMNS = [
    *("label", "r", "r_error", "model_1", "model_2", "realisations", "left_out"),
    *("noise_beats_1", "noise_beats_2", "model_2_beats_1"),
]


def bayes_factors(table: pd.DataFrame) -> pd.DataFrame:
    """ln B by (label, realisation) and model, in the table's order; NaN where there is none."""
    index = ["label", "realisation"]
    wide = table.pivot(index=index, columns="model", values="ln_bayes_factor")
    order = pd.MultiIndex.from_frame(table[index].drop_duplicates())
    return wide.reindex(index=order, columns=table["model"].unique())


def correlations(table: pd.DataFrame) -> pd.DataFrame:
    """For each label and pair of models, Pearson's r of their ln B, and how often each loses."""
    rows = []
    for label, group in bayes_factors(table).groupby("label", sort=False):
        for pair in itertools.combinations(group, 2):
            x, y = group[list(pair)].dropna().to_numpy().T
            shares = [np.mean(wins) if len(x) else math.nan for wins in (x < 0, y < 0, y > x)]
            rows.append((label, *pearson(x, y), *pair, len(x), len(group) - len(x), *shares))
    return pd.DataFrame(rows, columns=CORRELATION_COLUMNS)


def pearson(x: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """r and its jackknife error. The usual formula is for Gaussians, and ln B has long tails."""
    count = len(x)
    if count < 4:
        return math.nan, math.nan
    x, y = x - x.mean(), y - y.mean()
    products = np.array([x * y, x * x, y * y])
    sums = products.sum(axis=1, keepdims=True)
    # About the mean of what is left, once each realisation in turn is taken out.
    xy, xx, yy = np.c_[sums, sums - products * count / (count - 1)]
    with np.errstate(invalid="ignore", divide="ignore"):
        r = xy / np.sqrt(xx * yy)
    return float(r[0]), float(np.sqrt((count - 1) * r[1:].var()))


def confusion(table: pd.DataFrame, by: str = "label") -> pd.DataFrame:
    """How many realisations each hypothesis wins, at even odds, by `label` or `injected_model`.

    A realisation that lacks any evidence is undecided: the missing one might have won.
    """
    factors = bayes_factors(table).assign(**{NOISE: 0.0})
    best = factors.fillna(-np.inf).idxmax(axis=1).mask(factors.isna().any(axis=1), UNDECIDED)
    truths = table.drop_duplicates(["label", "realisation"])[by]
    counts = pd.crosstab(truths.to_numpy(), best.to_numpy())
    return counts.reindex(index=truths.unique(), columns=[*factors, UNDECIDED], fill_value=0)


def ranks(table: pd.DataFrame) -> dict[str, np.ndarray]:
    """By parameter, the share of each posterior that lies below the injected value."""
    columns = table.filter(regex="^rank_").dropna(axis=1, how="all")
    return {key.removeprefix("rank_"): columns[key].dropna().to_numpy() for key in columns}
