"""The short forms of the results, for the terminal, the report and LaTeX."""

from typing import Any

import numpy as np
import pandas as pd

from gmmplus.tables import format_cell
from gmmplus.units import YEAR, format_duration


def candidates(table: pd.DataFrame) -> pd.DataFrame:
    brief = {
        "GPS time": table["gps_time"],
        "T": table["T"].astype(float),
        "iFAR": np.where(table["ifar_is_bound"], "> ", "") + _durations(table["ifar_years"]),
        "p-value": table["p_value"],
    }
    if "known_event" in table:
        brief["iFAR less known"] = _durations(table["ifar_years_without_known"])
    optional = ["rho[0]", "known_event", "verdict", "verdict_model"]
    optional += [name for name in ("period", "slag", "lag") if table[name].nunique() > 1]
    brief |= {name.replace("_", " "): table[name] for name in optional if name in table}
    return pd.DataFrame(brief)


def sensitivity(table: pd.DataFrame) -> pd.DataFrame:
    brief = {"waveform": table["waveform"], "iFAR": _durations(table["ifar_years"])}
    if table["analysis"].nunique() > 1:
        brief["network"] = table["analysis"]
    brief["hrss10"] = table["hrss10"] / 1e-22
    brief["hrss50 / 1e-22"] = table["hrss50"] / 1e-22
    brief["90% interval"] = [
        "" if np.isnan(low) else f"{low / 1e-22:.3g} to {high / 1e-22:.3g}"
        for low, high in zip(table["hrss50_low"], table["hrss50_high"], strict=True)
    ]
    brief["hrss90"] = table["hrss90"] / 1e-22
    if "baseline" in table:
        brief["baseline"] = table["baseline_hrss50"] / 1e-22
        brief["change"] = ["" if np.isnan(x) else f"{x:+.0f}%" for x in table["change_percent"]]
    # The notes on the other two levels would crowd the table.
    notes = table["note"].astype("string").str.extract(r"(\w+ \w+ 50%)")[0]
    return pd.DataFrame(brief | ({"note": notes} if notes.notna().any() else {}))


def contents(facts: dict[str, Any]) -> str:
    """What `inspect` found."""
    files = facts["files"]
    lines = {
        "files": files[0] if len(files) == 1 else f"{len(files)}, from {files[0]}",
        "kind": f"{facts['format']} {facts['kind']}",
        "detectors": " ".join(facts["detectors"]) or "not named",
        "rho[0]": facts["rho_definition"],
        "triggers": f"{facts['triggers']}: {facts['zero_lag_triggers']} at zero lag, "
        f"{facts['vetoed_triggers']} vetoed",
    }
    if facts["kind"] == "background":
        for name, key in (
            ("slid time", "background_seconds"),
            ("zero-lag time", "zero_lag_seconds"),
        ):
            lines[name] = f"{facts[key]:.0f} s ({format_duration(facts[key])})"
    if facts["kind"] == "simulation":
        lines["injections"] = f"{facts['injections']}: {facts['recovered_injections']} recovered"
        lines["waveforms"] = " ".join(facts["waveforms"])
    lines["lacks"] = " ".join(facts["missing_attributes"])
    lines["usable"] = "yes" if facts["usable"] else f"no. {facts['problems'][0]}"
    return "\n".join(f"{name:14}{value}" for name, value in lines.items() if value)


def as_text(brief: pd.DataFrame) -> str:
    return (
        "" if brief.empty else brief.astype(object).map(format_cell).to_string(index=False) + "\n"
    )


def _durations(years: pd.Series) -> np.ndarray:
    values, places = np.unique(years.to_numpy(float), return_inverse=True)
    texts = ["" if np.isnan(x) else format_duration(x * YEAR) for x in values.tolist()]
    return np.array(texts, str)[places]
