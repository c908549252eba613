"""Copy all that a fit reads into its folder, so that the fit can run on any machine."""

import logging
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from bilby.gw.detector import PowerSpectralDensity

from followup.data import Data
from followup.network import Band, empty_interferometer
from followup.waveforms import Model, Priors
from followup.waveforms.binaries import DATA_FILES
from gmmplus.io.files import replacing
from gmmplus.jobs import store

Options = Mapping[str, Mapping[str, Any]]  # by model


@contextmanager
def quiet_bilby() -> Iterator[None]:
    """It would report on every detector and prior that it makes."""
    level = (logger := logging.getLogger("bilby")).level
    logger.setLevel(max(level, logging.WARNING))
    try:
        yield
    finally:
        logger.setLevel(level)


def packed(data: Data) -> list[Any]:
    """The conditioned strain and the PSDs, to the last bit, as values that `store` can keep."""
    first = data.interferometers[0]
    grid = np.array([first.sampling_frequency, first.duration, first.start_time])
    series = [
        (
            each.name,
            [float(each.minimum_frequency), float(each.maximum_frequency)],
            each.frequency_domain_strain,
            each.power_spectral_density.psd_array,
        )
        for each in data.interferometers
    ]
    return [grid, vars(data) | {"interferometers": series}]


def unpacked(values: list[Any]) -> Data:
    (grid, facts), network = values, []
    for name, band, strain, psd in facts["interferometers"]:
        network.append(each := empty_interferometer(name))
        each.minimum_frequency, each.maximum_frequency = band
        each.set_strain_data_from_frequency_domain_strain(strain, *grid.tolist())
        frequencies = each.frequency_array[each.frequency_mask]
        each.power_spectral_density = PowerSpectralDensity(frequencies, psd)
    return Data(**facts | {"interferometers": network, "band": tuple(facts["band"])})


def model_key(model: Model, priors: Priors | None, band: Band, frequencies: np.ndarray) -> str:
    """With its files' contents and not their names, and a waveform to show up a change of code."""
    prior = model.prior(priors, band)
    point = {x: float(prior[x].rescale(0.4)) for x in prior}  # off centre, where terms may vanish
    waveform = model.polarisations(frequencies, point)
    options = {
        key: Path(value) if key.endswith("file") and Path(str(value)).is_file() else value
        for key, value in model.options.items()
    }
    return store.digest(model.name, dict(model.priors), priors, options, waveform)


def stage_files(folder: Path, options: Options) -> None:
    """Copy the files that models' options name."""
    for model, key, name in _files(options):
        with replacing(folder / name) as scratch:
            shutil.copyfile(options[model][key], scratch)


def with_staged_files(folder: Path, options: Options) -> dict[str, dict[str, Any]]:
    """The same options, naming the copies."""
    moved = {model: dict(own) for model, own in options.items()}
    for model, key, name in _files(options):
        moved[model][key] = str(folder / name)
    return moved


def file_names(options: Options) -> list[str]:
    """The copies, as a job's inputs."""
    return [name for _, _, name in _files(options)]


def lal_files(options: Options) -> list[Path]:
    """The files on LAL_DATA_PATH that the approximants read."""
    folders = os.environ.get("LAL_DATA_PATH", "").split(os.pathsep)
    names = {DATA_FILES.get(str(own.get("approximant"))) for own in options.values()}
    places = [[Path(folder, name) for folder in folders] for name in names if name]
    return [path for each in places if (path := next(filter(Path.is_file, each), None))]


def _files(options: Options) -> Iterator[tuple[str, str, str]]:
    pairs = sorted((model, key) for model in options for key in options[model])
    for number, (model, key) in enumerate(pair for pair in pairs if pair[1].endswith("file")):
        suffix = Path(options[model][key]).suffix  # readers go by it, as for .gz
        yield model, key, f"staged/model-{number}{suffix if suffix[1:].isalnum() else ''}"
