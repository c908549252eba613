"""The second stage's edge: whether it is on, and the triggers with their weights."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from followup.coherence import parts
from followup.errors import FollowupError
from gmmplus.errors import InputError
from gmmplus.jobs import Job
from gmmplus.jobs.local import run_all
from gmmplus.model import Model
from gmmplus.ranking import second_stage
from gmmplus.settings import Settings
from gmmplus.triggers import TriggerSet

log = logging.getLogger(__name__)

# The SNR of the scaled mdc, over the SNR that cWB lists. A long signal reaches past the cut, and
# loud ones raise cWB's own PSD, so the most grows by 1 for each _RAISES_PSD of SNR.
_LEAST, _MOST, _RAISES_PSD = 0.5, 1.25, 200
_STRAYS = 0.2  # the share of injections that may exceed the most
_EMPTY_BY_CHANCE = 10  # triggers in which the strain may show nothing, however few there are
_FAINTEST = 3.0  # SNR: signals that made triggers cannot be as faint as this


def is_on(settings: Settings) -> bool:
    if settings.mdc and not (settings.strain or settings.without_strain):
        raise InputError("--mdc holds signals to add to the strain. Give --strain too, or drop it.")
    return bool(settings.strain) and not settings.without_strain


def as_asked(model: Model, settings: Settings) -> Model:
    """The model with its second stage, or without it."""
    if is_on(settings) and not model.has_second_stage:
        raise InputError(
            "the model was trained without strain, and its background must be ranked as these "
            "triggers are. Train with --strain, or give --without-strain."
        )
    if is_on(settings) or not model.has_second_stage:
        return model
    if not settings.without_strain:
        raise InputError(
            "the model was trained with strain. Give --strain, or --without-strain to rank by T."
        )
    return replace(model, periods=[period.first_stage for period in model.periods])


def jobs(found: TriggerSet, settings: Settings) -> list[Job]:
    """Those that `weighed` would run."""
    from gmmplus.strain.weighing import Weighing

    with _as_input_errors():
        return Weighing(found, settings).jobs()


def weighed(found: TriggerSet, settings: Settings) -> TriggerSet:
    """With weights, which are NaN where any detector's strain is missing."""
    from gmmplus.strain.weighing import Weighing

    if second_stage.weights_of(found.triggers).shape[2]:
        return found
    with _as_input_errors():
        weighing = Weighing(found, settings)
        run_all(weighing.jobs())
        weights, snr = weighing.results()
    if found.simulated and settings.mdc:
        _require_scaled_by_factor(found, snr)
    found = replace(found, triggers=second_stage.with_weights(found.triggers, weights))
    _require_triggers_in_strain(found)
    if lacking := np.isnan(snr).sum():
        log.warning(
            "%s: %d of %d triggers have no strain%s, and keep the rank that T gives them",
            *(found.name, lacking, len(snr), " or no mdc" * found.simulated),
        )
    return found


def _require_triggers_in_strain(found: TriggerSet) -> None:
    """A background weighed in other noise than its own would be too quiet."""
    signals, glitches, _ = parts(second_stage.weights_of(found.triggers))
    evidence = np.maximum(signals, glitches.max(axis=2)).max(axis=1)
    if (evidence < 0).sum() > max((evidence >= 0).sum(), _EMPTY_BY_CHANCE):
        raise InputError(
            f"{found.name}: the strain holds only noise at most of these triggers' times. "
            "Give the --strain that the search analysed."
        )


def _require_scaled_by_factor(found: TriggerSet, snr: np.ndarray) -> None:
    """Other modes of simulation scale each signal by an amount that the triggers do not record."""
    rows = found.triggers.assign(measured=snr, listed=np.nan)
    if found.injections is not None:
        rows["listed"] = rows["injection"].map(found.injections["snr"])
    rows = rows[np.isfinite(snr) & rows["injection_time"].notna()]
    for factor, own in rows.groupby("factor"):
        measured, listed = own["measured"], own["listed"].where(own["listed"] > 0)
        faint = (measured < np.fmax(_LEAST * listed, _FAINTEST)).mean() > 0.5
        if faint or (measured > listed * (_MOST + listed / _RAISES_PSD)).mean() > _STRAYS:
            raise InputError(
                f"{found.name}: at factor {factor:.3g}, the mdc does not have the injections' "
                "SNRs. Give the --mdc of this run, which must have had simulation=1."
            )


@contextmanager
def _as_input_errors() -> Iterator[None]:
    """The readers are the follow-up's, and name its setting."""
    try:
        yield
    except FollowupError as error:
        raise InputError(str(error).replace("data_source", "--strain or --mdc")) from error
