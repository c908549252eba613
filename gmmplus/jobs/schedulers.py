"""Do a piece of work here, or leave it as a DAG."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from gmmplus.jobs import Work
from gmmplus.jobs.cluster import Cluster
from gmmplus.jobs.dag import MAIN, write_dag
from gmmplus.jobs.local import run_rounds


def carry_out(work: Work, cluster: Cluster | None, lal_files: Sequence[Path] = ()) -> str:
    """What to tell the user. `lal_files` go with every job, onto its LAL_DATA_PATH."""
    if cluster is None:
        return work.finish(run_rounds(work))
    count = write_dag(work, cluster, lal_files)
    lines = [f"DAG: {work.folder / MAIN}, with {count} jobs in its first round"]
    if not cluster.accounting_group:
        lines.append("Note: an IGWN cluster needs an accounting_group, in cluster.yaml.")
    return "\n".join([*lines, f"Next: gmmplus submit {shlex.quote(str(work.folder))}"])
