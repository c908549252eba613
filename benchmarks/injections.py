"""Set what cWB measured beside what `gmmplus inject` listed.

python -m benchmarks.injections FOLDER WAVE_FILE [--keep CSV]

FOLDER is the output of `gmmplus inject`, and WAVE_FILE that of a cWB job on it, at factor 1.
`--keep` stores cWB's answers, as tests/stored/injections has them.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import uproot

WINDOW = 0.1  # seconds: cWB's own, for a trigger to count as found
LOUD = 15


def answers(wave, detectors):
    """A row for each injection: cWB's measurements of its frames, and of its best trigger."""
    with uproot.open(wave) as file:
        mdc = file["mdc"].arrays(["name", "strain", "time", "hrss", "snr"], library="np")
        found = file["waveburst"].arrays(["time", "rho", "likelihood"], library="np")
    table = pd.DataFrame({"name": mdc["name"], "hrss": mdc["strain"]})
    for key in ("time", "hrss", "snr"):
        table[[f"{key}_{name}" for name in detectors]] = np.stack(mdc[key])[:, : len(detectors)]
    times = np.stack(found["time"])[:, 0]
    near = np.abs(times - table[[f"time_{detectors[0]}"]].to_numpy()) < WINDOW
    best = np.argmax(near * np.stack(found["rho"])[:, 0], axis=1)
    table["trigger_time"] = np.where(near.any(axis=1), times[best], np.nan)
    table["trigger_snr"] = np.where(near.any(axis=1), np.sqrt(found["likelihood"][best]), np.nan)
    return table


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("wave", type=Path)
    parser.add_argument("--keep", type=Path)
    options = parser.parse_args()

    listed = pd.read_csv(options.folder / "injections.csv")
    detectors = [key[5:] for key in listed if key.startswith("time_")]
    cwb = answers(options.wave, detectors)
    if options.keep:
        cwb.to_csv(options.keep, index=False)
    assert list(cwb["name"]) == list(listed["name"]), "cWB did not analyse the whole span"
    found, loud = cwb["trigger_time"].notna(), listed["snr"] > LOUD
    print(f"{len(cwb)} injections. Found {found[loud].sum()} of {loud.sum()} over SNR {LOUD}.")
    arrival = listed[f"time_{detectors[0]}"]
    figures = {
        "trigger's time less the list's, ms": 1e3 * (cwb["trigger_time"] - arrival),
        "source hrss, ratio": cwb["hrss"] / listed["hrss"],
        "hrss in a detector, ratio": cwb.filter(regex="^hrss_") / listed.filter(regex="^hrss_"),
        "network SNR, ratio": np.linalg.norm(cwb.filter(regex="^snr_"), axis=1) / listed["snr"],
        "trigger's SNR, ratio": (cwb["trigger_snr"] / listed["snr"])[loud],
    }
    for title, values in figures.items():
        low, middle, high = np.nanquantile(values, [0, 0.5, 1])
        print(f"{title}: {middle:.3f}, from {low:.3f} to {high:.3f}")


if __name__ == "__main__":
    main()
