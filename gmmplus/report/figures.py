"""Figures and axes that look the same whether or not gwpy, which replaces both, is imported."""

import math
from typing import Any, NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatterSciNotation, LogLocator, NullFormatter

SHORT_SPAN = 300  # a logarithmic axis of a smaller ratio has too few decades to be read by

default_style = matplotlib.style.context("default")  # decorates a function that draws and saves


class Margins(NamedTuple):
    """Inches round and between panels. Given, they save half of the time that a figure takes."""

    left: float = 0.8
    right: float = 0.2
    top: float = 0.15
    bottom: float = 0.55
    gap: tuple[float, float] = (0.2, 0.2)  # across, and down

    def layout(self, size: tuple[float, float], rows: int, columns: int) -> dict[str, float]:
        ends = np.array([[self.left, self.bottom], np.subtract(size, (self.right, self.top))])
        each = (ends[1] - ends[0] + self.gap) / (columns, rows) - self.gap
        names = "left", "bottom", "right", "top", "wspace", "hspace"
        return dict(zip(names, [*(ends / size).flat, *(self.gap / each)], strict=True))


def panel(
    size: tuple[float, float], margins: Margins | None = None, **properties: Any
) -> tuple[Figure, Axes]:
    """A figure of this size in inches, and its one set of axes."""
    figure, (axes,) = panels(size, 1, margins=margins)
    axes.set(**properties)
    return figure, axes


def panels(
    size: tuple[float, float],
    count: int,
    columns: int | None = None,
    *,
    margins: Margins | None = None,
    **shared: Any,
) -> tuple[Figure, list[Axes]]:
    """The same with several, in one row unless `columns` is given."""
    columns = columns or count
    rows = math.ceil(count / columns)
    fixed = margins.layout(size, rows, columns) if margins else None
    figure = Figure(size, layout=None if fixed else "constrained")
    grid = figure.subplots(
        rows, columns, squeeze=False, subplot_kw={"axes_class": Axes}, gridspec_kw=fixed, **shared
    )
    for spare in grid.flat[count:]:
        spare.remove()
    return figure, list(grid.flat[:count])


def logarithmic(axes: Axes, which: str) -> None:
    """Make "x", "y" or "xy" logarithmic. Call it once the data are drawn: ticks suit their span."""
    for name in which:
        axes.set(**{f"{name}scale": "log"})
        axis = getattr(axes, f"{name}axis")
        low, high = sorted(axis.get_view_interval())
        short = high < SHORT_SPAN * low
        plain = short and low > 1e-3 and high < 1e5
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if short else (1,)))
        axis.set_major_formatter(
            "{x:g}" if plain else LogFormatterSciNotation(minor_thresholds=(3, 3))
        )
        axis.set_minor_formatter(NullFormatter())
