"""The figures of the review."""

from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from gmmplus.report.figures import logarithmic, panels
from gmmplus.report.search_plots import NOISE, SIGNAL
from gmmplus.review.overtraining import Overtraining
from gmmplus.triggers.lists import GLITCH_TIME

MOST_BINS = 400  # that are drawn of a kind: neighbours are summed, but never an outlier
COLOURS = {"background": NOISE, "signal": SIGNAL}


def steadiness(bins: pd.DataFrame) -> Figure:
    kinds = bins["kind"].str.split().str[0]
    figure, grid = panels((10, 2.4 * -(-kinds.nunique() // 2) + 0.2), kinds.nunique(), 2)
    for axes, (kind, own) in zip(grid, bins.groupby(kinds, sort=False), strict=True):
        which = "loud" if kind == "fold" else "all"
        for k, (name, rows) in enumerate(own.groupby("kind", sort=False)):
            x = np.arange(len(rows)) + (kind != "time")
            rows = rows.assign(x=rows["place"].astype(float) if kind == "lag" else x)
            sums = rows.groupby(np.arange(len(rows)) * MOST_BINS // max(len(rows), MOST_BINS))
            sums = sums.agg({"x": "mean", which: "sum", f"{which}_due": "sum"})
            colour, size = ("0.3", "C0", "C2", "C4")[k], 3 if len(rows) > 20 else 8
            axes.plot(
                sums["x"], sums[which] / sums[f"{which}_due"], ".", label=name, c=colour, ms=size
            )
            odd = rows[rows["outlier"]]
            axes.plot(odd["x"], odd[which] / odd[f"{which}_due"], "C3o", mfc="none", ms=9)
        axes.axhline(1, color="0.8", lw=1, zorder=0)
        axes.set(xlabel="minute of livetime" if kind == "time" else kind, ylim=(0, None))
        axes.set_ylim(top=max(2, 1.1 * axes.get_ylim()[1]))
        axes.set_ylabel(f"{'loud triggers' if kind == 'fold' else 'rate'} over due")
        axes.locator_params("x", integer=True, min_n_ticks=1)
        if kind == "time":
            axes.legend(fontsize=8, loc="upper right")
    return figure


def tail(glitches: pd.DataFrame) -> Figure:
    """A point's area is its number of triggers."""
    figure, (where, loudness) = panels((10, 3.6), 2)
    start = int(glitches[GLITCH_TIME].min())
    hours = (glitches[GLITCH_TIME] - start) / 3600
    height = "frequency" if glitches["frequency"].gt(0).any() else "loudest"
    for detector, rows in glitches.groupby("detector"):
        size = 200 * rows["triggers"] / max(20, glitches["triggers"].max())
        where.scatter(
            hours[rows.index], rows[height], size, alpha=0.6, lw=0, label=detector or "glitch"
        )
        loudness.plot(rows["triggers"], rows["loudest"], ".", alpha=0.6)
    if len(near := glitches[glitches["near_candidate"]]):
        where.plot(hours[near.index], near[height], "kx", label="near a candidate")
    where.set(
        xlabel=f"hours from GPS {start}",
        ylabel="frequency (Hz)" if height == "frequency" else "statistic",
    )
    logarithmic(where, "y" * (height == "frequency"))
    figure.legend(loc="outside upper center", ncols=5, frameon=False)
    loudness.set(xlabel="a glitch's triggers in the tail", ylabel="its loudest")
    return figure


def overtraining(found: Overtraining) -> Figure:
    """T in and out of training; and below it each feature, as held out and as fitted."""
    features = list(found.fits.groupby("feature", sort=False))
    rows = -(-len(features) // 4)
    height = 3.2 + 1.25 * rows
    figure = Figure((10, height))
    top = figure.add_axes(
        (0.08, 1 - 2.6 / height, 0.9, 2.5 / height), xlabel="T", ylabel="share above T"
    )
    for name, pair in found.statistics.items():
        for values, line, kind in zip(pair, ("--", "-"), ("training", "held out"), strict=True):
            ranks = np.unique(np.geomspace(1, len(values), 300).astype(int))
            top.plot(
                np.sort(values)[-ranks],
                ranks / len(values),
                line,
                color=COLOURS[name],
                label=f"{name}, {kind}",
            )
    if found.statistics:
        top.set_xlim(left=max(top.get_xlim()[0], -30))
        logarithmic(top, "y")
        top.legend(fontsize=8, loc="lower left")
    # One set of axes, with each panel a unit square in it, as in the corner plot.
    axes = figure.add_axes((0.02, 0.01, 0.97, 1.25 * rows / height), xlim=(0, 4), ylim=(0, rows))
    axes.set_axis_off()
    for k, (feature, table) in enumerate(features):
        left, bottom = k % 4, rows - 1 - k // 4
        ends = table["value"].min(), table["value"].max()
        axes.text(
            left + 0.45,
            bottom + 0.78,
            fill(str(feature)[:70], 36),
            size=8,
            ha="center",
            parse_math=False,
        )
        for name, own in table.groupby("class"):
            x = left + 0.9 * (own["value"] - ends[0]) / (ends[1] - ends[0])
            heights = bottom + 0.72 * own[["held_out", "mixture"]] / own[
                ["held_out", "mixture"]
            ].max(axis=None)
            axes.fill_between(
                x, bottom, heights["held_out"], step="mid", color=COLOURS[name], alpha=0.3, lw=0
            )
            axes.plot(x, heights["mixture"], color=COLOURS[name], lw=1)
    return figure
