"""The search's page and figure files, drawn from saved results alone."""

import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
import pandas as pd

from gmmplus.errors import InputError
from gmmplus.io.tables import TEXT_COLUMNS, UNMATCHED, beside, newest, read_table, strain_beside
from gmmplus.io.units import YEAR
from gmmplus.model import Model, Period
from gmmplus.report import review, summaries
from gmmplus.report import search_plots as plots
from gmmplus.report import sensitivity as reach
from gmmplus.report.explanation import explain
from gmmplus.report.figures import default_style
from gmmplus.report.gallery import Gallery
from gmmplus.report.page import write_page

log = logging.getLogger(__name__)

NEAR_CANDIDATES = 1000  # the best, beside which the tail's glitches are marked
LISTED, EXPLAINED = 50, 10  # candidates of each analysis, so that the page stays short
_TELLING_COLUMN = {"candidates": "searched_seconds", "sensitivity": "hrss50"}
_COMMAND = {"candidates": "score", "sensitivity": "sensitivity"}


@default_style
def write_report(
    folder: str | Path,
    model: Path | None = None,
    candidates: Path | None = None,
    sensitivity: Path | None = None,
) -> None:
    """Write `report.html` and `figures/` from a model and tables, by default the folder's."""
    folder = Path(folder)
    model = model or next(folder.glob("model.npz"), None)
    trained = Model.load(model) if model else None
    named = {"candidates": candidates, "sensitivity": sensitivity}
    paths = {stem: path for stem, given in named.items() if (path := given or newest(folder, stem))}
    if not (model or paths):
        raise InputError(f"{folder}: holds no results. Name them with --model or --candidates.")
    tables = {
        stem: _read(path, _TELLING_COLUMN[stem], _COMMAND[stem]) for stem, path in paths.items()
    }
    stale = {
        stem: f"{paths[stem].name} is of another model. Run `gmmplus {_COMMAND[stem]}` again."
        for stem in _stale(tables, trained)
    }
    for stem, reason in stale.items():
        if named[stem]:
            raise InputError(reason)
        log.info("Left out: %s", reason)
        del tables[stem]
    gallery, scored = Gallery(), tables.get("candidates")
    found, measured, unmatched, times = [], None, None, np.empty(0)
    if scored is not None:
        found = list(_candidates(scored, paths["candidates"], trained, folder, gallery))
        unmatched = _unmatched(paths["candidates"], trained)
        real = (scored["lag"] == 0) & (scored["slag"] == 0) & ("injection_time" not in scored)
        times = scored["gps_time"][real].to_numpy()[:NEAR_CANDIDATES]
    if "sensitivity" in tables:
        measured = reach.describe(tables["sensitivity"], paths["sensitivity"], scored, gallery)
    periods = [
        _training(period, gallery) | review.describe(period, times, gallery)
        for period in (trained.periods if trained else ())
    ]
    gallery.write(folder)
    write_page(
        "search.html",
        folder / "report.html",
        stale=stale,
        identity=trained.identity if trained else "",
        periods=periods,
        analyses=found,
        measured=measured,
        unmatched=unmatched,
        provenance=trained.provenance if trained else None,
    )


def _read(path: Path, column: str, command: str) -> pd.DataFrame:
    table = read_table(path, TEXT_COLUMNS)
    if column not in table:
        raise InputError(f"{path}: has no `{column}`. Give a table from `gmmplus {command}`.")
    return table


def _stale(tables: dict[str, pd.DataFrame], model: Model | None) -> list[str]:
    """Those of another model: than the one given, or with none than the candidates'."""
    makers = {
        stem: set(table["model_id"].dropna()) - {""}
        for stem, table in tables.items()
        if "model_id" in table
    }
    current = {model.identity} if model else makers.get("candidates")
    stale = [stem for stem, own in makers.items() if current and not own <= current]
    if model and "checksums" in model.provenance:  # then every table from it would say so
        stale += [
            stem
            for stem, table in tables.items()
            if stem not in makers and "T" in set(table.get("ranking", ["T"]))
        ]
    return stale


def _training(period: Period, gallery: Gallery) -> dict[str, Any]:
    grid = "grid" in period.training
    return {
        "period": period,
        "grid": gallery.keep(plots.component_grid(period), f"grid-{period.label}")
        if grid
        else None,
        "corner": gallery.keep(plots.corner(period), f"features-{period.label}"),
        "separation": gallery.keep(plots.separation(period), f"background-{period.label}"),
        "loudest": _background_rows(period.background.nlargest(EXPLAINED, period.ranked_by)),
    }


def _background_rows(rows: pd.DataFrame) -> pd.DataFrame:
    shown = ["T", "log_coherence", "statistic", "distance", "rho[0]", "netcc[0]"]
    shown += ["Qveto[0]", "Qveto[1]", "frequency[0]"]
    return rows[[*rows.filter(like="time["), *(name for name in shown if name in rows)]]


def _candidates(
    table: pd.DataFrame, path: Path, model: Model | None, folder: Path, gallery: Gallery
) -> Iterator[dict[str, Any]]:
    slides = table[["lag", "slag"]].drop_duplicates()
    rehearsal = slides.iloc[0].to_dict() if len(slides) == 1 and slides.any(axis=None) else None
    if not rehearsal:  # slides from --all-lags are no candidates
        table = table[(table["lag"] == 0) & (table["slag"] == 0)]
    for name, rows in table.dropna(subset="T").groupby("analysis", observed=True):
        drawable = rows["searched_seconds"].notna().all()
        drawable = drawable and "injection_time" not in rows
        top = rows.head(EXPLAINED)
        reasons = zip(top["gps_time"], explain(top, model) if model else [], strict=False)
        listed = rows.head(LISTED)
        pages = listed.get("followup_report", pd.Series("", listed.index)).fillna("")
        yield {
            "name": name,
            "count": len(rows),
            "rehearsal": rehearsal,
            "backgrounds": sorted(set(rows.get("background", []))),
            "inputs": rows["inputs_id"].iloc[0] if "inputs_id" in rows else "",
            "seconds": rows["searched_seconds"].iloc[0],
            "table": summaries.candidates_in_full(listed),
            "links": [_link(path, page, folder) if page else "" for page in pages],
            "cumulative": drawable
            and gallery.keep(plots.cumulative(rows), f"cumulative-{name}", _cumulative(rows)),
            "strain": _overlays(rows, path, f"strain-{name}", gallery),
            "reasons": [
                (time, why.features, _background_rows(why.neighbours)) for time, why in reasons
            ],
        }


def _cumulative(rows: pd.DataFrame) -> pd.DataFrame:
    """The numbers of that figure."""
    numbers = rows.filter(regex="^(gps_time|known_event|ifar_)").assign(
        count=range(1, len(rows) + 1)
    )
    return numbers.assign(expected=rows["searched_seconds"] / YEAR / rows["ifar_years"])


def _overlays(rows: pd.DataFrame, path: Path, name: str, gallery: Gallery) -> str | None:
    if "log_coherence" not in rows or not strain_beside(path).is_file():
        return None
    samples = _read(strain_beside(path), "strain", "score")
    weighed = rows.dropna(subset="log_coherence")[["gps_time", "inputs_id", "log_coherence"]]
    moments = [each.assign(gps_time=each["gps_time"].round(3)) for each in (weighed, samples)]
    shown = moments[0].merge(moments[1])
    return gallery.keep(plots.overlays(shown), name) if len(shown) else None


def _link(table: Path, page: str, folder: Path) -> str:
    """`score` keeps follow-ups beside its table, wherever both have moved since."""
    return quote(os.path.relpath(table.parent.joinpath(*Path(page).parts[-3:]), folder))


def _unmatched(path: Path, model: Model | None) -> pd.DataFrame | None:
    if not beside(path, UNMATCHED).is_file():
        return None
    rows = read_table(beside(path, UNMATCHED), TEXT_COLUMNS, "known_event")
    return rows[rows["model_id"] == model.identity if model else slice(None)].drop(
        columns="model_id"
    )
