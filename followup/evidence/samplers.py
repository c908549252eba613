"""The reference engine: bilby's likelihood, explored by any of bilby's samplers."""

import copy
import tempfile
from collections.abc import Mapping
from typing import Any

import bilby
import joblib
import numpy as np
import pandas as pd
from bilby.core.prior import PriorDict
from bilby.gw.detector import InterferometerList
from bilby.gw.likelihood import GravitationalWaveTransient

from followup.checkpoints import checkpointing
from followup.errors import FollowupError
from followup.evidence.result import Estimate, with_snrs
from followup.waveforms.model import Model, band_mask

MAX_SAMPLES = 2000  # each needs its arrival time drawn afterwards, by a long FFT
DEFAULTS = {"dynesty": {"nlive": 600, "check_point_plot": False, "print_progress": False}}


class _Generator(bilby.gw.WaveformGenerator):
    """Hands a model to bilby, which would otherwise read its parameters off a signature."""

    def __init__(self, interferometers: InterferometerList, model: Model) -> None:
        first = interferometers[0]
        super().__init__(
            first.duration, first.sampling_frequency, first.start_time, lambda frequencies: None
        )
        self.model = model
        self.band = band_mask(interferometers)
        self.frequency_domain_source_model = None  # a lambda cannot go to a sampler's pool

    def frequency_domain_strain(self, parameters: Mapping[str, float]) -> dict[str, np.ndarray]:
        return self.model.modes(self.frequency_array, self.band, parameters)


def bilby_likelihood(
    interferometers: InterferometerList, model: Model, **settings: Any
) -> GravitationalWaveTransient:
    """bilby's own likelihood for `model`; `settings` go to its constructor."""
    generator = _Generator(interferometers, model)
    return GravitationalWaveTransient(interferometers, generator, **settings)


def check_engine(name: str) -> None:
    if name in ("auto", "marginalised"):
        return
    if name not in (known := bilby.core.sampler.get_implemented_samplers()):
        raise FollowupError(
            f"There is no engine {name!r}. Choose from auto, marginalised, {', '.join(known)}."
        )


def sample(
    interferometers: InterferometerList,
    model: Model,
    prior: PriorDict,
    sampler: str,
    seed: int,
    settings: Mapping[str, Any],
) -> Estimate:
    """Run `sampler` with the arrival time marginalised; `settings` go to `bilby.run_sampler`."""
    check_engine(sampler)
    sampled = copy.deepcopy(prior)  # bilby swaps the time for a jitter, in place
    likelihood = bilby_likelihood(interferometers, model, time_marginalization=True, priors=sampled)
    # bilby resumes any checkpoint with the same label, whatever the data and priors were.
    data = [
        (each.name, each.start_time, each.whitened_frequency_domain_strain, each.frequency_mask)
        for each in interferometers
    ]
    digest = joblib.hash((data, repr(prior), dict(model.options), seed, dict(settings)))
    bilby.core.utils.random.seed(seed)
    with tempfile.TemporaryDirectory() as scratch, checkpointing() as batch:
        arguments = {"outdir": scratch, "seed": seed, **DEFAULTS.get(sampler, {}), **settings}
        arguments |= batch
        arguments |= {"label": f"{model.name}_{digest}", "use_ratio": True, "save": False}
        result = bilby.run_sampler(likelihood, sampled, sampler=sampler, **arguments)

    kept = result.posterior.sample(min(MAX_SAMPLES, len(result.posterior)), random_state=seed)
    rows = [
        likelihood.generate_posterior_sample_from_marginalized_likelihood(row)
        for row in kept[list(sampled)].to_dict("records")
    ]
    products = np.array([_inner_products(interferometers, model, row) for row in rows])
    names = [each.name for each in interferometers]
    calls = int(result.num_likelihood_evaluations or 0)
    return Estimate(
        log_bayes_factor=float(result.log_bayes_factor),
        log_bayes_factor_error=float(result.log_evidence_err),
        converged=bool(np.isfinite(result.log_bayes_factor)),  # a plain MCMC gives none
        posterior=with_snrs(pd.DataFrame(rows)[list(prior)], names, *products.transpose(2, 0, 1)),
        statistics={"waveforms": calls, "likelihoods": calls, "effective_samples": len(rows)},
    )


def _inner_products(
    interferometers: InterferometerList, model: Model, parameters: dict[str, float]
) -> list[tuple[float, float]]:
    """(d|h) and (h|h) in each detector."""
    signals = [(each, model.response(each, parameters)) for each in interferometers]
    return [(each.inner_product(h).real, each.optimal_snr_squared(h).real) for each, h in signals]
