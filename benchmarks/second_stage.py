"""The second stage's cost, its whitening of real noise, and its rates on time that no fold saw.

python -m benchmarks.second_stage DIR [--network lh] [--only cost noise rates loudness]

DIR holds the network's `strain` and `mdc`, and keeps the weights. `loudness` opens the test
waveforms, so it runs only when named.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import signal

import gmmplus
from benchmarks.tables import SHARED
from followup.coherence import log_coherence
from followup.coherence.contest import weigh
from followup.coherence.cut import Cut
from followup.data.strain import any_strain
from followup.data.stretch import PIECE, RATE, whiten
from gmmplus.ranking.second_stage import ATTRIBUTES
from gmmplus.search.ranker import Ranker
from gmmplus.strain.weighing import Weighing
from gmmplus.triggers import read
from gmmplus.triggers.selection import recovered
from tests.gmmplus.rates.test_significance import excess

IFARS = {"1h": 3600, "6h": 21_600, "1d": 86_400}
SNRS = [0, 12, 20, 30, 60, 120, 300, np.inf]
PEAK = """import resource, sys, gmmplus
from gmmplus.search.strain import weighed
from gmmplus.triggers import read
strain, model, seconds, *paths = sys.argv[1:]
found = read(paths, ["frequency[0]", "duration[0]"])
early = found.times.max(axis=1) < found.times.min() + float(seconds)
weighed(found.where(early), gmmplus.load_settings(strain=strain, model=model))
print(max(resource.getrusage(who).ru_maxrss for who in (0, -1)) // 1024)"""


def cost(frames, chunks):
    """CPU time, by the jobs themselves; peak memory for the first 600 s and for all."""
    found = read(chunks, ATTRIBUTES)
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model.npz")
        weighing = Weighing(found, gmmplus.load_settings(strain=[frames / "strain"], model=model))
        seconds = _seconds({job for group in weighing.groups for job in group.blocks})
        hours = len(found.detectors) * np.diff(found.segments).sum() / 3600
        print(f"Reading and whitening: {seconds / hours:.1f} s for a detector's hour")
        jobs = weighing.jobs()
        seconds, count = _seconds(jobs), sum(len(job.load()["names"]) for job in jobs)
        print(f"Weighing: {1e3 * seconds / count:.1f} ms for each of {count} triggers")
    for seconds in ("600", "inf"):
        with tempfile.TemporaryDirectory() as folder:
            words = [sys.executable, "-c", PEAK, frames / "strain", f"{folder}/model.npz", seconds]
            peak = subprocess.run([*words, *chunks], capture_output=True, text=True, check=True)
        print(f"Peak memory for the first {seconds} s: {peak.stdout.strip()} MB")


def _seconds(jobs):
    start = time.process_time()
    for job in jobs:
        job.run()
    return time.process_time() - start


def noise():
    """Raw strain round real events: how white it comes out, and how coherent its slides look."""
    folder, levels, tallest, events, slides = SHARED.parent / "public/noise", [], [], [], []
    for event in pd.read_csv(folder / "events.csv").itertuples():
        values, gains, second = [], [], int(event.gps_time)
        for name in ("L1", "H1"):
            path = folder / f"{name}_{event.event}.hdf5"
            piece = whiten(any_strain([str(path)], name, None, second, PIECE), [-PIECE // 2])
            values.append(piece.values[0, 0])
            gains.append(piece.gains[0])
            own = values[-1][np.isfinite(values[-1])]
            hertz, psd = signal.welch(own, RATE, nperseg=RATE, average="median")
            psd = psd[(hertz >= 24) & (hertz < 424)] * RATE / 2
            levels += list(psd.reshape(-1, 50).mean(axis=1))
            tallest.append(psd.max())
        middle = len(values[0]) // 2 + round((event.gps_time - second) * RATE)
        for shift in [0, *range(2, 8)]:
            cut = [
                x[middle + k - RATE : middle + k + RATE]
                for x, k in zip(values, (shift * RATE, -shift * RATE), strict=True)
            ]
            if np.isfinite(cut).all():
                weights = weigh(Cut(np.array(cut), np.array(gains), 100, 0.05), ("L1", "H1"))
                (slides if shift else events).append(log_coherence(weights[None])[0])
    print(f"Power in 50 Hz, at 5%, 50% and 95%: {np.quantile(levels, [0.05, 0.5, 0.95]).round(2)}")
    print(f"Tallest 1 Hz bin, median and worst: {np.median(tallest):.1f}, {max(tallest):.1f}")
    print(f"log_coherence of {len(slides)} slid noises: at most {max(slides):.1f}")
    print(f"log_coherence of the events: {np.sort(events).round(1)}")


def rates(frames, chunks, signals):
    """Each half of the chunks trains, and the other's slides meet its stored background alone."""
    print(f"| Left out | {' | '.join(f'past {x}: found, due' for x in IFARS)} | worst gap |")
    for own, rest in ((chunks[::2], chunks[1::2]), (chunks[1::2], chunks[::2])):
        settings = gmmplus.load_settings(
            background=own, signal=signals, strain=[frames / "strain"], model=frames / "model.npz"
        )
        model = gmmplus.train(settings)
        stored, found = model.periods[0].calibration, read(rest, model.attributes).slid()
        statistic = Ranker(model.periods[0], settings).of_slides(found)
        seconds, far = found.background_seconds, stored.far(statistic)
        cells = [f"{(far <= 1 / x).sum()}, {seconds / x:.0f}" for x in IFARS.values()]
        table = pd.DataFrame(found.times, columns=["time_L1", "time_H1"])
        ifars = stored.seconds / np.array([5, 10, 20, 50, 100, 200, 500])
        worst = excess(table.assign(far=far, lag=1, slag=0), stored, seconds, ifars)
        print(f"| {len(rest)} chunks | {' | '.join(cells)} | {worst:.2f} of the 99% bound |")


def loudness(frames, folder):
    """The share of signal triggers that pass one day, by injected SNR."""
    places = {name: [frames / name] for name in ("strain", "mdc")}
    runs = {"background": folder / "background", "signal": folder / "wnb"}
    settings = gmmplus.load_settings(**places, **runs, model=frames / "model.npz")
    model = gmmplus.train(settings)
    period = model.periods[0]
    found = recovered(read([folder / "adhoc"], model.attributes))
    tests = Ranker(period, settings).marked(found).triggers
    tests["injected_snr"] = tests["injection"].map(found.injections["snr"])
    for name, rows in (("training bursts", period.signals), ("test waveforms", tests)):
        passes = rows["statistic"] > period.calibration.threshold(IFARS["1d"])
        shares = passes.groupby(pd.cut(rows["injected_snr"], SNRS), observed=True).mean()
        loud = passes[rows["injected_snr"] > 60].mean()
        print(f"{name}: {(100 * shares).round(1).rename(str).to_dict()}; over 60, {100 * loud:.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("frames", type=Path)
    parser.add_argument("--network", default="lh")
    parser.add_argument("--only", nargs="+", default=["cost", "noise", "rates"])
    options = parser.parse_args()
    chunks = sorted((SHARED / options.network).glob("background/wave_*"))
    if "cost" in options.only:
        cost(options.frames, chunks)
    if "noise" in options.only:
        noise()
    if "loudness" in options.only:
        loudness(options.frames, SHARED / options.network)
    if "rates" in options.only:
        rates(options.frames, chunks, SHARED / options.network / "wnb")


if __name__ == "__main__":
    main()
