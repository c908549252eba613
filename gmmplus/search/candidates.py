"""The table that `score` gives. It is arrays until the end, so that one trigger costs little."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow

from gmmplus.cores import map_threads
from gmmplus.io.units import YEAR, utc
from gmmplus.rates.significance import Background
from gmmplus.triggers import TriggerSet
from gmmplus.triggers.production import LAGS_PER_SUPER_LAG
from gmmplus.triggers.segments import coalesce, within

EVENT_WINDOW = 1.0  # seconds either side of a known event
_WORTH_THREADS = 10_000  # rows


class Labels(NamedTuple):
    """A column of text, as each row's place among a few words."""

    codes: np.ndarray
    words: Sequence[str]


Columns = dict[str, Any]  # each an array, Labels, or one word for every row


def rated(
    found: TriggerSet, ranks: dict[str, np.ndarray], rates: Background, events: dict[float, str]
) -> Columns:
    """The columns that say how significant each trigger is."""
    statistic = ranks.get("statistic", ranks["T"])
    far = rates.far(statistic)
    louder = np.rint(far * rates.seconds) - 1
    with np.errstate(divide="ignore"):
        longest, shortest = (1 / (end * YEAR) for end in rates.far_interval(louder))
    columns = {
        "gps_time": found.times[:, 0],
        "utc": utc(found.times[:, 0]),
        **ranks,
        "far": far,
        "ifar_years": 1 / (far * YEAR),
        "ifar_is_bound": far <= 1 / rates.seconds,
        "ifar_years_low": shortest,
        "ifar_years_high": longest,
        "louder": louder if np.isnan(louder).any() else louder.astype(int),
        "p_value": None,  # its place, until all the time searched is known
    }
    if events:
        others = rates.without(_around(events, EVENT_WINDOW))
        far = others.far(statistic)
        columns |= {"known_event": _name_events(found.times, events), "far_without_known": far}
        columns["ifar_years_without_known"] = 1 / (far * YEAR)
        columns["ifar_without_known_is_bound"] = far <= 1 / others.seconds
    return columns


def described(found: TriggerSet, attributes: Sequence[str], labels: dict[str, str]) -> Columns:
    """The columns that say what each trigger is, and where it came from."""
    triggers = found.triggers
    shown = [name for name in ("injection_time", *attributes) if name in triggers]
    columns: Columns = {name: found[name] for name in shown}
    columns |= {f"time_{name}": found.times[:, i] for i, name in enumerate(found.detectors)}
    columns["slag"], columns["lag"] = np.divmod(found["slide"].clip(0), LAGS_PER_SUPER_LAG)
    files = Labels(found["file"], [str(source.path) for source in found.sources])
    return columns | labels | {"file": files, "entry": found["entry"]}


def best_first(parts: Sequence[Columns]) -> pd.DataFrame:
    """One table of them all: by analysis, then by rate, then by the statistic."""
    sizes = [len(part["T"]) for part in parts]
    names = list(dict.fromkeys(name for part in parts for name in part))
    table = {name: _joined([part.get(name) for part in parts], sizes) for name in names}
    order = np.argsort(-table.get("statistic", table["T"]))
    if len(parts) > 1:
        order = order[np.lexsort((table["far"][order], table["analysis"].codes[order]))]
    spread = map_threads if len(order) > _WORTH_THREADS else map
    columns = spread(lambda name: table[name][order], names)
    table = dict(zip(names, columns, strict=True))
    table["utc"] = pd.array(pyarrow.array(table["utc"]).cast(pyarrow.large_string()), "str")
    return pd.DataFrame(table, copy=False)


def unmatched(
    events: dict[float, str], table: pd.DataFrame, searched: Sequence[TriggerSet]
) -> list[dict[str, Any]]:
    """The known events that no zero-lag candidate lies at, and whether their time was searched."""
    zero_lag = table[(table["lag"] == 0) & (table["slag"] == 0)]
    times = zero_lag.filter(regex="^(gps_)?time").to_numpy().ravel()
    segments = coalesce(np.vstack([found.segments for found in searched]))
    return [
        {
            "known_event": name,
            "gps_time": time,
            "searched": bool(within(np.array([time]), segments)[0]),
        }
        for time, name in sorted(events.items())
        if not (np.abs(times - time) <= EVENT_WINDOW).any()
    ]


def _joined(pieces: list[Any], sizes: list[int]) -> Any:
    """A piece is None where its part lacks the column, as one of fewer detectors does."""
    if not isinstance(pieces[0], str | Labels):
        arrays = [
            np.full(n, np.nan) if x is None else x for x, n in zip(pieces, sizes, strict=True)
        ]
        return np.concatenate(arrays) if len(arrays) > 1 else arrays[0]
    labels = [
        Labels(np.zeros(n, np.int8), [x]) if isinstance(x, str) else x
        for x, n in zip(pieces, sizes, strict=True)
    ]
    words = tuple(sorted({word for each in labels for word in each.words}))
    codes = [np.searchsorted(words, each.words)[each.codes] for each in labels]
    return pd.Categorical.from_codes(np.concatenate(codes), dtype=_category(words), validate=False)


_category = lru_cache(maxsize=32)(lambda words: pd.CategoricalDtype(list(words)))


def _around(events: dict[float, str], seconds: float) -> np.ndarray:
    return coalesce(np.array(list(events))[:, None] + [-seconds, seconds])


def _name_events(times: np.ndarray, events: dict[float, str]) -> np.ndarray:
    names = np.full(len(times), "", object)
    rows = np.flatnonzero(within(times, _around(events, 2 * EVENT_WINDOW)).any(axis=1))
    close = times[rows]
    for time, name in events.items():
        names[rows[(np.abs(close - time) <= EVENT_WINDOW).any(axis=1)]] = name
    return names
