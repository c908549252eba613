"""The page for a campaign, drawn from its saved table alone."""

import itertools
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from followup.campaign import combine
from followup.campaign.settings import OK
from gmmplus.io import campaigns as stored
from gmmplus.report import campaign_plots as plots
from gmmplus.report.figures import default_style
from gmmplus.report.page import write_page

MOST_GROUPS = len(plots.MARKERS)  # with more labels, the figures go by injected model
MOST_PAIRS, MOST_PANELS = 6, 4  # every pair of four models; two rows of panels
MOST_LINES, MOST_PROBLEMS = 40, 5  # what a terminal shows without scrolling


@default_style
def write_report(folder: Path) -> None:
    """Write `report.html` beside `campaign.json`."""
    record, table = stored.read_record(folder), stored.read_table(folder)
    by = "label" if table["label"].nunique() <= MOST_GROUPS else "injected_model"
    shown = table[table[by].isin(table[by].unique()[:MOST_GROUPS])]
    shown = shown.assign(group=pd.Categorical(shown[by], shown[by].unique()))
    good, brief = shown[shown["status"] == OK], _brief_correlations(table)
    models = list(itertools.combinations(table["model"].unique(), 2))
    colours = _varied(good, record["settings"]["injections"])[:MOST_PANELS]
    matrices = [combine.confusion(table, key) for key in dict.fromkeys([by, "injected_model"])]
    if matrices[0].shape == matrices[-1].shape:  # one label a model
        del matrices[1:]
    write_page(
        "campaign.html",
        folder / "report.html",
        record=record,
        headline=_headline(table),
        problems=_problems(table),
        correlations=brief,
        snrs=plots.snrs(good) if len(good) else None,
        scatters={pair: _scatters(good, pair, colours, brief) for pair in models[:MOST_PAIRS]},
        unshown_pairs=len(models[MOST_PAIRS:]),
        matrices=map(plots.confusion, matrices),
        pps=list(_pp_plots(table, record["departures"])),
        engines=_engines(table),
    )


def summary(folder: Path) -> str:
    """The counts and the correlations, for a terminal."""
    table = stored.read_table(folder)
    brief = _brief_correlations(table)
    lines = [_headline(table), *_problems(table)]
    lines += [f"Note, from realisation 0: {note}" for note in stored.read_record(folder)["notes"]]
    if 0 < len(brief) <= MOST_LINES:
        lines += ["", "r is the correlation of the two models' ln B against Gaussian noise."]
        lines += [brief.to_string(index=False), ""]
    lines += [f"Tables: {folder / stored.TABLE}, {folder / stored.CORRELATIONS}"]
    return "\n".join([*lines, f"Report: {folder / 'report.html'}"])


def _headline(table: pd.DataFrame) -> str:
    def counted(count: int, noun: str) -> str:
        return f"{count:,} {noun}{'s' * (count > 1)}"

    labels, models = counted(table["label"].nunique(), "label"), table["model"].unique()
    counts = ", ".join(f"{n:,} {status}" for status, n in table["status"].value_counts().items())
    return (
        f"{counted(len(table) // len(models), 'realisation')} of {labels}, "
        f"recovered with {', '.join(models)}. Evidences: {counts}."
    )


def _problems(table: pd.DataFrame) -> list[str]:
    """The first few rows without an evidence, named as `--only` takes them."""
    bad = table[table["status"] != OK].drop_duplicates(["label", "realisation"])
    lines = [
        f"{row.label}:{row.realisation}, {row.model}: {row.status}. {row.message or ''}".strip()
        for row in bad.head(MOST_PROBLEMS).fillna({"message": ""}).itertuples()
    ]
    rest = len(bad) - MOST_PROBLEMS
    return lines + [f"And {rest:,} more: see the table's status."] * (rest > 0)


def _brief_correlations(table: pd.DataFrame) -> pd.DataFrame:
    correlations = combine.correlations(table)

    def share(column: str) -> pd.Series:
        return correlations[column].map("{:.0%}".format, na_action="ignore").fillna("")

    pairs = zip(correlations["r"], correlations["r_error"], strict=True)
    return pd.DataFrame(
        {
            "label": correlations["label"],
            "first": correlations["model_1"],
            "second": correlations["model_2"],
            "r": ["none" if np.isnan(r) else f"{r:.2f} ± {error:.2f}" for r, error in pairs],
            "realisations": correlations["realisations"],
            "noise beats first": share("noise_beats_1"),
            "noise beats second": share("noise_beats_2"),
            "second beats first": share("model_2_beats_1"),
        }
    )


def _scatters(
    good: pd.DataFrame, models: tuple[str, str], colours: list[str], brief: pd.DataFrame
) -> list[Figure]:
    keys = ["label", "realisation"]
    first, second = (good[good["model"] == name].set_index(keys) for name in models)
    pairs = first.assign(x=first["log10_bayes_factor"], y=second["log10_bayes_factor"])
    pairs = pairs.dropna(subset="y").reset_index()
    if pairs.empty:
        return []
    figures = [plots.bayes_factors(pairs, models, colours)]
    own = brief[(brief["first"] == models[0]) & (brief["second"] == models[1])]
    if 1 < len(own) <= MOST_GROUPS:
        rows = zip(own["label"], own["r"], strict=True)
        titles = {label: f"{textwrap.fill(label, 24)}\nr: {r}" for label, r in rows}
        figures.append(plots.by_label(pairs, models, titles))
    return figures


def _varied(good: pd.DataFrame, injections: list[dict[str, Any]]) -> list[str]:
    """The values by which the config sets its labels apart, but for any that repeats another."""
    keys = dict.fromkeys([*(key for entry in injections for key in entry["parameters"]), "snr"])
    values = good.filter([f"injected_{key}" for key in keys])
    labels = values.groupby(good["label"])
    telling = (labels.nunique().max() == 1) & (values.nunique() > 1)
    return list(labels.first().loc[:, telling].T.drop_duplicates().index)


def _pp_plots(table: pd.DataFrame, departures: dict[str, list[str]]) -> Iterator[dict[str, Any]]:
    """For each model, a plot of the injections that were drawn from its prior, and of the rest."""
    own = table[table["model"] == table["injected_model"]]
    departs = own["label"].map(lambda label: bool(departures[label])).astype(bool)
    for (model, skewed), rows in own.groupby(["model", departs], sort=False):
        if ranks := combine.ranks(rows):
            reasons = [reason for label in rows["label"].unique() for reason in departures[label]]
            yield {
                "model": model,
                "count": (rows["status"] == OK).sum(),
                "left_out": (rows["status"] != OK).sum(),
                "reasons": list(dict.fromkeys(reasons)),
                "figure": plots.pp(ranks, diagonal=not skewed),
            }


def _engines(table: pd.DataFrame) -> pd.DataFrame:
    groups = table.fillna({"engine": ""}).groupby(["model", "engine", "status"])
    figures = {
        "evidences": groups.size(),
        "median effective samples": groups["effective_samples"].median().round(),
        "fewest": groups["effective_samples"].min(),
        "largest error on ln B": groups["ln_bayes_factor_error"].max().round(3),
    }
    return pd.DataFrame(figures).map("{:g}".format, na_action="ignore").fillna("").reset_index()
