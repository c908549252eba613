"""`gmmplus sensitivity`: simulations and a ranking to the hrss that a search finds."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pandas as pd

from gmmplus.errors import InputError
from gmmplus.model import Model, Period
from gmmplus.rates import limits
from gmmplus.rates.efficiency import Outcome
from gmmplus.rates.emission import Emission, emission_of
from gmmplus.rates.sensitivity import Sensitivity, amplitudes, measure
from gmmplus.rates.significance import reachable_ifar
from gmmplus.search import backgrounds, inputs, outcomes, periods, strain
from gmmplus.search.ranker import Ranker
from gmmplus.settings import Settings
from gmmplus.triggers import TriggerSet, cwb
from gmmplus.triggers.expressions import attributes_of
from gmmplus.triggers.paths import find
from gmmplus.triggers.selection import Vetoes, recovered


def measure_sensitivity(
    paths: inputs.Paths = (),
    model: Model | None = None,
    settings: Settings | None = None,
    *,
    rank_by: str | None = None,
    compare: str | None = None,
    background: inputs.Paths = (),
    livetime: float | None = None,
    candidates: pd.DataFrame | None = None,
) -> Sensitivity:
    """hrss10, hrss50 and hrss90 for each waveform, at each of `settings.sensitivity_ifars`.

    Triggers are ranked as the model ranks candidates, or by the expression `rank_by`, which needs
    no model. `compare` is a second expression, to set beside the first ranking; beside a second
    stage, T is the default. `background` names the slides of new time, and `livetime` gives their
    seconds if their files do not. The rate limits count the `candidates` that `score` gave; with
    none, zero lag stays closed and they are those of a search that finds nothing.
    """
    settings = settings or Settings()
    if not (model or rank_by):
        raise InputError("nothing to rank by. Give a model, or an expression such as rho[0].")
    if compare and compare == rank_by:
        raise InputError(f"`{compare}` is the ranking itself. Compare it with another.")
    extra = [*inputs.SHOWN, *attributes_of(rank_by, compare)]
    formulas = [text for text in (rank_by, compare) if text]
    ifars = settings.sensitivity_ifars
    vetoes = inputs.read_vetoes(settings, model)
    own = []  # the model's rankings
    if model and not rank_by:
        model = strain.as_asked(model, settings)
        own = list(dict.fromkeys([model.periods[0].ranked_by, "T"]))[: 1 if compare else 2]
    rankings: dict[str, list[Outcome]] = {text: [] for text in (*own, *formulas)}

    if model:
        simulations = _read_simulations(paths, model, settings, vetoes, extra)
        named = _read_named(background, livetime, model, settings, extra)
        slides, read = periods.divide(named, model, vetoes), [*simulations.values(), *named]
        for period in (period for period in model.periods if period.name in simulations):
            found = _recovered(simulations[period.name], settings)
            others = slides.get(period.name, found)
            objection = backgrounds.objection(period, found, model, vetoes)
            for name, stages in zip(own, (period, period.first_stage), strict=False):
                ranker = Ranker(stages, settings)
                rankings[name] += outcomes.by_mixtures(ranker, found, others, objection)
            if formulas:
                noise = _read_again(period, model, settings, vetoes, extra)
            for text in formulas:
                rankings[text] += outcomes.by_formula(text, noise, period, found, others, objection)
        if background:
            used = [each.background for each in rankings[rank_by or own[0]]]
            backgrounds.require_used(named, used, model)
        analyses = periods.analyses(model.periods)
        networks = {period.name: period.network for period in model.periods}
    else:
        found, noise = read = _read_alone(paths, background, livetime, settings, vetoes, extra)
        found, analyses = _recovered(found, settings), {"": found.network or "all"}
        networks = {"": found.network}
        rankings = {text: [outcomes.without_model(text, noise, found)] for text in formulas}

    shortest = min(each.background.seconds for ranking in rankings.values() for each in ranking)
    if not ifars and model and not rank_by:
        ifar = min(period.training["ifar"] for period in model.periods)
        ifars = (ifar,) if ifar <= shortest else ()
    ifars = ifars or (reachable_ifar(None, shortest),)
    result = measure(rankings, analyses, ifars, settings.seed, networks, _emissions(read, settings))
    made_by = {
        "model_id": model.identity if model else "",
        "inputs_id": inputs.identity_of(read, vetoes),
    }
    if candidates is not None:  # which only the model's own ranking has chosen
        candidates = None if rank_by else limits.zero_lag(candidates, made_by["model_id"])
    table, curves = limits.with_limits(result.table, result.curves, candidates)
    return replace(result, table=table.assign(**made_by), curves=curves.assign(**made_by))


def _emissions(sets: Sequence[TriggerSet], settings: Settings) -> dict[str, Emission]:
    """Each waveform's, by the first file that has it."""
    emissions: dict[str, Emission] = {}
    for found in sets:
        if found.injections is None:
            continue
        rows = found.injections.drop_duplicates("waveform")
        for file, own in rows[~rows["waveform"].isin(emissions)].groupby("file"):
            source, names = found.sources[file], set(own["waveform"])
            samples = cwb.sample_injections(source, names) if source.format == "cWB" else {}
            emissions |= {x: emission_of(x, samples.get(x), settings.waveforms) for x in names}
    return emissions


def _read_alone(
    paths: inputs.Paths,
    background: inputs.Paths,
    livetime: float | None,
    settings: Settings,
    vetoes: Vetoes,
    extra: Sequence[str],
) -> list[TriggerSet]:
    """The simulations and the background, where no model says how to select them."""
    if settings.periods:
        raise InputError("ranking several periods needs their model. Run `gmmplus train` first.")
    slides = tuple(inputs.listed(background)) or settings.background
    settings = settings.changed(injections=_injections(paths, settings), background=slides)
    settings = settings.changed(livetime=livetime or settings.livetime)
    found, noise = (
        inputs.read_own(key, settings, extra, vetoes) for key in ("injections", "background")
    )
    inputs.require_vetoes_used(settings, [found, noise])
    inputs.require_alike(found, noise, noise.name)
    if reason := backgrounds.unlike_slides(found, noise):
        raise InputError(f"{found.name}: {reason}")
    return [found, noise]


def _read_simulations(
    paths: inputs.Paths, model: Model, settings: Settings, vetoes: Vetoes, extra: Sequence[str]
) -> dict[str, TriggerSet]:
    """By period. Files that a period names for itself are its own, whatever their times."""
    own: dict[str, TriggerSet] = {}
    for period in model.periods:
        if not paths and (entry := settings.periods.get(period.name)) and entry.injections:
            networks = inputs.read_for(model, entry.injections, settings, extra)
            own |= periods.divide(networks, model, vetoes, period)
    if own and not (settings.injections and len(own) < len(model.periods)):
        return own
    networks = inputs.read_for(model, _injections(paths, settings), settings, extra)
    return periods.divide(networks, model, vetoes) | own


def _read_named(
    paths: inputs.Paths,
    livetime: float | None,
    model: Model,
    settings: Settings,
    extra: Sequence[str],
) -> list[TriggerSet]:
    """The slides given, or else the config's background, unless the model has stored just that."""
    if not paths:
        with suppress(InputError):  # it need not be on this machine
            files = find(path for own in settings.by_period().values() for path in own.background)
            stored = backgrounds.stored_files(model)
            paths = list(dict.fromkeys(file for file in files if file.resolve() not in stored))
        if livetime and not paths:
            raise InputError("--livetime is for new slides, and the model has its own. Drop it.")
        livetime = livetime or settings.livetime
    networks = inputs.read_for(model, paths, settings, extra) if paths else []
    return [inputs.as_background(found, livetime) for found in networks]


def _read_again(
    period: Period, model: Model, settings: Settings, vetoes: Vetoes, extra: Sequence[str]
) -> TriggerSet:
    """The period's background with other attributes, from the config's files if its own moved."""
    own = settings.by_period().get(period.name, settings)
    if all(Path(name).exists() for name in period.background_files) or not own.background:
        own = own.model_copy(update={"background": period.background_files})
    changes = {"cut": model.cut, "start": period.span[0], "end": period.span[1]}
    changes["livetime"] = period.training.get("livetime", own.livetime)
    noise = inputs.read_own("background", own.model_copy(update=changes), extra, vetoes, True)
    inputs.require_alike(noise, period, "the model")
    return noise


def _injections(paths: inputs.Paths, settings: Settings) -> inputs.Paths:
    if not (paths or settings.injections):
        raise InputError("no simulations. Name some, or set `injections` in gmmplus.yaml.")
    return inputs.listed(paths or settings.injections)


def _recovered(found: TriggerSet, settings: Settings) -> TriggerSet:
    if found.injections is None or found.injections.empty:
        raise InputError(
            f"{found.name}: lists no injections. Give a simulation with its `mdc_` companion."
        )
    found = replace(found, injections=amplitudes(found.injections, found.name))
    return recovered(found, settings.time_windows)
