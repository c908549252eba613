"""A finished campaign: its two tables, and in `campaign.json` how they were made."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from gmmplus.errors import InputError
from gmmplus.io.files import read_json, replacing, write_text

FORMAT = 1
RECORD, TABLE, CORRELATIONS = "campaign.json", "realisations.csv", "correlations.csv"
WHOLE_TABLE = "realisations.parquet"  # with the posteriors' SNRs, and labels just as they were


def write(folder: Path, table: pd.DataFrame, record: dict[str, Any]) -> None:
    """The record goes last, so that a folder with one has whole results."""
    with replacing(folder / WHOLE_TABLE) as scratch:
        table.to_parquet(scratch, index=False)
    write_text(folder / RECORD, json.dumps({"format": FORMAT} | record, indent=2) + "\n")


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
