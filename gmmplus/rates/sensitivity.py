"""Each waveform's efficiency curve and hrss, SNR or distance, over the periods of a search."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gmmplus.cores import track
from gmmplus.errors import InputError
from gmmplus.io.units import YEAR
from gmmplus.rates.efficiency import Curve, average, fit_curve
from gmmplus.rates.significance import Background

REPLICATES = 400
LEVELS = (50, 10, 90)
POWERS = {"hrss": 1, "snr": 1, "distance": -1}  # the power of each that an amplitude goes as
_POINTS = 12  # a plotted curve's most points: continuous amplitudes are pooled into these
_LARGEST_STRAIN = 1e-10  # anything more is a scale factor, as cWB logs for an inspiral
_SNR_SCATTER = 0.1  # how far an injection's SNR may lie from the one that cWB scaled it to


@dataclass(frozen=True)
class Outcome:
    """How one period's injections were ranked.

    `statistic` has a row for each, -inf if it was missed, and a column for each of the `shares`.
    """

    injections: pd.DataFrame  # with the columns of `amplitudes`
    statistic: np.ndarray
    background: Background
    period: str = ""
    weight: float = 1.0  # its livetime
    shares: Sequence[float] = (1.0,)


@dataclass(frozen=True)
class Sensitivity:
    table: pd.DataFrame  # a row for each analysis, waveform and iFAR
    curves: pd.DataFrame  # measured points, which have `injected`, and the fitted lines

    def __repr__(self) -> str:
        waveforms, ifars = self.table[["waveform", "ifar_years"]].nunique()
        return f"<Sensitivity of {waveforms} waveforms at {ifars} iFARs: see .table and .curves>"


def amplitudes(injections: pd.DataFrame, name: str) -> pd.DataFrame:
    """With `against`, the quantity that the injections were scaled by, and their `amplitude`.

    One that was scaled to an SNR is fainter where the detectors hear it well, so its hrss or
    distance says nothing of a source's.
    """
    rows = injections
    on_target = (rows["snr"] / rows["factor"] - 1).abs() < _SNR_SCATTER
    scaled = on_target.groupby([rows["file"], rows["waveform"]]).transform("mean") > 0.8
    target = rows["target_snr"].fillna(rows["factor"].where(scaled))
    options = [
        ("snr", target),
        ("hrss", rows["hrss"].where(rows["hrss"] < _LARGEST_STRAIN)),
        ("distance", 1 / rows["distance"].where(rows["distance"] > 0)),
        ("snr", rows["snr"].where(rows["hrss"].isna())),
    ]
    known = [values.notna() for _, values in options]
    amplitude = np.select(known, [values for _, values in options], np.nan)
    if not (valid := np.isfinite(amplitude) & (amplitude > 0)).all():
        raise InputError(
            f"{name}: an injection of {rows['waveform'][~valid].iloc[0]} has no positive hrss (in "
            "1/sqrt(Hz)), distance or SNR. Mend its list of injections."
        )
    against = np.select(known, [list(POWERS).index(key) for key, _ in options])
    return rows.assign(amplitude=amplitude, against=pd.Categorical.from_codes(against, [*POWERS]))


def fit_curves(
    outcome: Outcome, ifar: float, seed: Sequence[int], replicates: int = REPLICATES
) -> dict[tuple[str, str], Curve]:
    """By waveform and `against`. With one seed, the replicates of two rankings are paired."""
    rows = outcome.injections
    thresholds = outcome.background.thresholds(ifar, replicates, np.random.default_rng([*seed, 0]))
    groups = sorted(rows.groupby(["waveform", "against"]).indices.items())
    return {
        key: fit_curve(
            rows["amplitude"].to_numpy()[own],
            outcome.statistic[own],
            thresholds,
            np.random.default_rng([*seed, 1, k]),
            rows["injection_time"].to_numpy()[own],
            outcome.shares,
        )
        for k, (key, own) in enumerate(track(groups, "Fitting efficiency curves"))
    }


def measure(
    rankings: Mapping[str, Sequence[Outcome]],
    analyses: Mapping[str, str],
    ifars: Sequence[float],
    seed: int,
) -> Sensitivity:
    """The first ranking's sensitivity, and its change from the second's if there is one.

    `analyses` has the analysis of every period of the search, with injections or without.
    """
    for outcomes in rankings.values():
        for each in outcomes:
            each.background.rank(max(ifars))  # refuse before the work
    first, *others = rankings
    rows, lines = [], []
    for analysis in dict.fromkeys(analyses.values()):
        periods = {period for period, own in analyses.items() if own == analysis}
        for ifar in sorted(set(ifars)):
            curves = {
                name: dict(
                    _combined([o for o in outcomes if o.period in periods], periods, ifar, seed)
                )
                for name, outcomes in rankings.items()
            }
            for which, curve in curves[first].items():
                waveform, against, period = which
                key = {"waveform": waveform, "ifar_years": ifar / YEAR}
                place = {"analysis": analysis, "period": period, "against": against}
                row = key | _levels(curve, against) | {"ranking": first} | place
                for name in others:
                    row |= {"baseline": name} | _change(curve, curves[name][which], against)
                rows.append(row)
                lines += [
                    _drawn(fits[which], against).assign(**key, ranking=name, **place)
                    for name, fits in curves.items()
                ]
    return Sensitivity(pd.DataFrame(rows), pd.concat(lines, ignore_index=True))


def _combined(
    outcomes: Sequence[Outcome], periods: set[str], ifar: float, seed: int
) -> Iterator[tuple[tuple[str, str, str], Curve]]:
    """The whole search's curve where every period measured one, and otherwise each period's."""
    fits = [(each, fit_curves(each, ifar, [seed, k])) for k, each in enumerate(outcomes)]

    def mean(key: tuple[str, str], wanted: set[str]) -> Curve | None:
        own = [
            (each, curves[key]) for each, curves in fits if key in curves and each.period in wanted
        ]
        if {each.period for each, _ in own} != wanted:
            return None
        return average([curve for _, curve in own], [each.weight for each, _ in own])

    for key in sorted({key for _, curves in fits for key in curves}):
        if whole := mean(key, periods):
            yield (*key, ""), whole
        else:
            parts = ((period, mean(key, {period})) for period in sorted(periods))
            yield from (((*key, period), curve) for period, curve in parts if curve)


def _levels(curve: Curve, against: str) -> dict[str, Any]:
    """The columns of hrss are always there, and blank for a waveform that has none."""
    row: dict[str, Any] = {}
    notes = []
    for level in LEVELS:
        best, *replicates = curve.amplitude(level / 100)
        with np.errstate(divide="ignore"):
            ends = np.sort(np.array(curve.interval(np.array(replicates))) ** POWERS[against])
        values = (best ** POWERS[against], *ends) if 0 < best < np.inf else (np.nan,) * 3
        if np.isnan(values[0]):
            notes.append(f"{'never reaches' if best else 'starts above'} {level}%")
        for end, value in zip(("", "_low", "_high"), values, strict=True):
            row |= {f"hrss{level}{end}": np.nan, f"{against}{level}{end}": value}
    return row | {"injected": round(curve.points[:, 2].sum()), "note": "; ".join(notes)}


def _change(curve: Curve, baseline: Curve, against: str) -> dict[str, float]:
    """In the amplitude that is found half the time; negative is more sensitive."""
    ours, theirs = curve.amplitude(0.5), baseline.amplitude(0.5)
    with np.errstate(all="ignore"):
        change = 100 * (ours / theirs - 1)
    known = [0 < values[0] < np.inf for values in (ours, theirs)]
    low, high = curve.interval(np.nan_to_num(change[1:], posinf=np.inf))
    return {"baseline_hrss50": np.nan} | {
        f"baseline_{against}50": theirs[0] ** POWERS[against] if known[1] else np.nan,
        "change_percent": change[0] if all(known) else np.nan,
        "change_percent_low": low if all(known) else np.nan,
        "change_percent_high": high if all(known) else np.nan,
    }


def _drawn(curve: Curve, against: str) -> pd.DataFrame:
    x, found, injected = curve.points[np.argsort(curve.points[:, 0])].T
    pool = np.unique(x.round(2), return_inverse=True)[1]
    if pool.max() >= 2 * _POINTS:
        pool = ((np.cumsum(injected) - injected) / injected.sum() * _POINTS).astype(int)
    sums = pd.DataFrame({"x": x * injected, "found": found, "n": injected}).groupby(pool).sum()
    line = np.linspace(curve.grid[0], curve.grid[-1], 40)
    fitted = np.interp(line, curve.grid, curve.efficiency[0])
    return pd.DataFrame(
        {"hrss": np.nan}
        | {
            against: 10 ** (POWERS[against] * np.r_[sums["x"] / sums["n"], line]),
            "efficiency": np.r_[sums["found"] / sums["n"], fitted],
            "found": np.r_[sums["found"], line * np.nan],
            "injected": np.r_[sums["n"], line * np.nan],
        }
    )
