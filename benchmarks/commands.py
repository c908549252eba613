"""Time every command of the search, on small inputs and on large or awkward ones.

python -m benchmarks.commands [CASE...]
"""

import shlex
import sys
import tempfile
from pathlib import Path

import numpy as np
import yaml

from benchmarks import tables
from benchmarks.timing import GMMPLUS, command
from gmmplus.features import ensemble_features

DEMO = Path(__file__).resolve().parents[1] / "tests" / "data"


def configure(folder, **settings):
    text = yaml.safe_dump({k: str(v) if isinstance(v, Path) else v for k, v in settings.items()})
    (folder / "gmmplus.yaml").write_text(text)


def start(folder):
    """The bundled files: 4,000 background triggers"""
    configure(folder, background=DEMO / "background", signal=DEMO / "wnb")
    (folder / "demo").symlink_to(DEMO)
    yield from ["--help", "inspect demo/background", "train", "score demo/background"]
    yield from ["sensitivity demo/adhoc", "report"]


def jobs(folder):
    """5,000 per-job files"""
    tables.write_jobs(folder / "jobs", 5000)
    configure(folder, background=DEMO / "background", signal=DEMO / "wnb")
    command(GMMPLUS, "train", folder=folder)
    yield from ["inspect jobs", "score jobs"]


def network(folder):
    """Three detectors: 1,100 background triggers"""
    (folder / "lhv").symlink_to(tables.SHARED / "lhv")
    configure(folder, background="lhv/background", signal="lhv/wnb")
    yield from ["train", "score lhv/background", "report"]


def features(folder):
    """20 features: 340,000 background triggers"""
    background, signal = tables.write_run(folder)
    more = ["frequency[0]", "frequency[1]", "rho[0]", "size[0]", "volume[0]", "Lveto[1]", "snr[0]"]
    formulas = [*ensemble_features(2), *(f"log({name})" for name in more)]
    configure(folder, background=background, signal=signal, features=formulas)
    yield from ["train", f"score {background.name}", "report"]


def components(folder):
    """500 components, the paper's recipe: 340,000 background triggers"""
    background, signal = tables.write_run(folder)
    counts = {"signal_components": 500, "background_components": 500}
    configure(folder, background=background, signal=signal, recipe="paper", **counts)
    yield from ["train", f"score {background.name} --all-lags", "report"]


def million(folder):
    """A million background triggers, 100,000 veto segments and 300 known events"""
    background, signal = tables.write_run(folder, scale=3)
    times = np.random.default_rng(0).uniform(1238400000, 1238420000, (100_000, 1))
    np.savetxt(folder / "vetoes.txt", times + np.array([0, 1e-3]), "%.4f")
    np.savetxt(folder / "events.txt", times[:300], "%.2f")
    lists = {"vetoes": "vetoes.txt", "known_events": "events.txt"}
    counts = {"signal_components": 8, "background_components": 8}  # so that files are the work
    configure(folder, background=background, signal=signal, **lists, **counts)
    (folder / "adhoc").symlink_to(tables.SHARED / "lh/adhoc")
    yield from [f"inspect {background.name}", "train"]
    for suffix in ("parquet", "h5", "root", "tex", "csv"):
        yield f"score {background.name} --all-lags --output candidates.{suffix}"
    yield from ["sensitivity adhoc --compare rho[0]", "report", "inspect candidates.csv"]


def injections(folder):
    """500,000 injections of 50 waveforms, with continuous amplitudes"""
    tables.write_injections(folder / "adhoc", 500_000, 50)
    configure(folder, background=DEMO / "background", signal=DEMO / "wnb")
    command(GMMPLUS, "train", folder=folder)
    yield from ["sensitivity adhoc", "report"]


def paper(folder):
    """A million background triggers and 500,000 injections"""
    background, signal = tables.write_run(folder, scale=3)
    tables.write_injections(folder / "adhoc", 500_000, 50)
    counts = {"signal_components": 8, "background_components": 8}
    configure(folder, background=background, signal=signal, **counts)
    command(GMMPLUS, "train", folder=folder)
    command(GMMPLUS, "score", background.name, folder=folder)
    yield from ["sensitivity adhoc", "report", f"export {background.name} --output exported"]


CASES = {
    case.__name__: case
    for case in (start, jobs, network, features, components, million, injections, paper)
}

if __name__ == "__main__":
    print("| Input | Command | Wall (s) | CPU (s) | Peak (GB) |\n|---|---|---|---|---|")
    for name in sys.argv[1:] or CASES:
        title = CASES[name].__doc__
        with tempfile.TemporaryDirectory() as scratch:
            for line in CASES[name](Path(scratch)):
                cost = command(GMMPLUS, *shlex.split(line), folder=scratch)
                print(
                    "| {} | `{}` | {:.1f} | {:.1f} | {:.2f} |".format(title, line, *cost),
                    flush=True,
                )
                title = ""
