"""`gmmplus sensitivity`: simulations and a ranking to the hrss that a search finds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gmmplus.errors import InputError
from gmmplus.expressions import Expression
from gmmplus.model import Model, Period
from gmmplus.search import inputs, periods
from gmmplus.search.recipes import reachable_ifar
from gmmplus.sensitivity import Outcome, Sensitivity, measure
from gmmplus.settings import Settings
from gmmplus.significance import Background
from gmmplus.triggers import TriggerSet
from gmmplus.triggers.selection import Vetoes, recovered


@dataclass(frozen=True)
class _Part:
    """One period's simulations, and the settings that name its background."""

    simulation: TriggerSet
    settings: Settings
    analysis: str
    weight: float = 1.0
    period: Period | None = None


def measure_sensitivity(
    paths: inputs.Paths = (),
    model: Model | None = None,
    settings: Settings | None = None,
    *,
    rank_by: str | None = None,
    compare: str | None = None,
) -> Sensitivity:
    """hrss10, hrss50 and hrss90 for each waveform, at each of `settings.sensitivity_ifars`.

    Triggers are ranked by the model's T, or by the expression `rank_by`, which needs no model.
    `compare` is a second expression, to set beside the first ranking.
    """
    settings = settings or Settings()
    formulas = {text: Expression(text) for text in (rank_by, compare) if text}
    extra = [name for formula in formulas.values() for name in formula.attributes]
    if not (model or rank_by):
        raise InputError("nothing to rank by. Give a model, or an expression such as rho[0].")
    vetoes = inputs.read_vetoes(settings, model)
    if model:
        parts = _with_model(paths, model, settings, vetoes, extra)
    else:
        parts = [_without_model(paths, settings, vetoes, extra)]
    rankings = {} if rank_by else {"T": [_ranked_by_mixtures(part) for part in parts]}
    for text, formula in formulas.items():
        rankings[text] = [_ranked_by(formula, part, vetoes) for part in parts]

    ifars = settings.sensitivity_ifars
    if not ifars and model and not rank_by:
        ifars = (min(period.training["ifar"] for period in model.periods),)
    shortest = min(each.background.seconds for ranking in rankings.values() for each in ranking)
    return measure(rankings, ifars or [reachable_ifar(None, shortest)], settings.seed)


def _with_model(
    paths: inputs.Paths, model: Model, settings: Settings, vetoes: Vetoes, extra: Sequence[str]
) -> list[_Part]:
    own = {p.name: settings.by_period().get(p.name, settings) for p in model.periods}
    # Files that a period names for itself are its own, whatever their times.
    named = [
        p for p in model.periods if not paths and own[p.name].injections != settings.injections
    ]
    pairs = [
        pair
        for period in named
        for pair in periods.read_by_period(
            own[period.name].injections, model, settings, vetoes, extra, period
        )
    ]
    if not named or (settings.injections and len(named) < len(model.periods)):
        shared = periods.read_by_period(
            _injections(paths, settings), model, settings, vetoes, extra
        )
        pairs += [pair for pair in shared if pair[0].name not in {p.name for p in named}]
    analysis = periods.analyses(model.periods)
    parts = []
    for period, found in pairs:
        periods.require_vetoed_alike(period, model, vetoes)
        changes = {"cut": model.cut, "start": period.span[0], "end": period.span[1]}
        changes["background"] = own[period.name].background or period.background_files
        weight = period.zero_lag_seconds or np.diff(period.segments).sum()
        its = own[period.name].model_copy(update=changes)
        parts.append(_Part(_recovered(found, settings), its, analysis[period.name], weight, period))
    return parts


def _without_model(
    paths: inputs.Paths, settings: Settings, vetoes: Vetoes, extra: Sequence[str]
) -> _Part:
    if settings.periods:
        raise InputError("ranking several periods needs their model. Run `gmmplus train` first.")
    settings = settings.model_copy(update={"injections": _injections(paths, settings)})
    found = inputs.read_own("injections", settings, extra, vetoes)
    return _Part(_recovered(found, settings), settings, found.network or "all")


def _injections(paths: inputs.Paths, settings: Settings) -> inputs.Paths:
    if not (paths or settings.injections):
        raise InputError("no simulations. Name some, or set `injections` in gmmplus.yaml.")
    return inputs.listed(paths or settings.injections)


def _recovered(found: TriggerSet, settings: Settings) -> TriggerSet:
    if found.injections is None or found.injections.empty:
        raise InputError(
            f"{found.name}: lists no injections. Give a simulation with its `mdc_` companion."
        )
    if not (found.injections["hrss"] > 0).all():
        raise InputError(
            f"{found.name}: an injection's hrss is not positive. Mend its `mdc_` file."
        )
    return recovered(found, settings.time_windows)


def _ranked_by_mixtures(part: _Part) -> Outcome:
    assert part.period
    statistic = part.period.statistic(part.simulation.triggers)
    if np.isnan(statistic).any():
        raise InputError(
            f"{part.simulation.name}: the model was fitted or tuned on these injections, "
            "so they would flatter it. Give other simulations."
        )
    return _outcome(part, statistic, part.period.calibration)


def _ranked_by(formula: Expression, part: _Part, vetoes: Vetoes) -> Outcome:
    noise = inputs.read_own("background", part.settings, formula.attributes, vetoes)
    inputs.require_alike(part.simulation, noise.detectors, noise.rho, noise.name)
    seconds, noise = inputs.background_seconds(noise, part.settings), inputs.slid(noise)

    def statistic(found: TriggerSet) -> np.ndarray:
        found.require(formula.attributes)
        return np.nan_to_num(formula(found.triggers), nan=-np.finfo(float).max)

    background = Background(statistic(noise), noise.times, seconds)
    return _outcome(part, statistic(part.simulation), background)


def _outcome(part: _Part, statistic: np.ndarray, background: Background) -> Outcome:
    simulation = part.simulation
    assert simulation.injections is not None
    found = pd.Series(statistic, simulation.triggers["injection"], float)
    injections = simulation.injections.assign(
        statistic=found.reindex(simulation.injections.index, fill_value=-np.inf)
    )
    return Outcome(injections, background, part.analysis, part.weight)
