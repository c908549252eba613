"""`gmmplus train`: background and signal files to a model."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from itertools import combinations, islice

import numpy as np
import pandas as pd

from gmmplus.cores import track
from gmmplus.errors import InputError
from gmmplus.features import EMPHASIS
from gmmplus.io.files import checksum
from gmmplus.io.units import format_duration
from gmmplus.jobs import Job
from gmmplus.jobs.calls import Call
from gmmplus.jobs.local import run_all
from gmmplus.model import Model, Period, identity_of
from gmmplus.ranking import second_stage
from gmmplus.ranking.recipes import RECIPES, Fit, Plan
from gmmplus.ranking.training_set import TrainingSet
from gmmplus.rates.significance import reachable_ifar
from gmmplus.review.steadiness import exposure
from gmmplus.search import inputs, strain
from gmmplus.search.ranker import RANKS, Ranker
from gmmplus.settings import Settings
from gmmplus.triggers import TriggerSet
from gmmplus.triggers.expressions import attributes_of
from gmmplus.triggers.production import CUSTOMARY_ORDER
from gmmplus.triggers.selection import Vetoes, recovered

log = logging.getLogger(__name__)

_TOUCHING = 0.05  # the share of a period by which the estimated ends of tables may overlap


def train(settings: Settings) -> Model:
    """Fit the mixtures of every period, and score the background that each fold held out."""
    training = plan_training(settings)
    run_all(training.weighing())  # first, so that bad strain costs no fit
    return training.model([call.run() for call in track(training.calls, "Fitting folds")])


@dataclass(frozen=True)
class Training:
    """A training that lacks only its fits, which `calls` give."""

    settings: Settings
    vetoes: dict[str, np.ndarray]
    plans: dict[str, Plan]  # by period

    @property
    def calls(self) -> list[Call]:
        return [
            Call(f"period{period}-fold{fold}", plan.fit, partial(plan.arguments, fold))
            for period, plan in enumerate(self.plans.values())
            for fold in range(len(plan.split))
        ]

    def weighing(self) -> list[Job]:
        """The second stage's jobs that are still to do. `model` runs any that are left."""
        sets = [x for plan in self.plans.values() for x in (plan.data.background, plan.data.signal)]
        sets = sets if strain.is_on(self.settings) else []
        return [job for found in sets for job in strain.jobs(found, self.settings)]

    def model(self, fits: Iterable[Fit]) -> Model:
        fits, periods, checksums = iter(fits), [], dict[str, str]()
        for name, plan in self.plans.items():
            periods.append(_period(name, self.settings, plan, list(islice(fits, len(plan.split)))))
            checksums |= plan.data.background.checksums | plan.data.signal.checksums
        lists = [path for paths in self.settings.vetoes.values() for path in paths]
        checksums |= {str(path.absolute()): checksum(path) for path in lists if path.is_file()}
        provenance = {
            "settings": self.settings.model_dump(mode="json", exclude={"model", "followup"}),
            "versions": {name: version(name) for name in ("gmmplus", "numpy", "scikit-learn")},
            "checksums": checksums,
        }
        periods = _without_overlap(periods)
        identity = identity_of(list(map(vars, periods)))
        return Model(periods, self.settings.cut, self.vetoes, provenance, identity)


def plan_training(settings: Settings) -> Training:
    """Every period is read and checked before any is fitted."""
    if settings.livetime and len(settings.periods) > 1:
        raise InputError("one `livetime` cannot be shared out among `periods`. Give each its own.")
    vetoes, plans = inputs.read_vetoes(settings), {}
    for name, own in settings.by_period().items():
        plans[name] = RECIPES[own.recipe].plan(_read(name, settings, vetoes), own)
    inputs.require_vetoes_used(settings, [plan.data.background for plan in plans.values()])
    return Training(settings, vetoes, plans)


def _read(name: str, search: Settings, vetoes: Vetoes) -> TrainingSet:
    settings = search.by_period()[name]
    usual = settings.features or RECIPES[settings.recipe].features(len(CUSTOMARY_ORDER))
    wanted = [*attributes_of(*usual, EMPHASIS), *inputs.SHOWN]
    wanted += second_stage.ATTRIBUTES if strain.is_on(settings) else []
    run = inputs.read_own("background", settings, wanted, vetoes, not search.livetime)
    signal = recovered(inputs.read_own("signal", settings, wanted, vetoes), settings.time_windows)
    if signal.livetime is not None or len(signal.unslid().triggers) < len(signal.triggers):
        raise InputError(f"{signal.name}: is a background run, not signals. Give a simulation.")
    inputs.require_alike(signal, run, run.name)
    features = _features(settings, run, signal)
    data = TrainingSet.of(run, signal, features)
    for found in (data.background, data.signal):
        if found.triggers.empty:
            raise InputError(
                f"{found.name}: no trigger is left to train on. "
                "Loosen the cut, or widen `start` and `end`."
            )
    log.info(
        "%s: %d background triggers in %s of slides, and %d signals",
        name or run.network or "search",
        *(len(data.glitches), format_duration(data.seconds), len(data.bursts)),
    )
    for text, count in data.undefined.items():
        log.info("  %s is undefined for %d triggers: clipped, not dropped", text, count)
    return data


def _period(name: str, search: Settings, plan: Plan, fits: list[Fit]) -> Period:
    settings, data = search.by_period()[name], plan.data
    background, signal, features = data.background, data.signal, data.features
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
        split=plan.split,
        folds=[fit.classifier for fit in fits],
        background=pd.DataFrame(),
        background_files=[str(source.path.absolute()) for source in background.sources],
        background_seconds=plan.seconds,
        zero_lag_seconds=background.slide_seconds() or stated or 0.0,
        segments=data.run.segments,
        signals=pd.DataFrame(),
        spent_signals=np.empty(0),
        training={},
    )
    if strain.is_on(settings):
        background = strain.weighed(background, settings)
        period = replace(period, censuses=second_stage.take_censuses(background, plan.split))
    # Known as training signals, they are each scored by the one fold that held them out.
    signals = _scored(replace(period, signals=signal.triggers), settings, signal, kept)
    signals = signals[plan.held_out_signals]
    if signal.injections is not None:
        signals["injected_snr"] = signal.triggers["injection"].map(signal.injections["snr"])
    slides = _scored(period, settings, background, kept)
    if period.censuses:
        like = slides["T"], slides["statistic"]
        slides, signals = (
            rows.assign(statistic=second_stage.filled(rows["T"], rows["statistic"], *like))
            for rows in (slides, signals)
        )
    period = replace(period, background=slides, signals=signals)

    ifar = plan.ifar or reachable_ifar(settings.ifar, plan.seconds)
    calibration = period.calibration
    efficiency = float((signals[period.ranked_by] > calibration.threshold(ifar)).mean())
    log.info(
        "%s: %.1f%% of held-out signals reach an iFAR of %s, a threshold set by %d triggers\n"
        "  rates reach an iFAR of %s",
        *(period.label, 100 * efficiency, format_duration(ifar), calibration.rank(ifar)),
        format_duration(plan.seconds),
    )
    training = (
        plan.choices
        | fits[0].findings
        | {
            "recipe": settings.recipe,
            "ifar": ifar,
            "efficiency": efficiency,
            "clipped": data.undefined,
            "exposure": exposure(background, np.unique(slides["slide"]), plan.seconds),
            "livetime": background.stated_seconds,
            "zero_lag_time": settings.zero_lag_time
            if len(data.run.triggers) > len(background.triggers)
            else None,
        }
    )
    return replace(period, spent_signals=plan.spent_signals, training=training)


def _features(settings: Settings, background: TriggerSet, signal: TriggerSet) -> list[str]:
    """The config's; or the recipe's, less those that these files have no attribute for."""
    features = list(settings.features or ())
    if not features:
        usual = RECIPES[settings.recipe].features(len(background.detectors))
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


def _scored(
    period: Period, settings: Settings, found: TriggerSet, attributes: list[str]
) -> pd.DataFrame:
    """The triggers that some fold held out, with that fold's ranks."""
    triggers = Ranker(period, settings).marked(found).triggers
    columns = [c for c in triggers if c in attributes or c.startswith("time[")]
    table = triggers.filter(dict.fromkeys([*columns, "slide", "file", "entry", *RANKS]))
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
