"""Why a candidate ranks where it does."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gmmplus.errors import InputError
from gmmplus.features import evaluate
from gmmplus.model import Model, Period
from gmmplus.triggers.expressions import attributes_of
from gmmplus.triggers.production import slide_number


@dataclass(frozen=True)
class Explanation:
    features: pd.DataFrame  # each feature's `value` and its `contribution` to T, largest first
    neighbours: pd.DataFrame  # the most alike background triggers, nearest first

    def __repr__(self) -> str:
        shares = self.features.set_index("feature")["contribution"]
        return f"<Explanation of T = {shares.sum():.3g}, most of all by {shares.idxmax():.60}>"


def explain(candidates: pd.DataFrame, model: Model, neighbours: int = 5) -> list[Explanation]:
    """One explanation for each row of a table from `score` that has a T."""
    periods = {period.label: period for period in model.periods}
    explanations: dict[int, Explanation] = {}
    candidates = candidates.reset_index(drop=True)
    for label, rows in candidates.groupby("period", observed=True):
        period = periods.get(label)
        if period and set(attributes_of(*period.features)) <= set(rows):
            triggers = as_triggers(rows, period)
            found = _explain(triggers, period, rows["T"].to_numpy(float), neighbours)
            if found and set(rows.get("model_id", [])) <= {model.identity}:
                explanations.update(zip(rows.index, found, strict=True))
                continue
        raise InputError("the candidates were not scored by this model. Score them again.")
    return [explanations[row] for row in candidates.index]


def as_triggers(rows: pd.DataFrame, period: Period) -> pd.DataFrame:
    names = [f"time_{name}" for name in period.detectors]
    times = rows[names if names and set(names) <= set(rows) else ["gps_time"]]
    return pd.DataFrame(
        {f"time[{i}]": times[name] for i, name in enumerate(times)}
        | {name: rows[name] for name in attributes_of(*period.features)}
        | {"slide": slide_number(rows["lag"].to_numpy(), rows["slag"].to_numpy())}
    )


def _explain(
    triggers: pd.DataFrame, period: Period, statistic: np.ndarray, count: int
) -> list[Explanation]:
    """None unless the period's folds give this T: their mean, or in older tables any one."""
    points = evaluate(period.features, triggers)
    weights = period.scoring(triggers) * period.split.shares[:, None]
    misses = np.abs([classifier(points) - statistic for classifier in period.folds])
    other = ~(np.abs(period.first_stage.statistic(triggers) - statistic) < 0.01)
    if (misses.min(axis=0)[other] > 0.01).any():
        return []
    weights[:, other] = (misses == misses.min(axis=0))[:, other]
    shares = np.zeros(points.shape)
    for classifier, weight in zip(period.folds, weights / weights.sum(axis=0), strict=True):
        if (rows := weight > 0).any():
            shares[rows] += weight[rows, None] * classifier.contributions(points[rows])

    clip = period.folds[0].bounds.clip
    noise = clip(evaluate(period.features, period.background))
    scale = noise.std(axis=0) + 1e-12
    explanations = []
    for point, share in zip(clip(points), shares, strict=True):
        table = pd.DataFrame({"feature": period.features, "value": point, "contribution": share})
        distance = pd.Series(np.linalg.norm((noise - point) / scale, axis=1)).nsmallest(count)
        alike = period.background.iloc[distance.index].assign(distance=distance.to_numpy())
        alike["file"] = [period.background_files[index] for index in alike["file"]]
        explanations.append(Explanation(table.sort_values("contribution", ascending=False), alike))
    return explanations
