"""`gmmplus train --scheduler condor`: each period's folds as jobs, and a last node to join them.

Both ends are ordinary training. At set-up its fits are written down instead of made, and in the
last node they are read back, so the model is the one that a local run gives.
"""

import json
from collections.abc import Callable, Iterable, Mapping
from contextlib import chdir, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from gmmplus.errors import InputError
from gmmplus.io.config import validate
from gmmplus.io.files import read_json, reserving, write_text
from gmmplus.jobs import Job, Work, runnable
from gmmplus.jobs.folders import kind_of
from gmmplus.model import load_archive, rebuilt, save_archive
from gmmplus.ranking.classifier import Classifier
from gmmplus.ranking.ensemble import fit_ensemble
from gmmplus.ranking.grid import search_grid
from gmmplus.search import inputs
from gmmplus.search.training import read_training, train, train_period
from gmmplus.settings import Settings

FOLDER = "model-folds"  # beside the model
PLAN = f"{FOLDER}/plan.json"

_FITS: dict[str, Callable[..., Any]] = {each.__name__: each for each in (fit_ensemble, search_grid)}


class _WrittenDown(Exception):
    """A period's training has gone as far as it can without its fits."""


def set_up(settings: Settings) -> Work:
    """Read the triggers, and stage the features that each fold trains on."""
    folder = settings.model.parent
    if (held := kind_of(folder)) not in (None, "search"):
        raise InputError(f"{folder}: holds a {held}, which would be lost. Choose another output.")
    periods: list[list[str]] = []

    def write_down(function: Callable[..., Any], calls: Iterable[dict[str, Any]]) -> list[Any]:
        periods.append([])
        for arguments in calls:
            call, key = _describe(function, arguments)
            save_archive(folder / _input(key), call)
            periods[-1].append(key)
        raise _WrittenDown

    for name, data in read_training(settings, inputs.read_vetoes(settings)).items():
        with suppress(_WrittenDown):
            train_period(name, settings, data, write_down)
    plan = {
        "periods": periods,
        "working_folder": str(Path.cwd()),
        "settings": settings.model_dump(mode="json", exclude_unset=True, exclude={"followup"}),
    }
    write_text(folder / PLAN, json.dumps(plan, indent=2))
    wanted = {folder / name(key) for own in periods for key in own for name in (_input, _output)}
    for stale in set(folder.glob(f"{FOLDER}/*.npz")) - wanted:
        stale.unlink()
    return Work(folder, _plan, _finish)


@runnable
def _plan(folder: Path) -> list[Job]:
    return Training(folder).missing()


@runnable
def _finish(folder: Path, errors: Mapping[Job, Exception]) -> str:
    return Training(folder).finish(errors)


class Training:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.plan = read_json(folder / PLAN)

    def missing(self) -> list[Job]:
        return [
            Job(
                self.folder,
                f"period{p}-fold{k}",
                _fit,
                {"key": key},
                [_input(key)],
                writes=[_output(key)],
            )
            for p, keys in enumerate(self.plan["periods"])
            for k, key in enumerate(keys)
            if not (self.folder / _output(key)).exists()
        ]

    def finish(self, errors: Mapping[Job, Exception]) -> str:
        from gmmplus.report.search import write_report

        for error in errors.values():
            raise error
        folder = self.folder.absolute()

        def read_back(function: Callable[..., Any], calls: Iterable[dict[str, Any]]) -> list[Any]:
            paths = [folder / _output(_describe(function, arguments)[1]) for arguments in calls]
            if not all(map(Path.exists, paths)):
                raise InputError(
                    "The triggers have changed since the DAG was written. Train again."
                )
            fits = [load_archive(path) for path in paths]
            if function is fit_ensemble:
                return rebuilt(list[Classifier], fits)
            return [(rebuilt(Classifier, classifier), grid) for classifier, grid in fits]

        settings = validate(Settings, self.plan["settings"], None)
        model = folder / settings.model.name
        with chdir(self.plan["working_folder"]), reserving(model):
            train(settings, read_back).save(model)
        write_report(folder, model)
        return f"Model: {model}\nReport: {folder / 'report.html'}"


def _describe(
    function: Callable[..., Any], arguments: dict[str, Any]
) -> tuple[dict[str, Any], str]:
    """A call as plain data, and a hash of all that decides its result."""
    arguments = arguments | {"rng": arguments["rng"].bit_generator.state}
    call = {"function": function.__name__, "arguments": arguments}
    return call, joblib.hash((call, version("gmmplus")))


@runnable
def _fit(folder: Path, key: str) -> None:
    call = load_archive(folder / _input(key))
    rng = np.random.default_rng()
    rng.bit_generator.state = call["arguments"]["rng"]
    save_archive(folder / _output(key), _FITS[call["function"]](**call["arguments"] | {"rng": rng}))


def _input(key: str) -> str:
    return f"{FOLDER}/{key}.features.npz"


def _output(key: str) -> str:
    return f"{FOLDER}/{key}.mixtures.npz"
