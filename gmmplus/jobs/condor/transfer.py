"""A job's trip to another machine: `job.json` goes out, and `outputs.zip` comes back.

HTCondor writes what it brings back in place, so it can leave half a file. Half a zip shows itself,
and only a whole one is unpacked.
"""

import json
import re
import shutil
import zipfile
from importlib.metadata import version
from pathlib import Path, PurePosixPath

from gmmplus.errors import InputError
from gmmplus.io.files import read_json, replacing, write_text
from gmmplus.jobs import Job

DAG = "dag"  # in the output folder
JOBS = f"{DAG}/jobs"  # a folder a job
LOG = f"{DAG}/main.dag.dagman.log"  # the events of DAGMan's own job
ORDER, OUTPUTS = "job.json", "outputs.zip"


def send(job: Job, root: Path) -> tuple[str, list[str]]:
    """Describe the job. Gives its node's name, and the files that it needs, named from `root`."""
    order = job.as_json(root)
    folder = PurePosixPath(order["folder"])
    node = re.sub(r"[^\w-]", "_", str(folder / job.name), flags=re.ASCII)
    outputs = [_plain(folder / name) for name in job.outputs]
    order |= {"version": version("gmmplus"), "outputs": outputs}
    write_text(root / JOBS / node / ORDER, json.dumps(order, indent=2))
    return node, [_plain(folder / name) for name in job.inputs]


def work_on(node_folder: Path) -> None:
    """Run the job in the working folder, which is its sandbox, and pack what it wrote."""
    order = read_json(node_folder / ORDER)
    if order["version"] != version("gmmplus"):
        raise InputError(
            f"The job is for gmmplus {order['version']}, and this machine has "
            f"{version('gmmplus')}. Mend `container` or `python` in cluster.yaml."
        )
    Job.from_json(Path(), order).run()
    with replacing(node_folder / OUTPUTS) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        for name in order["outputs"]:
            archive.write(name)


def collect(root: Path) -> None:
    """Put in place the outputs of every job that has come back whole."""
    for path in root.glob(f"{JOBS}/*/{OUTPUTS}"):
        if not _whole(path):
            continue
        names = [_plain(name) for name in read_json(path.with_name(ORDER))["outputs"]]
        for name in reversed(names):
            (root / name).unlink(missing_ok=True)  # or an old output would vouch for a new one
        with zipfile.ZipFile(path) as archive:
            for name in [name for name in names if name in archive.namelist()]:
                with replacing(root / name) as scratch, scratch.open("wb") as file:
                    shutil.copyfileobj(archive.open(name), file)
        path.unlink()


def sent(root: Path) -> dict[Job, Path]:
    """The jobs that were sent out, each with its node's folder in JOBS."""
    orders = root.glob(f"{JOBS}/*/{ORDER}")
    return {Job.from_json(root, read_json(path)): path.parent for path in orders}


def last_words(path: Path) -> str:
    """The end of what a node wrote to its standard error."""
    lines = path.read_text(errors="replace").strip().splitlines() if path.exists() else []
    return lines[-1].removeprefix("error: ") if lines else ""


def _whole(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except zipfile.BadZipFile:
        return False


def _plain(path: str | PurePosixPath) -> str:
    """A name within the folder, in which HTCondor finds no list, macro, URL or quote."""
    if not re.fullmatch(r"\w[\w.+-]*(/\w[\w.+-]*)*", str(path), re.ASCII):
        raise InputError(f"{path}: cannot travel with a job. Use letters, digits and _.+- only.")
    return str(path)
