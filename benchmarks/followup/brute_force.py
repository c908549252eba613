"""Every fast model's evidence against a brute-force integral of bilby's likelihood."""

import itertools
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks.followup import Cases
from followup.waveforms import get_model, model_names
from tests.followup.evidence.brute_force import compare
from tests.followup.simulate import DETECTORS, tabulated

# The two farthest cases are measured again, more finely, which would expose a bias.
FARTHEST = ["wavelet 3 0", "ccsn_gaussian_triplet 3 0"]


def cases() -> Cases:
    with tempfile.TemporaryDirectory() as folder:
        options = tabulated(Path(folder))
        models = [get_model(name, **options.get(name, {})) for name in model_names()]
    grid = itertools.product([each for each in models if each.fast], (2, 3), (0, 8, 20, 60))
    first = {
        f"{model.name} {count} {snr}": partial(compare, model, DETECTORS[:count], snr, seed)
        for seed, (model, count, snr) in enumerate(grid)
    }
    return first | {
        f"{case} finer": partial(first[case], error=0.025, repeat=1000) for case in FARTHEST
    }


def summary(table: pd.DataFrame) -> pd.DataFrame:
    """The differences in units of the joint error."""
    table = table.assign(finer=table.case.str.endswith("finer"))
    return table.pivot(index=["finer", "model"], columns=["detectors", "snr"], values="sigmas")
