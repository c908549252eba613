"""Each waveform's efficiency curve and hrss, SNR or distance, over the periods of a search."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gmmplus.cores import track
from gmmplus.errors import InputError
from gmmplus.io.units import YEAR
from gmmplus.rates.efficiency import Curve, Outcome, average, binomial_interval, fit_curve
from gmmplus.rates.emission import Emission
from gmmplus.rates.ledger import ledger

REPLICATES = 400
LEVELS = (50, 10, 90)
POWERS = {"hrss": 1, "snr": 1, "distance": -1}  # the power of each that an amplitude goes as
_POINTS = 12  # a plotted curve's most points: continuous amplitudes are pooled into these
_LARGEST_STRAIN = 1e-10  # anything more is a scale factor, as cWB logs for an inspiral
_SNR_SCATTER = 0.1  # how far an injection's SNR may lie from the one that cWB scaled it to


@dataclass(frozen=True)
class Sensitivity:
    table: pd.DataFrame  # a row for each analysis, waveform and iFAR
    curves: pd.DataFrame  # measured points, which have `injected`, and the fitted lines
    injections: pd.DataFrame  # each one at each iFAR, found or missed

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
    sizes = {against: rows["amplitude"].to_numpy() for against in POWERS}
    # A supernova or an inspiral may have an hrss too, and is then measured against both.
    distances, keys = rows["distance"].to_numpy(float), dict(groups)
    for (waveform, against), own in keys.items():
        far = distances[own]
        if against == "hrss" and 0 < far.min() < far.max() and (waveform, "distance") not in keys:
            groups.append(((waveform, "distance"), own))
    sizes["distance"] = 1 / np.where(distances > 0, distances, np.nan)
    return {
        key: fit_curve(
            sizes[key[1]][own],
            outcome.statistic[own],
            thresholds,
            np.random.default_rng([*seed, 1, k]),
            rows["injection_time"].to_numpy()[own],
            outcome.shares,
        )
        for k, (key, own) in enumerate(track(groups, "Fitting efficiency curves"))
    }


def natural(name: str) -> list[Any]:
    """A key by which SG70 comes before SG100."""
    return [int(x) if k % 2 else x for k, x in enumerate(re.split(r"(\d{1,30})", str(name)))]


def measure(
    rankings: Mapping[str, Sequence[Outcome]],
    analyses: Mapping[str, str],
    ifars: Sequence[float],
    seed: int,
    networks: Mapping[str, str] | None = None,
    emissions: Mapping[str, Emission] | None = None,
) -> Sensitivity:
    """The first ranking's sensitivity, and its change from the second's if there is one.

    `analyses` and `networks` have those of every period of the search, with injections or without.
    """
    for outcomes in rankings.values():
        for each in outcomes:
            each.background.rank(max(ifars))  # refuse before the work
    first, *others = rankings
    rows, lines = [], []
    for analysis in dict.fromkeys(analyses.values()):
        periods = {x: (networks or {}).get(x, "") for x, own in analyses.items() if own == analysis}
        for ifar in sorted(set(ifars)):
            fits = {
                name: [
                    (x, fit_curves(x, ifar, [seed, k]))
                    for k, x in enumerate(o for o in outcomes if o.period in periods)
                ]
                for name, outcomes in rankings.items()
            }
            for part, members in _parts(periods).items():
                curves = {name: dict(_combined(own, members)) for name, own in fits.items()}
                place = {"analysis": analysis, "period": part}
                facts = _exposure([each for each in rankings[first] if each.period in members])
                facts["network"] = "+".join(dict.fromkeys(periods[name] for name in members))
                for (waveform, against), curve in curves[first].items():
                    key = {"waveform": waveform, "ifar_years": ifar / YEAR}
                    lines += [
                        _drawn(own[waveform, against], against).assign(
                            **key, ranking=name, **place, against=against
                        )
                        for name, own in curves.items()
                    ]
                    if against == "distance" and (waveform, "hrss") in curves[first]:
                        continue  # its figures are in that row
                    row = (
                        key
                        | _levels(curve, against)
                        | {"ranking": first}
                        | place
                        | {"against": against}
                    )
                    if against == "hrss" and (far := curves[first].get((waveform, "distance"))):
                        row |= {
                            k: x for k, x in _levels(far, "distance").items() if "distance" in k
                        }
                    for name in others:
                        row |= {"baseline": name} | _change(
                            curve, curves[name][waveform, against], against
                        )
                    emission = (emissions or {}).get(waveform) if against == "hrss" else None
                    rows.append(row | _reach(curve, row, emission or Emission()) | facts)
    curves = pd.concat(lines, ignore_index=True)
    return Sensitivity(pd.DataFrame(rows), curves, ledger(rankings[first], ifars))


def _parts(networks: Mapping[str, str]) -> dict[str, list[str]]:
    """The periods of the whole search, of each network that has some of them, and each alone."""
    parts = {"": list(networks)}
    for network in dict.fromkeys(networks.values()):
        own = [period for period in networks if networks[period] == network]
        if 1 < len(own) < len(networks):
            parts[f"all {network}"] = own
    return parts | {period: [period] for period in networks if len(networks) > 1}


def _combined(
    fits: Sequence[tuple[Outcome, dict[tuple[str, str], Curve]]], periods: Sequence[str]
) -> Iterator[tuple[tuple[str, str], Curve]]:
    """The mean over these periods of each curve that every one of them measured."""
    keys = {key for _, curves in fits for key in curves}
    for key in sorted(keys, key=lambda key: (natural(key[0]), key)):
        own = [
            (each, curves[key]) for each, curves in fits if key in curves and each.period in periods
        ]
        if {each.period for each, _ in own} == set(periods) and (
            mean := average([curve for _, curve in own], [each.weight for each, _ in own])
        ):
            yield key, mean


def _exposure(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    """The time searched, and the share of injections that lie in time vetoed from it."""
    vetoed = sum(np.sum(each.injections.get("in_vetoed_time", 0)) for each in outcomes)
    count = sum(len(each.injections) for each in outcomes)
    seconds = sum(each.searched for each in outcomes)
    return {"searched_seconds": seconds, "vetoed_share": vetoed / max(count, 1)}


def _reach(curve: Curve, row: Mapping[str, Any], emission: Emission) -> dict[str, Any]:
    """The energy that is found half the time at 10 kpc, and the volume for one solar mass."""
    ends = ("", "_low", "_high")
    integrals = curve.integral[0], *curve.interval(curve.integral[1:])
    return (
        {"frequency": emission.frequency, "emission": emission.pattern}
        | {f"energy_at_10kpc{end}": emission.energy(row[f"hrss50{end}"]) for end in ends}
        | {f"volume{end}": emission.volume(x) for end, x in zip(ends, integrals, strict=True)}
    )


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
    rows = curve.efficiency[0], *curve.interval(curve.efficiency[1:])
    fitted, *band = (np.interp(line, curve.grid, row) for row in rows)
    bars = binomial_interval(sums["found"].to_numpy(), sums["n"].to_numpy())
    return pd.DataFrame(
        {"hrss": np.nan}
        | {
            against: 10 ** (POWERS[against] * np.r_[sums["x"] / sums["n"], line]),
            "efficiency": np.r_[sums["found"] / sums["n"], fitted],
            "efficiency_low": np.r_[bars[0], band[0]],
            "efficiency_high": np.r_[bars[1], band[1]],
            "found": np.r_[sums["found"], line * np.nan],
            "injected": np.r_[sums["n"], line * np.nan],
        }
    )
