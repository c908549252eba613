"""The search's page and figure files, drawn from saved results alone."""

import base64
import json
import os
import re
from collections.abc import Callable, Iterable
from itertools import chain, count
from pathlib import Path
from typing import Any
from urllib.parse import quote

import matplotlib.style
import pandas as pd
from matplotlib.figure import Figure

from gmmplus.errors import InputError
from gmmplus.explanation import explain
from gmmplus.files import replacing
from gmmplus.model import Model, Period
from gmmplus.report import search_plots as plots
from gmmplus.report import summaries
from gmmplus.report.page import embed, write_page
from gmmplus.tables import curves_beside, format_cell, read_table
from gmmplus.units import YEAR, format_duration

LISTED, EXPLAINED = 50, 10
_NAMES = ("period", "waveform", "known_event", "ranking", "baseline", "file")

Keep = Callable[[Figure, str], str]


def write_report(
    folder: str | Path,
    model: Path | None = None,
    candidates: Path | None = None,
    sensitivity: Path | None = None,
) -> None:
    """Write `report.html` and `figures/` from a model and tables, by default the folder's."""
    folder = Path(folder)
    model = model or next(folder.glob("model.npz"), None)
    candidates = candidates or _newest(folder, "candidates")
    sensitivity = sensitivity or _newest(folder, "sensitivity")
    if not (model or candidates or sensitivity):
        raise InputError(f"{folder}: holds no results. Name them with --model or --candidates.")
    trained = Model.load(model) if model else None
    pictures: dict[str, str] = {}

    def keep(figure: Figure, name: str) -> str:
        url = pictures[_unused(name, pictures)] = embed(figure)
        return url

    with matplotlib.style.context("default"):  # importing gwpy restyles Matplotlib
        periods = [_training(period, keep) for period in trained.periods] if trained else []
        found = _candidates(candidates, trained, folder, keep) if candidates else []
        measured = _sensitivity(sensitivity, keep) if sensitivity else []
    for name, url in pictures.items():
        with replacing(folder / "figures" / f"{name}.png") as scratch:
            scratch.write_bytes(base64.b64decode(url.partition(",")[2]))
    write_page(
        "search.html",
        folder / "report.html",
        periods=periods,
        analyses=found,
        sensitivities=measured,
        provenance=json.dumps(trained.provenance, indent=1) if trained else "",
        cell=format_cell,
        duration=format_duration,
    )


def _unused(name: str, taken: Iterable[str]) -> str:
    """A file's name. Periods may differ only in punctuation or case, and files then must not."""
    stem = re.sub(r"[^\w+.]+", "-", name)[:60]
    used = {each.casefold() for each in taken}
    names = chain([stem], (f"{stem}-{number}" for number in count(2)))
    return next(each for each in names if each.casefold() not in used)


def _newest(folder: Path, stem: str) -> Path | None:
    tables = [path for path in folder.glob(f"{stem}.*") if path.suffix != ".tex"]
    return max(tables, key=lambda path: path.stat().st_mtime, default=None)


def _read(path: Path, column: str, command: str) -> pd.DataFrame:
    table = read_table(path, _NAMES)
    if column not in table:
        raise InputError(f"{path}: has no `{column}`. Give a table from `gmmplus {command}`.")
    return table


def _training(period: Period, keep: Keep) -> dict[str, Any]:
    grid = "grid" in period.training
    return {
        "period": period,
        "grid": keep(plots.component_grid(period), f"grid-{period.label}") if grid else None,
        "corner": keep(plots.corner(period), f"features-{period.label}"),
        "separation": keep(plots.separation(period), f"background-{period.label}"),
        "loudest": _background_rows(period.background.nlargest(EXPLAINED, "T")),
    }


def _background_rows(rows: pd.DataFrame) -> pd.DataFrame:
    shown = ["T", "distance", "rho[0]", "netcc[0]", "Qveto[0]", "Qveto[1]", "frequency[0]"]
    return rows[[*rows.filter(like="time["), *(name for name in shown if name in rows)]]


def _candidates(path: Path, model: Model | None, folder: Path, keep: Keep) -> list[dict[str, Any]]:
    sections = []
    table = _read(path, "searched_seconds", "score").dropna(subset="T")
    for name, rows in table.groupby("analysis", observed=True):
        # The expected count is that of one slide: zero lag, or the one rehearsed on.
        slid = (rows["lag"] != 0) | (rows["slag"] != 0)
        searched = rows[~slid] if len(rows[["lag", "slag"]].drop_duplicates()) > 1 else rows
        drawable = len(searched) and searched["searched_seconds"].notna().all()
        drawable = drawable and "injection_time" not in rows
        top = rows.head(EXPLAINED)
        reasons = zip(top["gps_time"], explain(top, model) if model else [], strict=False)
        listed = rows.head(LISTED)
        pages = listed.get("followup_report", pd.Series("", listed.index)).fillna("")
        sections.append(
            {
                "name": name,
                "count": len(rows),
                "seconds": rows["searched_seconds"].iloc[0],
                "table": summaries.candidates(listed),
                "links": [_link(path, page, folder) if page else "" for page in pages],
                "cumulative": drawable and keep(plots.cumulative(searched), f"cumulative-{name}"),
                "reasons": [
                    (time, why.features, _background_rows(why.neighbours)) for time, why in reasons
                ],
            }
        )
    return sections


def _link(table: Path, page: str, folder: Path) -> str:
    """`score` keeps follow-ups beside its table, wherever both have moved since."""
    return quote(os.path.relpath(table.parent.joinpath(*Path(page).parts[-3:]), folder))


def _sensitivity(path: Path, keep: Keep) -> list[dict[str, Any]]:
    table = _read(path, "hrss50", "sensitivity")
    curves = _read(curves_beside(path), "efficiency", "sensitivity")
    sections = []
    for (analysis, years), rows in table.groupby(["analysis", "ifar_years"], observed=True):
        name = f"{analysis} at {format_duration(years * YEAR)}"
        own = curves[(curves["analysis"] == analysis) & (curves["ifar_years"] == years)]
        if own.empty:
            raise InputError(
                f"{curves_beside(path)}: is of another run. Measure sensitivity again."
            )
        sections.append(
            {
                "name": name,
                "table": summaries.sensitivity(rows),
                "hrss50": keep(plots.hrss50(rows), f"hrss50-{name}"),
                "curves": keep(plots.efficiency_curves(own), f"efficiency-{name}"),
            }
        )
    return sections
