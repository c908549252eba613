"""The page for one follow-up, drawn from its folder alone."""

from pathlib import Path
from typing import Any

import h5py
import numpy as np

from gmmplus.errors import InputError
from gmmplus.io.followups import REPORT, SERIES, read_posterior, read_result
from gmmplus.io.units import YEAR, utc
from gmmplus.report import followup_plots as plots
from gmmplus.report import parameters
from gmmplus.report.figures import default_style
from gmmplus.report.page import write_page


@default_style
def write_report(folder: Path) -> None:
    """Write `report.html` beside `result.json`."""
    broken = InputError(f"{folder}: holds no whole follow-up of this format. Run it again.")
    if (result := read_result(folder)) is None:
        raise broken
    entries = result["models"] | result["shapes"]
    fitted = {name: entry for name, entry in entries.items() if "engine" in entry}
    try:
        converged = [name for name, entry in fitted.items() if entry["converged"]]
        posteriors = {name: read_posterior(folder, name) for name in converged}
        series = h5py.File(folder / SERIES)
    except (OSError, ValueError) as error:
        raise broken from error
    detectors, window = result["data"]["detectors"], result["settings"]["time_window"]
    time, free = result["data"]["trigger_time"], result.get("reconstruction")
    with series:
        write_page(
            "followup.html",
            folder / REPORT,
            result=result,
            rows=_rows(result),
            fitted=fitted,
            quote=_quote,
            spectra=plots.spectra(series, detectors),
            q_scans=plots.q_scans(series, detectors, window),
            reconstructions=plots.reconstructions(
                series,
                detectors,
                [x for x in ("unmodelled", *posteriors) if f"reconstructions/{x}" in series],
            ),
            utc=str(utc(np.array([time]))[0]).replace("T", " "),
            year=YEAR,
            properties=parameters.of_reconstruction(free["properties"]) if free else None,
            parameters={
                name: parameters.of_posterior(name, table, fitted[name], time)
                for name, table in posteriors.items()
                if name in result["models"]
            },
            evidences=plots.bayes_factors(_rows(result)),
            predictive={
                name: plots.predictive(table[:], name, result["models"][name])
                for name, table in series.get("replicates", {}).items()
            },
            degeneracy=plots.degeneracy(series, result.get("degeneracy", [])),
            snrs=plots.snrs(posteriors, detectors),
            sky=plots.sky(series, posteriors),
            corners={
                name: plots.corner_plot(table, fitted[name], time)
                for name, table in posteriors.items()
                if name in result["models"]
            },
        )


def summary(result: dict[str, Any], folder: Path) -> str:
    """The verdict and its numbers, for a terminal."""
    lines = [f"{'':30} ln B against Gaussian noise"]
    lines += [f"{name:30} {_quote(entry)}" for name, _, entry in _rows(result)]
    lines += ["", *(f"Note: {note}" for note in result["data"]["notes"])]
    lines += [f"Verdict: {result['verdict']['label']}", *result["verdict"]["reasons"]]
    if sky := result["sky"]:
        lines.append(
            f"Sky map: {folder / sky['file']}, with 90% in {sky['area_90']:,.0f} square degrees"
        )
    return "\n".join([*lines, f"Report: {folder / REPORT}"])


def _rows(result: dict[str, Any]) -> list[tuple[str, str, dict[str, Any]]]:
    """Each hypothesis, best first: its name, its kind and its entry."""
    rows = [(name, "signal model", entry) for name, entry in result["models"].items()]
    shapes = [pair for pair in result["shapes"].items() if pair[0] not in result["models"]]
    rows += [(name, "signal of a flexible shape", entry) for name, entry in shapes]
    rows.append(("glitch", "unrelated transients", result["glitch"]))
    return sorted(
        rows, key=lambda row: (not row[2]["converged"], -(row[2]["log_bayes_factor"] or 0))
    )


def _quote(entry: dict[str, Any]) -> str:
    if not entry["converged"]:
        return "not converged"
    return f"{entry['log_bayes_factor']:.2f} ± {entry['log_bayes_factor_error']:.2f}"
