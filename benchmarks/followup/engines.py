"""The slow checks of the evidence engines, and of the predictive checks that rest on them.

    python -m benchmarks.followup.engines [CHECK ...]

Runs the cases that results/engine_CHECK.jsonl lacks, then sums that file up. Delete it to measure
afresh. Set OMP_NUM_THREADS=1 for the times to mean anything.
"""

import argparse
import logging
from pathlib import Path

import pandas as pd

from benchmarks.followup import (
    brute_force,
    calibration,
    gains,
    nested,
    precessing,
    predictive,
    reconstructions,
    scatter,
    sky,
)

CHECKS = {
    "brute_force": brute_force,
    "scatter": scatter,
    "calibration": calibration,
    "nested": nested,
    "gains": gains,
    "sky": sky,
    "reconstructions": reconstructions,
    "precessing": precessing,
    "predictive": predictive,
}


def _read(file: Path) -> pd.DataFrame:
    return pd.read_json(file, lines=True) if file.exists() else pd.DataFrame({"case": []})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", default=list(CHECKS), help=", ".join(CHECKS))
    parser.add_argument("--only", default="", help="run only the cases whose names contain this")
    arguments = parser.parse_args()
    logging.getLogger("bilby").setLevel(logging.ERROR)
    for name in arguments.checks:
        file = Path(__file__).parent / "results" / f"engine_{name}.jsonl"
        for case, run in CHECKS[name].cases().items():
            if arguments.only in case and case not in set(_read(file).case):
                row = pd.DataFrame([{"case": case} | run()])
                row.to_json(file, orient="records", lines=True, mode="a", double_precision=4)
        print(f"\n{name}\n{CHECKS[name].summary(_read(file)).round(3).to_string()}")


if __name__ == "__main__":
    main()
