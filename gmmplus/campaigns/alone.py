"""One realisation of a campaign, run again by itself."""

import re
from pathlib import Path

import pandas as pd

from followup.campaign.plan import make_plan
from followup.campaign.run import bank_for, run
from followup.campaign.settings import Campaign
from followup.evidence.bank import Bank
from gmmplus.campaigns.staged_plan import BANK, bank_keys
from gmmplus.followups import run as followups
from gmmplus.followups.staging import quiet_bilby
from gmmplus.jobs import store
from gmmplus.report.followup_summary import summary


@quiet_bilby()
def rerun(campaign: Campaign, label: str, number: int, folder: Path) -> pd.DataFrame:
    """Its rows, computed afresh. Nothing is written: `folder` only lends any banks that it has."""
    plan = make_plan(campaign)
    plan.realisation(label, number)  # refuses a wrong name before a bank is made
    paths = {model: folder / BANK.format(key) for model, key in bank_keys(plan).items()}
    banks = {
        model: Bank(**store.load(path)) if path.exists() else bank_for(plan, model)
        for model, path in paths.items()
    }
    return run(plan, [(label, number)], banks)


def rerun_as_text(campaign: Campaign, label: str, number: int, folder: Path) -> str:
    """A column a model, with every digit."""
    rows = rerun(campaign, label, number, folder)
    table = rows.drop(columns="snr_quantiles").set_index("model").astype(object).fillna("")
    return table.map(str).T.to_string()


@quiet_bilby()
def follow_up(campaign: Campaign, label: str, number: int, folder: Path) -> str:
    """Follow it up as a candidate, in a folder of its own, and say what was found."""
    settings = make_plan(campaign).realisation(label, number)
    words = "_".join(re.findall(r"[A-Za-z0-9]+", label))[:60]
    place = folder / "followups" / f"{words}-{number}-{settings.seed}"
    return summary(followups.follow_up(settings, place), place)
