"""The cost of a whole command."""

import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

GMMPLUS = Path(sys.executable).with_name("gmmplus")

# Through a small process, because a child's peak memory starts at its parent's.
_PROBE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9)
"""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    gigabytes: float


def command(*words, folder=None):
    start = time.perf_counter()
    probe = [sys.executable, "-S", "-c", _PROBE, *map(str, words)]
    usage = subprocess.check_output(probe, cwd=folder)
    return Cost(time.perf_counter() - start, *map(float, usage.split()))
