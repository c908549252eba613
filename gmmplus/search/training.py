"""`gmmplus train`: background and signal files to a model."""

import logging
from dataclasses import replace
from importlib.metadata import version
from itertools import combinations

import numpy as np
import pandas as pd

from gmmplus.errors import InputError
from gmmplus.features import EMPHASIS, ensemble_features, paper_features
from gmmplus.io.units import format_duration
from gmmplus.model import Model, Period, identity_of
from gmmplus.ranking.recipes import RECIPES, Fitter, TrainingSet, fit_here, reachable_ifar
from gmmplus.search import inputs
from gmmplus.settings import Settings
from gmmplus.triggers import TriggerSet
from gmmplus.triggers.expressions import attributes_of
from gmmplus.triggers.selection import Vetoes, recovered

log = logging.getLogger(__name__)

_TOUCHING = 0.05  # the share of a period by which the estimated ends of tables may overlap
_DEFAULT_FEATURES = {"ensemble": ensemble_features, "paper": paper_features}


def train(settings: Settings, fit: Fitter = fit_here) -> Model:
    """Fit the mixtures of every period, and score the background that each fold held out."""
    vetoes = inputs.read_vetoes(settings)
    sets = read_training(settings, vetoes)
    periods = [train_period(name, settings, data, fit) for name, data in sets.items()]
    provenance = {
        "settings": settings.model_dump(mode="json", exclude={"model", "followup"}),
        "versions": {name: version(name) for name in ("gmmplus", "numpy", "scikit-learn")},
        "checksums": {
            name: checksum
            for data in sets.values()
            for name, checksum in (data.background.checksums | data.signal.checksums).items()
        },
    }
    periods = _without_overlap(periods)
    return Model(periods, settings.cut, vetoes, provenance, identity_of(list(map(vars, periods))))


def read_training(settings: Settings, vetoes: Vetoes) -> dict[str, TrainingSet]:
    """By period. All are read and checked before any is fitted."""
    if settings.livetime and len(settings.periods) > 1:
        raise InputError("one `livetime` cannot be shared out among `periods`. Give each its own.")
    sets = {}
    for name, own in settings.by_period().items():
        usual = own.features or _DEFAULT_FEATURES[own.recipe](4)
        wanted = [*attributes_of(*usual, EMPHASIS), *inputs.SHOWN]
        background = inputs.read_own("background", own, wanted, vetoes, not settings.livetime)
        signal = recovered(inputs.read_own("signal", own, wanted, vetoes), own.time_windows)
        if signal.livetime is not None or len(signal.unslid().triggers) < len(signal.triggers):
            raise InputError(f"{signal.name}: is a background run, not signals. Give a simulation.")
        inputs.require_alike(signal, background, background.name)
        features = _features(own, background, signal)
        for found in (background.slid(), signal):
            if found.triggers.empty:
                raise InputError(
                    f"{found.name}: no trigger is left to train on. "
                    "Loosen the cut, or widen `start` and `end`."
                )
        sets[name] = TrainingSet.of(background, signal, features)
    inputs.require_vetoes_used(settings, [data.background for data in sets.values()])
    return sets


def train_period(name: str, search: Settings, data: TrainingSet, fit: Fitter) -> Period:
    settings, seconds = search.by_period()[name], data.seconds
    background, signal, features = data.background, data.signal, data.features
    label = name or background.network or "search"
    log.info(
        "%s: %d background triggers in %s of slides, and %d signals",
        *(label, len(background.triggers), format_duration(seconds), len(signal.triggers)),
    )
    undefined = (~np.isfinite(data.glitches)).sum(axis=0) + (~np.isfinite(data.bursts)).sum(axis=0)
    clipped = {text: int(n) for text, n in zip(features, undefined, strict=True) if n}
    for text, count in clipped.items():
        log.info("  %s is undefined for %d triggers: clipped, not dropped", text, count)
    fitted = RECIPES[settings.recipe](data, settings, fit)

    kept = [*attributes_of(*features), *inputs.SHOWN]
    # A `zero_lag_time` at the top level is that of a whole table, and so of no one part of it.
    whole = len(search.periods) < 2 and np.isinf(inputs.span(settings)).all()
    stated = search.periods[name].zero_lag_time if name in search.periods else None
    stated = stated or (search.zero_lag_time if whole else None)
    period = Period(
        name=name,
        detectors=list(background.detectors or signal.detectors),
        rho=background.rho or signal.rho,
        selection=background.selection,
        span=inputs.span(settings),
        features=features,
        split=fitted.split,
        folds=fitted.folds,
        background=pd.DataFrame(),
        background_files=[str(source.path.absolute()) for source in background.sources],
        background_seconds=fitted.seconds,
        zero_lag_seconds=background.slide_seconds() or stated or 0.0,
        segments=data.run.segments,
        signals=pd.DataFrame(),
        spent_signals=np.empty(0),
        training={},
    )
    # Known as training signals, they are each scored by the one fold that held them out.
    signals = _scored(replace(period, signals=signal.triggers), signal, kept)
    signals = signals[fitted.held_out_signals]
    if signal.injections is not None:
        signals["injected_snr"] = signal.triggers["injection"].map(signal.injections["snr"])
    period = replace(period, background=_scored(period, background, kept), signals=signals)

    ifar = fitted.ifar or reachable_ifar(settings.ifar, fitted.seconds)
    calibration = period.calibration
    efficiency = float((signals["T"] > calibration.threshold(ifar)).mean())
    log.info(
        "  %.1f%% of held-out signals reach an iFAR of %s, a threshold set by %d triggers\n"
        "  rates reach an iFAR of %s",
        *(100 * efficiency, format_duration(ifar), calibration.rank(ifar)),
        format_duration(fitted.seconds),
    )
    training = fitted.choices | {
        "recipe": settings.recipe,
        "ifar": ifar,
        "efficiency": efficiency,
        "clipped": clipped,
        "livetime": background.stated_seconds,
        "zero_lag_time": settings.zero_lag_time
        if len(data.run.triggers) > len(background.triggers)
        else None,
    }
    return replace(period, spent_signals=fitted.spent_signals, training=training)


def _features(settings: Settings, background: TriggerSet, signal: TriggerSet) -> list[str]:
    """The config's; or the recipe's, less those that these files have no attribute for."""
    features = list(settings.features or ())
    if not features:
        usual = _DEFAULT_FEATURES[settings.recipe](len(background.detectors))
        sources = (*background.sources, *signal.sources)
        # A cWB run that left out the plugin is a mistake to mend, not a reason to do without.
        plugin = [name for name in attributes_of(*usual) if "veto" in name]
        for source in sources:
            source.require(plugin if source.format == "cWB" else [])
        have = frozenset.intersection(*(source.attributes for source in sources))
        features = [text for text in usual if have.issuperset(attributes_of(text))]
        if 2 * len(features) < len(usual):
            features = usual
        elif missing := [name for name in attributes_of(*usual) if name not in have]:
            log.info("Leaving out the features of %s, which the files lack", ", ".join(missing))
    background.require(attributes_of(*features))
    signal.require(attributes_of(*features))
    return features


def _scored(period: Period, found: TriggerSet, attributes: list[str]) -> pd.DataFrame:
    """The triggers that some fold held out, with that fold's T."""
    triggers = found.triggers
    columns = [c for c in triggers if c in attributes or c.startswith("time[")]
    table = triggers[list(dict.fromkeys([*columns, "slide", "file", "entry"]))]
    table = table.assign(T=period.statistic(triggers))
    held_out = table["T"].notna()
    return table if held_out.all() else table[held_out]


def _without_overlap(periods: list[Period]) -> list[Period]:
    """Periods of one network are told apart by time: their own, unless the config gives it."""
    networks = [period.network for period in periods]
    periods = [
        replace(p, span=np.where(np.isinf(p.span), p.segments.ravel()[[0, -1]], p.span))
        if networks.count(p.network) > 1
        else p
        for p in periods
    ]
    for a, b in combinations(periods, 2):
        shared = min(a.span[1], b.span[1]) - max(a.span[0], b.span[0])
        shortest = min(np.diff(a.segments).sum(), np.diff(b.segments).sum())
        if a.network == b.network and shared > _TOUCHING * shortest:
            raise InputError(f"periods {a.name} and {b.name} overlap. Set their `start` and `end`.")
    return periods
