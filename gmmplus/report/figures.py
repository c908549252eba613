"""Figures and axes that look the same whether or not gwpy, which replaces both, is imported."""

import math
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatterSciNotation, LogLocator, NullFormatter

SHORT_SPAN = 300  # a logarithmic axis of a smaller ratio has too few decades to be read by

default_style = matplotlib.style.context("default")  # decorates a function that draws and saves


def panel(size: tuple[float, float], **properties: Any) -> tuple[Figure, Axes]:
    """A figure of this size in inches, and its one set of axes."""
    figure = Figure(size, layout="constrained")
    return figure, figure.add_subplot(axes_class=Axes, **properties)


def panels(
    size: tuple[float, float], count: int, columns: int | None = None, **shared: Any
) -> tuple[Figure, list[Axes]]:
    """The same with several, in one row unless `columns` is given."""
    figure, columns = Figure(size, layout="constrained"), columns or count
    rows = math.ceil(count / columns)
    grid = figure.subplots(rows, columns, squeeze=False, subplot_kw={"axes_class": Axes}, **shared)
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
