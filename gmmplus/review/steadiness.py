"""Is the background's rate the same at every time, and in every lag, chunk and fold?

Each bin's count is set against its livetime. One glitch recurs in many slides, so counts scatter
more than Poisson's: they are divided by that excess before their tail is taken.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from gmmplus.model import Period
from gmmplus.triggers import TriggerSet
from gmmplus.triggers.production import LAGS_PER_SUPER_LAG, ZERO_LAG
from gmmplus.triggers.table import detector_times

FALSE_ALARMS = 0.02  # the share of steady backgrounds in which any bin is named, at most
MINUTE, SAME_GLITCH = 60, 0.125  # seconds
LOUD = 0.1  # the share of triggers that is tested again by itself
USUAL = 0.9  # in time, no glitch counts for more triggers than this share of glitches have


def exposure(found: TriggerSet, slides: np.ndarray, seconds: float) -> dict[str, pd.DataFrame]:
    """What `train` keeps of the livetime: its sums by lag, by file and by job.

    `slides` are those with held-out triggers, and `seconds` is the held-out livetime.
    """
    if (rows := found.livetime) is None:
        return {}
    rows = rows[rows["slide"] != ZERO_LAG]
    if not np.isclose(rows["live"].sum(), seconds):
        rows = rows[rows["slide"].isin(slides)]
    rows = rows.assign(lag=rows["slide"] % LAGS_PER_SUPER_LAG)
    keys = {"lag": ["lag"], "file": ["file"]}
    keys |= {name: [name, "span"] for name in rows if name.startswith("start[")}
    sums = {name: rows.groupby(key)["live"].sum().reset_index() for name, key in keys.items()}
    return {name: table for name, table in sums.items() if len(table)}


def steadiness(period: Period) -> pd.DataFrame:
    """A row a bin: its counts of all and of loud triggers, and whether it is an `outlier`."""
    rows = period.background
    statistic = rows[period.ranked_by].to_numpy()
    loud, times = statistic >= np.quantile(statistic, 1 - LOUD), detector_times(rows)
    glitches = [pd.factorize((own // SAME_GLITCH).astype(np.int64))[0] for own in times.T]
    tables = []
    for kind, places, bins, live in _binnings(period, times, period.training.get("exposure", {})):
        table = pd.DataFrame({"kind": kind, "place": places, "seconds": live})
        for name, chosen in {"all": slice(None), "loud": loud}.items():
            own = bins[chosen]
            table[name] = np.bincount(own, minlength=len(live))
            counts, excess = table[name].to_numpy(), 1.0
            if kind.startswith("time"):
                weights, excess = _capped(glitches[_detector(period, kind)][chosen])
                counts = np.bincount(own, weights, len(live))
            elif kind != "lag":  # in which no glitch recurs
                excess += sum(_moment(np.bincount(x[chosen]), 2) - 1 for x in glitches)
            shares = table["all"].to_numpy() if kind == "fold" else live
            due = counts.sum() * shares / shares.sum()
            table[f"{name}_due"] = table[name].sum() * shares / shares.sum()
            table[f"{name}_p"] = _tail(counts / excess, due / excess, kind.startswith("time"))
        least = table[["all_p", "loud_p"]].min(axis=1)
        tables.append(table.assign(trials_p=(2 * len(table) * least).clip(upper=1)))
    table = pd.concat(tables, ignore_index=True)
    return table.assign(outlier=table["trials_p"] < FALSE_ALARMS / len(tables))


def outliers(table: pd.DataFrame, most: int = 6) -> list[str]:
    """The worst of each kind in words, and then the next worst."""
    odd = table[table["outlier"]].sort_values("trials_p", kind="stable")
    odd = odd.iloc[np.argsort(odd.groupby("kind").cumcount(), kind="stable")]
    words = []
    for row in odd[:most].to_dict("records"):
        which = "all" if row["all_p"] <= row["loud_p"] else "loud"
        where = f"{row['kind']} {row['place']}"
        if row["kind"].startswith("time"):
            where = f"the minute from GPS {row['place']}{row['kind'].removeprefix('time')}"
        kind = "loud triggers" if which == "loud" else "triggers"
        words.append(f"{where} ({row[which]} {kind}, where {row[f'{which}_due']:.0f} are due)")
    return words + [f"{len(odd) - most} more"] * (len(odd) > most)


def _binnings(
    period: Period, times: np.ndarray, sums: dict[str, pd.DataFrame]
) -> Iterator[tuple[str, np.ndarray, np.ndarray, np.ndarray]]:
    """Each kind's bins, each trigger's bin, and each bin's livetime."""
    rows = period.background
    for k, own in enumerate(times.T):
        jobs = sums.get(f"start[{k}]")
        if jobs is not None:
            name = f"time in {period.detectors[k]}" if period.detectors else "time"
            yield name, *_minutes(own, *jobs.to_numpy().T)
    values = {"lag": rows["slide"].to_numpy() % LAGS_PER_SUPER_LAG, "file": rows["file"].to_numpy()}
    for key in (key for key in values if key in sums):
        places, live = sums[key][key].to_numpy(), sums[key]["live"].to_numpy()
        bins = np.searchsorted(places, values[key]).clip(max=len(places) - 1)
        names = np.array([Path(name).name for name in period.background_files], object)
        yield ("lag", places, bins, live) if key == "lag" else ("chunk", names[places], bins, live)
    folds = period.split.assign(times, rows["slide"].to_numpy()).clip(0)
    yield "fold", np.arange(len(period.folds)) + 1, folds, np.full(len(period.folds), np.nan)


def _detector(period: Period, kind: str) -> int:
    return period.detectors.index(kind.split()[-1]) if period.detectors else 0


def _minutes(
    times: np.ndarray, starts: np.ndarray, spans: np.ndarray, live: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The minutes that have livetime, each trigger's, and that livetime, spread over each job."""
    knots = np.r_[starts, starts + spans]
    order = np.argsort(knots, kind="stable")
    rates = np.cumsum(np.r_[live / spans, -live / spans][order])[:-1].round(6)
    running = np.r_[0, np.cumsum(rates * np.diff(knots[order]))]
    edges = MINUTE * np.arange(knots.min() // MINUTE, knots.max() // MINUTE + 2)
    seconds = np.diff(np.interp(edges, knots[order], running))
    used = seconds > 0.5
    bins = (np.cumsum(used) - 1)[((times - edges[0]) // MINUTE).astype(int).clip(0, len(used) - 1)]
    return edges[:-1][used].astype(int), bins.clip(0), seconds[used]


def _capped(glitches: np.ndarray) -> tuple[np.ndarray, float]:
    """Each trigger's weight, so that one glitch makes no noisy minute; and the excess scatter."""
    repeats = np.bincount(glitches)
    capped = np.minimum(repeats, np.quantile(repeats[repeats > 0], USUAL, method="higher"))
    return capped[glitches] / repeats[glitches], _moment(capped, 3)  # the third sets the tail


def _moment(repeats: np.ndarray, power: int) -> float:
    repeats = repeats.astype(float)
    return float((repeats**power).sum() / (repeats ** (power - 1)).sum())


def _tail(counts: np.ndarray, due: np.ndarray, only_high: bool) -> np.ndarray:
    """Poisson's. A quiet minute is most often a vetoed one, so it is no outlier."""
    from scipy.special import gammainc, gammaincc  # late, since `train` imports this module

    high = np.where(counts > 0, gammainc(counts.clip(1e-9), due), 1)
    return high if only_high else 2 * np.minimum(high, gammaincc(counts + 1, due))
