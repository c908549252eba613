"""The follow-ups of a search's best candidates as one run, which ends in the marked table."""

import json
import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from followup.analysis import check
from followup.errors import FollowupError, NoStrainError
from followup.settings import Recipe, Settings
from gmmplus.errors import InputError
from gmmplus.followups import run
from gmmplus.followups.staging import lal_files, quiet_bilby
from gmmplus.io.files import WriteError, read_json, write_text
from gmmplus.io.units import YEAR
from gmmplus.jobs import Errors, Job, Work, runnable, store
from gmmplus.model import Model
from gmmplus.report.explanation import as_triggers
from gmmplus.report.summaries import write_candidates
from gmmplus.settings import DEFAULT_TOP, HandoverSettings

log = logging.getLogger(__name__)

FOLDER = "followup"  # beside the table of candidates
COLUMNS = ["verdict", "verdict_model", "verdict_note", "followup_report"]
TABLE, PLAN = f"{FOLDER}/staged/candidates.parquet", f"{FOLDER}/staged/plan.json"


def chosen(candidates: pd.DataFrame, settings: HandoverSettings) -> list[int]:
    """The rows of the largest iFARs, of whichever analysis."""
    years = candidates["ifar_years"].reset_index(drop=True)
    years = years[years >= (settings.ifar or 0) / YEAR].sort_values(ascending=False, kind="stable")
    return years.index[: settings.top or (None if settings.ifar else DEFAULT_TOP)].tolist()


def settings_for(candidate: pd.Series, settings: HandoverSettings) -> Settings:
    """The settings for one candidate, in those of the detectors that the search used for it."""
    detectors = [name for name in settings.detectors if name in candidate["network"]]
    if len(detectors) < min(2, len(settings.detectors)):
        raise FollowupError(f"`detectors` must name two of its network, {candidate['network']}.")
    times = {name: float(candidate[f"time_{name}"]) for name in detectors}
    recipe = {name: getattr(settings, name) for name in Recipe.model_fields}
    recipe.update(detectors=detectors, trigger_time=times)
    known, years = candidate.get("known_event"), float(candidate["ifar_years"])
    recipe.update(name=known[:80] if isinstance(known, str) and known else None)
    recipe.update(ifar_years=years, ifar_is_bound=bool(candidate.get("ifar_is_bound")))
    return Settings.model_construct(**recipe)  # valid already; paths must not be resolved twice


def census_for(candidate: pd.Series, model: Model) -> dict[str, np.ndarray]:
    """By detector, the search's own wavelet glitches, from folds that did not see this time."""
    period = next(each for each in model.periods if each.label == candidate["period"])
    unseen = period.scoring(as_triggers(candidate.to_frame().T.infer_objects(), period))[:, 0]
    tables = [x.log_rates[0] for x, free in zip(period.censuses, unseen, strict=False) if free]
    return dict(zip(period.detectors, np.mean(tables, axis=0), strict=True)) if tables else {}


def name_of(settings: Settings) -> str:
    """Every detector's time, since one detector's recurs in many slides."""
    return "_".join(f"{name}-{time:.3f}" for name, time in settings.trigger_time.items())


@quiet_bilby()
def set_up(
    table: pd.DataFrame,
    settings: HandoverSettings,
    outputs: Sequence[Path],
    model: Model | None = None,
) -> Work:
    """Stage the ranked table, and each chosen candidate in its own folder, beside `outputs[0]`."""
    check(settings)
    folder = outputs[0].parent
    (folder / PLAN).unlink(missing_ok=True)  # it goes last, and vouches for the rest
    places, refused = [], []
    for row in chosen(table, settings):
        try:
            own = settings_for(table.iloc[row], settings)
            place = folder / FOLDER / name_of(own)
            run.set_up(own, place, census_for(table.iloc[row], model) if model else None)
            places.append([row, place.name, str(place / "report.html")])
        except WriteError:
            raise
        except Exception as error:
            refused.append([row, _failure(error)])
            log.info("Candidate %d: %s", row + 1, error)
    log.info("Following up %d candidates in %s", len(places), folder / FOLDER)
    store.save(folder / TABLE, table)
    names = [
        os.path.relpath(path.parent.resolve() / path.name, folder.resolve()) for path in outputs
    ]
    write_text(folder / PLAN, json.dumps({"places": places, "refused": refused, "outputs": names}))
    return Work(folder, plan, finish, lal_files(settings.model_options))


@runnable
def plan(folder: Path) -> list[Job]:
    jobs = []
    for _, name, _ in read_json(folder / PLAN)["places"]:
        with suppress(Exception):  # `marked` meets it again, and puts it in the candidate's row
            jobs += run.plan(folder / FOLDER / name)
    return jobs


@runnable
def finish(folder: Path, errors: Errors) -> str:
    outputs = [folder / name for name in read_json(folder / PLAN)["outputs"]]
    return write_candidates(marked(folder, errors), outputs)


def marked(folder: Path, errors: Errors) -> pd.DataFrame:
    """The ranked table with COLUMNS, which are empty for a candidate that was not chosen.

    One that cannot be analysed has the verdict `no strain` or `failed`, and stops no other.
    """
    table, staged = store.load(folder / TABLE), read_json(folder / PLAN)
    cells = dict(staged["refused"])
    for row, name, page in staged["places"]:
        try:
            run.plan(folder / FOLDER / name)  # raises what kept it from having jobs
            verdict = run.outcome(folder / FOLDER / name, errors)["verdict"]
            cells[row] = [verdict["label"], verdict["model"] or "", verdict["reasons"][0], page]
        except Exception as error:
            cells[row] = _failure(error)
        log.info("%s: %s. %s", name, cells[row][0], cells[row][2])
    marks = pd.DataFrame.from_dict(cells, "index", columns=COLUMNS, dtype=str)
    marks = marks.reindex(range(len(table)), fill_value="")
    return table.assign(**{name: marks[name].array for name in COLUMNS})


def _failure(error: Exception) -> list[str]:
    expected = isinstance(error, FollowupError | InputError)
    label = "no strain" if isinstance(error, NoStrainError) else "failed"
    return [label, "", str(error) if expected else repr(error), ""]
