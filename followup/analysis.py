"""The decision path for one candidate: which evidences and checks it needs, and what they show."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from followup.checks import Check
from followup.checks.degeneracy import best_matches, match_matrix
from followup.checks.diagnosis import Findings, diagnose, gather
from followup.checks.predictive import replicate
from followup.cleaning import clean
from followup.data import Data, load_data
from followup.data.segment import choose_band
from followup.errors import FollowupError
from followup.evidence import Evidence, Fit, Score, Scores, get_engine, pose
from followup.evidence.filters import EARTH_RADIUS
from followup.evidence.pieces import piecewise, widened
from followup.evidence.samplers import refuse_unless_evidential
from followup.glitch import (
    NOISE_BURST,
    PULSE,
    SHAPES,
    SPIKE,
    TWINS,
    UNSAMPLED,
    WAVELET,
    overhead,
    shape_fits,
)
from followup.glitch.noise_burst import noise_burst_evidence, noise_burst_sky, twin_evidence
from followup.glitch.population import population_ratios
from followup.glitch.spike import spike_evidence
from followup.network import Network
from followup.settings import Recipe, Settings
from followup.sky import SkyMap, sky_map
from followup.verdict import DETECTED_ABOVE, DISTINCT_ABOVE, Contest, Verdict, best_signal
from followup.verdict.remarks import remark
from followup.waveforms import Model, get_model

QUICK_ERROR, QUICK_WAVEFORMS = 0.5, 4000  # for fits that only say whether a neighbour is a glitch
GLITCH_ERROR = 0.25  # on ln B, for the evidences that only feed the test of coherence
LEAST_BATCH, MOST_BATCHES = 50, 16  # of a fast model's replicates: a job must be worth its start


@dataclass(frozen=True)
class Analysis:
    data: Data
    scores: dict[Fit, Score]
    evidences: dict[Fit, Evidence]  # with posteriors; noise bursts and spikes have none
    findings: Findings
    verdict: Verdict


def analyse(settings: Settings, data: Data | None = None) -> Analysis:
    """A whole follow-up in this process. `gmmplus followup` takes the same steps as jobs."""
    data = data or prepare(settings)
    scores: dict[Fit, Score] = {}
    evidences: dict[Fit, Evidence] = {}
    while fits := next_fits(settings, scores):
        for fit in fits:
            guide = evidences[Fit(fit.model)].posterior if is_guided(fit) else None
            scores[fit], found = run_fit(settings, data, fit, guide)
            if found:
                evidences[fit] = found
    posteriors = {fit.label: found.posterior for fit, found in evidences.items()}
    checks = plan_checks(settings, data, scores)
    tables = {each: run_check(settings, data, each, posteriors) for each in checks}
    findings = gather(tables, scores, settings.match_thresholds)
    return Analysis(data, scores, evidences, findings, conclude(settings, data, scores, findings))


def check(recipe: Recipe) -> None:
    """Raise any error in the engine, the models or their priors, before there is a candidate."""
    if sampler := get_engine(recipe.engine).sampler:
        refuse_unless_evidential(sampler, recipe.sampler_settings)
    band = choose_band(recipe, [], [])
    for name in recipe.model_names:
        if name in UNSAMPLED:
            raise FollowupError(
                f"{name} is a shape that every follow-up fits. Leave it out of model_names, or "
                "give a model of your own another name."
            )
        model_for(recipe, name).prior(recipe.priors.get(name), band)


def prepare(settings: Settings) -> Data:
    """Data that suit all the models, without the glitches beside the candidate."""
    return cleaned(settings, load(settings))


def load(settings: Settings) -> Data:
    check(settings)  # before an earlier result is withdrawn
    return load_data(settings, [model_for(settings, name) for name in settings.model_names])


def cleaned(settings: Settings, data: Data) -> Data:
    if not settings.remove_glitches:
        return data
    return clean(data, settings.time_window, partial(_quick_fit, settings, data.trigger_time))


def _quick_fit(
    settings: Settings, time: float, network: Network
) -> tuple[float, np.ndarray] | None:
    """None if a model would take hours, since it might explain what the others cannot."""
    models = {name: model_for(settings, name) for name in (*settings.model_names, WAVELET)}
    if not all(model.fast for model in models.values()):
        return None
    shared: dict[str, Any] = {"trigger_time": time, "time_window": settings.time_window}
    shared |= {"error": QUICK_ERROR, "max_waveforms": QUICK_WAVEFORMS, "seed": settings.seed}
    fits = {x: piecewise(network, models[x], settings.priors.get(x), **shared) for x in models}
    name = max(fits, key=lambda name: fits[name].log_bayes_factor)
    best = fits[name].posterior.nlargest(1, "log_likelihood").to_dict("records")[0]
    return fits[name].log_bayes_factor, models[name].responses(network, best)


def model_for(recipe: Recipe, name: str) -> Model:
    return get_model(name, **recipe.model_options.get(name, {}))


def next_fits(settings: Settings, scores: Scores) -> list[Fit]:
    """The evidences still needed. They are independent of each other, and none means done."""
    first = dict.fromkeys([*map(Fit, settings.model_names), *shape_fits(settings.detectors)])
    if missing := [fit for fit in first if fit not in scores]:
        return missing
    # A model could lead merely by fitting a glitch better than the flexible shapes do. So it is
    # tried as a glitch too. That can only lower the odds of a signal: otherwise it is not needed.
    leader = max(settings.model_names, key=lambda name: scores[Fit(name)].log_bayes_factor)
    lag = best_signal(scores)[1].log_bayes_factor - scores[Fit(leader)].log_bayes_factor
    so_far = Contest(scores, settings.model_names, settings.time_window, {}).decide()
    if so_far.label in ("noise", "glitch") or lag > DISTINCT_ABOVE:
        return []
    return [Fit(leader, name) for name in settings.detectors if Fit(leader, name) not in scores]


def fit_arguments(settings: Settings, fit: Fit) -> dict[str, Any]:
    """Everything, but for the data and the model, that decides a fit's result."""
    shared = {"time_window": settings.time_window, "seed": settings.seed}
    if fit.model == NOISE_BURST:
        return shared
    asked_for = fit.model in settings.model_names and not fit.detector
    return shared | {
        "priors": settings.priors.get(fit.model),
        "error": settings.error if asked_for else max(settings.error, GLITCH_ERROR),
        "engine": settings.engine if asked_for else get_engine(settings.engine).for_glitches,
        "sampler_settings": settings.sampler_settings if fit.model not in SHAPES else {},
    }


def is_guided(fit: Fit) -> bool:
    """Whether it is a model as a glitch, which starts from the posterior of that model's signal."""
    return bool(fit.detector) and fit.model not in SHAPES


def run_fit(
    settings: Settings, data: Data, fit: Fit, guide: pd.DataFrame | None = None
) -> tuple[Score, Evidence | None]:
    if fit == TWINS:
        return twin_evidence(data.network, data.trigger_time, settings.time_window), None
    network = Network(each for each in data.network if fit.detector in (None, each.name))
    arguments = fit_arguments(settings, fit)
    arguments["trigger_time"] = data.trigger_time
    if fit.model == NOISE_BURST:
        return noise_burst_evidence(network, **arguments), None
    widening = 0.0
    if from_above := fit.detector and fit.model in SHAPES and not arguments["priors"]:
        # A glitch may lie wherever a signal could reach its detector, as densely in time.
        arguments["priors"], delay = overhead(network[0], data.trigger_time)
        arguments["trigger_time"] -= delay
        arguments["time_window"] += EARTH_RADIUS
        widening = math.log1p(EARTH_RADIUS / settings.time_window)
    if fit.model == SPIKE:
        return spike_evidence(network, **arguments).plus(widening), None
    found = piecewise(network, model_for(settings, fit.model), guide=guide, **arguments)
    if from_above and fit.model == PULSE:
        ratios = population_ratios(found, data.census.get(network[0].name))
        return found.reweighted(ratios).plus(widening), found
    return found.plus(widening), found


def locator(settings: Settings, scores: Scores) -> str | None:
    """The model or shape that the sky map rests on: the best, if it is audible and free to move."""
    fitted = {x.model: score for x, score in scores.items() if not x.detector and score.converged}
    fitted.pop(SPIKE, None)  # it keeps no posterior
    behind = {NOISE_BURST: DISTINCT_ABOVE}  # whose map is coarse
    name = max(fitted, key=lambda x: fitted[x].log_bayes_factor - behind.get(x, 0), default=None)
    if not name or fitted[name].log_bayes_factor < DETECTED_ABOVE:
        return None
    if name == NOISE_BURST:
        return name if len(settings.detectors) > 1 else None
    prior = model_for(settings, name).prior(
        settings.priors.get(name), choose_band(settings, [], [])
    )
    return None if prior["ra"].is_fixed or prior["dec"].is_fixed else name


def locate(settings: Settings, data: Data, name: str, posterior: pd.DataFrame) -> SkyMap:
    """The `locator`'s sky map, from its posterior."""
    span = data.trigger_time, settings.time_window
    if name == NOISE_BURST:
        return SkyMap.of_draws(*noise_burst_sky(data.network, *span, settings.seed))
    model = model_for(settings, name)
    priors = widened(model, settings.priors.get(name), data.band)
    return sky_map(pose(data.network, model, priors, *span), posterior, settings.seed)


def plan_checks(settings: Settings, data: Data, scores: Scores) -> list[Check]:
    """The checks to run once every evidence is in. They are independent of each other."""
    names = [name for name in settings.model_names if scores[Fit(name)].converged]
    if settings.checks != "always":
        contest = Contest(scores, settings.model_names, settings.time_window, data.noise_levels)
        close = contest.contenders()
        if settings.checks == "never" or len(close) < 2:
            return []
        names = [name for name in names if name in close]
    checks, total = [], settings.replicates
    for name in names:
        fast = model_for(settings, name).fast and get_engine(settings.engine).marginalises
        size = max(LEAST_BATCH, math.ceil(total / MOST_BATCHES)) if fast else 1
        if fast or settings.checks == "always":
            checks += [Check((name,), at, min(at + size, total)) for at in range(0, total, size)]
    return checks + [Check(pair) for pair in combinations(names, 2)]


def run_check(
    settings: Settings, data: Data, check: Check, posteriors: Mapping[str, pd.DataFrame]
) -> pd.DataFrame:
    fitted = [(model_for(settings, name), posteriors[name]) for name in check.models]
    if len(fitted) == 2:
        return best_matches(match_matrix(data.network, *fitted))
    fit = fit_arguments(settings, Fit(check.models[0]))
    fit["trigger_time"] = data.trigger_time
    del fit["error"]
    return replicate(data.network, *fitted[0], range(check.start, check.stop), **fit)


def conclude(settings: Settings, data: Data, scores: Scores, findings: Findings) -> Verdict:
    contest = Contest(scores, settings.model_names, settings.time_window, data.noise_levels)
    verdict = diagnose(contest.decide(), contest.contenders(), findings)
    return remark(verdict, data, scores, settings.model_names, settings.time_window)
