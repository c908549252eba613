"""The page for one follow-up, drawn from its folder alone."""

from pathlib import Path

import h5py
import numpy as np

from gmmplus.errors import InputError
from gmmplus.io.followups import REPORT, SERIES, read_posterior, read_result
from gmmplus.io.units import YEAR, utc
from gmmplus.report import followup_plots as plots
from gmmplus.report import parameters
from gmmplus.report.figures import default_style
from gmmplus.report.followup_summary import quote, rows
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
            rows=rows(result),
            fitted=fitted,
            quote=quote,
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
            evidences=plots.bayes_factors(rows(result)),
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
