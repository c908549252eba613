"""A figure for each step of the decision path: Bayes factors, predictive checks and matches."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import h5py
import numpy as np
from matplotlib.figure import Figure

from followup.checks.diagnosis import DEGENERATE_FROM
from followup.verdict import DISTINCT_ABOVE

Entry = Mapping[str, Any]


def bayes_factors(rows: Sequence[tuple[str, str, Entry]]) -> Figure:
    """Each hypothesis that converged, and noise, behind the best."""
    values = {name: entry["log_bayes_factor"] for name, _, entry in rows if entry["converged"]}
    ranked = sorted((values | {"Gaussian noise": 0}).items(), key=lambda pair: pair[1])
    behind = [ranked[-1][1] - value for _, value in ranked]
    figure = Figure(figsize=(10, 0.9 + 0.26 * len(ranked)), layout="constrained")
    axes = figure.subplots()
    axes.axvspan(0, DISTINCT_ABOVE, color="0.92", label="not told from the best")
    axes.plot(behind, [name for name, _ in ranked], "o", clip_on=False)
    axes.set_xscale("symlog", linthresh=10, linscale=1.5)
    right = max(12, 1.3 * behind[0])
    ticks = [0, *(step * 10**power for power in range(7) for step in (2, 5, 10))]
    axes.set_xticks(ticks, list(map(str, ticks)))
    axes.set(xlabel="ln B behind the best", xlim=(0, right), ylim=(-0.6, len(ranked) - 0.4))
    axes.grid(axis="y", color="0.85")
    axes.legend(loc="upper right")
    return figure


def predictive(replicates: np.ndarray, name: str, entry: Entry) -> Figure:
    """Where the data fall among one model's replicates."""
    statistics = [
        ("ln B against noise", "log_bayes_factor", entry["log_bayes_factor"], "ppc_p_value"),
        (
            "Excess power in the residual",
            "residual",
            replicates["observed_residual"][0],
            "residual_p_value",
        ),
    ]
    figure = Figure(figsize=(10, 2.4), layout="constrained")
    for axes, (label, column, seen, key) in zip(figure.subplots(1, 2), statistics, strict=True):
        axes.hist(replicates[column][replicates["converged"]], 25, color="0.7", label="replicates")
        axes.axvline(seen, color="C3", label="data")
        axes.set(title=f"{name}: p = {entry[key]:.3f}", xlabel=label, yticks=[])
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center")
    return figure


def degeneracy(series: h5py.File, entries: Sequence[Entry]) -> Figure | None:
    """Both directed probabilities at every threshold, in a panel for each pair of models."""
    pairs = list(dict.fromkeys(tuple(entry["models"]) for entry in entries))
    if not pairs:
        return None
    thresholds = sorted({entry["threshold"] for entry in entries})
    columns = min(3, len(pairs))
    rows = math.ceil(len(pairs) / columns)
    figure = Figure(figsize=(min(10, 6 * columns), 3.2 * rows), layout="constrained")
    for number, pair in enumerate(pairs, 1):
        axes, best = figure.add_subplot(rows, columns, number), series["matches"]["/".join(pair)][:]
        for side, name in enumerate(pair):
            own = np.sort(best["match"][best["side"] == side])
            shares = np.linspace(1, 0, len(own) + 1)
            axes.step([0, *own, 1], [1, *shares], label=f"{name} in {pair[1 - side]}")
        for threshold in thresholds:
            axes.axvline(threshold, color="0.4", ls=":", lw=1)
        axes.axhline(DEGENERATE_FROM, color="0.85", lw=1, zorder=0)
        least = min(np.quantile(best["match"], 0.02), thresholds[0])
        axes.set(xlabel="Match", ylabel="Share of draws", xlim=(max(0, 1 - 1.3 * (1 - least)), 1))
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False)
    return figure
