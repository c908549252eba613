"""The follow-ups of a search's best candidates as one run, which ends in the marked table."""

import json
import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from followup.analysis import check
from followup.data.strain import NoStrainError
from followup.errors import FollowupError
from gmmplus.errors import InputError
from gmmplus.files import WriteError, read_json, replacing, write_text
from gmmplus.followups import run
from gmmplus.handover import FOLDER, HandoverSettings, chosen, name_of, settings_for
from gmmplus.jobs import Job, runnable
from gmmplus.report.candidates import write_candidates

log = logging.getLogger(__name__)

COLUMNS = ["verdict", "verdict_model", "verdict_note", "followup_report"]
TABLE, PLAN = f"{FOLDER}/staged/candidates.parquet", f"{FOLDER}/staged/plan.json"


def set_up(table: pd.DataFrame, settings: HandoverSettings, outputs: Sequence[Path]) -> "Handover":
    """Stage the ranked table, and each chosen candidate in its own folder, beside `outputs[0]`."""
    check(settings)
    folder = outputs[0].parent
    (folder / PLAN).unlink(missing_ok=True)  # it goes last, and vouches for the rest
    places, refused = [], []
    for row in chosen(table, settings):
        try:
            own = settings_for(table.iloc[row], settings)
            run.set_up(own, place := folder / FOLDER / name_of(own))
            places.append([row, place.name, str(place / "report.html")])
        except WriteError:
            raise
        except Exception as error:
            refused.append([row, _failure(error)])
            log.info("Candidate %d: %s", row + 1, error)
    log.info("Following up %d candidates in %s", len(places), folder / FOLDER)
    with replacing(folder / TABLE) as scratch:
        table.to_parquet(scratch)
    names = [
        os.path.relpath(path.parent.resolve() / path.name, folder.resolve()) for path in outputs
    ]
    write_text(folder / PLAN, json.dumps({"places": places, "refused": refused, "outputs": names}))
    return Handover(folder)


@runnable
class Handover:
    """One that cannot be analysed has the verdict `no strain` or `failed`, and stops no other."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.plan = read_json(folder / PLAN)
        self.runs = {
            name: run.FollowUp(folder / FOLDER / name) for _, name, _ in self.plan["places"]
        }
        self.broken: dict[str, Exception] = {}

    def missing(self) -> list[Job]:
        jobs = []
        for name, each in self.runs.items():
            try:
                jobs += each.missing()
            except Exception as error:
                self.broken[name] = error
        return jobs

    def table(self, errors: Mapping[Job, Exception]) -> pd.DataFrame:
        """The ranked table with COLUMNS, which are empty for a candidate that was not chosen."""
        table = pd.read_parquet(self.folder / TABLE)
        cells = dict(self.plan["refused"])
        for row, name, page in self.plan["places"]:
            try:
                if name in self.broken:
                    raise self.broken[name]
                verdict = self.runs[name].outcome(errors)["verdict"]
                cells[row] = [verdict["label"], verdict["model"] or "", verdict["reasons"][0], page]
            except Exception as error:
                cells[row] = _failure(error)
            log.info("%s: %s. %s", name, cells[row][0], cells[row][2])
        marks = pd.DataFrame.from_dict(cells, "index", columns=COLUMNS, dtype=str)
        marks = marks.reindex(range(len(table)), fill_value="")
        return table.assign(**{name: marks[name].array for name in COLUMNS})

    def finish(self, errors: Mapping[Job, Exception]) -> str:
        outputs = [self.folder / name for name in self.plan["outputs"]]
        return write_candidates(self.table(errors), outputs)


def _failure(error: Exception) -> list[str]:
    expected = isinstance(error, FollowupError | InputError)
    label = "no strain" if isinstance(error, NoStrainError) else "failed"
    return [label, "", str(error) if expected else repr(error), ""]
