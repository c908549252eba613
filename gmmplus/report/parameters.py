"""A posterior as a table for people: medians and 90% intervals, with units."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

UNITS = {
    **dict.fromkeys(("ra", "dec", "psi", "phase", "theta_jn"), "rad"),
    **dict.fromkeys(("tilt_1", "tilt_2", "phi_12", "phi_jl"), "rad"),
    **dict.fromkeys(("frequency", "f_low", "f_high", "bandwidth"), "Hz"),
    **dict.fromkeys(("tau", "eta", "duration"), "s"),
    "geocent_time": "s after the trigger",
    "chirp_mass": "solar masses, redshifted",
    "hrss": "1/\N{SQUARE ROOT}Hz",
    "f_dot": "Hz/s",
    "curvature": "rad/s\N{SUPERSCRIPT THREE}",
}
# The same name may have another unit in another model.
OWN_UNITS = {
    "cusp": {"amplitude": "s^(-1/3)"},
    "kink": {"amplitude": "s^(-2/3)"},
    "kink_kink": {"amplitude": "1/s"},
    "generic_power_law": {"amplitude": "s^(1-alpha)"},
    "pulse": {"amplitude": UNITS["hrss"]},
    "ccsn_gaussian_triplet": {"alpha": "cm"},
}


def of_posterior(
    name: str, posterior: pd.DataFrame, entry: Mapping[str, Any], trigger_time: float
) -> pd.DataFrame:
    values = posterior[[*entry["free_parameters"], "network_optimal_snr"]]
    values = values.assign(geocent_time=values["geocent_time"] - trigger_time)
    distance = "kpc" if name.startswith(("supernova", "ccsn")) else "Mpc"
    units = UNITS | {"luminosity_distance": distance} | OWN_UNITS.get(name, {})
    return _table({key: np.percentile(values[key], [5, 50, 95]) for key in values}, units)


def of_reconstruction(properties: Mapping[str, Sequence[float]]) -> pd.DataFrame:
    return _table(properties, {key: UNITS.get(key.partition("_")[0], "") for key in properties})


def _table(percentiles: Mapping[str, Any], units: Mapping[str, str]) -> pd.DataFrame:
    rows = [
        (key, median, f"{low:.3g} to {high:.3g}", units.get(key, ""))
        for key, (low, median, high) in percentiles.items()
    ]
    return pd.DataFrame(rows, columns=["Parameter", "Median", "90% interval", "Unit"])
