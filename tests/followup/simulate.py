"""Seeded Gaussian noise with an injection, for the checks of the evidence engines."""

from collections.abc import Mapping, Sequence
from inspect import signature
from pathlib import Path
from typing import Any

import numpy as np
from bilby.gw.detector import Interferometer, InterferometerList, PowerSpectralDensity

from followup.network import Network
from followup.waveforms import BUILT_IN, Model, get_model

DETECTORS = ["H1", "L1", "V1"]
TRIGGER = 1240000000.0
SKY = {"ra": 1.3, "dec": -0.9, "psi": 0.6, "geocent_time": TRIGGER + 0.0123}
TYPICAL = {
    **{"amplitude": 1e-21, "hrss": 1e-22, "luminosity_distance": 1000, "phase": 1},
    **{"f_low": 20, "f_high": 200, "alpha": 1.5, "tau": 0.003},
    **{"frequency": 150, "Q": 9, "ellipticity": 0.5, "width": 0.4},
    **{"chirp_mass": 30, "mass_ratio": 0.8, "chi_1": 0.2, "chi_2": -0.1, "theta_jn": 0.7},
    **{f"pc_coeff{index}": 0.9 - 0.3 * index for index in range(1, 6)},
}
SPECIAL: dict[str, dict[str, float]] = {
    "asymmetric_gaussian_chirplet": {"Q": 50, "f_dot": 200, "curvature": 100, "asymmetry": 0.3},
    "ccsn_gaussian_triplet": {"alpha": 200, "beta": 0.06, "eta": 2e-4},
    "damped_sine": {"tau": 0.02},
    "time_series": {"amplitude": 1},
}


def noise(detectors: Sequence[str], seed: int, duration: float = 2, rate: float = 1024) -> Network:
    """bilby's default curves, from 20 Hz to 7/8 of Nyquist, with the trigger 3/4 of the way in."""
    rng = np.random.default_rng(seed)
    network = Network(InterferometerList(list(detectors)))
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


def response(model: Model, detector: Interferometer, parameters: Mapping[str, float]) -> np.ndarray:
    """The signal in one detector, by bilby's own projection."""
    modes = model.modes(detector.frequency_array, detector.frequency_mask, parameters)
    return detector.get_detector_response(modes, dict(parameters))


def inject(
    network: Network,
    model: Model,
    parameters: Mapping[str, float],
    snr: float | None = None,
) -> dict[str, float]:
    """Add the signal, scaled to a network SNR if one is given, and return its parameters."""
    parameters = {**SKY, **parameters}
    if snr is not None:
        power = sum(d.optimal_snr_squared(response(model, d, parameters)).real for d in network)
        parameters = model.scaled(parameters, snr / np.sqrt(power))
    for each in network:
        each.strain_data.frequency_domain_strain += response(model, each, parameters)
    return parameters


def injection(model: Model) -> dict[str, float]:
    """A typical signal of a built-in model, inside its default priors, to be scaled to an SNR."""
    values = {**TYPICAL, **SPECIAL.get(model.name, {})}
    return {key: values[key] for key in model.priors}


def shared_cusp(file: Path) -> Network:
    """The reference case: a cusp of SNR 8.2 whose evidence was found with dynesty."""
    arrays, network = np.load(file), Network(InterferometerList(DETECTORS[:2]))
    for each in network:
        each.power_spectral_density = PowerSpectralDensity(arrays["f"], psd_array=arrays["psd"])
        each.set_strain_data_from_frequency_domain_strain(arrays[each.name], 2048, 4, TRIGGER - 2)
    return network


def fast_models() -> list[str]:
    """Those that default to the marginalised engine, and read no file."""
    plain = [name for name, factory in BUILT_IN.items() if "file" not in str(signature(factory))]
    return [name for name in plain if get_model(name).fast]


def tabulated(folder: Path) -> dict[str, dict[str, Any]]:
    """Options for the models that read files: made-up waveforms for `noise`'s grid."""
    frequencies = np.arange(1025)[:, None] / 2
    centres = np.linspace(80, 320, 5)
    bumps = np.exp(-(((frequencies - centres) / 70) ** 2) - 1j * frequencies * centres / 8000)
    files = {name: folder / f"{name}.txt" for name in ("file", "real_file", "imaginary_file")}
    np.savetxt(files["file"], 1e-20 * bumps[:, :2].copy().view(float))
    np.savetxt(files["real_file"], bumps.real)
    np.savetxt(files["imaginary_file"], bumps.imag)
    times = np.linspace(0, 0.2, 900) ** 1.1
    ring = 1e-21 * np.exp(-(((times - 0.08) / 0.01) ** 2) + 2j * np.pi * 150 * times)
    np.savetxt(folder / "table.txt", np.c_[times, ring.real, ring.imag])
    np.savetxt(folder / "series.txt", np.c_[times, ring.real])
    return {
        "supernova_table": {"file": folder / "table.txt"},
        "time_series": {"file": folder / "series.txt"},
        "supernova": {"file": files.pop("file"), "frequency_step": 0.5},
        "supernova_pca": {**files, "frequency_step": 0.5},
    }
