"""Submit a folder's DAG, and tell from HTCondor's event logs how it stands."""

import shutil
import subprocess
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from gmmplus.errors import InputError
from gmmplus.jobs import dag
from gmmplus.jobs.parcels import DAG, JOBS, last_words

Stage = Literal["done", "running", "idle", "held", "failed", "removed", "unsent"]

LOG = f"{dag.MAIN}.dagman.log"  # of DAGMan's own job
LISTED = 20  # jobs of one stage


@dataclass(frozen=True)
class State:
    stage: Stage
    why: str = ""
    job_id: int = 0

    @property
    def queued(self) -> bool:
        return self.stage in ("idle", "running", "held")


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
    jobs = {parcel.name: _job_state(parcel) for parcel in sorted(root.glob(f"{JOBS}/*"))}
    counts = Counter(state.stage for state in jobs.values())
    lines = [", ".join(f"{count} {stage}" for stage, count in sorted(counts.items()))]
    for stage in ("running", "held", "failed"):
        own = [(name, state) for name, state in jobs.items() if state.stage == stage]
        for name, state in own[:LISTED]:
            lines.append(f"  {stage}: {name} (job {state.job_id}). {state.why}".rstrip())
        if len(own) > LISTED:
            lines.append(f"  {stage}: {len(own) - LISTED} more")
    return whole, "\n".join([f"Jobs: {lines[0] or 'none'}", *lines[1:], _outlook(root, whole)])


def state_of(log: Path) -> State:
    """That of the job whose log this is, by its last try."""
    state = State("unsent")
    if not log.exists():
        return state
    import htcondor2

    kinds = htcondor2.JobEventType
    stages: dict[object, Stage] = {
        kinds.EXECUTE: "running",
        kinds.JOB_HELD: "held",
        kinds.JOB_ABORTED: "removed",
    }
    waits = (kinds.SUBMIT, kinds.JOB_EVICTED, kinds.JOB_RELEASED, kinds.SHADOW_EXCEPTION)
    stages |= dict.fromkeys(waits, "idle")
    with htcondor2.JobEventLog(str(log)) as events:
        for event in events.events(stop_after=0):
            if event.type in stages:
                state = State(stages[event.type], event.get("HoldReason", ""), event.cluster)
            elif event.type == kinds.JOB_TERMINATED:
                code, signal = event.get("ReturnValue"), event.get("TerminatedBySignal")
                why = f"Killed by signal {signal}." if signal else ""
                state = State("done" if code == 0 else "failed", why, event.cluster)
    return state


def _job_state(parcel: Path) -> State:
    state = state_of(parcel / "log")
    if state.stage == "failed" and not state.why:
        return State(state.stage, last_words(parcel / "err"), state.job_id)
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
