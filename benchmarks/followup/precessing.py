"""The case study's evidences for a precessing binary, found again in three other ways.

They are set beside results/case_study.csv, which is cut from the realisations.csv of
`gmmplus campaign configs/bbh-vs-cusp.yaml`.
"""

from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.followup import Cases
from followup.analysis import prepare
from followup.campaign.plan import Plan, make_plan
from followup.campaign.run import bank_for
from followup.campaign.settings import Campaign
from followup.evidence import evidence
from followup.evidence.bank import Bank
from gmmplus.io.config import read_yaml, validate

CONFIG = Path(__file__).parents[2] / "configs" / "bbh-vs-cusp.yaml"
STUDY = Path(__file__).parent / "results" / "case_study.csv"
DYNESTY = {"nlive": 300, "sample": "rwalk", "nact": 2}


@cache
def plan(seed: int = 0) -> Plan:
    return make_plan(validate(Campaign, read_yaml(CONFIG) | {"seed": seed}, CONFIG))


@cache
def another_bank() -> Bank:
    return bank_for(plan(seed=1), "bbh")


def run(way: str, label: str, number: int) -> dict[str, Any]:
    settings = plan().realisation(label, number)
    data = prepare(settings)
    found = evidence(
        data.interferometers,
        plan().models["bbh"],
        trigger_time=data.trigger_time,
        time_window=settings.time_window,
        priors=settings.priors["bbh"],
        engine="dynesty" if way == "dynesty" else "marginalised",
        error=0.3 if way == "another bank" else 0.1,  # so that the bank is not passed over
        seed=1,
        sampler_settings=DYNESTY,
        bank=another_bank() if way == "another bank" else None,
    )
    return {
        "way": way,
        "label": label,
        "realisation": number,
        "ln_b": found.log_bayes_factor,
        "error": found.log_bayes_factor_error,
        "waveforms": found.statistics["waveforms"],
        "cpu_seconds": found.statistics["cpu_seconds"],
    }


def cases() -> Cases:
    chosen = [(way, label, 0) for way in ("dynesty", "adaptive") for label in ("A2", "B3")]
    chosen += [("another bank", label, n) for label in plan().labels for n in range(10)]
    return {" ".join(map(str, each)): partial(run, *each) for each in chosen}


def summary(table: pd.DataFrame) -> pd.DataFrame:
    both = table.merge(pd.read_csv(STUDY).query("model == 'bbh'"))
    both["difference"] = both.ln_b - both.ln_bayes_factor
    both["sigmas"] = both.difference / np.hypot(both.error, both.ln_bayes_factor_error)
    columns = ["ln_b", "error", "difference", "sigmas", "cpu_seconds"]
    banked = both.way == "another bank"
    spread = both[banked][columns].agg(["count", "mean", "std", "min", "max"])
    return pd.concat([both[~banked].set_index("case")[columns], spread.rename("bank, {}".format)])
