"""Every injection, found or missed and why; and the efficiency by SNR and by frequency."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gmmplus.io.units import YEAR
from gmmplus.rates.efficiency import Outcome, binomial_interval
from gmmplus.triggers.selection import LOSSES

FATES = ["found", "under threshold", *LOSSES]
SHOWN = ["waveform", "injection_time", "factor", "hrss", "snr", "distance", "frequency"]
EDGES = {
    "snr": np.r_[0, np.geomspace(4, 256, 19), np.inf],
    "frequency": np.r_[0, np.geomspace(16, 4096, 17), np.inf],
}
NEAR_THRESHOLD = (10, 30)  # the SNRs at which frequencies are compared
LOUDEST = 20  # missed injections that are listed for each iFAR


def ledger(outcomes: Sequence[Outcome], ifars: Sequence[float]) -> pd.DataFrame:
    """A row for each injection and iFAR.

    `outcome` goes by its `statistic`, as `score` gives it. `found` is the share of folds that would
    find it, which is what efficiencies sum.
    """
    parts = []
    for each in outcomes:
        by_fold = each.statistic.reshape(len(each.statistic), -1)
        triggered = by_fold[:, 0] > -np.inf
        statistic = np.where(triggered, np.nan_to_num(by_fold, neginf=0) @ each.shares, np.nan)
        lost = 2 + pd.Index(LOSSES).get_indexer(each.injections.get("loss", LOSSES[:1]))
        rows = each.injections.reindex(columns=SHOWN).astype({"waveform": "category"})
        rows["distance"] = rows["distance"].where(rows["distance"] > 0)
        for ifar in sorted(set(ifars)):
            threshold = each.background.threshold(ifar)
            fate = np.where(triggered, statistic.astype(by_fold.dtype) <= threshold, lost)
            columns = {"ifar_years": ifar / YEAR, "statistic": statistic}
            columns["found"] = ((by_fold > threshold) @ np.array(each.shares)).round(6)
            columns["outcome"] = pd.Categorical.from_codes(fate, FATES)
            columns["period"] = pd.Categorical.from_codes(np.zeros(len(rows), int), [each.period])
            parts.append(rows.assign(**columns))
    return pd.concat(parts, ignore_index=True)


def loudest_missed(rows: pd.DataFrame) -> pd.DataFrame:
    missed = rows[rows["outcome"] != "found"]
    by = "snr" if missed["snr"].notna().any() else "hrss"
    return pd.concat(
        [missed[:0], *(x.nlargest(LOUDEST, by) for _, x in missed.groupby("ifar_years"))]
    )


def binned(rows: pd.DataFrame) -> pd.DataFrame:
    """All waveforms together, against network SNR and against frequency; by period too."""
    parts = []
    for against, edges in EDGES.items():
        own = rows[[*{"snr", against}, "ifar_years", "found", "period"]]
        own = own[own["snr"].between(*NEAR_THRESHOLD)] if against == "frequency" else own
        own = own[own[against] > 0]
        own = own.assign(bin=np.searchsorted(edges, own[against]))
        sums = own.groupby(["period", "ifar_years", "bin"], observed=True).agg(
            value=(against, "sum"), found=("found", "sum"), injected=("found", "size")
        )
        whole = sums.groupby(["ifar_years", "bin"]).sum().reset_index().assign(period="")
        several = own["period"].nunique() > 1
        parts += [x.assign(against=against) for x in (whole, sums.reset_index())[: 1 + several]]
    table = pd.concat(parts, ignore_index=True).drop(columns="bin").astype({"period": str})
    table["value"] /= table["injected"]
    low, high = binomial_interval(table["found"].to_numpy(), table["injected"].to_numpy())
    efficiency = table["found"] / table["injected"]
    return table.assign(efficiency=efficiency, efficiency_low=low, efficiency_high=high)
