"""The figures of a follow-up's report. `series` is its open `data.h5`."""

from collections.abc import Mapping
from typing import Any

import corner
import h5py
import numpy as np
import pandas as pd
from gwpy.plot.colors import GW_OBSERVATORY_COLORS
from gwpy.timeseries import TimeSeries
from matplotlib.figure import Figure
from scipy import signal

from gmmplus.report.axes import logarithmic

Posteriors = Mapping[str, pd.DataFrame]

TIME = "Seconds from the trigger"
ORIENTATION = {"ra", "dec", "psi", "phase", "phi_12", "phi_jl", "geocent_time"}


def spectra(series: h5py.File, detectors: list[str]) -> Figure:
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    axes = figure.subplots()
    for name in detectors:
        asd = np.sqrt(series[f"psd/{name}"])
        axes.plot(series["frequencies"][:], asd, color=_colour(name), lw=1, label=name)
    axes.set(xlabel="Frequency (Hz)", ylabel="√PSD (1/√Hz)")
    logarithmic(axes, "xy")
    axes.legend()
    return figure


def q_scans(series: h5py.File, detectors: list[str], window: float) -> Figure:
    times, (low, high) = series["times"][:], series["frequencies"][[0, -1]]
    reach = min(window + 0.3, -times[0], times[-1])
    near = np.abs(times) < reach + 1.6
    figure = Figure(figsize=(10, 3.4), layout="constrained")
    panels = figure.subplots(1, len(detectors), sharey=True)
    for axes, name in zip(panels, detectors, strict=True):
        rate = round(1 / (times[1] - times[0]))
        white = TimeSeries(series[f"whitened/{name}"][near], t0=times[near][0], sample_rate=rate)
        scan = white.q_transform(
            qrange=(5.7, 5.7), frange=(low, min(high, 0.3 * rate)), whiten=False,
            tres=reach / 200, logf=True, fres=150, outseg=(-reach, reach),
        )  # fmt: skip
        mesh = axes.pcolormesh(
            scan.times.value, scan.frequencies.value, scan.value.T, vmin=0, vmax=25
        )
        axes.set(title=name, xlabel=TIME)
        logarithmic(axes, "y")
    panels[0].set_ylabel("Frequency (Hz)")
    figure.colorbar(mesh, ax=panels, label="Normalised energy", extend="max")
    return figure


def reconstructions(series: h5py.File, detectors: list[str], names: list[str]) -> Figure:
    """The whitened data under each model's median and 90% band, zoomed to where the signal is."""
    figure = Figure(figsize=(10, 0.7 + 1.5 * len(names)), layout="constrained")
    if not names:
        return figure
    times = series["reconstruction_times"][:]
    bands = np.array([series[f"reconstructions/{name}"][:] for name in names])
    energy = np.cumsum((bands**2).sum(axis=(0, 1, 2)))
    first, last = times[np.searchsorted(energy, energy[-1] * np.array([0.01, 0.99]))]
    pad = max(0.02, (last - first) / 4)
    shown = (times > first - pad) & (times < last + pad)
    panels = figure.subplots(len(names), len(detectors), sharex=True, sharey=True, squeeze=False)
    for column, detector in enumerate(detectors):
        data = np.interp(times[shown], series["times"], _low_passed(series, detector, bands))
        panels[0, column].set_title(detector)
        panels[-1, column].set_xlabel(TIME)
        for row, (low, median, high) in enumerate(bands[:, column][..., shown]):
            axes, colour = panels[row, column], _colour(detector)
            axes.plot(times[shown], data, color="0.65", lw=0.8)
            axes.fill_between(times[shown], low, high, color=colour, alpha=0.35, lw=0, zorder=2)
            axes.plot(times[shown], median, color=colour, lw=1.2)
            panels[row, 0].set_ylabel(names[row].replace("_", "\n"), parse_math=False)
    return figure


def snrs(posteriors: Posteriors, detectors: list[str]) -> Figure:
    figure = Figure(figsize=(10, 3), layout="constrained")
    places = [*detectors, "network"]
    for axes, place in zip(figure.subplots(1, len(places)), places, strict=True):
        columns = {name: table[f"{place}_optimal_snr"] for name, table in posteriors.items()}
        edges = np.histogram_bin_edges(np.concatenate([[], *columns.values()]), 25)
        for name, column in columns.items():
            axes.hist(column, edges, density=True, histtype="step", label=name)
        axes.set(title=place, xlabel="Optimal SNR", yticks=[])
    if posteriors:
        figure.legend(*axes.get_legend_handles_labels(), loc="outside right center")
    return figure


def sky(posteriors: Posteriors) -> Figure:
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    axes = figure.subplots()
    for name, table in posteriors.items():
        draws = table.sample(min(500, len(table)), random_state=0)
        hours, degrees = draws["ra"] * 12 / np.pi, np.degrees(draws["dec"])
        axes.plot(hours, degrees, ".", ms=3, alpha=0.6, label=name)
    axes.set(xlabel="Right ascension (h)", ylabel="Declination (°)", xlim=(24, 0), ylim=(-90, 90))
    if posteriors:
        figure.legend(loc="outside right center", markerscale=3)
    return figure


def corner_plot(posterior: pd.DataFrame, entry: Mapping[str, Any], trigger_time: float) -> Figure:
    """The parameters that set the waveform's shape and size, and its arrival time."""
    columns = {"time (ms)": 1e3 * (posterior["geocent_time"] - trigger_time)}
    for name in entry["free_parameters"]:
        values = posterior[name]
        if name not in ORIENTATION and values.nunique() > 1:
            wide = values.min() > 0 and (values.max() < 1e-3 or values.max() > 100 * values.min())
            columns[f"log10 {name}" if wide else name] = np.log10(values) if wide else values
    figure = Figure(figsize=(1 + 1.35 * len(columns),) * 2)
    return corner.corner(
        np.transpose(list(columns.values())),
        labels=[name.replace("luminosity_", "") for name in columns],
        fig=figure,
        levels=(0.5, 0.9),
        smooth=1,
        plot_datapoints=False,
        max_n_ticks=3,
        labelpad=0.08,
        quiet=True,
    )


def _low_passed(series: h5py.File, detector: str, bands: np.ndarray) -> np.ndarray:
    """The whitened data, without the frequencies above every reconstruction's."""
    power = (np.abs(np.fft.rfft(bands[:, :, 1] * np.hanning(bands.shape[-1]))) ** 2).sum(
        axis=(0, 1)
    )
    top = np.searchsorted(np.cumsum(power), 0.995 * power.sum()) / len(power)
    sections = signal.butter(8, np.clip(1.3 * top, 0.1, 0.99), output="sos")
    return signal.sosfiltfilt(sections, series[f"whitened/{detector}"])


def _colour(detector: str) -> str:
    return GW_OBSERVATORY_COLORS.get(detector, "black")
