"""Logarithmic axes that look the same whether or not gwpy, which replaces them, is imported."""

from matplotlib.axes import Axes
from matplotlib.ticker import LogFormatterSciNotation, LogLocator, NullFormatter


def logarithmic(axes: Axes, which: str) -> None:
    """Make "x", "y" or "xy" logarithmic. Call it once the data are drawn: ticks suit their span."""
    for name in which:
        axes.set(**{f"{name}scale": "log"})
        axis = getattr(axes, f"{name}axis")
        low, high = sorted(axis.get_view_interval())
        short = high < 300 * low
        plain = short and low > 1e-3 and high < 1e5
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if short else (1,)))
        axis.set_major_formatter(
            "{x:g}" if plain else LogFormatterSciNotation(minor_thresholds=(3, 3))
        )
        axis.set_minor_formatter(NullFormatter())
