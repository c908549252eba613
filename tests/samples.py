"""The cWB files in tests/data, and altered copies of them."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import uproot

import gmmplus
from gmmplus.features import ensemble_features, paper_features
from gmmplus.triggers import read
from gmmplus.triggers.expressions import attributes_of
from gmmplus.triggers.paths import companion

DEMO = Path(__file__).parent / "data"
BACKGROUND, WNB, ADHOC = DEMO / "background", DEMO / "wnb", DEMO / "adhoc"
CHUNKS = sorted(BACKGROUND.glob("wave_*"))
ATTRIBUTES = attributes_of(*ensemble_features(2), *paper_features(2))
PLANTED = [1238400213.972, 1238403376.993, 1238415388.168]
SECONDS = 358_800  # of slides in a chunk
SMALL = {"signal_components": [3, 5], "background_components": [4, 6]}

BRANCHES = ["run", "time", "lag", "slag", "type", "factor", "frequency"]
BRANCHES += sorted({name.partition("[")[0] for name in ATTRIBUTES})


def write_tree(path, name, branches):
    with uproot.recreate(path) as file:
        file.mktree(name, {key: (v.dtype, v.shape[1:]) for key, v in branches.items()})
        if len(branches["run"]):
            file[name].extend(branches)


def altered(folder, change=lambda branches: None, name="wave_X.M1.root", source=CHUNKS[0]):
    """A chunk and its livetime, with `change` made to the branches."""
    with uproot.open(source) as file:
        branches = file["waveburst"].arrays(BRANCHES, library="np")
    change(branches)
    write_tree(folder / name, "waveburst", branches)
    shutil.copyfile(companion(source, "live"), companion(folder / name, "live"))
    return folder / name


def as_table(paths):
    """The triggers as another search might tabulate them."""
    triggers = read(paths, ATTRIBUTES).triggers
    slag, lag = np.divmod(triggers["slide"], 10**6)
    table = {"time_L1": triggers["time[0]"], "time_H1": triggers["time[1]"]}
    table |= {"lag": lag, "slag": slag} | {
        name: triggers[name].astype(float) for name in ATTRIBUTES
    }
    return pd.DataFrame(table | dict(triggers.filter(["injection_time"])))


def tables(paths, renumber=True):
    """Background runs as one table and its `live_` table."""
    found = read(paths, ATTRIBUTES)
    table, live = as_table(paths), found.livetime
    slag, lag = np.divmod(live["slide"], 10**6)
    live = live.assign(lag=lag, slag=slag, **{"stop[0]": live["start[0]"] + live["span"]})
    table["run"], live["run"] = (
        rows["run"] + 100 * renumber * rows["file"] for rows in (found.triggers, live)
    )
    return table, live[["run", "lag", "slag", "live", "start[0]", "start[1]", "stop[0]"]]


def write(path, table, live=None):
    path.parent.mkdir(exist_ok=True)
    table.to_parquet(path)
    if live is not None:
        live.to_parquet(companion(path, "live"))
    return path


def later(table, seconds):
    """Triggers or their livetime, at another time."""
    clocks = table.filter(regex=r"time_|start|stop")
    return table.assign(**clocks + seconds)


def train(**settings):
    defaults = {"background": BACKGROUND, "signal": WNB, **SMALL}
    return gmmplus.train(gmmplus.load_settings(**defaults | settings))
