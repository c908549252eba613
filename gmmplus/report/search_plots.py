"""The search's figures."""

from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy import special

from gmmplus.features import evaluate, plain_name
from gmmplus.io.units import YEAR, format_duration
from gmmplus.model import Period
from gmmplus.report import corners
from gmmplus.report.figures import logarithmic, panel, panels

SIGNAL, NOISE = "C0", "C1"
MOST_POINTS = 50_000  # of a class in the corner plot: more would not move its contours


def component_grid(period: Period) -> Figure:
    """Validation efficiency for every pair of component counts."""
    figure, axes = panel((6.4, 4.4), xlabel="background components", ylabel="signal components")
    chosen, training = period.folds[0], period.training
    counts = training["background_components"], training["signal_components"]
    mesh = axes.pcolormesh(*counts, training["grid"], shading="nearest")
    axes.plot(len(chosen.background), len(chosen.signal), "r*", markersize=14, clip_on=False)
    figure.colorbar(mesh, label=f"efficiency at {format_duration(training['tuned_at'])}")
    return figure


def corner(period: Period) -> Figure:
    """Every pair of features; the contours hold 50% and 90% of each class."""
    bounds = period.folds[0].bounds
    classes = {
        colour: bounds.clip(evaluate(period.features, rows[:: 1 + len(rows) // MOST_POINTS]))
        for colour, rows in ((NOISE, period.background), (SIGNAL, period.signals))
    }
    labels = [fill(plain_name(text), 36) for text in period.features]
    figure = corners.corner(classes, labels, min(1.6, 8.5 / len(labels)), smoothing=1)
    lines = [Line2D([], [], color=colour) for colour in (NOISE, SIGNAL)]
    figure.legend(lines, ["background", "signals"], loc="upper right")
    return figure


def separation(period: Period) -> Figure:
    """The rate of held-out background, and the share of held-out signals, above each statistic.

    With a second stage, those of T alone are dashed.
    """
    figure, (rate, share) = panels((10, 3.8), 2)
    ifar, signals, name = period.training["ifar"], period.signals, period.ranked_by
    by_snr = "injected_snr" in signals and signals["injected_snr"].notna().all()
    for stages, line in [(period, "-"), (period.first_stage, "--")][: 1 + bool(period.censuses)]:
        calibration, own = stages.calibration, signals[stages.ranked_by]
        style: dict[str, Any] = {"ls": line}
        if period.censuses:
            style["label"] = "with strain" if stages.censuses else "T alone"
        ranks = np.unique(np.geomspace(1, len(calibration.statistic), 400).astype(int))
        levels = calibration.ascending[-ranks]
        rate.step(levels, ranks / calibration.seconds, NOISE, where="post", **style)
        if by_snr:
            groups = pd.qcut(signals["injected_snr"], 10, duplicates="drop")
            found = signals.assign(found=own > calibration.threshold(ifar))
            means = found.groupby(groups, observed=True).mean()
            share.plot(means["injected_snr"], means["found"], marker="o", color=SIGNAL, **style)
        else:
            share.ecdf(own, complementary=True, color=SIGNAL, **style)
    rate.set(xlabel=name, ylabel=f"background rate above {name} (Hz)")
    logarithmic(rate, "y")
    threshold = period.calibration.threshold(ifar)
    rate.axvline(threshold, color="0.4", ls=":", label=f"iFAR {format_duration(ifar)}")
    rate.legend()
    if by_snr:
        share.set(xlabel="injected network SNR", ylabel="held-out signal triggers that pass")
    else:
        share.set(xlabel=name, ylabel=f"held-out signal triggers above {name}")
    share.set_ylim(0, 1.02)
    return figure


def overlays(samples: pd.DataFrame) -> Figure:
    """A panel for each candidate, with every detector's whitened strain."""
    each = list(samples.groupby("gps_time", sort=False))
    figure, grid = panels((10, 0.4 + 1.9 * -(-len(each) // 2)), len(each), 2)
    for axes, (time, own) in zip(grid, each, strict=True):
        for label, rows in own.groupby("detector", sort=False):
            axes.plot(1e3 * rows["seconds"], rows["strain"], linewidth=1, label=label)
        axes.set_title(f"{time:.3f}: log_coherence {own['log_coherence'].iloc[0]:.1f}", size=9)
        axes.legend(fontsize=7, loc="upper left")
    figure.supxlabel("milliseconds from the trigger", size=10)
    figure.supylabel("whitened strain (sigma)", size=10)
    return figure


def cumulative(candidates: pd.DataFrame) -> Figure:
    """Candidates at or past each iFAR, over what noise gives with 1, 2 and 3 sigma bands."""
    figure, axes = panel((6.4, 4.4), xlabel="iFAR (years)", ylabel="cumulative candidates")
    series = {"candidates": candidates["ifar_years"]}
    if "known_event" in candidates:
        unknown = candidates["known_event"].astype("string").fillna("") == ""
        series["known events removed"] = candidates["ifar_years_without_known"][unknown]
    ifar = np.geomspace(series["candidates"].min() / 1.5, series["candidates"].max() * 2, 300)
    expected = candidates["searched_seconds"].iloc[0] / YEAR / ifar
    for sigma in (3, 2, 1):
        low, high = (poisson_quantile(special.ndtr(side * sigma), expected) for side in (-1, 1))
        axes.fill_between(ifar, low, high, color="0.3", alpha=0.13, linewidth=0)
    axes.plot(ifar, expected, "k--", linewidth=1, label="expected from noise")
    for label, values in series.items():
        ranks = np.unique(np.geomspace(1, max(len(values), 1), 500).astype(int))[: len(values)]
        axes.step(np.sort(values)[-ranks], ranks, ".-", where="post", label=label)
    axes.set(xlim=ifar[[0, -1]], ylim=(0.5, 2 * max(len(candidates), 2)))
    logarithmic(axes, "xy")
    axes.legend()
    return figure


def poisson_quantile(share: float, mean: np.ndarray) -> np.ndarray:
    """As `scipy.stats.poisson.ppf`, whose import would make a report an eighth slower."""
    return np.where(np.exp(-mean) >= share, 0, np.ceil(special.pdtrik(share, mean)))
