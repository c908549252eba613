"""Submit a folder's DAG, and say how it stands."""

import shutil
import subprocess
from collections import Counter
from pathlib import Path

from gmmplus.errors import InputError
from gmmplus.jobs.condor import dag
from gmmplus.jobs.condor.events import State, state_of
from gmmplus.jobs.condor.transfer import DAG, JOBS, LOG, last_words

LISTED = 20  # jobs of one stage


def submit(root: Path) -> str:
    """Queue whatever is missing, which after a failure is only what failed and what rests on it."""
    dag.require_dag(root)
    # The pool's own program, since recent bindings cannot authenticate with an older schedd.
    if not (program := shutil.which("condor_submit_dag")):
        raise InputError("condor_submit_dag is not on the PATH. Submit on a pool's access point.")
    count = dag.start_afresh(dag.open_work(root))
    command = [program, "-batch-name", "gmmplus", Path(dag.MAIN).name]
    done = subprocess.run(command, cwd=root / DAG, capture_output=True, text=True, errors="replace")
    if done.returncode:
        said = " ".join((done.stderr.strip() or done.stdout).split())
        raise InputError(f"{root}: HTCondor did not take the DAG. {said}")
    return f"Submitted as job {state_of(root / LOG).job_id}, with {count} jobs in its first round."


def status(root: Path) -> tuple[State, str]:
    """The DAG's state, and an account of it and its jobs."""
    dag.require_dag(root)
    whole = state_of(root / LOG)
    jobs = {folder.name: _job_state(folder) for folder in sorted(root.glob(f"{JOBS}/*"))}
    counts = Counter(state.stage for state in jobs.values())
    lines = [", ".join(f"{count} {stage}" for stage, count in sorted(counts.items()))]
    for stage in ("running", "held", "failed"):
        own = [(name, state) for name, state in jobs.items() if state.stage == stage]
        for name, state in own[:LISTED]:
            lines.append(f"  {stage}: {name} (job {state.job_id}). {state.why}".rstrip())
        if len(own) > LISTED:
            lines.append(f"  {stage}: {len(own) - LISTED} more")
    return whole, "\n".join([f"Jobs: {lines[0] or 'none'}", *lines[1:], _outlook(root, whole)])


def _job_state(node_folder: Path) -> State:
    state = state_of(node_folder / "log")
    if state.stage == "failed" and not state.why:
        return State(state.stage, last_words(node_folder / "err"), state.job_id)
    return state


def _outlook(root: Path, whole: State) -> str:
    said = root / DAG / "finish.out"
    found = said.read_text(errors="replace") if said.exists() else ""
    if whole.stage == "unsent":
        return "The DAG has not been submitted."
    if whole.stage == "done":
        return f"{found}The DAG is done."
    if whole.queued:
        return f"The DAG is {whole.stage}, as job {whole.job_id}. {whole.why}".rstrip()
    if whole.stage == "removed":
        return "The DAG was removed. Submit again to run what is missing."
    why = last_words(root / DAG / "finish.err") or last_words(root / DAG / "plan.err")
    why = why or f"See {root / dag.MAIN}.dagman.out."
    return f"{found}The DAG failed. {why}\nMend the cause, and submit again to run what is missing."
