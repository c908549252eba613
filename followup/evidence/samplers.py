"""The reference engine: bilby's likelihood, explored by any of bilby's samplers."""

import copy
import logging
import math
import os
import signal
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import bilby
import joblib
import numpy as np
import pandas as pd
from bilby.core.sampler import get_sampler_class
from bilby.core.sampler.base_sampler import MCMCSampler, SamplerNotInstalledError
from bilby.gw.likelihood import GravitationalWaveTransient

from followup.errors import FollowupError
from followup.evidence.problem import Evidence, Problem, Score
from followup.network import Network
from followup.settings import CHECKPOINT_EXIT_CODE, CHECKPOINT_VARIABLE
from followup.waveforms import Model

MAX_SAMPLES = 2000  # each needs its arrival time drawn afterwards, by a long FFT
CHECKPOINT_INTERVAL = 3600  # seconds, and so the most that a machine's crash can cost
DEFAULTS = {"dynesty": {"nlive": 600, "check_point_plot": False, "print_progress": False}}


class _Generator(bilby.gw.WaveformGenerator):
    """Hands a model to bilby, which would otherwise read its parameters off a signature."""

    def __init__(self, network: Network, model: Model) -> None:
        first = network[0]
        super().__init__(
            first.duration, first.sampling_frequency, first.start_time, lambda frequencies: None
        )
        self.model, self.band = model, network.mask
        self.frequency_domain_source_model = None  # a lambda cannot go to a sampler's pool

    def frequency_domain_strain(self, parameters: Mapping[str, float]) -> dict[str, np.ndarray]:
        return self.model.modes(self.frequency_array, self.band, parameters)


def bilby_likelihood(network: Network, model: Model, **settings: Any) -> GravitationalWaveTransient:
    """bilby's own likelihood for `model`; `settings` go to its constructor."""
    return GravitationalWaveTransient(list(network), _Generator(network, model), **settings)


def refuse_unless_evidential(sampler: str, settings: Mapping[str, Any]) -> None:
    """A chain at one temperature would run for hours, and give no evidence."""
    tempered = sampler == "ptemcee" or (sampler == "bilby_mcmc" and settings.get("ntemps", 1) != 1)
    with warnings.catch_warnings(action="ignore"):  # that bilby 3 moves some to plugins
        kind = get_sampler_class(sampler)
    if sampler == "fake_sampler" or (issubclass(kind, MCMCSampler) and not tempered):
        raise FollowupError(
            f"engine: {sampler} gives no evidence, so no Bayes factor. Use auto or dynesty."
        )


def sample(problem: Problem, sampler: str, seed: int, settings: Mapping[str, Any]) -> Evidence:
    """Run `sampler` with the arrival time marginalised; `settings` go to `bilby.run_sampler`."""
    refuse_unless_evidential(sampler, settings)
    network, model, prior = problem.network, problem.model, problem.prior
    sampled = copy.deepcopy(prior)  # bilby swaps the time for a jitter, in place
    # bilby resumes any checkpoint with the same label, whatever the data and priors were.
    data = [
        (each.name, each.start_time, each.whitened_frequency_domain_strain, each.frequency_mask)
        for each in network
    ]
    digest = joblib.hash((data, repr(prior), dict(model.options), seed, dict(settings)))
    bilby.core.utils.random.seed(seed)
    with tempfile.TemporaryDirectory() as scratch, _running() as batch:
        likelihood = bilby_likelihood(network, model, time_marginalization=True, priors=sampled)
        arguments = {"outdir": scratch, "seed": seed, **DEFAULTS.get(sampler, {}), **settings}
        arguments |= batch
        arguments |= {"label": f"{model.name}_{digest}", "use_ratio": True, "save": False}
        try:
            result = bilby.run_sampler(likelihood, sampled, sampler=sampler, **arguments)
        except SamplerNotInstalledError:
            raise FollowupError(
                f"engine: {sampler} is not installed. Install it, or use auto."
            ) from None

    kept = result.posterior.sample(min(MAX_SAMPLES, len(result.posterior)), random_state=seed)
    rows = [
        likelihood.generate_posterior_sample_from_marginalized_likelihood(row)
        for row in kept[list(sampled)].to_dict("records")
    ]
    products = np.stack([network.products(model.responses(network, row)) for row in rows], axis=1)
    posterior = problem.samples(pd.DataFrame(rows), *products)
    value, calls = float(result.log_bayes_factor), int(result.num_likelihood_evaluations or 0)
    score = Score(value, float(result.log_evidence_err), math.isfinite(value))
    counts = {"waveforms": calls, "likelihoods": calls, "effective_samples": len(rows)}
    return problem.answer(sampler, score, posterior, **counts)


@contextmanager
def _running() -> Iterator[dict[str, Any]]:
    """Keep bilby quiet or, in a batch job, have it checkpoint and exit on SIGTERM and SIGALRM."""
    folder, log = os.environ.get(CHECKPOINT_VARIABLE), logging.getLogger("bilby")
    with ExitStack() as afterwards:
        afterwards.callback(log.setLevel, log.level)
        if folder is None:
            log.setLevel(logging.WARNING if log.level == logging.INFO else log.level)
            yield {}
        else:
            log.setLevel(logging.INFO)  # the job has a log of its own
            signal.signal(signal.SIGALRM, signal.SIG_IGN)  # one that cannot checkpoint runs on
            signal.alarm(CHECKPOINT_INTERVAL)
            afterwards.callback(signal.alarm, 0)
            yield {"outdir": str(Path(folder, "bilby")), "exit_code": CHECKPOINT_EXIT_CODE}
