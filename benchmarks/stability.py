"""How far retraining moves the best candidates' rates.

python -m benchmarks.stability [--set lh] [--first-seed 0]

Each of ten trainings has its own seed, and leaves out a random 1% of the signals. A candidate's
iFAR should stay within 20% of its median, or inside its 90% counting interval where that is wider.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import gmmplus
from benchmarks.tables import SHARED
from gmmplus.features import EMPHASIS, ensemble_features
from gmmplus.io.units import YEAR
from gmmplus.triggers import read
from gmmplus.triggers.expressions import attributes_of
from gmmplus.triggers.selection import recovered

TRAININGS, LEFT_OUT, TOLERANCE = 10, 0.01, 0.2
CANDIDATES, STAND_INS = 10, 400


def signal_table(folder):
    found = read([folder], [])
    wanted = attributes_of(*ensemble_features(len(found.detectors)), EMPHASIS)
    triggers = recovered(read([folder], wanted)).triggers
    times = {f"time_{name}": triggers[f"time[{i}]"] for i, name in enumerate(found.detectors)}
    return triggers[[*wanted, "injection_time"]].assign(**times)


def retrained(background, signals, seed):
    """Every trigger's count of louder background plus one, and the livetime."""
    left_out = signals.sample(frac=LEFT_OUT, random_state=seed).index
    with tempfile.TemporaryDirectory() as scratch:
        signals.drop(left_out).to_parquet(path := Path(scratch) / "signals.parquet", index=False)
        model = gmmplus.train(gmmplus.load_settings(background=background, signal=path, seed=seed))
    table = gmmplus.score(background, model, all_lags=True)
    seconds = model.periods[0].background_seconds
    table = table.set_index(["lag", "slag", "gps_time", "file", "entry"])
    return (seconds / YEAR / table["ifar_years"]).round(), seconds


def spread(counts, seconds):
    """Each row's iFARs in hours, the range allowed, and how much of that range they use."""
    hours = seconds / 3600 / counts
    count = counts.median(axis=1)
    fewest, most = stats.gamma.ppf(0.05, count), stats.gamma.ppf(0.95, count + 1)
    table = hours.agg(["median", "min", "max"], axis=1)
    table["low"] = np.minimum((1 - TOLERANCE) * table["median"], seconds / 3600 / most)
    table["high"] = np.maximum((1 + TOLERANCE) * table["median"], seconds / 3600 / fewest)
    off = table.sub(table["median"], axis=0)
    table["used"] = np.maximum(off["min"] / off["low"], off["max"] / off["high"])
    return table.sort_values("median", ascending=False)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=SHARED)
    parser.add_argument("--set", default="lh")
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()

    folder = options.data / options.set
    signals = signal_table(folder / "wnb")
    seeds = range(options.first_seed, options.first_seed + TRAININGS)
    counts, seconds = zip(
        *(retrained(folder / "background", signals, s) for s in seeds), strict=True
    )
    table = spread(pd.concat(counts, axis=1), seconds[0]).reset_index()
    slid = (table["lag"] != 0) | (table["slag"] != 0)
    best, stand_ins = table[~slid].head(CANDIDATES), table[slid].head(STAND_INS)

    print(
        "| GPS time | Median iFAR (h) | Range | Allowed | Share of it used |\n|---|---|---|---|---|"
    )
    for row in best.itertuples():
        print(
            f"| {row.gps_time:.2f} | {row.median:.3g} | {row.min:.3g} to {row.max:.3g} "
            f"| {row.low:.3g} to {row.high:.3g} | {abs(row.used):.0%} |"
        )
    print(
        f"\n{(best['used'] <= 1).sum()} of the {len(best)} best candidates stay in range, and "
        f"{(stand_ins['used'] <= 1).mean():.1%} of the {len(stand_ins)} loudest slid triggers."
    )


if __name__ == "__main__":
    main()
