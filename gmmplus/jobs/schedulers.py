"""Do a piece of work here, or leave it as a DAG."""

from collections.abc import Sequence
from pathlib import Path

from gmmplus.jobs import Work
from gmmplus.jobs.cluster import Cluster
from gmmplus.jobs.local import run_rounds


def carry_out(work: Work, cluster: Cluster | None, lal_files: Sequence[Path] = ()) -> str:
    """What to tell the user. `lal_files` go with every job, onto its LAL_DATA_PATH."""
    return work.finish(run_rounds(work))
