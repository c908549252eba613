"""Do a piece of work here, or leave it as a DAG."""

import shlex

from gmmplus.jobs import Work
from gmmplus.jobs.condor.cluster import Cluster
from gmmplus.jobs.condor.dag import MAIN, write_dag
from gmmplus.jobs.local import run_rounds


def carry_out(work: Work, cluster: Cluster | None) -> str:
    """What to tell the user."""
    if cluster is None:
        return work.finish(work.folder, run_rounds(work))
    count = write_dag(work, cluster)
    lines = [f"DAG: {work.folder / MAIN}, with {count} jobs in its first round"]
    if not cluster.accounting_group:
        lines.append("Note: an IGWN cluster needs an accounting_group, in cluster.yaml.")
    return "\n".join([*lines, f"Next: gmmplus submit {shlex.quote(str(work.folder))}"])
