"""Copy all that a fit reads into its folder, so that the fit can run on any machine."""

import json
import os
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
from bilby.gw.detector import PowerSpectralDensity

from followup.data import Data
from followup.network import empty_interferometer
from followup.waveforms.binaries import DATA_FILES
from gmmplus.files import replacing

Options = Mapping[str, Mapping[str, Any]]  # by model


def save_data(path: Path, data: Data) -> None:
    """The conditioned strain and the PSDs, to the last bit."""
    first = data.interferometers[0]
    facts = {field.name: getattr(data, field.name) for field in fields(data)}
    facts["interferometers"] = [each.name for each in data.interferometers]
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez(
            file,
            facts=json.dumps(facts),
            grid=[first.sampling_frequency, first.duration, first.start_time],
            strain=[each.frequency_domain_strain for each in data.interferometers],
            psd=[each.power_spectral_density.psd_array for each in data.interferometers],
        )


def load_data(path: Path) -> Data:
    with np.load(path, allow_pickle=False) as file:
        facts, grid = json.loads(file["facts"].item()), file["grid"].tolist()
        network = list(map(empty_interferometer, facts["interferometers"]))
        for each, strain, psd in zip(network, file["strain"], file["psd"], strict=True):
            each.minimum_frequency, each.maximum_frequency = facts["band"]
            each.set_strain_data_from_frequency_domain_strain(strain, *grid)
            frequencies = each.frequency_array[each.frequency_mask]
            each.power_spectral_density = PowerSpectralDensity(frequencies, psd)
    return Data(**facts | {"interferometers": network, "band": tuple(facts["band"])})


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
    return [next(filter(Path.is_file, each)) for each in places]


def _files(options: Options) -> Iterator[tuple[str, str, str]]:
    pairs = sorted((model, key) for model in options for key in options[model])
    for number, (model, key) in enumerate(pair for pair in pairs if pair[1].endswith("file")):
        suffix = Path(options[model][key]).suffix  # readers go by it, as for .gz
        yield model, key, f"staged/model-{number}{suffix if suffix[1:].isalnum() else ''}"
