"""One signal as a line of cWB's list, an entry of pycWB's, and a row of a table."""

import json
import math
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import h5py
import lal
import yaml

from followup.waveforms.binaries import component_masses
from followup.waveforms.populations.signals import Signal

LONGEST_NAME = 60  # cWB keeps names in 64 bytes
# cWB looks for these, and for each detector, anywhere in a line: even within the name.
KEYWORDS = "insp|ebbh|distance|mass[12]|mchirp|rp0|e0|redshift|spin[12]"
PYCWB_HEADER = """\
injection:
  generator: pycwb.modules.injection.inj_generators.get_strain_from_file
  parameters:
"""


def listed_name(name: str, detectors: Iterable[str]) -> str:
    """The nearest name that is one word to cWB, holds none of its keywords, and is no formula."""
    word = re.sub(r"[^A-Za-z0-9.-]+", "_", name).strip("_.-")[:LONGEST_NAME] or "signal"
    word = re.sub("|".join(detectors), lambda found: found[0].lower(), word)
    return re.sub(f"(?=({KEYWORDS})).", lambda found: found[0].upper(), word)


def cwb_line(signal: Signal, start: int) -> str:
    """The burst MDC log's fifteen columns, then four a detector, then keywords and values."""
    given, (plus, mixed), (_, cross) = signal.parameters, *signal.moments
    longitude = (given["ra"] - lal.GreenwichMeanSiderealTime(signal.time)) % math.tau
    angles = math.cos(given.get("theta_jn", 0)), 0, math.sin(given["dec"]), longitude, given["psi"]
    words = [signal.name, signal.hrss, 0, signal.hrss, *angles]
    words += [start, f"{signal.time:.6f}", signal.name, plus, cross, mixed]
    for detector, arrival in signal.arrivals.items():
        words += [detector, f"{arrival.time:.6f}", arrival.plus, arrival.cross]
    if signal.distance:
        words += ["distance", signal.distance]
    if {"chirp_mass", "mass_ratio"} <= set(given):
        heavy, light = component_masses(given["chirp_mass"], given["mass_ratio"])
        words += ["mass1", heavy, "mass2", light, "mchirp", given["chirp_mass"]]
    if {"chi_1", "chi_2"} <= set(given):
        words += ["spin1", 0, 0, given["chi_1"], "spin2", 0, 0, given["chi_2"]]
    words += ["snr", signal.snr]
    return " ".join(f"{word:e}" if isinstance(word, float) else str(word) for word in words) + "\n"


def pycwb_entry(signal: Signal, rate: int, waves: h5py.File, path: Path) -> str:
    """An item to follow `PYCWB_HEADER`. Its strain goes in `waves`, which will lie at `path`."""
    key, times = f"{signal.time:.6f}", []
    for detector, arrival in signal.arrivals.items():
        wave = waves.create_dataset(f"{key}/{detector}_wf_INJ", data=arrival.strain)
        wave.attrs.update(sample_rate=float(rate), start_time=arrival.first / rate)
        times += [arrival.first / rate, (arrival.first + len(arrival.strain)) / rate]
    entry = {
        "name": signal.name,
        "gps_time": signal.time,
        "t_start": min(times) - signal.time,
        "t_end": max(times) - signal.time,
        "ra": signal.parameters["ra"],
        "dec": signal.parameters["dec"],
        "pol": signal.parameters["psi"],
        "hrss": signal.hrss,
        "network_snr": signal.snr,
        **({"distance": signal.distance} if signal.distance else {}),
        "files": dict.fromkeys(signal.arrivals, str(path)),
        "is_wave_file": True,
        "id": key,
        "label": "INJ",
        "distribute": False,  # or pycWB would move the strain to centre it on gps_time
    }
    line = yaml.safe_dump(entry, default_flow_style=True, sort_keys=False, width=math.inf)
    return f"    - {line}"


def table_row(signal: Signal) -> dict[str, Any]:
    row = {"name": signal.name, "geocent_time": f"{signal.time:.6f}", "hrss": signal.hrss}
    row |= {"snr": signal.snr, "distance_mpc": signal.distance}
    for detector, arrival in signal.arrivals.items():
        row[f"time_{detector}"] = f"{arrival.time:.6f}"
        row |= {f"hrss_{detector}": arrival.hrss, f"snr_{detector}": arrival.snr}
    return row | {"parameters": json.dumps(signal.parameters)}
