"""The evidence for a signal model against Gaussian noise: two engines behind one function."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from bilby.core.prior import Uniform
from bilby.core.sampler import get_implemented_samplers
from bilby.gw.detector import Interferometer

from followup.errors import FollowupError
from followup.evidence.bank import Bank, bank_evidence, suits_bank
from followup.evidence.marginalised import marginalise
from followup.evidence.problem import (
    LEAST_ALLOWED,
    MARGINALISED,
    Evidence,
    Fit,
    Problem,
    Score,
    Scores,
)
from followup.evidence.samplers import sample
from followup.network import Band, Network
from followup.waveforms import Model, Priors

__all__ = ["Evidence", "Fit", "Score", "Scores", "evidence", "get_engine"]


@dataclass(frozen=True)
class Engine:
    """What a name in the settings stands for."""

    marginalises: bool  # the models that suit the fast engine
    sampler: str | None  # bilby's, for the rest; with none, they are marginalised too
    for_glitches: str = "auto"  # the engine of the fits that only feed the test of coherence

    def sampler_for(self, model: Model, priors: Priors | None, band: Band) -> str | None:
        """None is the fast engine, which suits a precessing binary once its angles are fixed."""
        suits = self.marginalises and (model.fast or suits_bank(model, priors, band))
        return None if suits else self.sampler


def get_engine(name: str) -> Engine:
    engines = {"auto": Engine(True, "dynesty"), MARGINALISED: Engine(True, None, MARGINALISED)}
    engines |= {sampler: Engine(False, sampler) for sampler in get_implemented_samplers()}
    if name not in engines:
        raise FollowupError(f"There is no engine {name!r}. Choose from {', '.join(engines)}.")
    return engines[name]


def evidence(
    interferometers: Sequence[Interferometer],
    model: Model,
    *,
    trigger_time: float,
    time_window: float = 0.1,
    priors: Priors | None = None,
    engine: str = "auto",
    error: float = 0.05,
    seed: int = 0,
    max_waveforms: int = 60_000,
    sampler_settings: Mapping[str, Any] | None = None,
    bank: Bank | None = None,
    guide: pd.DataFrame | None = None,
) -> Evidence:
    """Weigh `model` against Gaussian noise, for an arrival within `time_window` s of the trigger.

    `priors` override the model's defaults. `engine` is `marginalised`, the name of one of bilby's
    samplers, or `auto` for the first where it suits the model and dynesty elsewhere. The
    marginalised engine refines until ln B has the standard `error`, and gives up after
    `max_waveforms`. It first tries a `bank`, or starts near a `guide`: the posterior of data that
    differ only in their noise. `sampler_settings` go to `bilby.run_sampler`.
    """
    began = time.process_time()
    network = Network(interferometers)
    problem = pose(network, model, priors, trigger_time, time_window)
    if sampler := get_engine(engine).sampler_for(model, priors, network.band):
        found = sample(problem, sampler, seed, sampler_settings or {})
    else:
        rng = np.random.default_rng(seed)
        if not (bank and (found := bank_evidence(bank, problem, error, rng)).converged):
            found = marginalise(problem, error, max_waveforms, rng, guide)
    found.statistics["cpu_seconds"] = time.process_time() - began
    return found


def pose(
    network: Network, model: Model, priors: Priors | None, trigger_time: float, time_window: float
) -> Problem:
    _check(network, trigger_time, time_window)
    prior, allows = model.prior(priors, network.band), model.constraint(priors, network.band)
    window = trigger_time - time_window, trigger_time + time_window
    prior["geocent_time"] = Uniform(*window, name="geocent_time")
    if (problem := Problem(network, model, prior, allows)).allowed_share < LEAST_ALLOWED:
        raise FollowupError(
            f"The constraints leave under {LEAST_ALLOWED:.0%} of {model.name}'s prior. "
            "Narrow the priors themselves."
        )
    return problem


def _check(network: Network, trigger_time: float, time_window: float) -> None:
    grids = {(each.start_time, each.duration, each.sampling_frequency) for each in network}
    if len(grids) != 1:
        raise FollowupError("Give one or more detectors with the same start, duration and rate.")
    start, duration, _ = grids.pop()
    if not start <= trigger_time - time_window < trigger_time + time_window <= start + duration:
        raise FollowupError(
            f"time_window must be positive, and {trigger_time:.3f} ± {time_window:g} s must lie "
            f"within the data, which run from {start:.3f} to {start + duration:.3f}."
        )
    for each in network:
        band = each.frequency_mask
        psd = each.power_spectral_density_array[band]
        usable = np.isfinite(each.frequency_domain_strain[band]) & (psd > 0)
        if not usable.all() or np.isfinite(psd).sum() < 2:
            raise FollowupError(
                f"{each.name} needs finite strain and a positive PSD from "
                f"{each.minimum_frequency:g} to {each.maximum_frequency:g} Hz."
            )
