"""Signal models by name: the built-in ones, and any registered under `followup.models`."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from importlib.metadata import entry_points
from typing import Any

from followup.errors import FollowupError
from followup.waveforms import binaries, power_laws, pulses, sinusoids, supernovae, tables
from followup.waveforms.family import Ellipse, Model, Priors

__all__ = ["Ellipse", "Model", "Priors", "get_model", "model_names"]

ENTRY_POINT = "followup.models"

_FACTORIES: tuple[Callable[..., Model], ...] = (
    power_laws.cusp,
    power_laws.kink,
    power_laws.kink_kink,
    power_laws.generic_power_law,
    power_laws.memory_effect,
    sinusoids.damped_sine,
    sinusoids.sine_gaussian,
    sinusoids.wavelet,
    pulses.pulse,
    supernovae.asymmetric_gaussian_chirplet,
    supernovae.ccsn_gaussian_triplet,
    supernovae.supernova,
    supernovae.supernova_pca,
    tables.supernova_table,
    tables.time_series,
    binaries.bbh,
    binaries.bns,
    binaries.eccentric_bbh,
)
BUILT_IN = {factory.__name__: factory for factory in _FACTORIES}


def model_names() -> list[str]:
    """Every name that `get_model` takes."""
    return [*BUILT_IN, *sorted(entry_points(group=ENTRY_POINT).names - set(BUILT_IN))]


def get_model(name: str, **options: Any) -> Model:
    """The model called `name`. Its options are the arguments of the function that makes it."""
    if name not in BUILT_IN and name not in model_names():
        raise FollowupError(f"There is no model {name!r}. Choose from {', '.join(model_names())}.")
    factory = BUILT_IN.get(name) or entry_points(group=ENTRY_POINT)[name].load()
    signature = inspect.signature(factory)
    try:
        bound = signature.bind(**options)
    except TypeError as error:
        known = ", ".join(signature.parameters) or "none"
        raise FollowupError(f"Model {name}: {error}. Its options are: {known}.") from None
    bound.apply_defaults()
    return replace(factory(**options), name=name, options=dict(bound.arguments))
