"""Compact binaries from LALSuite, by way of bilby. Detector-frame solar masses, Mpc and radians."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import lalsimulation
import numpy as np
from bilby.core.prior import PriorDict
from bilby.gw import source
from bilby.gw.conversion import chirp_mass_and_mass_ratio_to_component_masses as component_masses
from bilby.gw.utils import calculate_time_to_merger

from followup.errors import FollowupError
from followup.network import Band
from followup.waveforms.chirps import INTERPOLATED, FaceOn
from followup.waveforms.family import PHASE, Ellipse, Extension, Model, Priors

DATA_FILES = {"NRSur7dq4": "NRSur7dq4_v1.0.h5"}

BLACK_HOLES = {
    "chirp_mass": "LogUniform(9, 200)",
    "mass_ratio": "UniformInComponentsMassRatio(0.125, 1)",
    "luminosity_distance": "UniformSourceFrame(50, 15000)",
    "theta_jn": "Sine()",
    "phase": PHASE,
}
ALIGNED = dict.fromkeys(("chi_1", "chi_2"), "AlignedSpin(a_prior=Uniform(0, 0.99))")
PRECESSING = {
    **dict.fromkeys(("a_1", "a_2"), "Uniform(0, 0.99)"),
    **dict.fromkeys(("tilt_1", "tilt_2"), "Sine()"),
    **dict.fromkeys(("phi_12", "phi_jl"), PHASE),
}
NEUTRON_STARS = {
    **BLACK_HOLES,
    "chirp_mass": "UniformInComponentsChirpMass(0.87, 1.74)",
    "mass_ratio": "UniformInComponentsMassRatio(0.5, 1)",
    "luminosity_distance": "UniformSourceFrame(10, 500)",
    **dict.fromkeys(("chi_1", "chi_2"), "AlignedSpin(a_prior=Uniform(0, 0.05))"),
    **dict.fromkeys(("lambda_1", "lambda_2"), "Uniform(0, 5000)"),
}
LIGHT = Extension("chirp_mass", minimum=5, clear=15)  # the lightest black holes seen have about 6


def _mass(values: Any, weights: tuple[int, int]) -> Any:
    heavy, light = component_masses(values["chirp_mass"], values["mass_ratio"])
    return weights[0] * heavy + weights[1] * light


DERIVED = {
    name: partial(_mass, weights=weights)
    for name, weights in {"mass_1": (1, 0), "mass_2": (0, 1), "total_mass": (1, 1)}.items()
}


def binary(
    frequencies: np.ndarray,
    chirp_mass: float,
    mass_ratio: float,
    function: Callable[..., dict[str, np.ndarray]],
    **arguments: Any,
) -> tuple[np.ndarray, np.ndarray]:
    """One of bilby's source functions, on the band alone and with aligned spins as chi_1, chi_2."""
    if "chi_1" in arguments:
        arguments |= {"phi_12": 0.0, "phi_jl": 0.0}
        for body in "12":
            chi = arguments.pop(f"chi_{body}")
            arguments |= {f"a_{body}": abs(chi), f"tilt_{body}": np.pi * (chi < 0)}
    step = frequencies[1] - frequencies[0]
    grid = step * np.arange(round(frequencies[-1] / step) + 2)  # LAL zeroes the last bin
    band = slice(-len(frequencies) - 1, -1)
    mass_1, mass_2 = component_masses(chirp_mass, mass_ratio)
    try:
        strain = function(
            grid, mass_1=mass_1, mass_2=mass_2, minimum_frequency=grid[band][0], **arguments
        )
    except RuntimeError:
        raise FollowupError(
            f"LALSimulation cannot make {arguments['waveform_approximant']} from "
            f"{frequencies[0]:g} Hz for masses {mass_1:.4g} and {mass_2:.4g}. Keep the priors "
            "within its range, and put any data file that it needs on LAL_DATA_PATH."
        ) from None
    return strain["plus"][band], strain["cross"][band]


def _axes(theta_jn: Any) -> tuple[Any, Any]:
    cosine = np.cos(theta_jn)
    return (1 + cosine**2) / 2, cosine


def _inspiral(prior: PriorDict, band: Band) -> tuple[float, float]:
    lightest = component_masses(prior["chirp_mass"].rescale(1e-4), prior["mass_ratio"].rescale(0.5))
    return max(0.25, calculate_time_to_merger(band[0], *lightest, chi=0.99, safety=1.05)), 0.25


def _spin_priors(approximant: str) -> Priors:
    """Those that the approximant takes; an error if it is unknown or lacks its data."""
    try:
        code = lalsimulation.GetApproximantFromString(str(approximant))
        support = lalsimulation.SimInspiralGetSpinSupportFromApproximant(code)
    except RuntimeError:
        raise FollowupError(
            f"LALSimulation has no approximant {approximant!r}. Try IMRPhenomXAS."
        ) from None
    file = DATA_FILES.get(approximant)
    folders = os.environ.get("LAL_DATA_PATH", "").split(os.pathsep)
    if file and not any(Path(folder, file).is_file() for folder in folders):
        raise FollowupError(
            f"{approximant} needs {file}, from lalsuite-waveform-data. "
            "Put its folder on LAL_DATA_PATH."
        )
    return {
        lalsimulation.SIM_INSPIRAL_PRECESSINGSPIN: PRECESSING,
        lalsimulation.SIM_INSPIRAL_SPINLESS: dict.fromkeys(ALIGNED, "0"),
    }.get(support, ALIGNED)


def _quadrupolar(model: Model) -> bool:
    """Whether inclination and phase only scale and turn the waveform, as for the (2, 2) mode."""
    frequencies = np.arange(30, 200, 0.25)
    trial = {"chirp_mass": 20, "mass_ratio": 0.3, "chi_1": 0, "chi_2": 0, "luminosity_distance": 1}
    face_on = model.polarisations(frequencies, trial | {"theta_jn": 0, "phase": 0})[0]
    tilted = model.polarisations(frequencies, trial | {"theta_jn": 1, "phase": 1})
    major, minor = _axes(1)
    expected = np.outer([major, -1j * minor], np.exp(2j) * face_on)
    return bool(np.linalg.norm(tilted - expected) < 1e-5 * np.linalg.norm(expected))


def _model(function: Callable, priors: Priors, approximant: str, reference: float) -> Model:
    waveform = partial(
        binary, function=function, waveform_approximant=approximant, reference_frequency=reference
    )
    return Model(
        waveform, priors, "luminosity_distance", longest=_inspiral, fast=False, derived=DERIVED
    )


def bbh(approximant: str = "IMRPhenomXAS", reference_frequency: float = 20) -> Model:
    spins = _spin_priors(approximant)
    priors = {**BLACK_HOLES, **spins}
    model = _model(source.lal_binary_black_hole, priors, approximant, reference_frequency)
    model = replace(model, extension=LIGHT)
    if spins is PRECESSING or not _quadrupolar(model):
        return model
    quick = FaceOn(approximant, reference_frequency) if approximant in INTERPOLATED else None
    return replace(model, ellipse=Ellipse("theta_jn", _axes, 0, 2, quick), fast=True)


def bns(approximant: str = "IMRPhenomD_NRTidalv2", reference_frequency: float = 20) -> Model:
    _spin_priors(approximant)
    return _model(source.lal_binary_neutron_star, NEUTRON_STARS, approximant, reference_frequency)


def eccentric_bbh(reference_frequency: float = 10) -> Model:
    priors = BLACK_HOLES | {"chirp_mass": "LogUniform(9, 40)"}  # an inspiral with no merger
    priors["eccentricity"] = "LogUniform(1e-4, 0.4)"
    function = source.lal_eccentric_binary_black_hole_no_spins
    return _model(function, priors, "EccentricFD", reference_frequency)
