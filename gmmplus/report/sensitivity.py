"""The report's part on sensitivity: a section for each iFAR, and the figures of a paper."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from gmmplus.errors import InputError
from gmmplus.io.tables import TEXT_COLUMNS, beside, read_table
from gmmplus.io.units import YEAR, format_duration
from gmmplus.rates import limits
from gmmplus.report import sensitivity_plots as plots
from gmmplus.report import summaries
from gmmplus.report.gallery import Gallery

# Older tables lack some of these columns, and a blank is read as NaN.
USUAL = {"period": "", "against": "hrss", "model_id": "", "inputs_id": ""}
PLACE = ["waveform", "ifar_years", "period", "frequency", "emission"]


def describe(
    table: pd.DataFrame, path: Path, candidates: pd.DataFrame | None, gallery: Gallery
) -> dict[str, Any]:
    """The limits count these `candidates`, which may have been scored after it was measured."""
    table = _filled(table)
    curves = _companion(path, "curves", table)
    if curves is None or curves.empty:
        raise InputError(
            f"{beside(path, 'curves')}: is missing, or of another run. Measure sensitivity again."
        )
    if (
        candidates is not None
        and "volume" in table
        and table["ranking"].iloc[0] in ("T", "statistic")
    ):
        counted = limits.zero_lag(candidates, table["model_id"].iloc[0])
        if counted is not None:
            table, curves = limits.with_limits(table, curves, counted)
    missed, bins = (_companion(path, kind, table) for kind in ("missed", "bins"))
    papers = []
    for analysis, rows in table.groupby("analysis", observed=True) if "volume" in table else ():
        own = curves[curves["analysis"] == analysis]
        papers.append(_paper(str(analysis), rows, own, gallery))
    if missed is not None:
        missed = missed[missed["ifar_years"] == missed["ifar_years"].max()]
        missed = missed.drop(columns=["ifar_years", "found", "against", "model_id", "inputs_id"])
        missed = missed.mask(missed == "").dropna(axis=1, how="all")
    drawable = bins is not None and len(bins)
    return {
        "sections": list(_sections(table, curves, gallery)),
        "papers": papers,
        "missed": missed,
        "bins": bins is not None
        and drawable
        and gallery.keep(
            plots.binned(bins),
            "efficiency-by-snr-and-frequency",
            bins.drop(columns=["model_id", "inputs_id"]),
        ),
    }


def _filled(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(**{name: rows.get(name, value) for name, value in USUAL.items()}).fillna(
        USUAL
    )


def _companion(path: Path, kind: str, table: pd.DataFrame) -> pd.DataFrame | None:
    """Its rows that are of the same run as the table."""
    if not beside(path, kind).is_file():
        return None
    rows = _filled(read_table(beside(path, kind), TEXT_COLUMNS))
    return rows[
        rows["model_id"].isin(table["model_id"]) & rows["inputs_id"].isin(table["inputs_id"])
    ]


def _sections(
    table: pd.DataFrame, curves: pd.DataFrame, gallery: Gallery
) -> Iterator[dict[str, Any]]:
    """A period has pictures of its own only for waveforms that the whole search has none of."""
    whole = table.query("period == ''")
    key = ["analysis", "ifar_years", "period", "against"]
    drawn = dict(list(curves.groupby(key, observed=True)))
    for which, rows in table.groupby(key, observed=True):
        analysis, years, period, against = which
        if which not in drawn:
            raise InputError(
                "the sensitivity's curves are of another run. Measure sensitivity again."
            )
        name = f"{analysis}{f', period {period} alone,' if period else ''}"
        name += f" at {format_duration(years * YEAR)}"
        section = {"name": name, "table": summaries.sensitivity(rows), "period": period}
        section["reach"] = summaries.reach(rows) if "volume" in rows else pd.DataFrame()
        shown = whole.query("analysis == @analysis")["waveform"]
        if not (period and rows["waveform"].isin(shown).all()):
            parts = table[
                (table[key[:2]] == [analysis, years]).all(axis=1) & (table["against"] == against)
            ]
            parts = rows if period else parts
            numbers = parts.filter(regex=f"^(waveform|period|ranking|baseline|{against}\\d)")
            section["hrss50"] = gallery.keep(
                plots.halfway(rows, parts, against), f"{against}50-{name}", numbers
            )
            section["curves"] = gallery.keep(
                plots.efficiency_curves(drawn[which], against), f"efficiency-{name}"
            )
        yield section


def _paper(
    analysis: str, table: pd.DataFrame, curves: pd.DataFrame, gallery: Gallery
) -> dict[str, Any]:
    """Curves are drawn for the whole search at the highest iFAR. Their numbers are for all."""
    years = table["ifar_years"].max()
    curves = curves[curves["ranking"] == table["ranking"].iloc[0]]
    top = (curves["ifar_years"] == years) & (curves["period"] == "")
    whole, pictures = table.query("period == ''"), {}
    if whole["energy_at_10kpc"].notna().any():
        numbers = table.filter(regex=f"^({'|'.join(PLACE)}|energy)").dropna(subset="frequency")
        pictures["energy"] = gallery.keep(
            plots.against_frequency(whole, "energy_at_10kpc"), f"energy-{analysis}", numbers
        )
    if whole["rate_density_limit"].notna().any():
        numbers = table.filter(regex=f"^({'|'.join(PLACE)}|volume|rate|surv|searched)").dropna(
            subset="frequency"
        )
        figure = plots.against_frequency(whole, "rate_density_limit")
        pictures["density"] = gallery.keep(figure, f"limits-density-{analysis}", numbers)
    if (limited := curves["rate_limit"].notna())[top].any():
        numbers = curves[limited].filter(regex="^(waveform|ifar_years|period|hrss|rate_limit)")
        pictures["rate"] = gallery.keep(
            plots.rate_limits(curves[limited & top]), f"limits-earth-{analysis}", numbers
        )
    if (far := curves["against"] == "distance")[top].any():
        numbers = curves[far].filter(
            regex="^(waveform|ifar_years|period|distance|efficiency|found|injected)"
        )
        pictures["distance"] = gallery.keep(
            plots.by_distance(curves[far & top]), f"efficiency-by-distance-{analysis}", numbers
        )
    survivors = whole.query("ifar_years == @years")["survivors"].max()
    facts = {"name": analysis, "ifar": format_duration(years * YEAR), "pictures": pictures}
    return facts | {"survivors": None if pd.isna(survivors) else int(survivors)}
