"""Write work as an HTCondor DAG, in which jobs share no file system with the access point.

No name that a user chose reaches a DAG or a submit file: their paths are relative.
"""

import json
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from followup.settings import CHECKPOINT_EXIT_CODE, CHECKPOINT_VARIABLE
from gmmplus.errors import InputError
from gmmplus.io.files import read_json, replacing, write_text
from gmmplus.jobs import Job, Work, name_of, named, next_round
from gmmplus.jobs.condor import transfer
from gmmplus.jobs.condor.cluster import DOUBLINGS, Cluster
from gmmplus.jobs.condor.transfer import DAG, JOBS

MAIN, WORK, LAL = f"{DAG}/main.dag", f"{DAG}/work.json", f"{DAG}/lal-data"
MORE = 10  # the exit status by which the planner asks for another round

_TEMPLATES = Environment(
    loader=PackageLoader("gmmplus.jobs.condor"),
    undefined=StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters["quote"] = shlex.quote


def write_dag(work: Work, cluster: Cluster) -> int:
    """Replace any earlier DAG in the work's folder. Gives the number of jobs in the first round."""
    root = work.folder
    if (root / DAG).is_dir() and not (root / WORK).exists() and any((root / DAG).glob("[!.]*")):
        raise InputError(f"{root / DAG}: is not gmmplus's, and would be lost. Move it away.")
    (root / MAIN).unlink(missing_ok=True)  # it goes last, and vouches for the rest
    steps = {"plan": name_of(work.plan), "finish": name_of(work.finish)}
    write_text(root / WORK, json.dumps(steps | {"retries": cluster.retries}))
    shutil.rmtree(root / LAL, ignore_errors=True)
    for path in work.lal_files:
        with replacing(root / LAL / path.name) as scratch:
            shutil.copyfile(path, scratch)
    values = {
        "cluster": cluster,
        "here": sys.executable,
        "there": cluster.python or ("python3" if cluster.container else sys.executable),
        "lal_files": [f"{LAL}/{path.name}" for path in work.lal_files],
        "checkpoints": CHECKPOINT_VARIABLE,
        "checkpoint_exit_code": CHECKPOINT_EXIT_CODE,
        "more": MORE,
        "doublings": DOUBLINGS,
    }
    for name in ("job.sub", "job.sh", "finish.sub", "step.sh"):
        _render(root / DAG / name, **values)
    for script in (root / DAG).glob("*.sh"):
        script.chmod(0o755)
    count = start_afresh(work)
    _render(root / MAIN, **values)
    return count


def require_dag(root: Path) -> None:
    if not (root / MAIN).is_file():
        raise InputError(f"{root}: holds no DAG. Write one with --scheduler condor.")


def open_work(root: Path) -> Work:
    """The work that the folder's DAG does."""
    require_dag(root)
    use_lal_data(root)
    steps = read_json(root / WORK)
    return Work(root, named(steps.get("plan", "The DAG's plan")), named(steps["finish"]))


def use_lal_data(root: Path) -> None:
    if (root / LAL).is_dir():
        folders = [str((root / LAL).absolute()), os.environ.get("LAL_DATA_PATH")]
        os.environ["LAL_DATA_PATH"] = os.pathsep.join(filter(None, folders))


def start_afresh(work: Work) -> int:
    """Forget the last submission, so that every job that is missing is tried again."""
    if re.search(r"\$\w*\(|\n", str(work.folder.resolve())):  # DAGMan would wait for ever
        raise InputError(
            f"{work.folder.resolve()}: HTCondor would expand the `$(` in this path, or cut it at "
            "a line break. Choose another output."
        )
    shutil.rmtree(work.folder / JOBS, ignore_errors=True)
    for pattern in ("*.dag.*", "*.out", "*.err"):
        for path in (work.folder / DAG).glob(pattern):
            path.unlink()
    return write_round(work)


def write_round(work: Work) -> int:
    """Make `round.dag` the jobs that can run now, and count them."""
    root = work.folder
    nodes = dict(transfer.send(job, root) for job in review(work)[0])
    for rescue in (root / DAG).glob("round.dag.rescue*"):  # it speaks of the round before
        rescue.unlink()
    _render(root / DAG / "round.dag", nodes=nodes, retries=read_json(root / WORK)["retries"])
    return len(nodes)


def review(work: Work) -> tuple[list[Job], dict[Job, Exception]]:
    """The jobs to run next, and the errors of those that were run in vain."""
    sent = transfer.sent(work.folder)
    said = {job: transfer.last_words(node_folder / "err") for job, node_folder in sent.items()}
    return next_round(work, sent, {job: InputError(text) for job, text in said.items() if text})


def _render(path: Path, **values: object) -> None:
    write_text(path, _TEMPLATES.get_template(path.name).render(values))
