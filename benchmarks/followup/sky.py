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
# With its shape fixed, dynesty covers the whole sky in about a quarter of an hour.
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


def beside(seed: int) -> dict[str, Any]:
    """Our map's 90% area, beside dynesty's samples."""
    model, network = get_model("sine_gaussian"), noise(DETECTORS[: 2 + seed % 2], seed, duration=1)
    ra, dec, psi = np.random.default_rng(seed).uniform([0, -1, 0], [6.28, 1, 3.14])
    inject(network, model, SHAPE | {"hrss": 1e-22, "ra": ra, "dec": dec, "psi": psi}, 10)
    fit = partial(evidence, network, model, trigger_time=TRIGGER, priors=BESIDE)
    ours, theirs = fit(error=0.02), fit(engine="dynesty", sampler_settings=DYNESTY)
    sky = sky_map(pose(network, model, BESIDE, TRIGGER, 0.1), ours.posterior, seed)
    places = theirs.posterior[["ra", "dec"]].to_numpy()
    return {
        "area": sky.area(0.9),
        "dynesty_area": _area_of_samples(places),
        "area_of_our_samples": _area_of_samples(ours.posterior[["ra", "dec"]].to_numpy()),
        "dynesty_inside": np.mean(sky.credible_level(*places.T) < 0.9),
        "ln_b": ours.log_bayes_factor,
        "dynesty_ln_b": theirs.log_bayes_factor,
    }


def _area_of_samples(places: np.ndarray) -> float:
    """By ligo.skymap's density estimate."""
    from ligo.skymap.kde import Clustered2DSkyKDE
    from ligo.skymap.postprocess import crossmatch

    estimate = Clustered2DSkyKDE(places, trials=1, max_k=20, jobs=1).as_healpix()
    return crossmatch(estimate, contours=[0.9]).contour_areas[0]


def cases() -> Cases:
    pairs = [(name, seed) for name, count in INJECTIONS.items() for seed in range(count)]
    found: Cases = {f"level {name} {seed}": partial(level, name, seed) for name, seed in pairs}
    return found | {f"dynesty {seed}": partial(beside, seed) for seed in range(5)}


def summary(table: pd.DataFrame) -> pd.DataFrame:
    levels = table.get("level", pd.Series()).dropna()
    if len(levels):
        p_value, inside = kstest(levels, "uniform").pvalue, np.mean(levels < 0.9)
        print(f"{len(levels)} levels: p = {p_value:.2f}, and {inside:.0%} in the 90% region")
    return table[table.case.str.startswith("dynesty")].dropna(axis=1).set_index("case")
