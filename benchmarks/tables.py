"""Observing-run-sized cWB files for timing, resampled from a small run's triggers."""

from pathlib import Path

import numpy as np
import pandas as pd
import uproot

from gmmplus.features import ensemble_features
from gmmplus.triggers import read
from gmmplus.triggers.expressions import attributes_of
from gmmplus.triggers.paths import companion, find

SHARED = Path(__file__).resolve().parents[2] / "shared" / "cwb"
BACKGROUND, SIGNAL = 340_000, 58_000
JITTER = 0.05  # the scatter of each attribute's logarithm

JITTERED = "rho ecor netcc neted norm penalty Qveto Lveto snr frequency size volume".split()  # noqa: SIM905
COPIED = ["run", "time", "lag", "slag", "type", "factor"]


def load(folder, tree, names):
    files = find([folder])
    if tree == "liveTime":
        files = [companion(file, "live") for file in files]
    parts = [uproot.open(file)[tree].arrays(names, library="np") for file in files]
    for k, part in enumerate(parts):
        part["run"] = part["run"] + 100 * k
    return {name: np.concatenate([part[name] for part in parts]) for name in names}


def jittered(branches, rows, rng):
    copy = {name: values[rows] for name, values in branches.items()}
    for name in JITTERED:
        noise = np.exp(JITTER * rng.standard_normal(copy[name].shape, np.float32))
        values = copy[name].astype(np.float32)
        copy[name] = 1 - (1 - values) * noise if name == "netcc" else values * noise
    return copy


def write(path, **trees):
    with uproot.recreate(path) as file:
        for name, branches in trees.items():
            file.mktree(name, {key: (v.dtype, v.shape[1:]) for key, v in branches.items()})
            for first in range(0, len(branches["run"]), 100_000):
                file[name].extend({key: v[first : first + 100_000] for key, v in branches.items()})


def write_run(folder, scale=1, seed=0, delay=0.0):
    """A merged background and a simulation. Each copy of a trigger keeps its slide and its job.

    So a split by slide or by time divides the originals, and no copy sits on both sides of it.
    """
    rng = np.random.default_rng(seed)
    folder.mkdir(parents=True, exist_ok=True)
    wave = load(SHARED / "lh/background", "waveburst", [*JITTERED, *COPIED])
    live = load(
        SHARED / "lh/background", "liveTime", ["run", "live", "lag", "slag", "start", "stop"]
    )
    for times in (wave["time"], live["start"], live["stop"]):
        times[:, :2] += delay
    rows = np.sort(rng.integers(len(wave["run"]), size=scale * BACKGROUND))
    live["live"] = live["live"] * len(rows) / len(wave["run"])
    write(folder / "wave_BKG.M1.root", waveburst=jittered(wave, rows, rng))
    write(folder / "live_BKG.M1.root", liveTime=live)

    wave = load(SHARED / "lh/wnb", "waveburst", [*JITTERED, *COPIED])
    near = np.flatnonzero(np.abs(wave["time"][:, 0] - wave["time"][:, 2]) < 0.1)
    wave = jittered(wave, np.sort(rng.choice(near, scale * SIGNAL)), rng)
    wave["factor"] = np.arange(len(wave["run"]), dtype=np.float32)  # each copy is one injection
    mdc = {name: wave[name] for name in ("run", "factor")}
    mdc |= {"time": wave["time"][:, 2:], "snr": np.sqrt(wave["snr"])}
    mdc |= {"strain": np.full(len(wave["run"]), 1e-22), "name": np.zeros(len(wave["run"]), np.int8)}
    write(folder / "wave_WNB.M1.root", waveburst=wave)
    write(folder / "mdc_WNB.M1.root", mdc=mdc)
    return folder / "wave_BKG.M1.root", folder / "wave_WNB.M1.root"


def write_jobs(folder, count):
    """Per-job background files: one real job with all its numeric branches, at `count` times."""
    folder.mkdir(parents=True, exist_ok=True)
    merged = find([SHARED / "lh/background"])[0]
    trees, clocks = {}, []
    run = read([merged]).triggers.query("slide == 0")["run"].iloc[0]
    for name, path in (("waveburst", merged), ("liveTime", companion(merged, "live"))):
        tree = uproot.open(path)[name]
        branches = tree.arrays(filter_branch=lambda b: b.classname == "TBranch", library="np")
        trees[name] = {key: v[branches["run"] == run] for key, v in branches.items()}
    template = folder / "template"
    with uproot.recreate(template) as file:
        for name, branches in trees.items():
            tree = file.mktree(name, {key: (v.dtype, v.shape[1:]) for key, v in branches.items()})
            for key in ["time"] if name == "waveburst" else ["start", "stop"]:
                tree[key].compression = None  # so that each copy's times can be put in place
                clocks.append(branches[key].astype(">f8"))
            tree.extend(branches)
    original = template.read_bytes()
    template.unlink()
    for job in range(count):
        data = original
        for times in clocks:
            later = np.where(times > 0, times + 1e6 + 1200 * job, 0).astype(">f8")
            data = data.replace(times.tobytes(), later.tobytes())
        (folder / f"wave_BKG_job{job}.root").write_bytes(data)


def write_injections(folder, count, waveforms):
    """A simulation as plain tables, with continuous amplitudes and the louder half found."""
    rng = np.random.default_rng(0)
    folder.mkdir(parents=True, exist_ok=True)
    times = 1.25e9 + 20.0 * np.arange(count)
    hrss = 10 ** rng.uniform(-22.5, -20.5, count)
    names = np.array([f"SG{70 + 15 * k}Q9" for k in range(waveforms)])[
        rng.integers(waveforms, size=count)
    ]
    mdc = pd.DataFrame({"injection_time": times, "waveform": names, "hrss": hrss})
    mdc.to_parquet(folder / "mdc_ADHOC.parquet")
    times = times[hrss * rng.lognormal(0, 0.5, count) > 3e-22]
    signals = read([SHARED / "lh/wnb"], attributes_of(*ensemble_features(2))).triggers
    signals = signals.sample(len(times), replace=True, random_state=0)
    signals = signals.drop(columns=["run", "factor", "time[0]", "time[1]"])
    signals = signals.assign(time_L1=times, time_H1=times, injection_time=times)
    signals.to_parquet(folder / "wave_ADHOC.parquet", index=False)
