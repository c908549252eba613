"""The search's page and figure files, drawn from saved results alone."""

import base64
import json
import logging
import os
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, count
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd
from matplotlib.figure import Figure

from gmmplus.errors import InputError
from gmmplus.io.files import replacing
from gmmplus.io.tables import curves_beside, read_table, strain_beside
from gmmplus.io.units import YEAR, format_duration
from gmmplus.model import Model, Period
from gmmplus.report import search_plots as plots
from gmmplus.report import summaries
from gmmplus.report.explanation import explain
from gmmplus.report.figures import default_style
from gmmplus.report.page import embed, write_page

log = logging.getLogger(__name__)

LISTED, EXPLAINED = 50, 10  # candidates of each analysis, so that the page stays short
_TEXT_COLUMNS = (
    "period",
    "waveform",
    "known_event",
    "ranking",
    "baseline",
    "file",
    "model_id",
    "inputs_id",
)
_TELLING_COLUMN = {"candidates": "searched_seconds", "sensitivity": "hrss50"}
_COMMAND = {"candidates": "score", "sensitivity": "sensitivity"}
_OUR_FIGURE = re.compile(
    r"(grid|features|background|cumulative|strain|efficiency|(hrss|snr|distance)50)-"
)

Keep = Callable[[Figure, str], str]  # saves a figure under a name, and gives its URL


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
    paths = {
        stem: path for stem, given in named.items() if (path := given or _newest(folder, stem))
    }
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
    pictures: dict[str, str] = {}

    def keep(figure: Figure, name: str) -> str:
        url = pictures[_unused(name, pictures)] = embed(figure)
        return url

    periods = [_training(period, keep) for period in trained.periods] if trained else []
    found, measured = [], []
    if "candidates" in tables:
        found = list(_candidates(tables["candidates"], paths["candidates"], trained, folder, keep))
    if "sensitivity" in tables:
        measured = list(_sensitivity(tables["sensitivity"], paths["sensitivity"], keep))
    for name, url in pictures.items():
        with replacing(folder / "figures" / f"{name}.png") as scratch:
            scratch.write_bytes(base64.b64decode(url.partition(",")[2]))
    for old in folder.glob("figures/*.png"):  # of results that the page no longer shows
        if old.stem not in pictures and _OUR_FIGURE.match(old.name):
            old.unlink()
    write_page(
        "search.html",
        folder / "report.html",
        stale=stale,
        identity=trained.identity if trained else "",
        periods=periods,
        analyses=found,
        sensitivities=measured,
        provenance=json.dumps(trained.provenance, indent=1) if trained else "",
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
    table = read_table(path, _TEXT_COLUMNS)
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


def _training(period: Period, keep: Keep) -> dict[str, Any]:
    grid = "grid" in period.training
    return {
        "period": period,
        "grid": keep(plots.component_grid(period), f"grid-{period.label}") if grid else None,
        "corner": keep(plots.corner(period), f"features-{period.label}"),
        "separation": keep(plots.separation(period), f"background-{period.label}"),
        "loudest": _background_rows(period.background.nlargest(EXPLAINED, period.ranked_by)),
    }


def _background_rows(rows: pd.DataFrame) -> pd.DataFrame:
    shown = ["T", "log_coherence", "statistic", "distance", "rho[0]", "netcc[0]"]
    shown += ["Qveto[0]", "Qveto[1]", "frequency[0]"]
    return rows[[*rows.filter(like="time["), *(name for name in shown if name in rows)]]


def _candidates(
    table: pd.DataFrame, path: Path, model: Model | None, folder: Path, keep: Keep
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
            "table": summaries.candidates(listed),
            "links": [_link(path, page, folder) if page else "" for page in pages],
            "cumulative": drawable and keep(plots.cumulative(rows), f"cumulative-{name}"),
            "strain": _overlays(rows, path, f"strain-{name}", keep),
            "reasons": [
                (time, why.features, _background_rows(why.neighbours)) for time, why in reasons
            ],
        }


def _overlays(rows: pd.DataFrame, path: Path, name: str, keep: Keep) -> str | None:
    if "log_coherence" not in rows or not strain_beside(path).is_file():
        return None
    samples = _read(strain_beside(path), "strain", "score")
    weighed = rows.dropna(subset="log_coherence")[["gps_time", "inputs_id", "log_coherence"]]
    moments = [each.assign(gps_time=each["gps_time"].round(3)) for each in (weighed, samples)]
    shown = moments[0].merge(moments[1])
    return keep(plots.overlays(shown), name) if len(shown) else None


def _link(table: Path, page: str, folder: Path) -> str:
    """`score` keeps follow-ups beside its table, wherever both have moved since."""
    return quote(os.path.relpath(table.parent.joinpath(*Path(page).parts[-3:]), folder))


def _sensitivity(table: pd.DataFrame, path: Path, keep: Keep) -> Iterator[dict[str, Any]]:
    curves = _read(curves_beside(path), "efficiency", "sensitivity")
    # Older tables lack some of these columns, and a blank is read as NaN.
    usual = {"period": "", "against": "hrss", "model_id": "", "inputs_id": ""}
    table, curves = (
        rows.assign(**{name: rows.get(name, value) for name, value in usual.items()}).fillna(usual)
        for rows in (table, curves)
    )
    key = ["analysis", "ifar_years", *usual]
    drawn = dict(list(curves.groupby(key, observed=True)))
    for which, rows in table.groupby(key, observed=True):
        if which not in drawn:
            raise InputError(
                f"{curves_beside(path)}: is of another run. Measure sensitivity again."
            )
        analysis, years, period, against, *_ = which
        name = f"{analysis}{f', period {period} alone,' if period else ''}"
        name += f" at {format_duration(years * YEAR)}"
        yield {
            "name": name,
            "table": summaries.sensitivity(rows),
            "hrss50": keep(plots.halfway(rows, against), f"{against}50-{name}"),
            "curves": keep(plots.efficiency_curves(drawn[which], against), f"efficiency-{name}"),
        }
