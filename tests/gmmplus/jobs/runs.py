"""A small run of each long command, and its results in a form that can be compared."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import yaml

from gmmplus.jobs import Job
from tests.samples import ADHOC, BACKGROUND, DEMO, PLANTED, SMALL, WNB

INCIDENTAL = ["cpu_seconds", "sampling_time", "outdir"]


def commands(folder, model, demo=DEMO):
    """Write the configs into `folder`. Each command then writes to `out`, in the working folder."""
    background, signal, injections = (str(demo / each.name) for each in (BACKGROUND, WNB, ADHOC))
    recipe = {
        "detectors": ["L1", "H1"],
        "data_source": str(demo / "strain"),
        "psd_source": {name: str(demo / "strain" / f"{name}_psd.txt") for name in ("L1", "H1")},
        "model_names": ["cusp"],
        "duration": 2,
        "maximum_frequency": 250,
        "error": 0.5,
    }
    checks = {"checks": "always", "replicates": 20}
    configs = {
        "search": {"background": background, "signal": signal, **SMALL},
        "followup": recipe | {"trigger_time": PLANTED[0], **checks},
        "handover": recipe | {"top": 3, "model_names": ["cusp", "kink"], **checks},
        "campaign": recipe
        | {
            "data_source": "gaussian",
            "injections": [{"label": '=1+1 "$(x)" <script>', "model": "cusp", "snr": 8}],
            "realisations": 4,
            "batch_size": 2,
        },
    }
    paths = {name: folder / f"{name}.yaml" for name in configs}
    for name, config in configs.items():
        paths[name].write_text(yaml.safe_dump(config))
    score = ["score", background, "--model", model, "--output", "out/candidates.csv"]
    words = {
        "train": ["train", "--config", paths["search"], "--output", "out/model.npz"],
        "score": [*score, "--all-lags", "--output", "out/candidates.h5"],
        "sensitivity": ["sensitivity", injections, "--model", model, "--output", "out/hrss.csv"],
        "followup": ["followup", paths["followup"], "--output", "out"],
        "handover": [*score, "--followup", paths["handover"]],
        "campaign": ["campaign", paths["campaign"], "--output", "out"],
    }
    return {name: list(map(str, each)) for name, each in words.items()}


def run_in_sandbox(job, sandbox):
    """As on a cluster, the job gets its inputs alone, and its arguments as JSON."""

    def copy(names, source, target):
        for name in names:
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source / name, target / name)

    copy(job.inputs, job.folder, sandbox)
    Job.from_json(sandbox, json.loads(json.dumps(job.as_json(job.folder)))).run()
    copy(job.outputs, sandbox, job.folder)


def results(folder):
    """Each result in `folder`, read to its end, without how long it took or where it ran."""
    paths = {path.relative_to(folder): path for path in folder.rglob("*") if path.is_file()}
    return {
        str(name): _READERS[path.suffix](path)
        for name, path in paths.items()
        if not {"dag", "staged", "model-folds"} & set(name.parts) and name.name[0] != "."
    }


def differing(found, expected):
    """The names of those results found that are not as expected."""
    return sorted(name for name in found if found[name] != expected.get(name))


def _json(path):
    def essential(entry):
        return {key: value for key, value in entry.items() if key not in INCIDENTAL}

    return json.dumps(json.loads(path.read_bytes(), object_hook=essential))


def _table(table):
    return table.drop(columns=INCIDENTAL, errors="ignore").to_csv()


def _arrays(path):
    with np.load(path) as file:
        return {name: file[name].tolist() for name in file}


def _hdf5(path):
    with h5py.File(path) as file:
        file.visit((names := []).append)
        sets = [name for name in names if isinstance(file[name], h5py.Dataset)]
        return {name: repr(file[name][()].tolist()) for name in sets}


_READERS = {
    ".fits": Path.read_bytes,
    ".json": _json,
    ".csv": lambda path: _table(pd.read_csv(path)),
    ".parquet": lambda path: _table(pd.read_parquet(path)),
    ".npz": _arrays,
    ".h5": _hdf5,
    ".html": lambda path: path.read_text().rstrip().endswith("</html>"),
    ".png": Path.read_bytes,
}
