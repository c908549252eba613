"""How a job stands, by its HTCondor event log, which outlasts its time in the queue."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Stage = Literal["done", "running", "idle", "held", "failed", "removed", "unsent"]


@dataclass(frozen=True)
class State:
    stage: Stage
    why: str = ""
    job_id: int = 0

    @property
    def queued(self) -> bool:
        return self.stage in ("idle", "running", "held")


def state_of(log: Path) -> State:
    """That of the job whose log this is, by its last try."""
    state = State("unsent")
    if not log.exists():
        return state
    import htcondor2

    kinds = htcondor2.JobEventType
    stages: dict[object, Stage] = {kinds.EXECUTE: "running", kinds.JOB_ABORTED: "removed"}
    waits = (kinds.SUBMIT, kinds.JOB_EVICTED, kinds.JOB_RELEASED, kinds.SHADOW_EXCEPTION)
    stages |= dict.fromkeys(waits, "idle")
    with htcondor2.JobEventLog(str(log)) as events:
        for event in events.events(stop_after=0):
            if event.type in stages:
                state = State(stages[event.type], "", event.cluster)
            elif event.type == kinds.JOB_HELD:
                why = event.get("HoldReason", f"`condor_q -hold {event.cluster}` says why.")
                state = State("held", why, event.cluster)
            elif event.type == kinds.JOB_TERMINATED:
                code, signal = event.get("ReturnValue"), event.get("TerminatedBySignal")
                why = f"Killed by signal {signal}." if signal else ""
                state = State("done" if code == 0 else "failed", why, event.cluster)
    return state
