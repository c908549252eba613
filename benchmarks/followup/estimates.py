"""For every fast model, the engine's time beside an estimate of dynesty's, which was not run."""

import time
from functools import partial
from typing import Any

import pandas as pd

from benchmarks.followup import Cases
from followup.evidence import evidence
from followup.evidence.samplers import bilby_likelihood
from followup.waveforms import get_model, model_names
from tests.followup.simulate import TRIGGER, inject, injection, noise

CALLS = 260_000  # likelihoods: the fewest that any run in `nested` took, on its small patch of sky


def run(name: str) -> dict[str, Any]:
    """SNR 12 in 2 s of H1 and L1 from 20 to 448 Hz, with the default priors."""
    model, network = get_model(name), noise(["H1", "L1"], seed=1)
    inject(network, model, injection(model), 12)
    found = evidence(network, model, trigger_time=TRIGGER, error=0.15)
    likelihood = bilby_likelihood(network, model, time_marginalization=True, priors=found.priors)
    points = found.posterior[:200].assign(geocent_time=network[0].start_time, time_jitter=0.0)
    began = time.process_time()
    for point in points.to_dict("records"):
        likelihood.log_likelihood_ratio(point)
    each = (time.process_time() - began) / len(points)
    return {
        "converged": found.converged,
        "cpu_seconds": found.statistics["cpu_seconds"],
        "dynesty_seconds": each * CALLS,
    }


def cases() -> Cases:
    names = [name for name in model_names() if not name.startswith("supernova")]  # which read files
    return {name: partial(run, name) for name in names if get_model(name).fast}


def summary(table: pd.DataFrame) -> pd.DataFrame:
    return table.set_index("case").assign(gain=lambda rows: rows.dynesty_seconds / rows.cpu_seconds)
