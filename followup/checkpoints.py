"""How a batch system and bilby's samplers agree on checkpoints."""

import logging
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

VARIABLE = "FOLLOWUP_CHECKPOINTS"  # a folder that the batch system keeps between a job's starts
EXIT_CODE = 77  # a checkpoint was written: keep it, and start the job again
INTERVAL = 3600  # seconds between such exits, and so the most that a machine's crash can cost


@contextmanager
def checkpointing() -> Iterator[dict[str, Any]]:
    """Settings for `bilby.run_sampler`, which checkpoints and exits on SIGTERM and SIGALRM."""
    if VARIABLE not in os.environ:
        yield {}
        return
    logging.getLogger("bilby").setLevel(logging.INFO)  # the job has a log of its own
    signal.signal(signal.SIGALRM, signal.SIG_IGN)  # a sampler that cannot checkpoint runs on
    signal.alarm(INTERVAL)
    try:
        yield {"outdir": str(Path(os.environ[VARIABLE], "bilby")), "exit_code": EXIT_CODE}
    finally:
        signal.alarm(0)
