"""The figures of a follow-up's report. `series` is its open `data.h5`."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import h5py
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from scipy import fft, signal

from followup.checks.diagnosis import DEGENERATE_FROM
from followup.sky import SkyMap
from followup.verdict import DISTINCT_ABOVE
from gmmplus.report.corners import corner
from gmmplus.report.figures import Margins, logarithmic, panel, panels

Entry = Mapping[str, Any]  # of one hypothesis, or one pair of models, in `result.json`
Posteriors = Mapping[str, pd.DataFrame]

COLOURS = {"H1": "#ee0000", "L1": "#4ba6ff", "V1": "#9b59b6", "K1": "#ffb200"}  # the usual ones
TIME = "Seconds from the trigger"
ORIENTATION = {"ra", "dec", "psi", "phase", "phi_12", "phi_jl", "geocent_time"}


def bayes_factors(rows: Sequence[tuple[str, str, Entry]]) -> Figure:
    """Each hypothesis that converged, and noise, behind the best."""
    values = {name: entry["log_bayes_factor"] for name, _, entry in rows if entry["converged"]}
    ranked = sorted((values | {"Gaussian noise": 0}).items(), key=lambda pair: pair[1])
    behind = [ranked[-1][1] - value for _, value in ranked]
    margins = Margins(left=0.25 + 0.085 * max(len(name) for name, _ in ranked), right=0.4)
    figure, axes = panel((10, 0.9 + 0.26 * len(ranked)), margins)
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
    statistics = {
        "log_bayes_factor": ("ln B against noise", entry["log_bayes_factor"]),
        "residual": ("Excess power in the residual", replicates["observed_residual"][0]),
    }
    p_values = entry["ppc_p_value"], entry["residual_p_value"]
    figure, row = panels((10, 2.4), 2)
    for axes, (column, (label, seen)), p in zip(row, statistics.items(), p_values, strict=True):
        axes.hist(replicates[column][replicates["converged"]], 25, color="0.7", label="replicates")
        axes.axvline(seen, color="C3", label="data")
        axes.set(title=f"{name}: p = {p:.3f}", xlabel=label, yticks=[])
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center")
    return figure


def degeneracy(series: h5py.File, entries: Sequence[Entry]) -> Figure | None:
    """Both directed probabilities at every threshold, in a panel for each pair of models."""
    pairs = list(dict.fromkeys(tuple(entry["models"]) for entry in entries))
    if not pairs:
        return None
    thresholds = sorted({entry["threshold"] for entry in entries})
    columns = min(3, len(pairs))
    size = min(10, 6 * columns), 3.2 * math.ceil(len(pairs) / columns)
    figure, grid = panels(size, len(pairs), columns)
    for axes, pair in zip(grid, pairs, strict=True):
        best = series["matches"]["/".join(pair)][:]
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


def spectra(series: h5py.File, detectors: list[str]) -> Figure:
    figure, axes = panel(
        (10, 3.6), Margins(left=1.1), xlabel="Frequency (Hz)", ylabel="√PSD (1/√Hz)"
    )
    for name in detectors:
        asd = np.sqrt(series[f"psd/{name}"])
        axes.plot(series["frequencies"][:], asd, color=_colour(name), lw=1, label=name)
    logarithmic(axes, "xy")
    axes.yaxis.set_major_formatter("{x:.0e}")  # mathematical text is slow to start
    axes.legend()
    return figure


def q_scans(series: h5py.File, detectors: list[str], window: float) -> Figure:
    """The strain before any glitch was removed: near the trigger, and over the whole segment."""
    times, (low, high) = series["times"][:], series["frequencies"][[0, -1]]
    frequencies, reach = np.geomspace(low, 0.9 * high, 80), window + 0.3
    margins = Margins(right=1.1, top=0.35, gap=(0.2, 0.65))
    figure, grid = panels(
        (10, 5.6), 2 * len(detectors), len(detectors), margins=margins, sharey=True
    )
    for k, name in enumerate(detectors):
        strain = series[f"whitened/{name}"][:] + np.asarray(series.get(f"removed/{name}", 0))
        for axes, q, near in zip(
            grid[k :: len(detectors)], (5.7, 16), (reach, np.inf), strict=True
        ):
            shown = np.abs(times) < near
            energy = _q_transform(strain, times[1] - times[0], frequencies, q)[:, shown]
            steps = np.arange(0, energy.shape[1], 1 + energy.shape[1] // 450)
            peaks = np.maximum.reduceat(energy, steps, axis=1)
            mesh = axes.pcolormesh(times[shown][steps], frequencies, peaks, vmin=0, vmax=25)
            axes.set_title(f"{name}, Q = {q:g}", y=1)
            axes.set_ylabel("" if k else "Frequency (Hz)")
        axes.set_xlabel(TIME)
    logarithmic(axes, "y")
    axes.minorticks_off()
    bar = figure.add_axes((0.91, 0.1, 0.02, 0.84), axes_class=Axes)
    figure.colorbar(mesh, bar, label="Normalised energy", extend="max")
    return figure


def _q_transform(white: np.ndarray, step: float, frequencies: np.ndarray, q: float) -> np.ndarray:
    """Energy by (frequency, time) over its median, in gwpy's windows but at a tenth of its cost."""
    offsets = (fft.rfftfreq(len(white), step) / frequencies[:, None] - 1) * q / math.sqrt(11)
    filtered = (fft.rfft(white) * (1 - offsets**2).clip(0) ** 2).astype(np.complex64)
    energy = np.abs(fft.ifft(filtered, len(white))) ** 2
    return energy / np.median(energy[:, ::16], axis=1, keepdims=True)


def reconstructions(series: h5py.File, detectors: list[str], names: list[str]) -> Figure:
    """The whitened data under each model's median and 90% band, zoomed to where the signal is."""
    size, count = (10, 0.7 + 1.5 * len(names)), len(names) * len(detectors)
    if not names:
        return Figure(size)
    times = series["reconstruction_times"][:]
    bands = np.array([series[f"reconstructions/{name}"][:] for name in names])
    energy = np.cumsum((bands**2).sum(axis=(0, 1, 2)))
    first, last = times[np.searchsorted(energy, energy[-1] * np.array([0.01, 0.99]))]
    pad = max(0.02, (last - first) / 4)
    shown = (times > first - pad) & (times < last + pad)
    margins = Margins(left=1.2, top=0.35, gap=(0.15, 0.12))
    figure, each = panels(size, count, len(detectors), margins=margins, sharex=True, sharey=True)
    grid = np.reshape(np.array(each), (len(names), -1))
    for column, detector in enumerate(detectors):
        data = np.interp(times[shown], series["times"], _low_passed(series, detector, bands))
        grid[0, column].set_title(detector, y=1)
        grid[-1, column].set_xlabel(TIME)
        for row, (low, median, high) in enumerate(bands[:, column][..., shown]):
            axes, colour = grid[row, column], _colour(detector)
            axes.plot(times[shown], data, color="0.65", lw=0.8)
            axes.fill_between(times[shown], low, high, color=colour, alpha=0.35, lw=0, zorder=2)
            axes.plot(times[shown], median, color=colour, lw=1.2)
            grid[row, 0].set_ylabel(names[row].replace("_", "\n"), parse_math=False)
    return figure


def snrs(posteriors: Posteriors, detectors: list[str]) -> Figure:
    places = [*detectors, "network"]
    legend = 0.8 + 0.085 * max(map(len, posteriors), default=0)
    figure, row = panels((10, 3), len(places), margins=Margins(0.2, legend, top=0.35))
    for axes, place in zip(row, places, strict=True):
        columns = {name: table[f"{place}_optimal_snr"] for name, table in posteriors.items()}
        edges = np.histogram_bin_edges(np.concatenate([[], *columns.values()]), 25).tolist()
        for name, column in columns.items():
            axes.hist(column, edges, density=True, histtype="step", label=name)
        axes.set(title=place, xlabel="Optimal SNR", yticks=[])
    if posteriors:
        figure.legend(*axes.get_legend_handles_labels(), loc="center right")
    return figure


def sky(series: h5py.File, posteriors: Posteriors) -> Figure:
    """The sky map's credible regions or, where there is none, each model's samples."""
    figure = Figure((10, 5))
    axes = figure.add_axes((0.03, 0.02, 0.95, 0.96), projection="mollweide")
    if "sky" in series:
        ra, dec = np.linspace(2 * np.pi, 0, 720), np.linspace(-np.pi / 2, np.pi / 2, 360)
        levels = SkyMap(series["sky/uniq"][:], series["sky/density"][:]).credible_level(
            *np.meshgrid(ra, dec)
        )
        levels.flat[levels.argmin()] = 0  # a region smaller than the grid still shows
        colours = ["#08519c", "#9ecae1"]
        axes.contourf(np.pi - ra, dec, levels, [0, 0.5, 0.9], colors=colours)
        figure.legend([Patch(color=x) for x in colours], ["50%", "90%"], loc="upper right")
    else:
        for name, table in posteriors.items():
            axes.plot(np.pi - table["ra"] % (2 * np.pi), table["dec"], ".", ms=2, label=name)
        if posteriors:
            figure.legend(loc="upper right", markerscale=3)
    hours = np.arange(3, 24, 3)
    axes.set_xticks(np.pi - hours * np.pi / 12, [f"{hour}h" for hour in hours])
    axes.set_yticks(np.radians([-60, -30, 0, 30, 60]))
    axes.grid(color="0.8")
    return figure


def corner_plot(posterior: pd.DataFrame, entry: Entry, trigger_time: float) -> Figure:
    """The parameters that set the waveform's shape and size, and its arrival time."""
    columns = {"time (ms)": 1e3 * (posterior["geocent_time"] - trigger_time)}
    for name in entry["free_parameters"]:
        values = posterior[name]
        if name not in ORIENTATION and values.nunique() > 1:
            wide = values.min() > 0 and (values.max() < 1e-3 or values.max() > 100 * values.min())
            columns[f"log10 {name}" if wide else name] = np.log10(values) if wide else values
    labels = [name.replace("luminosity_", "") for name in columns]
    return corner({"C0": np.transpose(list(columns.values()))}, labels, 1.25, smoothing=2.6)


def _low_passed(series: h5py.File, detector: str, bands: np.ndarray) -> np.ndarray:
    """The whitened data, without the frequencies above every reconstruction's."""
    medians = bands[:, :, 1] * np.hanning(bands.shape[-1])
    power = (np.abs(np.fft.rfft(medians)) ** 2).sum(axis=(0, 1))
    top = np.searchsorted(np.cumsum(power), 0.995 * power.sum()) / len(power)
    sections = signal.butter(8, np.clip(1.3 * top, 0.1, 0.99), output="sos")
    return signal.sosfiltfilt(sections, series[f"whitened/{detector}"])


def _colour(detector: str) -> str:
    return COLOURS.get(detector, "black")
