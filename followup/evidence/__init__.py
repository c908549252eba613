"""The evidence for a signal model against Gaussian noise: two engines behind one function."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from bilby.gw.detector import Interferometer, InterferometerList

from followup.errors import FollowupError
from followup.evidence.bank import Bank, suits_bank
from followup.evidence.bank_average import average
from followup.evidence.marginalised import marginalise
from followup.evidence.result import Evidence
from followup.evidence.samplers import sample
from followup.waveforms.model import Band, Model, Priors, band_of

__all__ = ["Evidence", "default_engine", "evidence"]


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
    network = _checked(interferometers, trigger_time, time_window)
    prior = model.timed_prior(priors, band_of(network), trigger_time, time_window)
    if engine == "auto":
        engine = default_engine(model, priors, band_of(network))
    if engine == "marginalised":
        rng = np.random.default_rng(seed)
        estimate = average(bank, network, model, prior, error, rng) if bank else None
        if not (estimate and estimate.converged):
            estimate = marginalise(network, model, prior, error, max_waveforms, rng, guide)
    else:
        estimate = sample(network, model, prior, engine, seed, sampler_settings or {})
    estimate.statistics["cpu_seconds"] = time.process_time() - began
    noise = -sum(each.inner_product(each.frequency_domain_strain).real for each in network) / 2
    return Evidence(**vars(estimate), engine=engine, priors=prior, log_noise_evidence=float(noise))


def default_engine(model: Model, priors: Priors | None, band: Band) -> str:
    """What `auto` stands for. A precessing binary is fast once its sky and angles are fixed."""
    return "marginalised" if model.fast or suits_bank(model, priors, band) else "dynesty"


def _checked(
    interferometers: Sequence[Interferometer], trigger_time: float, time_window: float
) -> InterferometerList:
    grids = {(each.start_time, each.duration, each.sampling_frequency) for each in interferometers}
    if len(grids) != 1:
        raise FollowupError("Give one or more detectors with the same start, duration and rate.")
    start, duration, _ = grids.pop()
    if not start <= trigger_time - time_window < trigger_time + time_window <= start + duration:
        raise FollowupError(
            f"time_window must be positive, and {trigger_time:.3f} ± {time_window:g} s must lie "
            f"within the data, which run from {start:.3f} to {start + duration:.3f}."
        )
    for each in interferometers:
        band = each.frequency_mask
        psd = each.power_spectral_density_array[band]
        usable = np.isfinite(each.frequency_domain_strain[band]) & (psd > 0)
        if not usable.all() or np.isfinite(psd).sum() < 2:
            raise FollowupError(
                f"{each.name} needs finite strain and a positive PSD from "
                f"{each.minimum_frequency:g} to {each.maximum_frequency:g} Hz."
            )
    return InterferometerList(list(interferometers))
