"""Verdicts on cases whose truth is known.

    python -m benchmarks.followup.verdicts SET [--models cusp,bbh] [--count N] [--first-seed N]

The sets are events, quiet, cwb, glitches and signals. Each case is added to results/SET.jsonl as
it ends, and is not run again: delete that file to measure afresh.
"""

import argparse
import json
import logging
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from followup.analysis import analyse, prepare
from followup.settings import Settings
from tests.followup import transients

PUBLIC, CWB = Path("../shared/public/strain"), Path("../shared/cwb/strain")
HL, HLV = ["H1", "L1"], ["H1", "L1", "V1"]
SUPPLIED = {"psd_source": {name: PUBLIC / f"{name}_GW231123_psd.txt" for name in HL}}
EVENTS = [
    ("GW150914", "signal", 1126259462.42, HL, {}),
    ("GW151226", "signal", 1135136350.65, HL, {}),
    ("GW170814", "signal", 1186741861.52, HLV, {}),
    ("GW190521_074359", "signal", 1242459857.45, HL, {}),
    ("GW191230_180458", "signal", 1261764316.4, HLV, {}),
    ("GW231123", "signal", 1384782888.62, HL, SUPPLIED),
    ("L1 blip", "glitch", 1186741855.769, HLV, {}),
    ("H1 blip", "glitch", 1261764306.753, HLV, {}),
]
# Evenly spaced, 1.5 s or more from the events and glitches above: first time, step, count.
QUIET = [
    (1126259449.0, 3.0, 9, HL),
    (1135136338.0, 3.5, 7, HL),
    (1186741844.0, 2.5, 5, HLV),
    (1242459805.4, 4.5, 20, HL),
    (1261764290.0, 4.8, 9, HLV),
]

Case = tuple[dict, dict]  # what it is, and its settings


def cases(name: str, seeds: range) -> Iterator[Case]:
    if name == "events":
        for label, truth, gps, detectors, more in EVENTS:
            settings = {"trigger_time": gps, "detectors": detectors, "data_source": PUBLIC} | more
            yield {"case": label, "truth": truth}, settings
    elif name == "quiet":
        for first, step, count, detectors in QUIET:
            for gps in first + step * np.arange(count):
                settings = {"trigger_time": gps, "detectors": detectors, "data_source": PUBLIC}
                yield {"case": f"{gps:.1f}", "truth": "noise"}, settings
    elif name == "cwb":
        psds = {name: CWB / f"{name}_psd.txt" for name in HL}
        for row in pd.read_csv(CWB / "truth.csv").itertuples():
            settings = {"trigger_time": row.gps_time, "detectors": HL, "data_source": CWB}
            about = {"case": f"{row.gps_time:.3f}", "truth": row.truth, "kind": row.source_and_snr}
            yield about, settings | {"psd_source": psds}
    else:
        for seed in seeds:
            detectors = HLV if seed % 7 == 6 else HL
            psds = {name: "AdV" if name == "V1" else "aLIGO_O4_high" for name in detectors}
            settings = {"trigger_time": 1.3e9, "detectors": detectors, "data_source": "gaussian"}
            truth = "glitch" if name == "glitches" else "signal"
            yield {"case": seed, "truth": truth}, settings | {"psd_source": psds, "seed": seed}


def run(name: str, about: dict, settings: Settings) -> dict:
    began = time.process_time()
    data = prepare(settings)
    rng = np.random.default_rng(settings.seed)
    if name == "glitches":
        about = about | transients.add_glitches(data, rng)
    elif name == "signals":
        about = about | transients.add_signal(data, settings.seed, rng)
    found = analyse(settings, data)
    margin = found.verdict.signal_against_glitch
    return about | {
        "verdict": found.verdict.label,
        "model": found.verdict.model,
        "signal_against_glitch": None if margin is None else round(margin, 2),
        "log_bayes_factors": {
            fit.label: round(score.log_bayes_factor, 2) for fit, score in found.scores.items()
        },
        "unconverged": [fit.label for fit, score in found.scores.items() if not score.converged],
        "error": settings.error,
        "cpu_seconds": round(time.process_time() - began, 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", choices=["events", "quiet", "cwb", "glitches", "signals"])
    parser.add_argument("--models", dest="model_names", default=argparse.SUPPRESS)
    parser.add_argument("--error", type=float, default=argparse.SUPPRESS)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--output", type=Path, default=Path(__file__).parent / "results")
    options = vars(parser.parse_args())
    name, first = options.pop("set"), options.pop("first_seed")
    seeds, path = (
        range(first, first + options.pop("count")),
        options.pop("output") / f"{name}.jsonl",
    )
    logging.getLogger("bilby").setLevel(logging.WARNING)

    path.parent.mkdir(exist_ok=True)
    path.touch()
    done = {json.loads(line)["case"] for line in path.read_text().splitlines()}
    for about, settings in cases(name, seeds):
        if about["case"] not in done:
            row = run(name, about, Settings(**settings, **options, checks="never"))
            with path.open("a") as file:
                print(json.dumps(row), file=file)
    table = pd.read_json(path, lines=True)
    print(pd.crosstab(table.truth, table.verdict))


if __name__ == "__main__":
    main()
