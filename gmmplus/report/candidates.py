"""The ranked candidates as files, and the best of them as text."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from gmmplus.io.tables import write_tables
from gmmplus.report import summaries


def write_candidates(table: pd.DataFrame, outputs: Sequence[Path]) -> str:
    write_tables(
        {path: summaries.candidates(table) if path.suffix == ".tex" else table for path in outputs}
    )
    best = summaries.candidates(table.groupby("analysis", observed=True).head(15))
    return f"{summaries.as_text(best)}{len(table)} candidates: {', '.join(map(str, outputs))}"
