"""What a DAG runs: `run NODE` on an execute machine; `plan DIR` and `finish DIR` between jobs."""

import shutil
import sys
from pathlib import Path

from followup.errors import FollowupError
from gmmplus.errors import InputError
from gmmplus.jobs.condor import dag, transfer


def run(node_folder: Path) -> None:
    dag.use_lal_data(Path())
    transfer.work_on(node_folder)
    for path in node_folder.glob("checkpoints/*"):  # of no more use, so not worth sending back
        shutil.rmtree(path)


def plan(root: Path) -> None:
    transfer.collect(root)
    if dag.write_round(dag.open_work(root)):
        sys.exit(dag.MORE)


def finish(root: Path) -> None:
    work = dag.open_work(root)
    errors = dag.review(work)[1]
    print(work.finish(root, errors))
    if errors:
        raise InputError(f"{len(errors)} of the jobs failed.")


def main() -> None:
    step, folder = sys.argv[1:]
    del sys.argv[1:]  # bilby reads flags from here when it is imported
    try:
        {"run": run, "plan": plan, "finish": finish}[step](Path(folder).resolve())
    except (InputError, FollowupError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
