"""Add a model's signal to the data."""

import numpy as np

from followup.errors import FollowupError
from followup.network import Band, Network
from followup.settings import Injection
from followup.waveforms import Model, get_model
from followup.waveforms.family import SKY


def lead_time(injection: Injection, band: Band) -> float:
    """The seconds that the signal lasts before it arrives, which the segment must hold."""
    model = get_model(injection.model, **injection.options)
    shape = set(model.priors) - {model.amplitude}
    fixed = {key: value for key, value in injection.parameters.items() if key in shape}
    return model.extent(fixed, band)[0]


def inject(network: Network, injection: Injection, time: float) -> tuple[dict[str, float], float]:
    """Add the signal, arriving at `time` unless its parameters say otherwise.

    Returns its parameters, after any scaling, and its optimal network SNR.
    """
    model = get_model(injection.model, **injection.options)
    prior = model.prior(None, network.band)
    for key in SKY if injection.detector else ():
        del prior[key]
    parameters = {key: prior[key].peak for key in prior.fixed_keys} | {"geocent_time": time}
    if injection.snr:
        parameters[model.amplitude] = prior[model.amplitude].rescale(0.5)
    parameters |= injection.parameters
    if wrong := sorted(set(parameters) ^ {*prior, "geocent_time"}):
        raise FollowupError(
            f"An injection of {model.name} takes {', '.join(prior)}. "
            f"Add or remove {', '.join(wrong)}."
        )
    if not 0 < parameters["geocent_time"] - network[0].start_time < network[0].duration:
        raise FollowupError(
            f"The {model.name} injection lies outside the segment. "
            "Give geocent_time in GPS seconds, or leave it out."
        )
    if injection.detector:
        signals = _in_one(network, injection.detector, model, parameters)
    else:
        signals = model.responses(network, parameters)
    snr = np.sqrt(network.products(signals)[1].sum())
    if not snr:
        raise FollowupError(f"The {model.name} injection is silent in the band. Check its values.")
    wanted = injection.snr or float(snr)
    network.strain += signals * wanted / snr
    return model.scaled(parameters, wanted / snr), wanted


def _in_one(network: Network, name: str, model: Model, parameters: dict[str, float]) -> np.ndarray:
    """h+ as that detector's own strain, with no antenna pattern and no delay."""
    if name not in [each.name for each in network]:
        raise FollowupError(f"The {model.name} injection is in {name}, which `detectors` lacks.")
    delay = parameters["geocent_time"] - network[0].start_time
    strain = model.modes(network.frequencies, network.mask, parameters)["plus"]
    strain *= np.exp(-2j * np.pi * network.frequencies * delay)
    return np.array([strain * each.frequency_mask * (each.name == name) for each in network])
