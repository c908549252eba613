"""`gmmplus train --scheduler condor`: folds and weighing as jobs, and a node to join them."""

import json
from contextlib import chdir
from pathlib import Path

from gmmplus.errors import InputError
from gmmplus.io.archive import rebuilt
from gmmplus.io.config import validate
from gmmplus.io.files import read_json, reserving, write_text
from gmmplus.jobs import Errors, Job, Work, calls, runnable
from gmmplus.jobs.folders import kind_of
from gmmplus.ranking.recipes import Fit
from gmmplus.report.search import write_report
from gmmplus.search.training import plan_training
from gmmplus.settings import Settings

FOLDER = "model-folds"  # beside the model
PLAN = f"{FOLDER}/plan.json"


def set_up(settings: Settings) -> Work:
    """Read the triggers, and stage the features that each fold trains on."""
    folder = settings.model.parent
    if (held := kind_of(folder)) not in (None, "search"):
        raise InputError(f"{folder}: holds a {held}, which would be lost. Choose another output.")
    training = plan_training(settings)
    weighing = [job.as_json(folder) for job in training.weighing()]
    calls.stage(folder, FOLDER, training.calls)
    given = settings.model_dump(mode="json", exclude_unset=True, exclude={"followup"})
    staged = {"working_folder": str(Path.cwd()), "settings": given, "weighing": weighing}
    write_text(folder / PLAN, json.dumps(staged))
    return Work(folder, plan, finish)


@runnable
def plan(folder: Path) -> list[Job]:
    weighing = [Job.from_json(folder, each) for each in read_json(folder / PLAN)["weighing"]]
    return [*calls.jobs(folder, FOLDER), *weighing]


@runnable
def finish(folder: Path, errors: Errors) -> str:
    """The triggers are read again, to be scored by the folds that held them out."""
    for error in errors.values():
        raise error
    folder, staged = folder.absolute(), read_json(folder / PLAN)
    settings = validate(Settings, staged["settings"], None)
    model = folder / settings.model.name
    with chdir(staged["working_folder"]), reserving(model):
        training = plan_training(settings)
        if not (fits := calls.results(folder, FOLDER, training.calls)):
            raise InputError("The triggers have changed since the DAG was written. Train again.")
        training.model(rebuilt(list[Fit], fits)).save(model)
    write_report(folder, model)
    return f"Model: {model}\nReport: {folder / 'report.html'}"
