"""The figures of a campaign's report. `table` has the converged rows, each with a `group`."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy import stats

from gmmplus.report.figures import panel, panels

MARKERS = "osD^v<>*PXph"  # one a group
COLOURS = [*colormaps["tab10"](range(10)), "black", "gold"]
SHADES = ListedColormap(colormaps["plasma"](np.linspace(0, 0.8, 200))).with_extremes(bad="0.7")
LINEAR_BELOW = 60  # an axis that reaches further is drawn in its inverse sinh


def snrs(table: pd.DataFrame) -> Figure:
    """The paper's figure 1: every posterior's matched-filter SNRs, pooled."""
    low, high = np.quantile(np.concatenate([*table["snr_quantiles"]]), [0.001, 0.999])
    edges = (_sinh_space if high > LINEAR_BELOW else np.linspace)(low, high, 45)

    def shares(rows: pd.DataFrame) -> np.ndarray:
        values = np.concatenate([*rows["snr_quantiles"]])
        return np.histogram(values, edges)[0] / len(values)

    figure, grid = _grid(table["model"].nunique(), 2, (5, 3.6), sharey=True)
    own = table[table["model"] == table["injected_model"]]
    for axes, (model, rows) in zip(grid, table.groupby("model", sort=False), strict=True):
        if len(own):
            axes.stairs(shares(own), edges, fill=True, color="0.82")
        for _, part in rows.groupby("group"):
            axes.stairs(shares(part), edges, color=COLOURS[part["group"].cat.codes.iloc[0]])
        axes.set(title=f"Recovered as {model}", xlabel="Matched-filter network SNR")
        _compress(axes, "x")
    grid[0].set_ylabel("Share of posterior samples")
    keys = {
        name: Line2D([], [], color=colour)
        for name, colour in zip(table["group"].cat.categories, COLOURS, strict=False)
    }
    _legend(figure, keys | ({"own model": Line2D([], [], color="0.82", lw=8)} if len(own) else {}))
    return figure


def bayes_factors(pairs: pd.DataFrame, models: tuple[str, str], colours: list[str]) -> Figure:
    """The paper's figure 2: a marker a group, and a panel for each parameter to colour them by.

    `pairs` has a row a realisation, with its two log10 B as `x` and `y`.
    """
    figure, grid = _grid(len(colours) or 1, 2, (5, 3.9) if colours[1:] else (8, 5.5))
    groups = list(enumerate(pairs.groupby("group", observed=False)))
    for axes, column in zip(grid, colours or [""], strict=True):
        for index, (_, rows) in groups:
            style: dict[str, Any] = {"color": COLOURS[index]}
            if column:
                style = {"c": rows[column], "norm": Normalize(*pairs[column].agg(["min", "max"]))}
                style["cmap"] = SHADES
            points = axes.scatter(
                rows["x"], rows["y"], 16, marker=MARKERS[index], lw=0, alpha=0.75,
                plotnonfinite=True, **style,
            )  # fmt: skip
        if column:
            figure.colorbar(points, ax=axes, label=column.removeprefix("injected_"))
        _guides(axes)
    _name_axes(figure, models)
    keys = {
        name: Line2D([], [], ls="", marker=MARKERS[i], color="0.3" if colours else COLOURS[i])
        for i, (name, _) in groups
    }
    _legend(figure, keys)
    return figure


def by_label(pairs: pd.DataFrame, models: tuple[str, str], titles: Mapping[str, str]) -> Figure:
    """The same points, a label at a time."""
    figure, grid = _grid(len(titles), 5, (2.15, 2.3), sharex=True, sharey=True)
    for axes, (label, title), colour in zip(grid, titles.items(), COLOURS, strict=False):
        rows = pairs[pairs["label"] == label]
        axes.scatter(rows["x"], rows["y"], 9, color=colour, lw=0)
        axes.set_title(_literal(title), fontsize=9)
    for axes in grid:
        _guides(axes)
    _name_axes(figure, models)
    return figure


def confusion(counts: pd.DataFrame) -> Figure:
    rows, columns = counts.shape
    width = 2 + 1.2 * columns + max(map(len, counts.index)) / 12
    figure, axes = panel((width, 1.1 + 0.36 * rows), xlabel="Highest evidence", ylabel="Injected")
    shares = counts.div(counts.sum(axis=1), axis=0).to_numpy()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (row, column), count in np.ndenumerate(counts):
        ink = "white" if shares[row, column] > 0.6 else "black"
        axes.text(column, row, str(count), ha="center", va="center", color=ink)
    axes.set_xticks(range(columns), [name.replace("_", "\n") for name in counts.columns])
    axes.set_yticks(range(rows), list(map(_literal, counts.index)))
    return figure


def pp(ranks: Mapping[str, np.ndarray], diagonal: bool) -> Figure:
    """With each parameter's Kolmogorov-Smirnov p-value, if its ranks ought to be uniform."""
    figure, axes = panel((7.6, 4.6), xlim=(0, 1), ylim=(0, 1), aspect="equal")
    levels, count = np.linspace(0, 1, 201), max(map(len, ranks.values()))
    for share in (0.6827, 0.9545, 0.9973):  # 1, 2 and 3 sigma
        band = np.nan_to_num(stats.binom.interval(share, count, levels)) / count
        axes.fill_between(levels, *band, color="black", alpha=0.08, lw=0)
    for index, (key, values) in enumerate(ranks.items()):
        label = f"{key} (p = {stats.kstest(values, 'uniform').pvalue:.2g})" if diagonal else key
        axes.ecdf(values, label=label, lw=1.2, color=COLOURS[index % 10], ls=("-", "--")[index > 9])
    axes.set(xlabel="Posterior probability below the injected value", ylabel="Share of injections")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return figure


def _grid(
    count: int, most_columns: int, each: tuple[float, float], **shared: bool
) -> tuple[Figure, list[Axes]]:
    """Panels of this size each, with half an inch more for the figure's own labels."""
    columns = min(count, most_columns)
    size = each[0] * columns + 0.5, each[1] * math.ceil(count / columns) + 0.5
    return panels(size, count, columns, margins=None, **shared)


def _guides(axes: Axes) -> None:
    """Where each model ties with noise, and where they tie with each other."""
    axes.axhline(0, color="black", ls="--", lw=0.7)
    axes.axvline(0, color="black", ls="--", lw=0.7)
    _compress(axes, "xy")
    axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())
    ties = _sinh_space(*axes.get_xlim(), 200)
    axes.plot(ties, ties, color="0.5", ls=":", lw=0.9)


def _sinh_space(low: float, high: float, count: int) -> np.ndarray:
    return np.sinh(np.linspace(math.asinh(low), math.asinh(high), count))


def _compress(axes: Axes, which: str) -> None:
    for name in which:
        axis = getattr(axes, f"{name}axis")
        if (highest := axis.get_view_interval()[1]) > LINEAR_BELOW:
            axes.set(**{f"{name}scale": "asinh"})
            ticks = [3, 10, 30, 100] if highest < 300 else 10.0 ** np.arange(1, 10)
            ticks = [tick for tick in ticks if tick < highest]
            axis.set_ticks([0, *ticks[:: math.ceil(len(ticks) / 4)]])
            axis.set_major_formatter("{x:g}")
            axes.autoscale()


def _name_axes(figure: Figure, models: tuple[str, str]) -> None:
    figure.supxlabel(f"log₁₀ B, {models[0]} against noise", fontsize=11)
    figure.supylabel(f"log₁₀ B, {models[1]} against noise", fontsize=11)


def _legend(figure: Figure, keys: Mapping[str, Line2D]) -> None:
    names = list(map(_literal, keys))
    columns = max(1, int(figure.get_figwidth() * 12 // (max(map(len, names)) + 8)))
    figure.legend(keys.values(), names, loc="outside upper center", ncols=columns, frameon=False)


def _literal(text: str) -> str:
    """A user's label, which Matplotlib would otherwise read as mathematics."""
    return text.replace("$", r"\$")
