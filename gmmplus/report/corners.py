"""Corner plots. Each panel is a unit square in one set of axes: a hundred axes take seconds."""

from collections.abc import Mapping, Sequence
from itertools import combinations_with_replacement

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy import ndimage

BINS, LEVELS = 30, (0.5, 0.9)
MARGINS = 2.3, 0.45  # inches to the right, for the names; and below, for the ticks


def corner(
    classes: Mapping[str, np.ndarray], labels: Sequence[str], inches: float, smoothing: float
) -> Figure:
    """Points (point, dimension) by colour, in panels of these inches, smoothed over these bins."""
    d = len(labels)
    limits = np.quantile(np.vstack(list(classes.values())), [0.001, 0.999], axis=0).T
    edges = [np.histogram_bin_edges(pair, BINS) for pair in limits.astype(float)]
    figure = Figure((d * inches + MARGINS[0], d * inches + MARGINS[1]))
    right, below = np.divide(MARGINS, inches)
    axes = figure.add_axes((0.01, 0, 0.99, 0.99), xlim=(0, d + right), ylim=(-below, d))
    axes.set_axis_off()
    across = (np.arange(BINS) + 0.5) / BINS
    for j, i in combinations_with_replacement(range(d), 2):
        x, y = j, d - 1 - i
        axes.plot(x + np.array([0, 1, 1, 0, 0]), y + np.array([0, 0, 1, 1, 0]), "0.8", lw=0.6)
        for colour, points in classes.items():
            if i == j:
                counts = np.histogram(points[:, i], edges[i])[0].astype(float)
                counts = ndimage.gaussian_filter(counts, smoothing)
                axes.plot(x + across, y + 0.9 * counts / counts.max(), colour, lw=1.2)
                continue
            counts = np.histogram2d(points[:, i], points[:, j], [edges[i], edges[j]])[0]
            density = ndimage.gaussian_filter(counts, smoothing)
            ordered = np.sort(density.ravel())[::-1]
            levels = np.unique(np.interp(LEVELS, ordered.cumsum() / ordered.sum(), ordered))
            axes.contour(x + across, y + across, density, levels, colors=colour, linewidths=0.9)
    for i, (label, (low, *_, high)) in enumerate(zip(labels, edges, strict=True)):
        axes.text(i + 1.05, d - i - 0.5, label, size=9, va="center", parse_math=False)
        for tick in MaxNLocator(3).tick_values(low, high):
            if 0.04 < (share := (tick - low) / (high - low)) < 0.96:
                axes.text(i + share, 0, f"{tick:.4g} -", size=7, rotation=90, ha="center", va="top")
    return figure
