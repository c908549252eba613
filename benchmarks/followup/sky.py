"""Sky maps: the P-P test, and their areas beside those of dynesty's samples."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import kstest

from benchmarks.followup import Cases
from benchmarks.followup.calibration import PRIORS, fitted
from followup.evidence import evidence, pose
from followup.sky import sky_map
from followup.waveforms import get_model
from tests.followup.simulate import DETECTORS, TRIGGER, inject, noise

INJECTIONS = {"cusp": 80, "sine_gaussian": 80, "bbh": 40}
# With its shape fixed, dynesty can cover the whole sky in minutes.
SHAPE = {"frequency": 120, "Q": 5}
BESIDE = {**SHAPE, "hrss": "LogUniform(1e-23, 1e-21)"}
DYNESTY = {"nlive": 400, "sample": "rwalk", "nact": 2, "dlogz": 0.5}


def level(name: str, seed: int) -> dict[str, Any]:
    """The probability that the map gives to places likelier than the true one."""
    network, truth, found = fitted(name, seed)
    problem = pose(network, get_model(name), PRIORS[name], TRIGGER, 0.1)
    sky = sky_map(problem, found.posterior, seed)
    own = sky.credible_level(*(np.array([truth[key]]) for key in ("ra", "dec")))[0]
    return {"model": name, "level": own, "area": sky.area(0.9)}


def beside(seed: int, engine: str) -> dict[str, Any]:
    """The 90% area of our map, or of ligo.skymap's density estimate of dynesty's samples."""
    from ligo.skymap.kde import Clustered2DSkyKDE
    from ligo.skymap.postprocess import crossmatch

    model, network = get_model("sine_gaussian"), noise(DETECTORS[: 2 + seed % 2], seed, duration=1)
    ra, dec, psi = np.random.default_rng(seed).uniform([0, -1, 0], [6.28, 1, 3.14])
    inject(network, model, SHAPE | {"hrss": 1e-22, "ra": ra, "dec": dec, "psi": psi}, 10)
    found = evidence(
        network, model, trigger_time=TRIGGER, priors=BESIDE, engine=engine, sampler_settings=DYNESTY
    )
    if engine == "dynesty":
        places = found.posterior[["ra", "dec"]].to_numpy()
        estimate = Clustered2DSkyKDE(places, trials=1, max_k=20, jobs=1).as_healpix()
        area = crossmatch(estimate, contours=[0.9]).contour_areas[0]
    else:
        area = sky_map(pose(network, model, BESIDE, TRIGGER, 0.1), found.posterior, seed).area(0.9)
    return {"seed": seed, "engine": engine, "area": area, "ln_b": found.log_bayes_factor}


def cases() -> Cases:
    pairs = [(name, seed) for name, count in INJECTIONS.items() for seed in range(count)]
    found: Cases = {f"level {name} {seed}": partial(level, name, seed) for name, seed in pairs}
    runs = [(seed, engine) for seed in range(5) for engine in ("dynesty", "marginalised")]
    return found | {f"area {x} {seed}": partial(beside, seed, x) for seed, x in runs}


def summary(table: pd.DataFrame) -> pd.DataFrame:
    levels = table.get("level", pd.Series()).dropna()
    if len(levels):
        p_value, inside = kstest(levels, "uniform").pvalue, np.mean(levels < 0.9)
        print(f"{len(levels)} levels: p = {p_value:.2f}, and {inside:.0%} in the 90% region")
    areas = table.reindex(columns=["seed", "engine", "area", "ln_b"]).dropna()
    return areas.pivot(index="seed", columns="engine")
