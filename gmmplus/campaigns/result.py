"""A finished campaign: its two tables, and in `campaign.json` how they were made."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from followup.campaign.combine import correlations
from followup.campaign.run import tabulate
from gmmplus.campaigns.staging import StagedPlan
from gmmplus.errors import InputError
from gmmplus.files import read_json, replacing, write_text
from gmmplus.followups.store import versions
from gmmplus.tables import write_tables

FORMAT = 1
RECORD, TABLE, CORRELATIONS = "campaign.json", "realisations.csv", "correlations.csv"
WHOLE_TABLE = "realisations.parquet"  # with the posteriors' SNRs, and labels just as they were


def write(folder: Path, plan: StagedPlan, rows: pd.DataFrame) -> None:
    """The record goes last, so that a folder with one has whole results."""
    table = tabulate(rows)
    with replacing(folder / WHOLE_TABLE) as scratch:
        table.to_parquet(scratch, index=False)
    plain = table.drop(columns="snr_quantiles")
    write_tables({folder / TABLE: plain, folder / CORRELATIONS: correlations(table)})
    record = {
        "format": FORMAT,
        "settings": plan.given.model_dump(mode="json"),
        "departures": plan.departures(),
        "notes": plan.notes,
        "versions": versions(),
    }
    write_text(folder / RECORD, json.dumps(record, indent=2) + "\n")


def withdraw(folder: Path) -> None:
    """Results must not outlive their settings. The batches that they were made from stay."""
    for name in (RECORD, "report.html", TABLE, CORRELATIONS, WHOLE_TABLE):
        (folder / name).unlink(missing_ok=True)


def read_record(folder: Path) -> dict[str, Any]:
    record = read_json(folder / RECORD) if (folder / RECORD).exists() else None
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise InputError(f"{folder}: holds no finished campaign. Run `gmmplus campaign` again.")
    return record


def read_table(folder: Path) -> pd.DataFrame:
    """A row for each realisation and model."""
    try:
        return pd.read_parquet(folder / WHOLE_TABLE)
    except (OSError, ValueError) as error:
        raise InputError(
            f"{folder / WHOLE_TABLE}: is missing or damaged. Run `gmmplus campaign` again."
        ) from error
