"""Seeded Gaussian noise with an injection, for the checks of the evidence engines."""

from collections.abc import Mapping, Sequence

import numpy as np
from bilby.gw.detector import InterferometerList

from followup.waveforms import Model

TRIGGER = 1240000000.0
SKY = {"ra": 1.3, "dec": -0.9, "psi": 0.6, "geocent_time": TRIGGER + 0.0123}


def noise(
    detectors: Sequence[str], seed: int, duration: float = 2, rate: float = 1024
) -> InterferometerList:
    """bilby's default curves, from 20 Hz to 7/8 of Nyquist, with the trigger 3/4 of the way in."""
    rng = np.random.default_rng(seed)
    network = InterferometerList(list(detectors))
    for each in network:
        size = int(duration * rate / 2) + 1
        psd = each.power_spectral_density.power_spectral_density_interpolated(
            np.arange(size) / duration
        )
        white = rng.normal(size=size) + 1j * rng.normal(size=size)
        strain = white * np.sqrt(np.where(np.isfinite(psd), psd, 0) * duration / 4)
        each.minimum_frequency, each.maximum_frequency = 20, rate * 7 / 16
        each.set_strain_data_from_frequency_domain_strain(
            strain, rate, duration, TRIGGER - 0.75 * duration
        )
    return network


def inject(
    network: InterferometerList,
    model: Model,
    parameters: Mapping[str, float],
    snr: float | None = None,
) -> dict[str, float]:
    """Add the signal, scaled to a network SNR if one is given, and return its parameters."""
    parameters = {**SKY, **parameters}
    if snr is not None:
        power = sum(d.optimal_snr_squared(model.response(d, parameters)).real for d in network)
        parameters = model.scaled(parameters, snr / np.sqrt(power))
    for each in network:
        each.strain_data.frequency_domain_strain += model.response(each, parameters)
    return parameters
