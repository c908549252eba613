"""`gmmplus inspect`: what files hold, and whether the search can use them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gmmplus.errors import InputError
from gmmplus.features import ensemble_features, paper_features
from gmmplus.io.files import checksum
from gmmplus.model import Model
from gmmplus.search import inputs
from gmmplus.triggers import read
from gmmplus.triggers.expressions import attributes_of
from gmmplus.triggers.selection import recovered


def inspect(paths: inputs.Paths, detectors: Sequence[str] | None = None) -> dict[str, Any]:
    """Totals over the files, before any veto or cut; or, of one model's file, what made it."""
    if len(listed := inputs.listed(paths)) == 1 and listed[0].suffix.lower() == ".npz":
        return _of_model(Model.load(listed[0]))
    usual = attributes_of(*ensemble_features(4), *paper_features(4))
    found = read(inputs.listed(paths), usual, detectors)
    problems = []
    for source in found.sources:
        try:
            source.require(["Qveto[0]", "Lveto[0]"] if source.format == "cWB" else [])
        except InputError as error:
            problems.append(str(error))
    simulation = found.simulated
    injections = found.injections
    needed = attributes_of(*ensemble_features(len(found.detectors)))
    return {
        "files": [str(source.path) for source in found.sources],
        "format": ", ".join(sorted({source.format for source in found.sources})),
        "kind": "simulation"
        if simulation
        else "triggers"
        if found.livetime is None
        else "background",
        "detectors": list(found.detectors),
        "triggers": len(found.triggers),
        "zero_lag_triggers": len(found.unslid().triggers),
        "vetoed_triggers": int(found.triggers["vetoed"].sum()),
        "background_seconds": found.background_seconds,
        "zero_lag_seconds": found.slide_seconds(),
        "injections": 0 if injections is None else len(injections),
        "recovered_injections": len(recovered(found).triggers) if simulation else 0,
        "waveforms": [] if injections is None else sorted(injections["waveform"].unique()),
        "rho_definition": found.rho,
        "missing_attributes": [name for name in needed if name not in found.triggers],
        "usable": not problems,
        "problems": problems,
    }


def _of_model(model: Model) -> dict[str, Any]:
    """With the inputs that are no longer as they were."""
    checksums = model.provenance.get("checksums", {})
    now = {name: _checksum(Path(name)) for name in checksums}
    return {
        "kind": "model",
        "model_id": model.identity,
        "periods": list(map(repr, model.periods)),
        "versions": model.provenance["versions"],
        "settings": model.provenance["settings"],
        "checksums": checksums,
        "changed": [name for name in checksums if now[name] not in (None, checksums[name])],
        "missing": [name for name in checksums if now[name] is None],
    }


def _checksum(path: Path) -> str | None:
    try:
        return checksum(path)
    except OSError:
        return None
