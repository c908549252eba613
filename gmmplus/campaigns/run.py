"""A campaign as jobs: its banks, and then batches of the realisations that are not on disk."""

import json
import math
from pathlib import Path
from typing import Any

import pandas as pd

from followup.campaign import run
from followup.campaign.combine import correlations
from followup.campaign.plan import Plan, make_plan
from followup.campaign.settings import FAILED, Campaign
from followup.evidence.bank import Bank
from gmmplus.campaigns.staged_plan import (
    BANK,
    StagedPlan,
    bank_keys,
    options_of,
    realisation_keys,
    stage,
)
from gmmplus.errors import InputError
from gmmplus.followups.staging import lal_files, quiet_bilby
from gmmplus.io import campaigns as stored
from gmmplus.io.files import read_json, write_text
from gmmplus.io.tables import write_tables
from gmmplus.jobs import Errors, Job, Work, missing, runnable, store
from gmmplus.jobs.folders import claim
from gmmplus.jobs.local import run_rounds
from gmmplus.report.campaign import summary, write_report

WORK, BATCH = "staged/work.json", "batches/{}.parquet"
BATCHES, LONGEST_BATCH = 40, 100  # enough to share among cores, and little for a kill to lose


def run_campaign(campaign: Campaign, folder: Path) -> pd.DataFrame:
    """Run or resume a campaign in `folder`, and return its table."""
    with claim(folder, "campaign"):
        finish(folder, run_rounds(set_up(campaign, folder)))
        return stored.read_table(folder)


@quiet_bilby()
def set_up(campaign: Campaign, folder: Path) -> Work:
    """Stage what the jobs read, and share out the realisations that are still to do."""
    checked = make_plan(campaign)
    (folder / WORK).unlink(missing_ok=True)  # it goes last, and vouches for the rest
    staged = stage(checked, folder)
    keys, finished = realisation_keys(staged), _finished_keys(folder)
    every = zip(keys, staged.realisations(), strict=True)
    wanted = [(key, label, number) for key, (label, number) in every if key not in finished]
    wanted.sort(key=lambda each: each[2])  # a mix of labels makes batches of like length
    size = campaign.batch_size or _batch_size(staged, len(wanted))
    batches = [wanted[first : first + size] for first in range(0, len(wanted), size)]
    stored.withdraw(folder)
    work = {"keys": keys, "banks": bank_keys(staged), "batches": batches}
    write_text(folder / WORK, json.dumps(work))
    return Work(folder, plan, finish, lal_files(options_of(campaign)))


@runnable
@quiet_bilby()
def plan(folder: Path) -> list[Job]:
    work, staged = read_json(folder / WORK), StagedPlan(folder)
    files = {model: BANK.format(key) for model, key in work["banks"].items()}
    banks = [
        Job(folder, f"bank-{key}", _bank, {"model": model}, staged.inputs(set()), files[model], key)
        for model, key in work["banks"].items()
    ]

    def batch_job(realisations: list[list]) -> Job:
        key, arguments = store.digest(realisations), {"realisations": realisations, "banks": files}
        inputs = [*staged.inputs({number for _, _, number in realisations}), *files.values()]
        return Job(folder, f"batch-{key}", _batch, arguments, inputs, BATCH.format(key), key)

    batches = missing([map(batch_job, work["batches"])])
    return missing([banks, batches]) if batches else []


@runnable
@quiet_bilby()
def finish(folder: Path, errors: Errors) -> str:
    """The realisations of a job that died are marked as failed, like any others."""
    staged, lost = StagedPlan(folder), []
    for job, error in errors.items():
        if job.function is _bank:
            raise error
        for key, label, number in job.arguments["realisations"]:
            own = run.empty_rows(staged, label, number, str(error))
            lost += [row | {"key": key} for row in own]
    order = {key: place for place, key in enumerate(read_json(folder / WORK)["keys"])}
    kept = [rows[rows["key"].map(order.__contains__)] for rows in map(store.load, _batches(folder))]
    rows = pd.concat([*kept, pd.DataFrame(lost)]).drop_duplicates(["key", "model"])
    if rows.empty or rows["key"].nunique() < len(order):
        raise InputError(f"{folder}: some batches are missing. Run the campaign again.")
    rows = rows.sort_values("key", key=lambda keys: keys.map(order), kind="stable")
    table = run.tabulate(rows.drop(columns="key").reset_index(drop=True))
    plain = table.drop(columns="snr_quantiles")
    write_tables({folder / stored.TABLE: plain, folder / stored.CORRELATIONS: correlations(table)})
    record = {"settings": staged.given.model_dump(mode="json"), "departures": staged.departures()}
    stored.write(folder, table, record | {"notes": staged.notes, "versions": store.versions()})
    write_report(folder)
    if (table["status"] == FAILED).all():
        raise InputError(f"{folder}: every realisation failed. {table['message'].iloc[0]}")
    return summary(folder)


def _batch_size(plan: Plan, count: int) -> int:
    return min(LONGEST_BATCH, math.ceil(count / BATCHES) or 1) if plan.cheap else 1


def _batches(folder: Path) -> list[Path]:
    """Of every run so far: each row has its own key, so it serves whatever the batches now are."""
    return sorted(folder.glob(BATCH.format("[!.]*")))


def _finished_keys(folder: Path) -> set[str]:
    """Those of the stored realisations. One that failed is dropped, to be tried again."""
    keys: set[str] = set()
    for path in _batches(folder):
        rows = store.load(path)
        kept = rows[~rows["key"].isin(rows["key"][rows["status"] == FAILED])]
        keys.update(kept["key"])
        if kept.empty:
            path.unlink()
        elif len(kept) < len(rows):
            store.save(path, kept)
    return keys


@runnable
@quiet_bilby()
def _bank(folder: Path, model: str) -> dict[str, Any]:
    return vars(run.bank_for(StagedPlan(folder), model))


@runnable
@quiet_bilby()
def _batch(folder: Path, realisations: list[list], banks: dict[str, str]) -> pd.DataFrame:
    keys = {(label, number): key for key, label, number in realisations}
    loaded = {model: Bank(**store.load(folder / name)) for model, name in banks.items()}
    rows = run.run(StagedPlan(folder), keys, loaded)
    rows["key"] = [keys[each] for each in zip(rows["label"], rows["realisation"], strict=True)]
    return rows
