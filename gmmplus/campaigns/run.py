"""A campaign as jobs: its banks, and then batches of the realisations that are not on disk."""

import json
import logging
import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from followup.campaign import run
from followup.campaign.plan import Plan, make_plan
from followup.campaign.settings import FAILED, Campaign
from gmmplus.campaigns import result, store
from gmmplus.campaigns.staging import StagedPlan, stage
from gmmplus.errors import InputError
from gmmplus.files import read_json, write_text
from gmmplus.jobs import Job, runnable
from gmmplus.jobs.folders import claim
from gmmplus.jobs.local import run_rounds
from gmmplus.report.campaign import summary, write_report

logging.getLogger("bilby").setLevel(logging.WARNING)  # here, since workers import this module too

WORK = "staged/work.json"
BATCHES, LONGEST_BATCH = 40, 100  # enough to share among cores, and little for a kill to lose


def run_campaign(campaign: Campaign, folder: Path) -> pd.DataFrame:
    """Run or resume a campaign in `folder`, and return its table."""
    with claim(folder, "campaign"):
        work = set_up(campaign, folder)
        work.finish(run_rounds(work))
        return result.read_table(folder)


def set_up(campaign: Campaign, folder: Path) -> "CampaignWork":
    """Stage what the jobs read, and share out the realisations that are still to do."""
    checked = make_plan(campaign)
    (folder / WORK).unlink(missing_ok=True)  # it goes last, and vouches for the rest
    plan = stage(checked, folder)
    keys, finished = store.realisation_keys(plan), store.finished_keys(folder)
    wanted = [
        (key, *each)
        for key, each in zip(keys, plan.realisations(), strict=True)
        if key not in finished
    ]
    wanted.sort(key=lambda each: each[2])  # a mix of labels makes batches of like length
    size = campaign.batch_size or _batch_size(plan, len(wanted))
    batches = [wanted[first : first + size] for first in range(0, len(wanted), size)]
    result.withdraw(folder)
    work = {"keys": keys, "banks": store.bank_names(plan), "batches": batches}
    write_text(folder / WORK, json.dumps(work))
    return CampaignWork(folder)


@runnable
class CampaignWork:
    """What `set_up` left to do."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.work, self.plan = folder, read_json(folder / WORK), StagedPlan(folder)

    def missing(self) -> list[Job]:
        banks = self.work["banks"]
        batches = self._undone([self._batch_job(each) for each in self.work["batches"]])
        making = [
            self._job(name, _bank, self.plan.inputs(set()), model=model)
            for model, name in banks.items()
        ]
        return (batches and self._undone(making)) or batches

    def finish(self, errors: Mapping[Job, Exception]) -> str:
        """The realisations of a job that died are marked as failed, like any others."""
        rows = []
        for job, error in errors.items():
            if job.function is _bank:
                raise error
            for key, label, number in job.arguments["realisations"]:
                lost = run.empty_rows(self.plan, label, number, str(error))
                rows += [row | {"key": key} for row in lost]
        order = {key: place for place, key in enumerate(self.work["keys"])}
        table = pd.concat([store.load_rows(self.folder, order), pd.DataFrame(rows)])
        if table["key"].nunique() < len(order):
            raise InputError(f"{self.folder}: some batches are missing. Run the campaign again.")
        table = table.sort_values("key", key=lambda keys: keys.map(order), kind="stable")
        result.write(self.folder, self.plan, table.drop(columns="key").reset_index(drop=True))
        write_report(self.folder)
        if (table["status"] == FAILED).all():
            raise InputError(f"{self.folder}: every realisation failed. {table['message'].iloc[0]}")
        return summary(self.folder)

    def _batch_job(self, realisations: list[list]) -> Job:
        name, banks = f"{store.BATCHES}/{store.digest(realisations)}.parquet", self.work["banks"]
        inputs = [*self.plan.inputs({number for _, _, number in realisations}), *banks.values()]
        return self._job(name, _batch, inputs, realisations=realisations, banks=banks)

    def _job(self, output: str, function: Callable, inputs: list[str], **arguments: Any) -> Job:
        name = f"{function.__name__.strip('_')}-{Path(output).stem}"
        return Job(self.folder, name, function, arguments | {"output": output}, inputs, [output])

    def _undone(self, jobs: list[Job]) -> list[Job]:
        return [job for job in jobs if not (self.folder / job.outputs[0]).exists()]


def _batch_size(plan: Plan, count: int) -> int:
    return min(LONGEST_BATCH, math.ceil(count / BATCHES) or 1) if plan.cheap else 1


@runnable
def _bank(folder: Path, model: str, output: str) -> None:
    store.save_bank(folder / output, run.bank_for(StagedPlan(folder), model))


@runnable
def _batch(folder: Path, realisations: list[list], banks: dict[str, str], output: str) -> None:
    keys = {(label, number): key for key, label, number in realisations}
    loaded = {model: store.load_bank(folder / name) for model, name in banks.items()}
    rows = run.run(StagedPlan(folder), keys, loaded)
    rows["key"] = [keys[each] for each in zip(rows["label"], rows["realisation"], strict=True)]
    store.save_batch(folder / output, rows)
