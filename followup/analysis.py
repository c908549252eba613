"""The decision path for one candidate: which evidences and checks it needs, and what they show."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import pandas as pd

from followup.checks import Check
from followup.checks.degeneracy import best_matches, match_matrix
from followup.checks.diagnosis import Findings, diagnose, gather
from followup.checks.predictive import replicate
from followup.data import Data, load_data
from followup.data.segment import choose_band
from followup.evidence import Evidence, Fit, Score, Scores, evidence, get_engine
from followup.glitch import NOISE_BURST, SHAPES, TWINS, WAVELET, blip_gain, shape_fits
from followup.glitch.noise_burst import noise_burst_evidence, twin_evidence
from followup.network import Network
from followup.settings import Recipe, Settings
from followup.verdict import DISTINCT_ABOVE, Contest, Verdict, best_signal
from followup.waveforms import Model, get_model

GLITCH_ERROR = 0.25  # on ln B, for the evidences that only feed the test of coherence
LEAST_BATCH, MOST_BATCHES = 50, 16  # of a fast model's replicates: a job must be worth its start


@dataclass(frozen=True)
class Analysis:
    data: Data
    scores: dict[Fit, Score]
    evidences: dict[Fit, Evidence]  # with posteriors; a noise burst has none
    findings: Findings
    verdict: Verdict


def analyse(settings: Settings, data: Data | None = None) -> Analysis:
    """A whole follow-up in this process. `gmmplus followup` takes the same steps as jobs."""
    data = data or prepare(settings)
    scores: dict[Fit, Score] = {}
    evidences = {}
    while fits := next_fits(settings, scores):
        for fit in fits:
            scores[fit], found = run_fit(settings, data, fit)
            if found:
                evidences[fit] = found
    posteriors = {fit.label: found.posterior for fit, found in evidences.items()}
    checks = plan_checks(settings, data, scores)
    tables = {each: run_check(settings, data, each, posteriors) for each in checks}
    findings = gather(tables, scores, settings.match_thresholds)
    return Analysis(data, scores, evidences, findings, conclude(settings, data, scores, findings))


def check(recipe: Recipe) -> None:
    """Raise any error in the engine, the models or their priors, before there is a candidate."""
    get_engine(recipe.engine)
    band = choose_band(recipe, [], [])
    for name in recipe.model_names:
        model_for(recipe, name).prior(recipe.priors.get(name), band)


def prepare(settings: Settings) -> Data:
    """Load data that suit all the models."""
    get_engine(settings.engine)  # before an earlier result is withdrawn
    return load_data(settings, [model_for(settings, name) for name in settings.model_names])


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
        "priors": None if fit.detector and fit.model in SHAPES else settings.priors.get(fit.model),
        "error": settings.error if asked_for else max(settings.error, GLITCH_ERROR),
        "engine": settings.engine if asked_for else get_engine(settings.engine).for_glitches,
        "sampler_settings": settings.sampler_settings if fit.model not in SHAPES else {},
    }


def run_fit(settings: Settings, data: Data, fit: Fit) -> tuple[Score, Evidence | None]:
    if fit == TWINS:
        return twin_evidence(data.network, data.trigger_time, settings.time_window), None
    network = Network(each for each in data.network if fit.detector in (None, each.name))
    arguments = fit_arguments(settings, fit)
    arguments["trigger_time"] = data.trigger_time
    if fit.model == NOISE_BURST:
        return noise_burst_evidence(network, **arguments), None
    found = evidence(network, model_for(settings, fit.model), **arguments)
    as_blip = blip_gain(found) if fit.model == WAVELET and fit.detector else 0
    return found.plus(as_blip), found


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
        fast = model_for(settings, name).fast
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
    fit: dict[str, Any] = {"trigger_time": data.trigger_time, "time_window": settings.time_window}
    fit |= {"priors": settings.priors.get(check.models[0]), "seed": settings.seed}
    return replicate(data.network, *fitted[0], range(check.start, check.stop), **fit)


def conclude(settings: Settings, data: Data, scores: Scores, findings: Findings) -> Verdict:
    contest = Contest(scores, settings.model_names, settings.time_window, data.noise_levels)
    return diagnose(contest.decide(), contest.contenders(), findings)
