"""Upper limits on the rate of bursts, from a sensitivity and the candidates that survive."""

import numpy as np
import pandas as pd
from scipy.special import gammaincinv

from gmmplus.io.units import YEAR
from gmmplus.rates.efficiency import CONFIDENCE

LEAST_EFFICIENCY = 0.02  # below it, a fitted curve is only its own tail
ROW = ["analysis", "period", "waveform", "ifar_years"]


def poisson_limit(count: np.ndarray) -> np.ndarray:
    """On the mean, with no background taken off: 2.303 for none."""
    return gammaincinv(count + 1, CONFIDENCE)


def with_limits(
    table: pd.DataFrame, curves: pd.DataFrame, candidates: pd.DataFrame | None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Both, with limits. With no `candidates` these are the limits of a search that finds none."""
    counted = [_counted(row, candidates) for row in table.itertuples()]
    table = table.assign(**pd.DataFrame(counted, table.index, ["survivors", "searched_seconds"]))
    # Injections in vetoed time count as missed, so that time must not be taken off again.
    years = table["searched_seconds"] / (1 - table["vetoed_share"]) / YEAR
    rate = poisson_limit(table["survivors"].fillna(0)) / years
    ends = {"": "", "_low": "_high", "_high": "_low"}
    table = table.assign(
        **{f"rate_density_limit{end}": rate / table[f"volume{x}"] for end, x in ends.items()}
    )
    own = table.assign(rate=rate).drop_duplicates(ROW)
    rate = curves[ROW].merge(own, "left", ROW)["rate"].set_axis(curves.index)
    drawn = (curves["against"] == "hrss") & (curves["ranking"] == table["ranking"].iloc[0])
    rate = rate.where(drawn & curves["injected"].isna() & (curves["efficiency"] > LEAST_EFFICIENCY))
    return table, curves.assign(
        **{f"rate_limit{end}": rate / curves[f"efficiency{x}"] for end, x in ends.items()}
    )


def _counted(row: pd.Series, candidates: pd.DataFrame | None) -> tuple[float, float]:
    """The row's zero-lag candidates that are no known event, and the seconds that they lie in."""
    if candidates is None:
        return np.nan, row.searched_seconds
    own, seconds = candidates[candidates["analysis"] == row.analysis], row.searched_seconds
    if row.period:
        column = "period" if row.period != f"all {row.network}" else "network"
        own = own[own[column].astype(str) == getattr(row, column)]
    elif len(own) and own["searched_seconds"].notna().all():
        seconds = own["searched_seconds"].iloc[0]
    unknown = own.get("known_event", pd.Series("", own.index)).astype("string").fillna("") == ""
    years = own.get("ifar_years_without_known", own["ifar_years"])[unknown]
    return (years >= row.ifar_years * (1 - 1e-9)).sum(), seconds


def zero_lag(candidates: pd.DataFrame, model_id: str) -> pd.DataFrame | None:
    """The real candidates of a table; None if it is of slides, a simulation or another model."""
    unfit = {"rehearsal", "injection_time"} & set(candidates) or "model_id" not in candidates
    if unfit or set(candidates["model_id"]) - {model_id}:
        return None
    return candidates[(candidates["lag"] == 0) & (candidates["slag"] == 0)]
