"""A follow-up's result in words and numbers, for the terminal and the page."""

from pathlib import Path
from typing import Any

from gmmplus.io.followups import REPORT


def summary(result: dict[str, Any], folder: Path) -> str:
    """The verdict and its numbers, for a terminal."""
    lines = [f"{'':30} ln B against Gaussian noise"]
    lines += [f"{name:30} {quote(entry)}" for name, _, entry in rows(result)]
    lines += ["", *(f"Note: {note}" for note in result["data"]["notes"])]
    lines += [f"Verdict: {result['verdict']['label']}", *result["verdict"]["reasons"]]
    if sky := result["sky"]:
        lines.append(
            f"Sky map: {folder / sky['file']}, with 90% in {sky['area_90']:,.0f} square degrees"
        )
    return "\n".join([*lines, f"Report: {folder / REPORT}"])


def rows(result: dict[str, Any]) -> list[tuple[str, str, dict[str, Any]]]:
    """Each hypothesis, best first: its name, its kind and its entry."""
    found = [(name, "signal model", entry) for name, entry in result["models"].items()]
    shapes = [pair for pair in result["shapes"].items() if pair[0] not in result["models"]]
    found += [(name, "signal of a flexible shape", entry) for name, entry in shapes]
    found.append(("glitch", "unrelated transients", result["glitch"]))
    return sorted(
        found, key=lambda row: (not row[2]["converged"], -(row[2]["log_bayes_factor"] or 0))
    )


def quote(entry: dict[str, Any]) -> str:
    if not entry["converged"]:
        return "not converged"
    return f"{entry['log_bayes_factor']:.2f} ± {entry['log_bayes_factor_error']:.2f}"
