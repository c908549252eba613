"""For every fast model, the engine's time beside dynesty's, with the default priors and whole sky.

dynesty is stopped once it has had LIMIT times the engine's time, so such a gain is a lower bound.
"""

import io
import signal
import time
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.followup import Cases
from followup.evidence import evidence
from followup.waveforms import get_model
from tests.followup.simulate import TRIGGER, fast_models, inject, injection, noise

LIMIT = 210
ERROR = 0.15  # about what dynesty's 600 live points give


class Stopped(BaseException):
    pass


def _stop(*_: object) -> None:
    raise Stopped


def run(name: str) -> dict[str, Any]:
    """SNR 12 in 2 s of H1 and L1 from 20 to 448 Hz."""
    model, network = get_model(name), noise(["H1", "L1"], seed=1)
    inject(network, model, injection(model), 12)
    fit = partial(evidence, network, model, trigger_time=TRIGGER)
    runs = [fit(error=ERROR, seed=seed) for seed in range(3)]
    own = np.median([each.statistics["cpu_seconds"] for each in runs])
    signal.signal(signal.SIGPROF, _stop)
    signal.setitimer(signal.ITIMER_PROF, LIMIT * own)
    began, theirs = time.process_time(), None
    try:
        with redirect_stdout(None), redirect_stderr(io.StringIO()):  # dynesty reports being stopped
            theirs = fit(engine="dynesty").log_bayes_factor
    except Stopped:
        pass
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return {
        "converged": all(each.converged for each in runs),
        "ln_b": runs[0].log_bayes_factor,
        "cpu_seconds": own,
        "dynesty_ln_b": theirs,  # blank if it was stopped
        "dynesty_seconds": time.process_time() - began,
    }


def cases() -> Cases:
    return {name: partial(run, name) for name in fast_models()}


def summary(table: pd.DataFrame) -> pd.DataFrame:
    return table.set_index("case").assign(gain=lambda rows: rows.dynesty_seconds / rows.cpu_seconds)
