"""Rates on time that no fold saw: how safe the folds' mean is, and how often slides are pooled.

python -m benchmarks.new_time

Each of the 20 ways to halve the six background chunks trains on one half and scores the other.
"""

from itertools import combinations

import numpy as np

import gmmplus
from benchmarks.tables import SHARED
from gmmplus.triggers import read

IFARS = {"1h": 3600, "6h": 21_600, "1d": 86_400}


def counts(model, chunks):
    """Slid triggers past each iFAR of the stored background: due, by single folds, by the mean."""
    period, found = model.periods[0], read(chunks, model.attributes).slid()
    thresholds = np.array([period.calibration.threshold(ifar) for ifar in IFARS.values()])
    # Super-lags keep to their chunk, so every fold scores every trigger.
    each = np.array([values for _, values in period.by_fold(found.triggers)])
    single = period.split.shares @ (each[:, :, None] > thresholds).sum(axis=1)
    mean = (period.statistic(found.triggers)[:, None] > thresholds).sum(axis=0)
    return found.background_seconds / np.array(list(IFARS.values())), single, mean


def main():
    chunks, totals, origins = sorted(SHARED.glob("lh/background/wave_*")), 0, []
    for half in combinations(chunks, len(chunks) // 2):
        model = gmmplus.train(gmmplus.load_settings(background=half, signal=SHARED / "lh/wnb"))
        rest = [chunk for chunk in chunks if chunk not in half]
        totals += np.array(counts(model, rest))
        origins.append(gmmplus.score(rest, model)["background"][0])
    print(f"| Triggers past | {' | '.join(IFARS)} |\n|---{'|---' * len(IFARS)}|")
    for name, row in zip(("due", "by single folds", "by their mean"), totals, strict=True):
        print(f"| {name} | {' | '.join(f'{x / len(origins):.1f}' for x in row)} |")
    print(f"\n{origins.count('pooled')} of {len(origins)} halves are pooled.")


if __name__ == "__main__":
    main()
