"""Each waveform's efficiency curve and hrss, over the periods of a search."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gmmplus.efficiency import Curve, fit_curve
from gmmplus.progress import track
from gmmplus.significance import Background
from gmmplus.units import YEAR

REPLICATES = 400
LEVELS = (50, 10, 90)
_POINTS = 12  # a plotted curve's most points: continuous amplitudes are pooled into these


@dataclass(frozen=True)
class Outcome:
    """How one period's injections were ranked. A missed one has a `statistic` of -inf."""

    injections: pd.DataFrame
    background: Background
    analysis: str
    weight: float  # its livetime


@dataclass(frozen=True)
class Sensitivity:
    table: pd.DataFrame  # a row for each analysis, waveform and iFAR
    curves: pd.DataFrame  # measured points, which have `injected`, and the fitted lines


def fit_curves(
    outcomes: Sequence[Outcome], ifar: float, seed: int, replicates: int = REPLICATES
) -> dict[str, Curve]:
    """A curve for each waveform. With one seed, the replicates of two rankings are paired."""
    thresholds = np.column_stack(
        [
            each.background.thresholds(ifar, replicates, np.random.default_rng([seed, 0, k]))
            for k, each in enumerate(outcomes)
        ]
    )
    everything = pd.concat([each.injections.assign(period=k) for k, each in enumerate(outcomes)])
    livetime = np.array([each.weight for each in outcomes])
    curves = {}
    groups = list(everything.groupby("waveform"))
    for k, (waveform, rows) in enumerate(track(groups, "Fitting efficiency curves")):
        period = rows["period"].to_numpy()
        curves[waveform] = fit_curve(
            rows["hrss"].to_numpy(),
            rows["statistic"].to_numpy(),
            thresholds,
            np.random.default_rng([seed, 1, k]),
            identity=rows.groupby(["period", "injection_time"]).ngroup().to_numpy(),
            period=period,
            weights=livetime[period] / np.bincount(period)[period],
        )
    return curves


def measure(
    rankings: Mapping[str, Sequence[Outcome]], ifars: Sequence[float], seed: int
) -> Sensitivity:
    """The first ranking's sensitivity, and its change from the second's if there is one."""
    for outcomes in rankings.values():
        for each in outcomes:
            each.background.rank(max(ifars))  # refuse before the work
    first, *others = rankings
    rows, lines = [], []
    for analysis in dict.fromkeys(each.analysis for each in rankings[first]):
        for ifar in sorted(set(ifars)):
            curves = {
                name: fit_curves([o for o in outcomes if o.analysis == analysis], ifar, seed)
                for name, outcomes in rankings.items()
            }
            for waveform, curve in curves[first].items():
                key = {"waveform": waveform, "ifar_years": ifar / YEAR}
                row = key | _levels(curve) | {"ranking": first, "analysis": analysis}
                for name in others:
                    row |= {"baseline": name} | _change(curve, curves[name][waveform])
                rows.append(row)
                lines += [
                    _drawn(fits[waveform]).assign(**key, ranking=name, analysis=analysis)
                    for name, fits in curves.items()
                ]
    return Sensitivity(pd.DataFrame(rows), pd.concat(lines, ignore_index=True))


def _levels(curve: Curve) -> dict[str, Any]:
    row: dict[str, Any] = {}
    notes = []
    for level in LEVELS:
        best, *replicates = curve.hrss(level / 100)
        values = (best, *curve.interval(np.array(replicates)))
        if not 0 < best < np.inf:
            notes.append(f"{'never reaches' if best else 'starts above'} {level}%")
            values = (np.nan,) * 3
        row |= dict(
            zip((f"hrss{level}{end}" for end in ("", "_low", "_high")), values, strict=True)
        )
    return row | {"injected": round(curve.injected[0].sum()), "note": "; ".join(notes)}


def _change(curve: Curve, baseline: Curve) -> dict[str, float]:
    """In hrss50; negative is more sensitive."""
    ours, theirs = curve.hrss(0.5), baseline.hrss(0.5)
    with np.errstate(all="ignore"):
        change = 100 * (ours / theirs - 1)
    known = [0 < values[0] < np.inf for values in (ours, theirs)]
    low, high = curve.interval(np.nan_to_num(change[1:], posinf=np.inf))
    return {
        "baseline_hrss50": theirs[0] if known[1] else np.nan,
        "change_percent": change[0] if all(known) else np.nan,
        "change_percent_low": low if all(known) else np.nan,
        "change_percent_high": high if all(known) else np.nan,
    }


def _drawn(curve: Curve) -> pd.DataFrame:
    x, found, injected = curve.log_hrss, curve.found[0], curve.injected[0]
    pool = np.arange(len(x))
    if len(x) > 2 * _POINTS:
        pool = ((np.cumsum(injected) - injected) / injected.sum() * _POINTS).astype(int)
    sums = pd.DataFrame({"x": x * injected, "found": found, "n": injected}).groupby(pool).sum()
    line = np.linspace(x[0], x[-1], 40)
    return pd.DataFrame(
        {
            "hrss": 10 ** np.r_[sums["x"] / sums["n"], line],
            "efficiency": np.r_[sums["found"] / sums["n"], curve(line)[0]],
            "found": np.r_[sums["found"], line * np.nan],
            "injected": np.r_[sums["n"], line * np.nan],
        }
    )
