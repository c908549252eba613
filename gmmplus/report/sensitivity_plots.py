"""The figures of a search's sensitivity. Bars and bands are 90% intervals."""

from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gmmplus.io.units import YEAR, format_duration
from gmmplus.rates.ledger import NEAR_THRESHOLD
from gmmplus.report.figures import logarithmic, panel, panels

_AXES = {"hrss": "hrss (1/\N{SQUARE ROOT}Hz)", "snr": "network SNR", "distance": "distance (Mpc)"}
_FIGURES = {
    "energy_at_10kpc": "energy found half the time at 10 kpc (M\N{SUN}c²)",
    "rate_density_limit": "90% limit for 1 M\N{SUN}c² (Gpc⁻³ yr⁻¹)",
}
_MARKERS = {"face-on": "o", "rotating": "D", "isotropic": "s", "linear": "^"}
MOST_CURVES, MOST_PERIODS = 30, 8  # in one picture; its table has them all


def efficiency_curves(curves: pd.DataFrame, against: str) -> Figure:
    """A panel for each waveform, and in it a curve for each ranking."""
    waveforms = list(curves.groupby("waveform", sort=False))
    rows = -(-len(waveforms) // 6)
    height = 1.6 * rows + 0.9
    figure = Figure((11, height))
    margins = {"left": 0.06, "right": 0.99, "bottom": 0.5 / height, "top": 1 - 0.6 / height}
    grid = figure.add_gridspec(rows, min(6, len(waveforms)), wspace=0.08, hspace=0.5, **margins)
    for k, (waveform, table) in enumerate(waveforms):
        axes = figure.add_subplot(grid[k], ylim=(-0.03, 1.03), yticks=[] if k % 6 else [0, 0.5, 1])
        axes.set_title(waveform, size=9, pad=2, parse_math=False)
        axes.locator_params("x", nbins=3)
        axes.axhline(0.5, color="0.85", linewidth=0.8)
        for n, (ranking, both) in enumerate(table.groupby("ranking", sort=False)):
            _curve(axes, np.log10(both[against]), both, f"C{n}", ranking)
    figure.legend(*axes.get_legend_handles_labels(), loc="upper center", ncols=2, frameon=False)
    figure.supxlabel(f"log10 {_AXES[against]}", size=10, y=0.003)
    figure.supylabel("efficiency", size=10, x=0.005)
    return figure


def halfway(table: pd.DataFrame, parts: pd.DataFrame, against: str) -> Figure:
    """The hrss, SNR or distance at which half of each waveform is found; in `parts` of it too."""
    figure, axes = panel((10, 4.4), ylabel=f"{_AXES[against]} at 50%")
    x, best = np.arange(len(table)), table[f"{against}50"]
    if best.notna().any():
        _bars(
            axes, x, table, f"{against}50", color="C0", marker="o", label=table["ranking"].iloc[0]
        )
        if "baseline" in table:
            baseline = table[f"baseline_{against}50"]
            axes.plot(x, baseline, "C1s", mfc="none", label=table["baseline"].iloc[0])
        others = parts[parts["period"] != table["period"].iloc[0]].groupby("period", sort=False)
        for k, (period, rows) in enumerate(list(others)[:MOST_PERIODS]):
            own = rows.set_index("waveform")[f"{against}50"].reindex(table["waveform"])
            axes.plot(x + 0.2, own, "_", color=f"C{k + 2}", mew=2, label=period)
        logarithmic(axes, "y")
        _as_text(axes.legend())
    axes.set_xticks(x, table["waveform"], rotation=60, ha="right", size=8, parse_math=False)
    axes.grid(alpha=0.3)
    return figure


def against_frequency(table: pd.DataFrame, column: str) -> Figure:
    figure, axes = panel((6.4, 4.4), xlabel="frequency (Hz)", ylabel=_FIGURES[column])
    ifars = sorted(set(table["ifar_years"]))
    for (years, emission), rows in table.dropna(subset=column).groupby(["ifar_years", "emission"]):
        label, k = f"{emission}, iFAR {format_duration(years * YEAR)}", ifars.index(years)
        style = {"color": f"C{k}", "marker": _MARKERS[emission], "label": label}
        _bars(axes, rows["frequency"] * 1.025**k, rows, column, **style)
    logarithmic(axes, "xy")
    axes.grid(alpha=0.3)
    axes.legend(fontsize=8)
    return figure


def rate_limits(curves: pd.DataFrame) -> Figure:
    figure, axes = panel((8, 4.4), xlabel=_AXES["hrss"], ylabel="90% limit at the Earth (yr⁻¹)")
    for waveform, rows, style in _styled(curves):
        axes.plot(rows["hrss"], rows["rate_limit"], label=waveform, **style)
        ends = (
            rows["rate_limit_low"],
            rows["rate_limit_high"].clip(upper=curves["rate_limit"].max()),
        )
        axes.fill_between(rows["hrss"], *ends, color=style["color"], alpha=0.08, linewidth=0)
    logarithmic(axes, "xy")
    _as_text(figure.legend(loc="outside right upper", fontsize=7))
    return figure


def by_distance(curves: pd.DataFrame) -> Figure:
    """Supernovae and inspirals lie a million times apart, so each kind has its own panel."""
    near = curves.groupby("waveform")["distance"].transform("max") < 1
    kinds = [
        (unit, scale, own)
        for unit, scale, own in (("kpc", 1e3, curves[near]), ("Mpc", 1, curves[~near]))
        if len(own)
    ]
    figure, row = panels((5 * len(kinds) + 1, 4), len(kinds), sharey=True)
    for axes, (unit, scale, own) in zip(row, kinds, strict=True):
        for waveform, rows, style in _styled(own):
            _curve(axes, scale * rows["distance"], rows, style["color"], waveform)
        for level in (0.1, 0.5):
            axes.axhline(level, color="0.85", linewidth=0.8, zorder=0)
        axes.set(xlabel=f"distance ({unit})", ylim=(-0.03, 1.03))
        logarithmic(axes, "x")
        _as_text(axes.legend(fontsize=8))
    row[0].set_ylabel("efficiency")
    return figure


def binned(bins: pd.DataFrame) -> Figure:
    """All waveforms together, for the whole search."""
    labels = {"snr": "injected network SNR"}
    labels["frequency"] = "frequency (Hz), for SNR {} to {}".format(*NEAR_THRESHOLD)
    kinds = list(bins.query("period == ''").groupby("against", sort=False))
    figure, row = panels((5 * len(kinds) + 1, 3.8), len(kinds), sharey=True)
    for axes, (against, own) in zip(row, kinds, strict=True):
        for k, (years, rows) in enumerate(own.groupby("ifar_years")):
            style = {"color": f"C{k}", "marker": "o", "ms": 4, "ls": "-", "lw": 1}
            _bars(
                axes,
                rows["value"],
                rows,
                "efficiency",
                label=f"iFAR {format_duration(years * YEAR)}",
                **style,
            )
        axes.set(xlabel=labels[against], ylim=(-0.03, 1.03))
        logarithmic(axes, "x")
    row[0].set_ylabel("efficiency")
    row[0].legend()
    return figure


def _curve(axes: Axes, x: pd.Series, rows: pd.DataFrame, colour: Any, label: str) -> None:
    measured = rows["injected"].notna()
    _bars(axes, x[measured], rows[measured], "efficiency", color=colour, marker=".")
    axes.plot(x[~measured], rows["efficiency"][~measured], color=colour, label=label)


def _bars(axes: Axes, x: Any, rows: pd.DataFrame, column: str, **style: Any) -> None:
    """An interval that leaves the injected range has no end, and older tables have no interval."""
    best = rows[column]
    style.setdefault("ls", "")
    axes.plot(x, best, **style)
    if f"{column}_low" in rows:
        ends = rows[[f"{column}_low", f"{column}_high"]].to_numpy()
        ends = ends if column == "efficiency" else ends.clip(best.min() / 3, best.max() * 3)
        axes.vlines(x, ends[:, 0], ends[:, 1], style["color"], linewidth=1)


def _styled(curves: pd.DataFrame) -> list[tuple[str, pd.DataFrame, dict[str, Any]]]:
    each = list(curves.groupby("waveform", sort=False))[:MOST_CURVES]
    colours = matplotlib.colormaps["tab10"]
    styles = ({"color": colours(k % 10), "ls": ("-", "--", ":")[k // 10]} for k in range(len(each)))
    return [(str(name), rows, style) for (name, rows), style in zip(each, styles, strict=True)]


def _as_text(legend: Any) -> None:
    """A user's name is no formula."""
    for text in legend.get_texts():
        text.set_parse_math(False)
