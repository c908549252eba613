"""Verdicts on cases whose truth is known.

    python -m benchmarks.followup.verdicts SET [--models cusp,bbh] [--count N] [--first-seed N]

The sets are events, quiet, cwb, and five that are injected in real noise: pairs, blips, lone,
signals and beside. Each case is added to results/SET.jsonl as it ends, and is not run again: delete
that file to measure afresh. Seeds from 10,000 are for tuning, and draw the glitches that the prior
knows.
"""

import argparse
import json
import logging
import time
from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np
import pandas as pd

from benchmarks.followup.fit_glitches import KOI_FISH
from followup.analysis import analyse, cleaned, load
from followup.settings import Settings
from tests.followup import transients

PUBLIC, CWB = Path("../shared/public/strain"), Path("../shared/cwb/strain")
NOISE, FITS = Path("../shared/public/noise"), Path("../shared/public/glitches/fits.csv")
BLIPS = FITS.with_name("blips.npz")
GLITCHES, SIGNALS = ("pairs", "blips", "lone"), ("signals", "beside")
TUNING = 10_000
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
        for row in pd.read_csv(NOISE / "events.csv").itertuples():
            yield {"case": row.event, "truth": "signal"}, _in_noise(row.event, row.gps_time)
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
            truth = "glitch" if name in GLITCHES else "signal"
            yield {"case": seed, "truth": truth}, real_noise(seed) | {"seed": seed}


def _in_noise(event: str, times: float | dict) -> dict:
    sources = {name: NOISE / f"{name}_{event}.hdf5" for name in HL}
    return {"trigger_time": times, "detectors": HL, "data_source": sources}


def real_noise(seed: int) -> dict:
    """A slide of the strain round an event, with that event in neither segment."""
    rng = np.random.default_rng([1, seed])
    events = pd.read_csv(NOISE / "events.csv").query("seconds > 40")
    event = events.sample(weights="seconds", random_state=rng).iloc[0]
    with h5py.File(NOISE / f"H1_{event.event}.hdf5") as file:
        start = next(iter(file.values())).attrs["x0"]
    times = start + rng.random() + np.arange(9, event.seconds - 4)
    times = times[(times < event.gps_time - 4) | (times > event.gps_time + 8)]
    return _in_noise(event.event, dict(zip(HL, rng.choice(times, 2), strict=True)))


def real_glitch(detector: str, least: float, seed: int, rng: np.random.Generator) -> pd.Series:
    fits = pd.read_csv(FITS)[int(seed < TUNING) :: 2]
    fits = fits[(fits.ifo == detector) & (fits.snr >= least)]
    weights = np.where(fits.kind == "Koi_Fish", KOI_FISH, 1)
    return fits.sample(weights=weights, random_state=rng).iloc[0]


def run(name: str, about: dict, settings: Settings) -> dict:
    began = time.process_time()
    data, seed = load(settings), settings.seed
    rng = np.random.default_rng([len(name), seed])
    if name in SIGNALS:
        about = about | transients.add_signal(data, seed, rng)
    if name == "beside":
        own, delay = rng.integers(2), rng.choice([-1, 1]) * 0.05 * 80 ** rng.random()
        fit = real_glitch(HL[own], 20, seed, rng)
        # The segment ends 1.25 s after the trigger, and a later glitch would wrap round.
        transients.add_glitch(data, own, fit, delay := delay if delay < 0.8 else -delay)
        about |= {"glitch": fit.kind, "glitch_snr": fit.snr, "delay": round(delay, 3)}
    if name in GLITCHES:
        fits, lag = [real_glitch(each, 8, seed, rng) for each in HL], rng.uniform(-0.005, 0.005)
        placed = {own: fits[own] for own in ([seed % 2] if name == "lone" else [0, 1])}
        for own, fit in placed.items():
            if name == "blips":  # they take only their SNRs from the fits
                shape = rng.choice(np.load(BLIPS)[HL[own]])
                transients.add_whitened(data, own, shape, fit.snr, lag * (-1) ** own)
            else:
                transients.add_glitch(data, own, fit, lag * (-1) ** own)
        kind = "generated" if name == "blips" else " + ".join(x.kind for x in placed.values())
        about = about | {"kind": kind, "snrs": [x.snr for x in placed.values()]}
    data = cleaned(settings, data)
    found = analyse(settings, data)
    margin = found.verdict.signal_against_glitch
    return about | {
        "verdict": found.verdict.label,
        "model": found.verdict.model,
        "removed": data.glitches,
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
    parser.add_argument("set", choices=["events", "quiet", "cwb", *GLITCHES, *SIGNALS])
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
