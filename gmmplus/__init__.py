"""Rank coherent WaveBurst triggers with Gaussian mixtures, and follow up the best."""

from importlib import import_module
from typing import Any

# Each name is imported on first use, so that the command line starts at once.
_HOMES = {
    "GaussianMixture": "ranking.estimators",
    "GMMClassifier": "ranking.estimators",
    "InputError": "errors",
    "Model": "model",
    "explain": "report.explanation",
    "export_to_cwb": "export",
    "inspect": "search.inspecting",
    "load_settings": "settings",
    "measure_sensitivity": "search.measuring",
    "score": "search.scoring",
    "train": "search.training",
    "write_report": "report.search",
    "write_table": "io.tables",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gmmplus' has no attribute {name!r}")
    return getattr(import_module(f"gmmplus.{_HOMES[name]}"), name)
