"""The short forms of the results, for the terminal, the report and LaTeX."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gmmplus.io.tables import format_cell, write_tables
from gmmplus.io.units import YEAR, format_duration

UNITS = {"hrss": (1e-22, " / 1e-22"), "snr": (1, ""), "distance": (1, " / Mpc")}
BEST = 15  # candidates of each analysis that the terminal shows


def write_candidates(table: pd.DataFrame, outputs: Sequence[Path]) -> str:
    """Write the ranked candidates, and give the best of them as text."""
    write_tables({path: candidates(table) if path.suffix == ".tex" else table for path in outputs})
    best = candidates(table.groupby("analysis", observed=True).head(BEST))
    return f"{as_text(best)}{len(table)} candidates: {', '.join(map(str, outputs))}"


def candidates_in_full(table: pd.DataFrame) -> pd.DataFrame:
    """For the page, which is wider than a terminal. Older tables lack these columns."""
    brief = candidates(table)
    if "louder" in table:
        low, high = (table[f"ifar_years_{end}"].replace(np.inf, np.nan) for end in ("low", "high"))
        place = brief.columns.get_loc("iFAR") + 1
        brief.insert(place, "louder", table["louder"])
        brief.insert(
            place,
            "90% interval",
            _durations(low) + np.where(high.isna(), " or more", " to ") + _durations(high),
        )
        brief.insert(1, "UTC", table["utc"].astype(str))
    names = {"frequency[0]": "Hz", "bandwidth[0]": "bandwidth (Hz)", "duration[0]": "duration (s)"}
    return brief.assign(**table.filter(list(names)).rename(columns=names))


def candidates(table: pd.DataFrame) -> pd.DataFrame:
    brief = {
        "GPS time": table["gps_time"],
        "T": table["T"].astype(float),
        **table.filter(["log_coherence", "statistic"]).astype(float),
        "iFAR": _ifars(table, "ifar_years", "ifar_is_bound"),
        "p-value": table["p_value"],
    }
    if "known_event" in table:
        columns = "ifar_years_without_known", "ifar_without_known_is_bound"
        brief["iFAR less known"] = _ifars(table, *columns)
    optional = ["rehearsal", "rho[0]", "known_event", "verdict", "verdict_model"]
    varying = table.filter(["background", "period", "slag", "lag"]).nunique() > 1
    optional += list(varying.index[varying])
    brief |= {name.replace("_", " "): table[name] for name in optional if name in table}
    return pd.DataFrame(brief)


def sensitivity(table: pd.DataFrame) -> pd.DataFrame:
    brief = {"waveform": table["waveform"], "iFAR": _durations(table["ifar_years"])}
    if table["analysis"].nunique() > 1:
        brief["network"] = table["analysis"]
    periods = table.get("period", pd.Series("", table.index)).astype("string").fillna("")
    if (periods != "").any():
        brief["period"] = periods.replace("", "all")
    against = table.get("against", pd.Series("hrss", table.index)).astype(str)

    def column(pattern: str) -> pd.Series:
        """Each row's figure for what that row is measured against, in its unit."""
        values = [table.at[i, pattern.format(name)] / UNITS[name][0] for i, name in against.items()]
        return pd.Series(values, table.index)

    if against.nunique() == 1:
        name, unit = against.iloc[0], UNITS[against.iloc[0]][1]
    else:
        name, unit = "at ", ""
        brief["against"] = against.map(lambda name: name + UNITS[name][1])
    brief[f"{name}10"], brief[f"{name}50{unit}"] = column("{}10"), column("{}50")
    brief["90% interval"] = [
        "" if np.isnan(low) else f"{low:.3g} to {high:.3g}"
        for low, high in zip(column("{}50_low"), column("{}50_high"), strict=True)
    ]
    brief[f"{name}90"] = column("{}90")
    if "baseline" in table:
        brief["baseline"] = column("baseline_{}50")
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
        times = {"slid time": "background_seconds", "zero-lag time": "zero_lag_seconds"}
        for name, key in times.items():
            lines[name] = f"{facts[key]:.0f} s ({format_duration(facts[key])})"
    if facts["kind"] == "simulation":
        lines["injections"] = f"{facts['injections']}: {facts['recovered_injections']} recovered"
        lines["waveforms"] = " ".join(facts["waveforms"])
    lines["lacks"] = " ".join(facts["missing_attributes"])
    lines["usable"] = "yes" if facts["usable"] else f"no. {facts['problems'][0]}"
    return "\n".join(f"{name:14}{value}" for name, value in lines.items() if value)


def origins(facts: dict[str, Any]) -> str:
    """What `inspect` found of a model."""
    lines = [("model", facts["model_id"]), *(("period", each) for each in facts["periods"])]
    lines.append(("versions", ", ".join(map(" ".join, facts["versions"].items()))))
    lines.append(("seed", facts["settings"].get("seed")))
    stated = {key: value for key, value in facts["settings"].items() if value and key != "seed"}
    lines += [("setting", f"{key}: {value}") for key, value in stated.items()]
    lines += [("input", f"{value} {name}") for name, value in facts["checksums"].items()]
    lines += [(fate, name) for fate in ("changed", "missing") for name in facts[fate]]
    if not (facts["changed"] or facts["missing"]):
        lines.append(("inputs", "all as they were" if facts["checksums"] else "not recorded"))
    return "\n".join(f"{name:14}{value}" for name, value in lines)


def reach(table: pd.DataFrame) -> pd.DataFrame:
    """The figures of a paper, for the waveforms that have any."""
    brief = {"waveform": table["waveform"], "emission": table["emission"], "Hz": table["frequency"]}
    names = {"energy_at_10kpc": "energy at 10 kpc (solar masses)", "volume": "volume (Gpc³)"}
    names |= {"rate_density_limit": "rate density limit (/Gpc³/yr)"}
    names |= {"distance10": "10% found at (Mpc)", "distance50": "50% found at (Mpc)"}
    figures = {
        label: [
            "" if np.isnan(x) else f"{x:.3g} ({low:.3g} to {high:.3g})"
            for x, low, high in table[[key, f"{key}_low", f"{key}_high"]].to_numpy(float)
        ]
        for key, label in names.items()
        if key in table and table[key].notna().any()
    }
    return pd.DataFrame(brief | figures)[table.filter(list(names)).notna().any(axis=1)]


def as_text(brief: pd.DataFrame) -> str:
    cells = brief.astype(object).map(format_cell)
    return "" if brief.empty else cells.to_string(index=False) + "\n"


def _ifars(table: pd.DataFrame, years: str, bound: str) -> np.ndarray:
    return np.where(table.get(bound, False), "> ", "") + _durations(table[years])


def _durations(years: pd.Series) -> np.ndarray:
    values, places = np.unique(years.to_numpy(float), return_inverse=True)
    texts = ["" if np.isnan(x) else format_duration(x * YEAR) for x in values.tolist()]
    return np.array(texts, str)[places]
